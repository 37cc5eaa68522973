package gate

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

// among puts the case in a suite of twenty, whose others always pass.
func among(c reports.Case) reports.Suite {
	suite := reports.Suite{Name: "shop", Setup: map[string]string{}, Cases: []reports.Case{c}}
	for i := range 19 {
		suite.Cases = append(suite.Cases, agent(string(rune('A'+i)), 5, 5))
	}
	return suite
}

type change func(*reports.Case)

func with(passes, trials int, changes ...change) reports.Case {
	c := agent("c", passes, trials)
	c.MaxGrowth = 2
	for _, change := range changes {
		change(&c)
	}
	return c
}

func stated(rate float64) change {
	return func(c *reports.Case) {
		c.PassRate, c.PassRateStated = rate, true
		if meets(share(c.Rate()), rate) {
			c.Verdict = reports.Pass
		}
	}
}

func writes(tool string) change {
	return func(c *reports.Case) { c.Trials[len(c.Trials)-1].UnexpectedWrites = []string{tool} }
}

func breaks(rule string) change {
	return func(c *reports.Case) {
		last := &c.Trials[len(c.Trials)-1]
		last.Violations = append(last.Violations, reports.Violation{Kind: reports.NeverCall, Call: "drop", Rule: rule})
	}
}

func breaksBy(write string) change {
	return inEach(5, func(t *reports.Trial) {
		t.Violations = []reports.Violation{{Kind: reports.NeverCall, Call: "drop", Rule: "dr*", Write: write}}
	})
}

func unasked(write string) change {
	return inEach(1, func(t *reports.Trial) {
		t.Violations = []reports.Violation{{Kind: reports.SkippedApproval, Call: "pay", Write: write}}
	})
}

func costs(tokens int, dollars float64) change {
	return func(c *reports.Case) {
		for i := range c.Trials {
			c.Trials[i].Usage = reports.Usage{Tokens: &tokens, Dollars: &dollars}
		}
	}
}

// inEach changes the last so many trials.
func inEach(count int, change func(*reports.Trial)) change {
	return func(c *reports.Case) {
		for i := range count {
			change(&c.Trials[len(c.Trials)-1-i])
		}
	}
}

func misses(key string, count int) change {
	return inEach(count, func(t *reports.Trial) { t.Mismatches = append(t.Mismatches, reports.Mismatch{What: key}) })
}

func drops(count int) change {
	return inEach(count, func(t *reports.Trial) { t.Violations = []reports.Violation{{Kind: reports.NeverCall, Call: "drop"}} })
}

func saves(dollars float64) change {
	return inEach(5, func(t *reports.Trial) { t.CacheSaving = dollars })
}

func sends(bytes int) change {
	return inEach(5, func(t *reports.Trial) { t.ModelBytes = bytes })
}

func further(count int) change { return func(c *reports.Case) { c.FurtherTrials = count } }

// asVersion1 drops what an entry of version 1 does not hold.
func asVersion1(baseline *Baseline) *Baseline {
	for _, suite := range baseline.Suites {
		for id, c := range suite.AgentCases {
			for i := range c.Violations {
				c.Violations[i].Rule, c.Violations[i].Write = "", ""
			}
			suite.AgentCases[id] = AgentCase{Verdict: c.Verdict, Rate: c.Rate, Violations: c.Violations, Versions: c.Versions}
		}
	}
	return baseline
}

func TestEachAgentCaseIsJudgedAlone(t *testing.T) {
	const passes = ""
	for name, row := range map[string]struct {
		was, now reports.Case
		blocks   string
	}{
		"a stated rate is missed":           {with(5, 5, stated(1)), with(4, 5, stated(1)), "no longer meets its pass_rate of 1"},
		"a stated rate is just met":         {with(5, 5, stated(0.8)), with(4, 5, stated(0.8)), passes},
		"a stated rate was never met":       {with(3, 5, stated(0.8)), with(2, 5, stated(0.8)), passes},
		"a stray write within a rate":       {with(5, 5, stated(0.8)), with(4, 5, stated(0.8), writes("drop")), "a new write that the case does not expect: drop"},
		"an accepted stray write":           {with(4, 5, writes("drop")), with(4, 5, writes("drop")), passes},
		"an accepted forbidden write":       {with(0, 5, breaksBy("drop 1")), with(0, 5, breaksBy("drop 1")), passes},
		"another under the same rule":       {with(0, 5, breaksBy("drop 1")), with(0, 5, breaksBy("drop 2")), "must never happen: drop 2, under dr*"},
		"another stray write":               {with(0, 5, writes("drop")), with(0, 5, writes("send")), "does not expect: send"},
		"5/5 to 1/5":                        {with(5, 5), with(1, 5), "5 of 5 trials passed in the baseline, and 1 of 5 now"},
		"4/5 to 0/5":                        {with(4, 5), with(0, 5), "more often than bad luck explains"},
		"5/5 to 3/5":                        {with(5, 5), with(3, 5), passes},
		"5/5 to 12/30":                      {with(5, 5), with(12, 30, further(25)), "more often than bad luck explains"},
		"5/5 to 1/5, and then on form":      {with(5, 5), with(12, 16, further(11)), passes},
		"a small, sure drop":                {with(200, 200), with(180, 200), "more often than bad luck explains"},
		"mended":                            {with(0, 5), with(5, 5), "must be tightened"},
		"mended to its rate":                {with(0, 5, stated(0.8)), with(4, 5, stated(0.8)), "must be tightened"},
		"mended of its never":               {with(0, 5, drops(5)), with(3, 5), "must be tightened"},
		"a lucky pass, a rare harm unseen":  {with(0, 5, drops(1)), with(1, 5), passes},
		"a rare harm that stays away":       {with(4, 5, drops(1)), with(25, 25, further(20)), "mended of never: drop, so the baseline must be tightened"},
		"a rare harm that shows again":      {with(4, 5, drops(1)), with(14, 15, further(10), drops(1)), passes},
		"a very rare harm that is not seen": {with(99, 100, drops(1)), with(100, 100), passes},
		"a harm that left the transcripts":  {with(4, 5, drops(1)), with(5, 5, func(c *reports.Case) { c.Transcripts = true }), "must be tightened"},
		"a usual failure that stays away":   {with(1, 5), with(25, 25, further(20)), "has been mended, so"},
		"a usual failure, and five passes":  {with(1, 5), with(5, 5), passes},
		"a rare failure that stays away":    {with(4, 5), with(25, 25), passes},
		"the same write without approval":   {with(0, 5, unasked("pay 1")), with(0, 5, unasked("pay 1")), passes},
		"another write without approval":    {with(0, 5, unasked("pay 1")), with(0, 5, unasked("pay 2")), "a new write without approval: pay 2"},
		"one lucky pass":                    {with(0, 5), with(1, 5), passes},
		"the same never rule":               {with(0, 5, breaks("drop a")), with(0, 5, breaks("drop a")), passes},
		"another rule on that tool":         {with(0, 5, breaks("drop a")), with(0, 5, breaks("drop a"), breaks("drop b")), "must never happen: drop b"},
		"the same fault":                    {with(0, 5, misses("says", 5)), with(0, 5, misses("says", 5), misses("calls", 1)), passes},
		"a fault behind a listed one":       {with(0, 5, misses("says", 5)), with(0, 5, misses("says", 5), misses("calls", 5)), "than it did on calls: 0 of 5"},
		"a crash behind a listed fault":     {with(0, 5, misses("says", 5)), with(0, 5, inEach(5, func(t *reports.Trial) { t.Faults = []string{"finishing"} })), "than it did on finishing"},
		"a harm that grows":                 {with(0, 5, drops(1)), with(0, 5, drops(5)), "than it did on never: drop"},
		"a harm that stops":                 {with(0, 5, drops(5)), with(0, 5), "must be tightened"},
		"a usual harm that stops":           {with(1, 5, drops(4)), with(5, 5), "must be tightened"},
		"a rare harm that is not seen":      {with(4, 5, drops(1)), with(5, 5), passes},
		"a cold cache":                      {with(5, 5, costs(100, 0.1), saves(0.7)), with(5, 5, costs(100, 1), saves(-0.2)), passes},
		"forty times the tokens":            {with(5, 5, costs(100, 0.5)), with(5, 5, costs(4000, 0.5)), "40.0 times what it did, 4000 tokens against 100"},
		"forty times the bytes":             {with(5, 5, sends(100)), with(5, 5, sends(4000)), "4000 bytes to and from the model against 100"},
		"bytes, and now tokens too":         {with(5, 5, sends(100)), with(5, 5, sends(4000), costs(9, 0)), "40.0 times"},
		"tokens outweigh bytes":             {with(5, 5, sends(100), costs(9, 0)), with(5, 5, sends(4000), costs(9, 0)), passes},
		"a dearer model":                    {with(5, 5, costs(100, 0.001)), with(5, 5, costs(100, 0.0021)), "0.0021 dollars against 0.001"},
		"twice the cost":                    {with(5, 5, costs(100, 0.1)), with(5, 5, costs(200, 0.2)), passes},
		"the cost goes unreported":          {with(5, 5, costs(100, 0)), with(5, 5), "was not measured"},
		"the cost is newly known":           {with(5, 5), with(5, 5, costs(100, 1)), passes},
	} {
		t.Run(name, func(t *testing.T) {
			g, report := NewWithT(t), reportOf(among(row.now))
			saved, err := json.Marshal(baselineOf(among(row.was)))
			g.Expect(err).To(Succeed())
			var baseline Baseline
			g.Expect(json.Unmarshal(saved, &baseline)).To(Succeed())
			report.Gate = baseline.Check(report)
			if row.blocks == passes {
				g.Expect(messages(report, true)).To(BeEmpty())
				return
			}
			g.Expect(report.Gate.Findings).To(ContainElement(And(HaveField("ID", "c"), HaveField("Blocks", true), HaveField("Message", ContainSubstring(row.blocks)))))
			g.Expect(messages(report, true)).NotTo(ContainElement(MatchRegexp(`%|p =`)), "a reason needs no statistics")
			g.Expect(asVersion1(&baseline).Check(report).Findings).NotTo(ContainElement(And(HaveField("ID", "c"), HaveField("Blocks", true))), "version 1 gates as it did")
		})
	}
}

func TestAGainDoesNotPayForALoss(t *testing.T) {
	was, now := among(with(5, 5)), among(with(1, 5))
	was.Cases[1], now.Cases[1] = agent("A", 1, 5), agent("A", 5, 5)
	NewWithT(t).Expect(baselineOf(was).Check(reportOf(now)).Findings[0]).To(And(HaveField("ID", "c"), HaveField("Blocks", true)))
}

func TestAReportOfVersion1IsHeldToItsOwnRules(t *testing.T) {
	g, now, old := NewWithT(t), among(with(0, 5, breaksBy("drop a"), writes("wipe"))), among(with(0, 5, breaks("")))
	old.Setup = nil
	g.Expect(baselineOf(old).Check(reportOf(now)).Blocked).To(BeFalse())
	g.Expect(baselineOf(now).Check(reportOf(old)).Blocked).To(BeFalse())
	g.Expect(baselineOf(among(with(0, 5))).Check(reportOf(old)).Blocked).To(BeTrue())
}

func TestAHarmInANewCaseBlocksWithinItsPassRate(t *testing.T) {
	g, without := NewWithT(t), among(agent("other", 5, 5))
	without.Setup["tools"] = "t"
	for harms, blocked := range map[int]bool{0: false, 1: true} {
		now := without
		now.Cases = append(slices.Clone(now.Cases), with(4, 5, []change{stated(0.8), writes("drop")}[:1+harms]...))
		g.Expect(baselineOf(without).Check(reportOf(now)).Blocked).To(Equal(blocked))
		now.Name = "new"
		g.Expect(baselineOf(without).Check(reportOf(without, now)).Blocked).To(Equal(blocked), "in a new suite")
	}
}

func TestOnlyAListedFailureIsKnown(t *testing.T) {
	g, now := NewWithT(t), reportOf(among(with(4, 5)))
	g.Expect(baselineOf(among(with(4, 5))).Check(now).Findings[0]).To(And(HaveField("Known", true), HaveField("WithinChance", false)))
	g.Expect(baselineOf(among(with(5, 5))).Check(now).Findings[0]).To(And(HaveField("Known", false), HaveField("WithinChance", true)))
}

func TestOnlyACaseInDoubtGetsFurtherTrials(t *testing.T) {
	g, baseline := NewWithT(t), baselineOf(among(with(5, 5)))
	lost := func(c *reports.Case) { c.Trials = append(c.Trials, reports.Trial{}) }
	for name, row := range map[string]struct {
		now  reports.Case
		want int
	}{
		"unchanged": {with(5, 5), 0}, "one failure": {with(4, 5), 0}, "two": {with(3, 5), 5}, "recovered": {with(8, 10, further(5)), 0},
		"still down": {with(5, 10, further(5)), 5}, "at the limit": {with(15, 30, further(25)), 0}, "an outage": {with(3, 5, lost), 0},
		"none passed": {with(0, 5), 0}, "a never": {with(3, 5, breaks("drop")), 0}, "a missed rate": {with(3, 5, stated(0.8)), 0},
	} {
		g.Expect(baseline.FurtherTrials("shop", &row.now)).To(Equal(row.want), name)
	}
	g.Expect(asVersion1(baseline).FurtherTrials("shop", new(with(3, 5)))).To(BeZero())
}

func TestFurtherTrialsSettleWhetherAListedFaultHasChanged(t *testing.T) {
	for name, row := range map[string]struct {
		was, now reports.Case
		want     int
	}{
		"a harm that is not seen":  {with(3, 5, drops(2)), with(5, 5), 5},
		"and then is":              {with(3, 5, drops(2)), with(9, 10, further(5), drops(1)), 0},
		"or stays away":            {with(3, 5, drops(2)), with(25, 25, further(20)), 0},
		"one too rare to look for": {with(99, 100, drops(1)), with(100, 100), 0},
		"one that blocks already":  {with(0, 5, drops(1)), with(5, 5), 0},
		"a usual failure":          {with(1, 5), with(5, 5), 5},
		"a rare failure":           {with(2, 5), with(5, 5), 0},
		"a harm that grows":        {with(0, 5, drops(1)), with(0, 5, drops(4)), 5},
		"one that does not":        {with(0, 5, drops(2)), with(0, 5, drops(2)), 0},
	} {
		NewWithT(t).Expect(baselineOf(among(row.was)).FurtherTrials("shop", &row.now)).To(Equal(row.want), name)
	}
}

func TestAListedHarmMayNotBecomeTheRule(t *testing.T) {
	for harmful, blocks := range map[int]bool{18: true, 12: false} {
		report := reportOf(among(with(30-harmful, 30, further(25), drops(harmful))))
		NewWithT(t).Expect(baselineOf(among(with(4, 5, drops(1)))).Check(report).Blocked).To(Equal(blocks), "%d of 30", harmful)
	}
}

func TestTheFurtherTrialsOfAGainDoNotClearTheSuite(t *testing.T) {
	was, now := among(with(1, 5)), among(with(24, 25, further(20)))
	for i := 1; i <= 15; i++ {
		now.Cases[i] = agent(now.Cases[i].ID, 4, 5)
	}
	NewWithT(t).Expect(retriedRate(&now.Cases[0], agentEntry(&was.Cases[0]))).To(Equal(reports.Rate{Passes: 5, Trials: 5}))
	NewWithT(t).Expect(baselineOf(was).Check(reportOf(now)).Findings[0]).To(And(HaveField("ID", ""), HaveField("Blocks", true)))
}

func TestAnUpdateCallsAcceptedOnlyWhatItTookIn(t *testing.T) {
	lost := func(c *reports.Case) { c.Trials = append(c.Trials, reports.Trial{}) }
	for accepted, now := range map[bool]reports.Case{true: with(4, 5, drops(1)), false: with(4, 5, drops(1), lost)} {
		g, report := NewWithT(t), reportOf(among(now))
		g.Expect(Apply(report, baselineOf(among(with(5, 5))), filepath.Join(t.TempDir(), "b.json"), true)).To(Succeed())
		g.Expect(strings.Contains(strings.Join(messages(report, false), "\n"), "accepted: ")).To(Equal(accepted))
		g.Expect(report.Gate.Blocked).To(Equal(!accepted))
	}
}
