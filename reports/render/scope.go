package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// shownTried is how much of what was tried a summary names. Leaving the rest out only understates
// a pass, so the other three lists are never shortened.
const shownTried = 4

// namedByKey finds an attempt that is named after a key of its claim. Baselines hold these names.
var namedByKey = regexp.MustCompile(`^(allowed|forbidden)(,|$)`)

func scopeFacts(scope reports.Scope) []fact {
	var b block
	b.add("tried", strings.Join(lists.Map(scope.Tried, func(name string) string { return namedByKey.ReplaceAllString(name, "the $1 call$2") }), "; "))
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
	return strings.Join(lists.Map(facts, func(f fact) string { return f.Label + ": " + f.Text }), ". ")
}

// sharedLimits is the limits that two or more passes all have, so that a summary says them once.
func sharedLimits(claims []item) (shared reports.Scope) {
	passes := keep(claims, func(it item) bool { return it.Verdict == reports.Pass })
	if len(passes) < 2 {
		return reports.Scope{}
	}
	shared = passes[0].Claim.Scope
	for _, it := range passes[1:] {
		shared = limitsOf(shared, it.Claim.Scope, true)
	}
	return shared
}

// briefScope is a pass's scope for a summary that gives the shared limits elsewhere.
func briefScope(scope, shared reports.Scope) []fact {
	brief := limitsOf(scope, shared, false)
	brief.Tried = scope.Tried
	if more := len(scope.Tried) - shownTried; more > 1 {
		brief.Tried = append(scope.Tried[:shownTried:shownTried], fmt.Sprintf("%d more", more))
	}
	return scopeFacts(brief)
}

// limitsOf keeps the scope's limits that are among the other's, or those that are not.
func limitsOf(scope, other reports.Scope, among bool) reports.Scope {
	filter := func(phrases, others []string) []string {
		return keep(phrases, func(phrase string) bool { return slices.Contains(others, phrase) == among })
	}
	return reports.Scope{NotTried: filter(scope.NotTried, other.NotTried), Vouched: filter(scope.Vouched, other.Vouched), Unseen: filter(scope.Unseen, other.Unseen)}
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
