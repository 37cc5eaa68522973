package reports

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Shard is part Index, counted from 1, of Count. The zero value is the whole.
// A pointer to one is a command-line flag's value.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Set reads "I/N".
func (s *Shard) Set(text string) error {
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return fmt.Errorf("%q is not a shard: write I/N with I from 1 to N, such as 2/3", text)
	}
	*s = Shard{index, count}
	return nil
}

// Type names the flag's value in help.
func (Shard) Type() string { return "I/N" }

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Partial reports whether other shards hold the rest of the run.
func (s Shard) Partial() bool { return s.Count > 1 }

// Select says which keys belong to this shard; the caller records len(keys) in Selection.Total.
// Keys are dealt out in sorted order, so sizes differ by at most one, the order of the files does
// not matter, and neighbours, which tend to cost the same, go to different shards.
func (s Shard) Select(keys []string) []bool {
	sorted := make([]int, len(keys))
	for i := range sorted {
		sorted[i] = i
	}
	slices.SortStableFunc(sorted, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	selected := make([]bool, len(keys))
	for rank, i := range sorted {
		selected[i] = !s.Partial() || rank%s.Count == s.Index-1
	}
	return selected
}
