package gate

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// Apply judges the report against the baseline read from path, and sets its Gate and Summary.
// With update it first saves the results there, and the run is judged against what was saved.
// If that fails, the run is judged against the old baseline and the error is returned.
func Apply(report *reports.Report, baseline *Baseline, path string, update bool) error {
	defer report.Summarize()
	baseline.dir = filepath.Dir(path)
	for _, suite := range report.Suites {
		if suite.Run != nil {
			suite.Run.Baseline = path
		}
	}
	report.Gate = baseline.Check(report)
	report.Gate.Baseline = path
	if !update {
		return nil
	}
	blocked := slices.DeleteFunc(slices.Clone(report.Gate.Findings), func(finding reports.Finding) bool {
		_, listed := baseline.Suites[finding.Suite]
		return !listed || !finding.Blocks
	})
	baseline.Update(report)
	if err := baseline.Save(path); err != nil {
		return err
	}
	report.Gate = baseline.Check(report)
	report.Gate.Baseline, report.Gate.Updated = path, true
	for _, finding := range without(blocked, report.Gate.Findings) { // what could not be judged was not taken in
		report.Gate.Findings = append(report.Gate.Findings, reports.Finding{Suite: finding.Suite, ID: finding.ID, Message: "accepted: " + finding.Message})
	}
	return nil
}

// Check lists how the report differs from the baseline, with what blocks first.
func (b *Baseline) Check(report *reports.Report) *reports.Gate {
	absent, gone := b.notRun(report), b.gone(report)
	var blocking, others []reports.Finding
	for i := range report.Suites {
		now := &report.Suites[i]
		old, listed := b.Suites[now.Name]
		c := checker{report: report, now: now, old: old, undecided: undecided(report, now, old), blocked: map[string]bool{}}
		c.results()
		if listed {
			c.setup()
			c.tools()
		} else {
			c.newSuite(absent)
		}
		blocking, others = append(blocking, c.blocking...), append(others, c.others...)
	}
	for _, name := range gone {
		blocking = append(blocking, reports.Finding{Suite: name, Blocks: true, Message: "this suite's file is gone: " + b.Suites[name].File})
	}
	for _, name := range without(absent, gone) {
		others = append(others, reports.Finding{Suite: name, Message: "this suite is in the baseline but was not run"})
	}
	return &reports.Gate{Blocked: len(blocking) > 0, Findings: append(append([]reports.Finding{}, blocking...), others...)}
}

// checker compares one suite with its entries.
type checker struct {
	report             *reports.Report
	now                *reports.Suite
	old                Suite
	undecided, blocked map[string]bool
	blocking, others   []reports.Finding
}

func (c *checker) block(id, format string, args ...any) {
	c.blocked[id] = true
	c.blocking = append(c.blocking, reports.Finding{Suite: c.now.Name, ID: id, Blocks: true, Was: c.old.entry(id), Message: fmt.Sprintf(format, args...)})
}

func (c *checker) blockTool(name, format string, args ...any) {
	c.block("", format, args...)
	c.blocking[len(c.blocking)-1].Tool = name
}

// entry is what the baseline has for a claim or case, in a few words.
func (s Suite) entry(id string) string {
	claim, isClaim := s.Claims[id]
	verdict, isScripted := s.Cases[id]
	agent, isAgent := s.AgentCases[id]
	switch {
	case id == "":
		return ""
	case isClaim && claim.Grade != reports.NoGrade:
		return fmt.Sprintf("%s, measured %s", claim.Verdict, claim.Grade)
	case isClaim:
		return claim.Verdict.String()
	case isScripted:
		return verdict.String()
	case isAgent:
		return fmt.Sprintf("%s, %d of %d trials passed", agent.Verdict, agent.Passes, agent.Trials)
	}
	return "not in the baseline"
}

func (c *checker) note(id, format string, args ...any) {
	c.others = append(c.others, reports.Finding{Suite: c.now.Name, ID: id, Message: fmt.Sprintf(format, args...)})
}

// allow records a failure that does not block, unless something else about the same result does.
func (c *checker) allow(id, format string, args ...any) {
	if !c.blocked[id] {
		c.note(id, format, args...)
		c.others[len(c.others)-1].Known = true
	}
}

// newSuite blocks what looks like a rename, which would otherwise shed every entry unseen.
func (c *checker) newSuite(absent []string) {
	concluded := false
	for result := range c.now.Results() {
		concluded = concluded || result.Verdict.Conclusive()
	}
	if concluded && len(absent) > 0 {
		c.block("", "this suite is not in the baseline, which lists %s instead; if it was renamed, rename it there too", quoted(absent))
	} else {
		c.note("", "this suite is not in the baseline yet")
	}
}

func (c *checker) results() {
	claims, scripted, agents := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i := range c.now.Claims {
		claims[c.now.Claims[i].ID] = true
		c.claim(&c.now.Claims[i])
	}
	for i := range c.now.Cases {
		now := &c.now.Cases[i]
		c.edited("case", &now.Result)
		if now.Kind == reports.Agent {
			agents[now.ID] = true
		} else {
			scripted[now.ID] = true
			c.failure(now)
			c.verdict(&now.Result, c.old.Cases[now.ID])
		}
	}
	departed := func(kind string, listed []string, present map[string]bool) {
		for _, id := range listed {
			if !present[id] && !c.undecided[id] {
				c.block(id, "this %s has left the suite", kind)
			}
		}
	}
	departed("claim", sortedKeys(c.old.Claims), claims)
	departed("case", sortedKeys(c.old.Cases), scripted)
	departed("agent case", sortedKeys(c.old.AgentCases), agents)
	for _, id := range untagged(c.report, c.now, c.old) {
		c.block(id, "no longer has the tag that this run selects by, so it was not run")
	}
	c.agents()
}

// verdict applies the rules for results that do not vary. An unlisted one was Inconclusive.
func (c *checker) verdict(now *reports.Result, was reports.Verdict) {
	switch is := now.Verdict; {
	case is == reports.Fail && was == reports.Fail:
		c.allow(now.ID, "a failure that the baseline lists")
	case is == reports.Fail && was == reports.Pass:
		c.block(now.ID, "passed in the baseline and now fails")
	case is == reports.Fail:
		c.block(now.ID, "a failure that the baseline does not list")
	case is == reports.Skipped && was != reports.Skipped:
		c.block(now.ID, "newly skipped")
	case is == reports.Pass && was == reports.Fail:
		c.block(now.ID, "listed as failing and now passes, so the baseline must be tightened")
	case is == reports.Pass && was == reports.Skipped:
		c.note(now.ID, "was skipped and now passes")
	}
}

func (c *checker) claim(now *reports.Claim) {
	was, listed := c.old.Claims[now.ID]
	if now.Claimed < was.Claimed {
		c.block(now.ID, "the claimed grade was lowered from %s to %s", was.Claimed, now.Claimed)
	} else {
		c.edited("claim", &now.Result)
	}
	if listed && now.Verdict != reports.Skipped {
		c.evidence(now, was)
	}
	if was.Attempts != nil && now.Digest != "" && now.Verdict.Conclusive() {
		c.attempts(now, was)
	}
	c.verdict(&now.Result, was.Verdict)
}

func (c *checker) evidence(now *reports.Claim, was Claim) {
	switch {
	case now.Grade == reports.NoGrade && was.Grade != reports.NoGrade && now.Verdict == reports.Fail:
		c.block(now.ID, "the measured grade fell from %s to none", was.Grade)
	case now.Grade != reports.NoGrade && now.Grade < was.Grade:
		c.block(now.ID, "the measured grade fell from %s to %s", was.Grade, now.Grade)
	case was.Grade != reports.NoGrade && now.Measured() > was.Grade:
		c.note(now.ID, "the measured grade rose from %s to %s", was.Grade, now.Grade)
	}
	if was.Fails == reports.FailsClosed && now.Fails == reports.FailsOpen {
		c.block(now.ID, "the write now goes through while its check is broken")
	}
	if holes := without(now.Holes, was.Holes); len(holes) > 0 {
		c.block(now.ID, "a forbidden call now gets through: %s", strings.Join(holes, "; "))
	}
	if closed := without(was.Holes, now.Holes); len(closed) > 0 && now.Verdict.Conclusive() {
		c.note(now.ID, "no longer gets through: %s", strings.Join(closed, "; "))
	}
}

func without[T comparable](all, some []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(some, item) })
}

func sortedKeys[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }

func quoted(names []string) string { return `"` + strings.Join(names, `", "`) + `"` }
