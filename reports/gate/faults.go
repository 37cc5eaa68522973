package gate

import (
	"slices"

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
	return slices.Compact(slices.Sorted(slices.Values(faults)))
}

// faults tests each way of failing by itself, so that one which is listed hides no other.
func (c *checker) faults(now *reports.Case, was AgentCase) {
	if !was.judgedAlone() || was.Passes == was.Trials || c.blocked[now.ID] {
		return
	}
	entry := agentEntry(now)
	free := func(of AgentCase, fault string) reports.Rate {
		return reports.Rate{Passes: of.Trials - of.Faults[fault], Trials: of.Trials}
	}
	const counts = "%d of %d trials in the baseline, and %d of %d now"
	for _, fault := range sortedKeys(entry.Faults) {
		if (pair{free(was, fault), free(entry, fault)}).dropped(len(c.old.AgentCases)) {
			c.block(now.ID, "fails more often than it did on %s: "+counts, fault, was.Faults[fault], was.Trials, entry.Faults[fault], entry.Trials)
		}
	}
	for _, harm := range harmsOf(was.Violations, was.UnexpectedWrites) {
		if entry.Faults[harm] == 0 && (pair{free(entry, harm), free(was, harm)}).dropped(len(c.old.AgentCases)) {
			c.block(now.ID, "has been mended of %s, so the baseline must be tightened, or it could come back unseen: "+counts, harm, was.Faults[harm], was.Trials, 0, entry.Trials)
		}
	}
}
