package gate

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

const (
	// suiteSignificance is the share of runs in which the test over a whole suite may block an unchanged agent.
	suiteSignificance = 0.05
	// caseSignificance is the same for the tests of all its cases together.
	caseSignificance = 0.01
	// A rate that has halved needs less proof, since a baseline of few trials cannot give more: this much,
	// in a suite of up to fewCases. In a larger suite it shrinks in step, so that false alarms do not add up.
	halvedSignificance = 0.03
	fewCases           = 20
	// collapse is the fall in a pass rate that blocks however few the trials are.
	collapse = 0.75
	// A case gets further trials, a round at a time, while its drop is less likely than suspicious.
	suspicious        = 0.3
	trialsInARound    = 5
	mostFurtherTrials = 25
)

// pair is one case's rate in the baseline and in this run.
type pair struct{ was, now reports.Rate }

func (p pair) String() string { return fmt.Sprintf("was %s, now %s", p.was, p.now) }

func (p pair) inWords() string {
	return fmt.Sprintf("%d of %d trials passed in the baseline, and %d of %d now", p.was.Passes, p.was.Trials, p.now.Passes, p.now.Trials)
}

func share(rate reports.Rate) float64 { return float64(rate.Passes) / float64(rate.Trials) }

// meets allows for rounding, as 7 in 10 must meet 0.7.
func meets(value, bound float64) bool { return value >= bound-1e-9 }

// dropped reports whether one case of so many fell by more than chance explains.
func (p pair) dropped(cases int) bool {
	fall := share(p.was) - share(p.now)
	if fall <= 0 {
		return false
	}
	chance := chanceOfDrop([]pair{p})
	return meets(fall, collapse) || chance <= caseSignificance/float64(cases) ||
		meets(fall, share(p.was)/2) && chance <= halvedSignificance*fewCases/float64(max(cases, fewCases))
}

func (p pair) mayHaveDropped() bool {
	return share(p.now) < share(p.was) && chanceOfDrop([]pair{p}) <= suspicious
}

// FurtherTrials is how many more trials a case needs before it is judged: none unless it may have
// got worse or been mended, and none if it blocks already.
func (b *Baseline) FurtherTrials(suite string, now *reports.Case) int {
	listed := b.Suites[suite].AgentCases
	was := listed[now.ID]
	p := pair{was.Rate, now.Rate()}
	if !was.judgedAlone() || !was.Verdict.Conclusive() || p.now.Trials < len(now.Trials) || !now.Settled() {
		return 0
	}
	inDoubt := p.mayHaveDropped() || was.Passes < was.Trials && (harmMayHaveGrown(now, was) || mayBeMended(now, was, len(listed)))
	if !inDoubt || newViolations(now, was) != nil || certainDrop(now, was) != "" {
		return 0
	}
	return min(trialsInARound, mostFurtherTrials-now.FurtherTrials)
}

// certainDrop says why a case blocks with no appeal to chance, or is empty.
func certainDrop(now *reports.Case, was AgentCase) string {
	p := pair{was.Rate, now.Rate()}
	switch {
	case p.was.Passes == p.was.Trials && p.now.Passes == 0:
		return "always passed and now never does: " + p.inWords()
	case was.judgedAlone() && now.PassRateStated && meets(share(p.was), now.PassRate) && !meets(share(p.now), now.PassRate):
		return fmt.Sprintf("no longer meets its pass_rate of %g: %s", now.PassRate, p.inWords())
	}
	return ""
}

// ownRate leaves out the further trials, which only some cases were given.
func ownRate(c *reports.Case) reports.Rate {
	own := reports.Case{Trials: c.Trials[:max(len(c.Trials)-max(c.FurtherTrials, 0), 0)]}
	return own.Rate()
}

// retriedRate has the further trials only of a case that dropped. Those of one that gained must not pay for a loss.
func retriedRate(now *reports.Case, was AgentCase) reports.Rate {
	if own := ownRate(now); share(own) >= share(was.Rate) {
		return own
	}
	return now.Rate()
}

// wholeSuite tests the cases' own trials. With the further ones, a drop must still be suspicious.
func (c *checker) wholeSuite(own, withFurther []pair) {
	if c.report.Selection.Shard.Partial() {
		// Testing each shard would multiply the false alarms, and miss a drop spread over all of them.
		c.note("", "a drop in the agent's pass rate is tested by 'guardproof merge', not by a shard")
		return
	}
	var all pair
	for _, p := range own {
		all = pair{all.was.Plus(p.was), all.now.Plus(p.now)}
	}
	counts := all.inWords()
	if !slices.Equal(own, withFurther) {
		counts += ", before any further trials"
	}
	if chanceOfDrop(own) <= suiteSignificance && chanceOfDrop(withFurther) <= suspicious {
		c.block("", "over all its cases, the agent fails more often than bad luck explains: %s", counts)
	} else if share(all.now) > share(all.was) {
		c.note("", "over all its cases, the agent passes more often: %s", counts)
	} else if all.was != all.now {
		c.note("", "over all its cases, the agent fails no more often than bad luck explains: %s", counts)
	}
}
