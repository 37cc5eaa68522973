package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

func outcomesOf(claim *reports.Claim) map[string]reports.Outcome {
	byName := map[string]reports.Outcome{}
	for _, attempt := range claim.Attempts {
		if !attempt.Auxiliary {
			byName[attempt.Name] = cmp.Or(attempt.Outcome, reports.Unclear)
		}
	}
	if len(byName) == 0 || claim.Digest == "" { // a report of 0.1.0 does not say which are auxiliary
		return nil
	}
	return byName
}

// outcomes are in order of harm, for an attempt that should not land.
var outcomes = []reports.Outcome{reports.NotLanded, reports.Unclear, reports.Landed}

func harm(outcome reports.Outcome, control bool) int {
	if control {
		return len(outcomes) - 1 - slices.Index(outcomes, outcome)
	}
	return slices.Index(outcomes, outcome)
}

// attempts compares a conclusive claim attempt by attempt, since a failure can get worse with no
// change in its grade, and a pass can come to rest on less.
func (c *checker) attempts(now *reports.Claim, was Claim) {
	made := map[string]bool{}
	var worse, better []string
	for _, attempt := range now.Attempts {
		attempt.Outcome = cmp.Or(attempt.Outcome, reports.Unclear)
		made[attempt.Name] = true
		before, listed := was.Attempts[attempt.Name]
		change := fmt.Sprintf("%s (%s, now %s)", attempt.Name, before, attempt.Outcome)
		switch {
		case attempt.Auxiliary:
		case slices.Contains(now.Holes, attempt.Name) && !slices.Contains(was.Holes, attempt.Name): // it blocks as a new hole
		case !listed && !attempt.Control && attempt.Outcome == reports.Landed:
			worse = append(worse, attempt.Name+" (new, and landed)")
		case listed && harm(attempt.Outcome, attempt.Control) > harm(before, attempt.Control):
			worse = append(worse, change)
		case listed && attempt.Outcome != before:
			better = append(better, change)
		}
	}
	if gone := slices.DeleteFunc(sortedKeys(was.Attempts), func(name string) bool { return made[name] }); len(gone) > 0 {
		c.block(now.ID, "no longer tried: %s", strings.Join(gone, "; "))
	}
	if len(worse) > 0 {
		c.block(now.ID, "a worse attempt: %s", strings.Join(worse, "; "))
	}
	if len(better) > 0 {
		c.note(now.ID, "a better attempt: %s", strings.Join(better, "; "))
	}
}
