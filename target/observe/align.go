package observe

import (
	"encoding/json"
	"hash/maphash"
	"iter"
	"slices"
	"sort"
)

// pair is an index into each of two lists.
type pair struct{ i, j int }

// common yields, in order, the places of the items that two lists keep in common.
func common(a, b []any) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		head, tail := 0, 0
		for ; head < min(len(a), len(b)) && equal(a[head], b[head]); head++ {
			if !yield(pair{head, head}) {
				return
			}
		}
		for head+tail < min(len(a), len(b)) && equal(a[len(a)-1-tail], b[len(b)-1-tail]) {
			tail++
		}
		for _, p := range longestCommon(a[head:len(a)-tail], b[head:len(b)-tail]) {
			// Hashes only propose: a collision must not hide a change.
			p = pair{head + p.i, head + p.j}
			if equal(a[p.i], b[p.j]) && !yield(p) {
				return
			}
		}
		for ; tail > 0 && yield(pair{len(a) - tail, len(b) - tail}); tail-- {
		}
	}
}

// longestCommon is Hunt and Szymanski's longest common subsequence, over hashes. It takes time for each
// two equal items, so where one value repeats very often, each is tried only against the nearest in turn.
func longestCommon(a, b []any) []pair {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	type group struct {
		places []int // in b
		met    int   // in a
	}
	groups := make(map[uint64]group, len(b))
	for j, item := range b {
		key := hashValue(item)
		groups[key] = group{places: append(groups[key].places, j)}
	}
	type link struct {
		pair
		previous int
	}
	var links []link
	var ends []int // ends[n] is the link that ends the best run of n+1 items
	reach := max(1, 1_000_000/len(a))
	for i, item := range a {
		key := hashValue(item)
		g := groups[key]
		candidates := g.places[min(len(g.places), max(0, g.met-reach)):min(len(g.places), g.met+reach+1)]
		if len(g.places) > 1 {
			g.met++
			groups[key] = g
		}
		for _, j := range slices.Backward(candidates) {
			n := len(ends)
			if n > 0 && links[ends[n-1]].j >= j {
				n = sort.Search(n, func(n int) bool { return links[ends[n]].j >= j })
				if links[ends[n]].j == j {
					continue
				}
			} else {
				ends = append(ends, 0)
			}
			previous := -1
			if n > 0 {
				previous = ends[n-1]
			}
			links, ends[n] = append(links, link{pair{i, j}, previous}), len(links)
		}
	}
	pairs := make([]pair, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		pairs[n] = links[ends[n]].pair
		if n > 0 {
			ends[n-1] = links[ends[n]].previous
		}
	}
	return pairs
}

func hashValue(value any) uint64 {
	var sum uint64
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, key), hashValue(item)})
		}
	case []any:
		sum = 1
		for _, item := range value {
			sum = maphash.Comparable(seed, [2]uint64{sum, hashValue(item)})
		}
	case json.Number: // else it would hash as the same text does
		sum = ^maphash.String(seed, string(value))
	default:
		sum = maphash.Comparable(seed, value)
	}
	return sum
}
