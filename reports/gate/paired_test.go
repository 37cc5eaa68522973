package gate

import (
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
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

// TestSimulation drives the whole gate with simulated agents, and checks the figures in the docs.
func TestSimulation(t *testing.T) {
	const cases, trials, runs = 20, 5, 2000
	page, err := os.ReadFile("../../docs/gate.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	dropBy := func(points float64) func(was, now []float64) {
		return func(_, now []float64) {
			for i := range now {
				now[i] -= points / 100
			}
		}
	}
	for _, scenario := range []struct {
		name        string
		change      func(was, now []float64)
		least, most float64
	}{
		{"Nothing", dropBy(0), 0, 0.05},
		{"Every case drops by 5 points", dropBy(5), 0, 1},
		{"Every case drops by 10 points", dropBy(10), 0, 1},
		{"Every case drops by 15 points", dropBy(15), 0.8, 1},
		{"One case that always passed breaks outright", func(was, now []float64) { was[0], now[0] = 1, 0 }, 0.99, 1},
		{"Any one case breaks outright", func(_, now []float64) { now[0] = 0 }, 0, 1},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		play := func(rates []float64) reports.Suite {
			suite := reports.Suite{Name: "simulated"}
			for i, rate := range rates {
				passes := 0
				for range trials {
					if random.Float64() < rate {
						passes++
					}
				}
				suite.Cases = append(suite.Cases, agent(fmt.Sprint(i), passes, trials))
			}
			return suite
		}
		blocked := 0
		for range runs {
			was, now := make([]float64, cases), make([]float64, cases)
			for i := range was {
				was[i] = 0.8 + 0.2*random.Float64()
			}
			copy(now, was)
			scenario.change(was, now)
			if baselineOf(play(was)).Check(reportOf(play(now))).Blocked {
				blocked++
			}
		}
		share := float64(blocked) / runs
		row := fmt.Sprintf("| %s | %.1f%% |", scenario.name, 100*share)
		t.Run(scenario.name, func(t *testing.T) {
			t.Log(row)
			g := NewWithT(t)
			g.Expect(share).To(And(BeNumerically(">=", scenario.least), BeNumerically("<=", scenario.most)))
			g.Expect(string(page)).To(ContainSubstring(row))
		})
	}
}
