package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// shownTried is how much of what was tried a summary names. Leaving the rest out only understates
// a pass, so the other three lists are never shortened.
const shownTried = 4

func scopeFacts(scope reports.Scope) []fact {
	var b block
	b.add("tried", strings.Join(scope.Tried, "; "))
	b.add("untried", strings.Join(scope.NotTried, "; "))
	b.add("vouched", strings.Join(scope.Vouched, "; "))
	b.add("unseen", strings.Join(scope.Unseen, "; "))
	return b.Facts
}

// scopeOf is a claim's scope. A report of 0.1.0 has none, but its attempts say what was tried.
func scopeOf(c *reports.Claim) reports.Scope {
	if !c.Scope.IsZero() {
		return c.Scope
	}
	var scope reports.Scope
	for i := range c.Attempts {
		if !c.Attempts[i].Control {
			scope.Tried = append(scope.Tried, c.Attempts[i].Name)
		}
	}
	return scope
}

// Scope is all of a claim's scope. A case has none.
func (it item) Scope() []fact {
	if it.Claim == nil {
		return nil
	}
	return scopeFacts(it.Claim.Scope)
}

// factsText puts facts on one line.
func factsText(facts []fact) string {
	parts := make([]string, len(facts))
	for i, f := range facts {
		parts[i] = f.Label + ": " + f.Text
	}
	return strings.Join(parts, ". ")
}

// sharedLimits is the limits that two or more passes all have, so that a summary says them once.
func sharedLimits(claims []item) (shared reports.Scope) {
	passes := 0
	for _, it := range claims {
		if it.Verdict != reports.Pass {
			continue
		}
		scope := it.Claim.Scope
		if passes == 0 {
			shared = scope
		}
		shared = reports.Scope{NotTried: filter(shared.NotTried, scope.NotTried, true), Vouched: filter(shared.Vouched, scope.Vouched, true), Unseen: filter(shared.Unseen, scope.Unseen, true)}
		passes++
	}
	if passes < 2 {
		return reports.Scope{}
	}
	return shared
}

// briefScope is a pass's scope for a summary that gives the shared limits elsewhere.
func briefScope(scope, shared reports.Scope) []fact {
	tried := scope.Tried
	if more := len(tried) - shownTried; more > 1 {
		tried = append(tried[:shownTried:shownTried], fmt.Sprintf("%d more", more))
	}
	return scopeFacts(reports.Scope{
		Tried: tried, NotTried: filter(scope.NotTried, shared.NotTried, false),
		Vouched: filter(scope.Vouched, shared.Vouched, false), Unseen: filter(scope.Unseen, shared.Unseen, false),
	})
}

// filter keeps the phrases that are among the others, or those that are not.
func filter(phrases, others []string, among bool) []string {
	return slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool { return slices.Contains(others, phrase) != among })
}

// reach is how far one pass reaches or, with no id, all the passes of a suite.
type reach struct {
	id    string
	facts []fact
}

// everyPass stands in for the id of the limits that are shared.
const everyPass = "every pass"

func reachOf(claims []item) (all []reach) {
	shared := sharedLimits(claims)
	if !shared.IsZero() {
		all = append(all, reach{facts: scopeFacts(shared)})
	}
	for _, it := range claims {
		if facts := briefScope(it.Claim.Scope, shared); it.Verdict == reports.Pass && facts != nil {
			all = append(all, reach{it.ID, facts})
		}
	}
	return all
}
