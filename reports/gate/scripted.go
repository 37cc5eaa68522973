package gate

import (
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// Failure is how a scripted case failed: the step that ended it, and what that step broke.
type Failure struct {
	Step   int      `json:"step"`
	Faults []string `json:"faults"`
}

// failureOf is false for a case that did not fail, and for one in a report of 0.1.0.
func failureOf(c *reports.Case) (Failure, bool) {
	if c.Verdict != reports.Fail || len(c.Trials) == 0 || c.Trials[0].Step == 0 {
		return Failure{}, false
	}
	return Failure{c.Trials[0].Step, lists.SortedSet(c.Trials[0].Faults)}, true
}

// failure compares a listed failure with today's, so that one fault hides no other.
func (c *checker) failure(scripted *reports.Case) {
	was, listed := c.old.Failures[scripted.ID]
	now, failed := failureOf(scripted)
	if !listed || !failed {
		return
	}
	added, mended := without(now.Faults, was.Faults), without(was.Faults, now.Faults)
	switch {
	case now.Step != was.Step:
		c.block(scripted.ID, "failed at step %d in the baseline, and now at step %d: %s", was.Step, now.Step, strings.Join(now.Faults, "; "))
	case len(added) > 0:
		c.block(scripted.ID, "fails in a new way: %s", strings.Join(added, "; "))
	case len(mended) > 0:
		c.note(scripted.ID, "no longer fails on: %s", strings.Join(mended, "; "))
	}
}
