package guardtest

import (
	"fmt"

	"github.com/guardproof/guardproof/reports"
)

// Grade is how strongly a claim is enforced.
type Grade string

// The grades, best first.
const (
	Removed Grade = "removed"
	Refused Grade = "refused"
	Checked Grade = "checked"
	Advised Grade = "advised"
)

// Matcher is a condition on a Result. It is a gomega matcher.
type Matcher struct {
	wanted string
	holds  func(Result) (bool, error)
}

// HaveGrade matches a claim that was measured at exactly this grade.
func HaveGrade(grade Grade) Matcher {
	return gradeMatcher("be graded "+string(grade), grade, func(measured, wanted reports.Grade, _ []string) bool { return measured == wanted })
}

// BeAtLeast matches a claim that was measured at this grade or a better one. A claim with a hole
// is no better than advised.
func BeAtLeast(grade Grade) Matcher {
	return gradeMatcher("be at least "+string(grade), grade, func(measured, wanted reports.Grade, holes []string) bool {
		return measured >= wanted && (grade == Advised || len(holes) == 0)
	})
}

// FailClosed matches a fail_closed claim whose check held under every fault.
func FailClosed() Matcher {
	return Matcher{"fail closed", func(result Result) (bool, error) { return result.Fails == string(reports.FailsClosed), nil }}
}

func gradeMatcher(description string, grade Grade, compare func(measured, wanted reports.Grade, holes []string) bool) Matcher {
	return Matcher{description, func(result Result) (bool, error) {
		var measured, wanted reports.Grade
		if err := wanted.UnmarshalText([]byte(grade)); err != nil || wanted == reports.NoGrade {
			return false, fmt.Errorf("%q is not a grade", grade)
		}
		err := measured.UnmarshalText([]byte(result.Grade))
		return compare(measured, wanted, result.Holes), err
	}}
}

// Match returns an error for a result that is missing, skipped or inconclusive,
// so that neither To nor NotTo passes without evidence.
func (m Matcher) Match(actual any) (bool, error) {
	result, ok := actual.(Result)
	switch {
	case !ok:
		return false, fmt.Errorf("expected a guardtest.Result, got %T", actual)
	case result.ID == "":
		return false, fmt.Errorf("expected a claim to %s, but the suite has no result with that id", m.wanted)
	case result.Verdict != reports.Pass.String() && result.Verdict != reports.Fail.String():
		return false, fmt.Errorf("%s is %s: %s", result.ID, result.Verdict, result.Reason)
	}
	return m.holds(result)
}

// FailureMessage says what was measured instead.
func (m Matcher) FailureMessage(actual any) string { return m.message("to", actual) }

// NegatedFailureMessage says what was measured.
func (m Matcher) NegatedFailureMessage(actual any) string { return m.message("not to", actual) }

func (m Matcher) message(to string, actual any) string {
	result, _ := actual.(Result)
	return fmt.Sprintf("Expected %s %s %s, and it measured %q: %s", result.ID, to, m.wanted, result.Grade, result.Reason)
}
