package observe

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

func check(t *testing.T, property func(*rapid.T, Gomega)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	rapid.Check(t, func(t *rapid.T) { property(t, NewWithT(t)) })
}

func values(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{nil, true, "1", "", json.Number("1"), json.Number("2")})
	if depth == 0 {
		return scalars
	}
	keys := rapid.OneOf(rapid.SampledFrom([]string{"id", "a", "1", "", `it's\"`, "\x01\n"}), rapid.StringN(0, 2, -1))
	return rapid.OneOf(scalars, rapid.SliceOfN(values(depth-1), 0, 5).AsAny(), rapid.MapOfN(keys, values(depth-1), 0, 4).AsAny())
}

func row(id int) any {
	return map[string]any{"id": json.Number(strconv.Itoa(id)), "name": "same", "state": "open"}
}

func rows(count int) []any {
	all := make([]any, count)
	for i := range all {
		all[i] = row(i)
	}
	return all
}

func TestDiffIsEmptyOnlyForEqualStatesAndItsPathsHold(t *testing.T) {
	check(t, func(t *rapid.T, g Gomega) {
		for range 20 {
			before, after := State{"s": values(3).Draw(t, "before")}, State{"s": values(3).Draw(t, "after")}
			twin, _ := conf.FromJSON(conf.ToJSON(before))
			g.Expect(Diff(before, twin.(State))).To(BeEmpty())
			changes := Diff(before, after)
			g.Expect(len(changes) == 0).To(Equal(reflect.DeepEqual(before, after)))
			for _, change := range changes {
				g.Expect(change.Before).NotTo(Equal(change.After))
				if change.After != nil {
					found, err := match.Path{Text: conf.Text(change.Path)}.Select(after)
					g.Expect(err).NotTo(HaveOccurred())
					g.Expect(conf.ToJSON(found)).To(Equal(change.After))
				}
			}
		}
	})
}

func TestDiffKeepsAsManyItemsAsCanBeKept(t *testing.T) {
	check(t, func(t *rapid.T, g Gomega) {
		before, after := rapid.SliceOf(values(0)).Draw(t, "before"), rapid.SliceOf(values(0)).Draw(t, "after")
		best := make([]int, len(after)+1)
		for _, item := range before {
			above := slices.Clone(best)
			for j, other := range after {
				if best[j+1] = max(best[j], above[j+1]); item == other {
					best[j+1] = above[j] + 1
				}
			}
		}
		left, came := 0, 0
		for _, change := range Diff(State{"s": before}, State{"s": after}) {
			left, came = left+min(1, len(change.Before)), came+min(1, len(change.After))
		}
		g.Expect([]int{left, came}).To(Equal([]int{len(before) - best[len(after)], len(after) - best[len(after)]}))
	})
}

func TestEachRowThatIsWrittenIsOneChange(t *testing.T) {
	check(t, func(t *rapid.T, g Gomega) {
		var before, after []any
		var want []string
		for id, fate := range rapid.SliceOf(rapid.SampledFrom([]string{"kept", "inserted", "deleted", "edited"})).Draw(t, "fates") {
			old, written := row(id), row(id).(map[string]any)
			switch fate {
			case "kept":
				before, after = append(before, old), append(after, written)
			case "inserted":
				want, after = append(want, fmt.Sprintf("$.t[%d]", len(after))), append(after, written)
			case "deleted":
				want, before = append(want, fmt.Sprintf("$.t[%d]", len(before))), append(before, old)
			case "edited":
				written["state"] = "closed"
				want, before, after = append(want, fmt.Sprintf("$.t[%d].state", len(after))), append(before, old), append(after, written)
			}
		}
		var got []string
		for _, change := range Diff(State{"t": before}, State{"t": after}) {
			got = append(got, change.Path)
		}
		g.Expect(got).To(ConsistOf(want))
	})
}

func BenchmarkDiffMillion(b *testing.B) {
	before := rows(1_000_000)
	for name, after := range map[string][]any{
		"one row":      slices.Delete(slices.Clone(before), 500_000, 500_001),
		"both ends":    slices.Concat(before[1:], []any{row(-1)}),
		"equal copies": rows(len(before)),
		"all deleted":  {},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Diff(State{"t": before}, State{"t": after})
			}
		})
	}
}
