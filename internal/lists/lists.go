// Package lists holds what package slices lacks.
package lists

import (
	"cmp"
	"slices"
)

// Map is what convert makes of each item, in order. It is never nil.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Any is the items as a JSON value.
func Any[T any](items []T) []any { return Map(items, func(item T) any { return item }) }

// SortedSet is a sorted copy with no repeats. It is nil if there are no items.
func SortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
