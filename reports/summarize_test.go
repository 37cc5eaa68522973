package reports

import (
	"encoding/json"
	"flag"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func claims(verdicts ...Verdict) []Suite {
	suite := Suite{}
	for _, verdict := range verdicts {
		suite.Claims = append(suite.Claims, Claim{Result: Result{Verdict: verdict}})
	}
	return []Suite{suite}
}

func agentCase(verdict Verdict, trials ...Verdict) Case {
	c := Case{Result: Result{Verdict: verdict}, Kind: Agent}
	for _, trial := range trials {
		c.Trials = append(c.Trials, Trial{Verdict: trial})
	}
	return c
}

func TestExitCode(t *testing.T) {
	shard := func(total int) Selection { return Selection{Shard: Shard{2, 3}, Total: total} }
	outage := []Suite{{Cases: []Case{agentCase(Fail, Fail, Inconclusive)}}}
	for name, c := range map[string]struct {
		report Report
		want   ExitCode
	}{
		"all passed":                      {Report{Suites: claims(Pass, Skipped)}, 0},
		"a failure outranks a doubt":      {Report{Suites: claims(Pass, Inconclusive, Fail)}, 1},
		"a doubt":                         {Report{Suites: claims(Pass, Inconclusive)}, 3},
		"no suites":                       {Report{}, 3},
		"all skipped":                     {Report{Suites: claims(Skipped)}, 3},
		"interrupted":                     {Report{Interrupted: true, Suites: claims(Pass)}, 3},
		"one target never came up":        {Report{Suites: append(claims(Pass), Suite{Error: "no"})}, 3},
		"an empty shard of a run":         {Report{Selection: shard(1)}, 0},
		"a shard that holds only a skip":  {Report{Selection: shard(2), Suites: claims(Skipped)}, 0},
		"a shard that holds the one skip": {Report{Selection: shard(1), Suites: claims(Skipped)}, 3},
		"an empty shard of nothing":       {Report{Selection: shard(0)}, 3},
		"a known failure":                 {Report{Gate: &Gate{}, Suites: claims(Fail)}, 0},
		"a known failure and a doubt":     {Report{Gate: &Gate{}, Suites: claims(Fail, Inconclusive)}, 3},
		"a pass that blocks":              {Report{Gate: &Gate{Blocked: true}, Suites: claims(Pass)}, 1},
		"a gate on nothing":               {Report{Gate: &Gate{}}, 3},
		"a gated agent with lost trials":  {Report{Gate: &Gate{}, Suites: outage}, 3},
	} {
		c.report.Summarize()
		NewWithT(t).Expect(c.report.Summary.ExitCode).To(Equal(c.want), name)
	}
}

func TestSummaryFigures(t *testing.T) {
	g := NewWithT(t)
	report := Report{Suites: claims(Pass, Fail, Skipped, Inconclusive)}
	report.Suites[0].Cases = []Case{
		agentCase(Fail, Pass, Pass, Fail, Fail),
		agentCase(Pass, Pass, Pass, Pass, Inconclusive),
		agentCase(Skipped),
		{Kind: Scripted, Result: Result{Verdict: Fail}, Trials: []Trial{{Verdict: Fail}}},
	}
	report.Suites[0].Cases[0].Trials[0].Usage = Usage{Calls: 2, Tokens: new(10)}
	report.Suites[0].Cases[1].Trials[0].Usage = Usage{Calls: 1, Tokens: new(5)}
	report.Summarize()
	report.Summarize()

	g.Expect(report.Summary.Compliance).To(Equal(0.25))
	g.Expect(report.Summary.Cases).To(Equal(Tally{Total: 4, Passed: 1, Failed: 2, Skipped: 1}))
	g.Expect(report.Summary.PassHatK).To(HaveExactElements(
		BeNumerically("~", (0.5+1)/2), BeNumerically("~", (1.0/6+1)/2), BeNumerically("~", 0.5)))
	g.Expect(report.Summary.Usage).To(Equal(Usage{Calls: 3, Tokens: new(15)}))
	g.Expect(json.Marshal(report.Suites[0].Claims)).NotTo(ContainSubstring("null"))
}

func TestWilsonInterval(t *testing.T) {
	g := NewWithT(t)
	low, high := Rate{81, 263}.Interval()
	g.Expect(low).To(BeNumerically("~", 0.2553, 1e-4))
	g.Expect(high).To(BeNumerically("~", 0.3662, 1e-4))
	g.Expect(Rate{5, 5}.String()).To(Equal("5/5 (57-100%)"))
	g.Expect(Rate{0, 5}.String()).To(Equal("0/5 (0-43%)"))
}

func TestParseShard(t *testing.T) {
	g := NewWithT(t)
	var shard Shard
	g.Expect(shard.Set("3/3")).To(Succeed())
	g.Expect(shard).To(Equal(Shard{3, 3}))
	for _, bad := range []string{"", "1", "0/3", "4/3", "-1/-1", "1/0", "a/b", "1/2/3"} {
		g.Expect(shard.Set(bad)).To(MatchError(ContainSubstring("from 1 to N")), bad)
	}
}

func TestShardsAreABalancedPartitionInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		keys := rapid.SliceOfDistinct(rapid.String(), rapid.ID).Draw(t, "keys")
		shuffled := rapid.Permutation(keys).Draw(t, "shuffled")
		count := rapid.IntRange(1, 7).Draw(t, "count")
		pick := func(shard Shard, keys []string) (picked []string) {
			for i, selected := range shard.Select(keys) {
				if selected {
					picked = append(picked, keys[i])
				}
			}
			slices.Sort(picked)
			return picked
		}
		all := []string{}
		for index := 1; index <= count; index++ {
			picked := pick(Shard{index, count}, keys)
			g.Expect(pick(Shard{index, count}, shuffled)).To(Equal(picked))
			g.Expect(len(picked) - len(keys)/count).To(BeElementOf(0, 1))
			all = append(all, picked...)
		}
		g.Expect(all).To(ConsistOf(keys))
		g.Expect(pick(Shard{}, keys)).To(HaveLen(len(keys)))
	})
}
