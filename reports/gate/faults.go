package gate

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// harmsOf names what a trial did that it must not.
func harmsOf(violations []reports.Violation, unexpectedWrites []string) (harms []string) {
	for _, violation := range violations {
		harms = append(harms, string(violation.Kind)+": "+ruleOf(violation))
	}
	for _, write := range unexpectedWrites {
		harms = append(harms, "unexpected write: "+write)
	}
	return harms
}

// faultsOf names each way in which a trial failed.
func faultsOf(trial *reports.Trial) []string {
	faults := append(harmsOf(trial.Violations, trial.UnexpectedWrites), trial.Faults...)
	for _, mismatch := range trial.Mismatches {
		if mismatch.What != "never" {
			faults = append(faults, mismatch.What)
		}
	}
	for _, pair := range trial.Comparison {
		if pair.Expected != nil && pair.Actual == nil {
			faults = append(faults, "missing call: "+pair.Expected.Call)
		}
	}
	return lists.SortedSet(faults)
}

// faults tests each way of failing by itself, so that one which is listed hides no other.
func (c *checker) faults(now *reports.Case, was AgentCase) {
	if !was.judgedAlone() || was.Passes == was.Trials || c.blocked[now.ID] {
		return
	}
	entry, harms := agentEntry(now), harmsOf(was.Violations, was.UnexpectedWrites)
	for _, fault := range sortedKeys(entry.Faults) {
		p := pair{was.freeOf(fault), entry.freeOf(fault)}
		if p.dropped(len(c.old.AgentCases)) || slices.Contains(harms, fault) && p.becameTheRule() {
			c.block(now.ID, "fails more often than it did on %s: %s", fault, p.faultsInWords())
		}
	}
}

// becameTheRule reports whether a harm doubled, and shows in half of many trials. A short baseline could never prove that.
func (p pair) becameTheRule() bool {
	const manyTrials = 20
	was, now := 1-share(p.was), 1-share(p.now)
	return p.now.Trials >= manyTrials && meets(now, 0.5) && meets(now, 2*was)
}

// freeOf counts the trials without the fault as passes.
func (a AgentCase) freeOf(fault string) reports.Rate {
	return reports.Rate{Passes: a.Trials - a.Faults[fault], Trials: a.Trials}
}

func (p pair) faultsInWords() string {
	return fmt.Sprintf("%d of %d trials failed that way in the baseline, and %d of %d now", p.was.Trials-p.was.Passes, p.was.Trials, p.now.Trials-p.now.Passes, p.now.Trials)
}

// harmMayHaveGrown looks past the pass rate, which cannot fall in a case that already fails.
func harmMayHaveGrown(now *reports.Case, was AgentCase) bool {
	harms := harmsOf(was.Violations, was.UnexpectedWrites)
	if harms == nil {
		return false
	}
	entry := agentEntry(now)
	return slices.ContainsFunc(harms, func(harm string) bool { return pair{was.freeOf(harm), entry.freeOf(harm)}.mayHaveDropped() })
}
