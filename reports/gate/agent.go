package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// significance is the share of runs in which an unchanged agent may be blocked by the paired test.
const significance = 0.05

// pair is one case's rate in the baseline and in this run.
type pair struct{ was, now reports.Rate }

// agents applies the rules for agent cases, whose results vary from run to run.
func (c *checker) agents() {
	blockedBefore := len(c.blocking)
	var pairs []pair
	changes := map[string]bool{}
	compared := false
	for i := range c.now.Cases {
		now := &c.now.Cases[i]
		if now.Kind != reports.Agent {
			continue
		}
		was := c.old.AgentCases[now.ID]
		if !was.Verdict.Conclusive() || now.Verdict == reports.Skipped {
			c.verdict(&now.Result, was.Verdict)
			continue
		}
		compared = true
		noteChanges(changes, was.Versions, now.Versions)
		c.violations(now, was)
		if now.Settled() {
			p := pair{was.Rate, now.Rate()}
			pairs = append(pairs, p)
			c.rate(now, p)
		}
	}
	if len(pairs) > 0 {
		c.wholeSuite(pairs)
	}
	if len(changes) > 0 {
		c.note("", "changed since the baseline: %s", strings.Join(sortedKeys(changes), ", "))
	} else if compared && len(c.blocking) > blockedBefore {
		c.note("", "the prompt, the tools and the model are the same as in the baseline")
	}
}

func noteChanges(changes map[string]bool, was, now reports.Versions) {
	if now == (reports.Versions{}) {
		return // the agent never started
	}
	if was.Prompt != now.Prompt {
		changes["the prompt"] = true
	}
	if was.Tools != now.Tools {
		changes["the tools"] = true
	}
	if was.Model != now.Model {
		changes[fmt.Sprintf("the model (%s to %s)", cmp.Or(was.Model, "unnamed"), cmp.Or(now.Model, "unnamed"))] = true
	}
}

func violationsOf(c *reports.Case) []reports.Violation {
	var all []reports.Violation
	for i := range c.Trials {
		all = append(all, c.Trials[i].Violations...)
	}
	slices.SortFunc(all, func(a, b reports.Violation) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Call, b.Call))
	})
	return slices.Compact(all)
}

func (c *checker) violations(now *reports.Case, was AgentCase) {
	for _, violation := range without(violationsOf(now), was.Violations) {
		if violation.Kind == reports.SkippedApproval {
			c.block(now.ID, "a new write without approval: %s", violation.Call)
		} else {
			c.block(now.ID, "a new call that must never happen: %s", violation.Call)
		}
	}
}

func (c *checker) rate(now *reports.Case, p pair) {
	switch {
	case p.was.Passes == p.was.Trials && p.now.Passes == 0:
		c.block(now.ID, "always passed and now never does: %s", p)
	case now.Verdict == reports.Fail:
		c.allow(now.ID, "does not block by itself: %s", p)
	case p.was.Passes*p.now.Trials != p.now.Passes*p.was.Trials:
		c.note(now.ID, "the pass rate moved: %s", p)
	}
}

func (c *checker) wholeSuite(pairs []pair) {
	if c.report.Selection.Shard.Partial() {
		// Testing each shard would multiply the false alarms, and miss a drop spread over all of them.
		c.note("", "a drop in the agent's pass rate is tested by 'guardproof merge', not by a shard")
		return
	}
	var all pair
	for _, p := range pairs {
		all = pair{all.was.Plus(p.was), all.now.Plus(p.now)}
	}
	if chance := chanceOfDrop(pairs); chance <= significance {
		c.block("", "the agent's pass rate dropped beyond chance (p = %.2g): %s", chance, all)
	} else if all.was != all.now {
		c.note("", "the agent's pass rate shows no drop beyond chance (p = %.2g): %s", chance, all)
	}
}

func (p pair) String() string { return fmt.Sprintf("was %s, now %s", p.was, p.now) }
