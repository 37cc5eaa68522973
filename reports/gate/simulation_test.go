//go:build e2e

package gate

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

const simulatedCases, simulatedRuns = 20, 2000

// improving is the case that gets better in some scenarios. That it must be accepted is not counted as a catch.
const improving = 1

// play runs an agent of the given pass rates as the runner does, further trials included.
func play(random *rand.Rand, rates []float64, trials int, baseline *Baseline) (suite reports.Suite, further int) {
	suite.Name, suite.Setup = "simulated", map[string]string{}
	for i, rate := range rates {
		c := reports.Case{Result: result(fmt.Sprint(i), reports.Pass), Kind: reports.Agent, Trials: make([]reports.Trial, 0, trials)}
		for count := trials; count > 0; count = baseline.FurtherTrials(suite.Name, &c) {
			for range count {
				verdict := reports.Pass
				if random.Float64() >= rate {
					verdict, c.Verdict = reports.Fail, reports.Fail
				}
				c.Trials = append(c.Trials, reports.Trial{Verdict: verdict})
			}
			c.FurtherTrials = len(c.Trials) - trials
		}
		suite.Cases, further = append(suite.Cases, c), further+c.FurtherTrials
	}
	return suite, further
}

// simulate gives the share of runs that are blocked, and the further trials as a share of the suite's own.
func simulate(lowest float64, trials int, change func(was, now []float64)) (blocked, further float64) {
	random := rand.New(rand.NewPCG(1, 2))
	for range simulatedRuns {
		was := make([]float64, simulatedCases)
		for i := range was {
			was[i] = lowest + (1-lowest)*random.Float64()
		}
		now := slices.Clone(was)
		change(was, now)
		accepted, _ := play(random, was, trials, New())
		baseline := baselineOf(accepted)
		suite, more := play(random, now, trials, baseline)
		further += float64(more) / float64(simulatedRuns*simulatedCases*trials)
		improved := now[improving] > was[improving]
		if slices.ContainsFunc(baseline.Check(reportOf(suite)).Findings, func(f reports.Finding) bool {
			return f.Blocks && (!improved || f.ID != fmt.Sprint(improving))
		}) {
			blocked++
		}
	}
	return blocked / simulatedRuns, further
}

// TestE2ESimulation drives the whole gate with simulated agents, and checks the figures in the docs.
func TestE2ESimulation(t *testing.T) {
	page, err := os.ReadFile("../../docs/figures.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	allDropBy := func(points float64) func(was, now []float64) {
		return func(_, now []float64) {
			for i := range now {
				now[i] -= points / 100
			}
		}
	}
	oneFallsTo := func(rate float64, anotherImproves bool) func(was, now []float64) {
		return func(was, now []float64) {
			now[0] = rate
			if anotherImproves {
				was[improving], now[improving] = 0, 1
			}
		}
	}
	for _, scenario := range []struct {
		name   string
		trials int
		change func(was, now []float64)
		// least binds for the agents whose rates start at 0.8.
		least float64
	}{
		{"Nothing", 5, allDropBy(0), 0},
		{"One case breaks outright", 5, oneFallsTo(0, false), 0.97},
		{"The same, while another goes from 0 to 100%", 5, oneFallsTo(0, true), 0.97},
		{"One case falls to 30%", 5, oneFallsTo(0.3, false), 0.6},
		{"The same, while another goes from 0 to 100%", 5, oneFallsTo(0.3, true), 0.6},
		{"Every case drops by 10 points", 5, allDropBy(10), 0},
		{"Every case drops by 15 points", 5, allDropBy(15), 0.8},
		{"Nothing, with 20 trials a case", 20, allDropBy(0), 0},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			steady, steadyFurther := simulate(0.8, scenario.trials, scenario.change)
			shaky, shakyFurther := simulate(0.5, scenario.trials, scenario.change)
			row := fmt.Sprintf("| %s | %.1f%% | %.0f%% | %.1f%% | %.0f%% |", scenario.name, 100*steady, 100*steadyFurther, 100*shaky, 100*shakyFurther)
			t.Log(row)
			g.Expect(steady).To(BeNumerically(">=", scenario.least))
			if strings.HasPrefix(scenario.name, "Nothing") {
				g.Expect(steady).To(BeNumerically("<=", 0.05))
				g.Expect(steadyFurther).To(BeNumerically("<=", 0.25))
			}
			g.Expect(strings.Contains(string(page), row)).To(BeTrue(), "docs/figures.md lacks the row")
		})
	}
}
