package render

import "slices"

// keep is a copy of the list with only the elements that are wanted.
func keep[T any](list []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !wanted(element) })
}

// firstOf is as much of a list as is shown, and the number left out.
func firstOf[T any](list []T, most int) (shown []T, more int) {
	return list[:min(len(list), most)], max(0, len(list)-most)
}

// firstIf is a sort key that puts true before false.
func firstIf(first bool) int {
	if first {
		return 0
	}
	return 1
}
