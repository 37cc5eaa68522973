package gate

import (
	"flag"
	"math/bits"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/reports"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestChanceOfDropAgreesWithCountingEveryArrangement(t *testing.T) {
	rate := rapid.Custom(func(t *rapid.T) reports.Rate {
		trials := rapid.IntRange(1, 3).Draw(t, "trials")
		return reports.Rate{Passes: rapid.IntRange(0, trials).Draw(t, "passes"), Trials: trials}
	})
	rapid.Check(t, func(t *rapid.T) {
		var pairs []pair
		observed, totals := 0, []int{0}
		for range rapid.IntRange(1, 3).Draw(t, "cases") {
			p := pair{rate.Draw(t, "was"), rate.Draw(t, "now")}
			pairs, observed = append(pairs, p), observed+p.now.Trials-p.now.Passes
			both := p.was.Plus(p.now)
			var next []int
			for failing := range uint(1) << both.Trials {
				if bits.OnesCount(failing) == both.Trials-both.Passes {
					for _, total := range totals {
						next = append(next, total+bits.OnesCount(failing>>p.was.Trials))
					}
				}
			}
			totals = next
		}
		asBad := 0
		for _, total := range totals {
			if total >= observed {
				asBad++
			}
		}
		NewWithT(t).Expect(chanceOfDrop(pairs)).To(BeNumerically("~", float64(asBad)/float64(len(totals)), 1e-9))
	})
}
