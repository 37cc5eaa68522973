package match

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Unassigned marks a pattern that got no value.
const Unassigned = -1

// Assign gives each pattern a value of its own, as many as can be had. A pattern gives its value
// up when another needs it and it has a second choice, so the order of patterns does not matter.
func Assign(patterns, values int, fits func(pattern, value int) bool) []int {
	all := indexes(values)
	a := newAssignment(slices.Repeat([][]int{all}, patterns), values, fits)
	for pattern := range patterns {
		a.add(pattern)
	}
	return a.valueOf
}

func indexes(count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all
}

type assignment struct {
	candidates     [][]int
	fits           func(pattern, value int) bool
	valueOf, owner []int
	// triedFor has, for each value, the last pattern for whose sake it was to be given up.
	triedFor []int
}

func newAssignment(candidates [][]int, values int, fits func(pattern, value int) bool) *assignment {
	none := func(count int) []int { return slices.Repeat([]int{Unassigned}, count) }
	return &assignment{candidates, fits, none(len(candidates)), none(values), none(values)}
}

func (a *assignment) add(pattern int) bool { return a.place(pattern, pattern) }

// place looks for a free value first, since that moves no other pattern.
func (a *assignment) place(pattern, added int) bool {
	for _, free := range []bool{true, false} {
		for _, value := range a.candidates[pattern] {
			if a.triedFor[value] == added || (a.owner[value] == Unassigned) != free || !a.fits(pattern, value) {
				continue
			}
			a.triedFor[value] = added
			if free || a.place(a.owner[value], added) {
				a.valueOf[pattern], a.owner[value] = value, pattern
				return true
			}
		}
	}
	return false
}

// matchSome pairs each matcher with a value of its own.
func matchSome(matchers []Matcher, values []any) (bool, error) {
	var failed error
	a := newAssignment(candidatesFor(matchers, values), len(values), func(matcher, value int) bool {
		ok, err := matchers[matcher].Match(values[value])
		failed = cmp.Or(failed, err)
		return ok && err == nil
	})
	for i := range matchers {
		if !a.add(i) {
			return false, failed
		}
	}
	return true, failed
}

// candidatesFor spares each matcher the values that lack the rarest of the plain values that it names.
func candidatesFor(matchers []Matcher, values []any) [][]int {
	holders, all := map[any][]int{}, indexes(len(values))
	for i, value := range values {
		eachScalar(value, func(key any) {
			if known := holders[key]; len(known) == 0 || known[len(known)-1] != i {
				holders[key] = append(known, i)
			}
		})
	}
	candidates := slices.Repeat([][]int{all}, len(matchers))
	for i, matcher := range matchers {
		matcher.eachNeededScalar(func(key any) {
			if len(holders[key]) < len(candidates[i]) {
				candidates[i] = holders[key]
			}
		})
	}
	return candidates
}

// eachScalar visits the texts, numbers and switches in a value. Equal numbers have one key.
func eachScalar(value any, visit func(key any)) {
	switch value := value.(type) {
	case string, bool:
		visit(value)
	case json.Number:
		number, _ := value.Float64() // one that is too large is infinite, and still a key
		visit(number)
	case []any:
		for _, item := range value {
			eachScalar(item, visit)
		}
	case map[string]any:
		for _, member := range value {
			eachScalar(member, visit)
		}
	}
}

// eachNeededScalar visits those that any value which meets the matcher must hold.
func (m Matcher) eachNeededScalar(visit func(key any)) {
	if m.Op == Equal {
		eachScalar(m.Value.Value, visit)
	}
	if !slices.Contains([]Op{Object, List, Subset, Unordered, All}, m.Op) {
		return
	}
	for _, item := range m.Items {
		item.eachNeededScalar(visit)
	}
	for _, field := range m.Fields {
		field.eachNeededScalar(visit)
	}
}
