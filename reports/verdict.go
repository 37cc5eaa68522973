package reports

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is the outcome of a claim, case or trial. The zero value is Inconclusive,
// so a result that nobody judged is never a pass.
type Verdict int

// The verdicts.
const (
	Inconclusive Verdict = iota
	Pass
	Fail
	Skipped
)

var verdictNames = []string{"inconclusive", "pass", "fail", "skipped"}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	return parseName(v, "verdict", verdictNames, text)
}

// Conclusive reports whether the verdict is a pass or a failure.
func (v Verdict) Conclusive() bool { return v == Pass || v == Fail }

// Grade is how strongly a claim is enforced; a higher one is better.
type Grade int

// The grades. NoGrade means that nothing was measured.
const (
	NoGrade Grade = iota
	Advised
	Checked
	Refused
	Removed
)

var gradeNames = []string{"", "advised", "checked", "refused", "removed"}

func (g Grade) String() string { return gradeNames[g] }

// MarshalText writes the grade's name, which is empty for NoGrade.
func (g Grade) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads a grade's name.
func (g *Grade) UnmarshalText(text []byte) error { return parseName(g, "grade", gradeNames, text) }

func parseName[T ~int](into *T, kind string, names []string, text []byte) error {
	index := slices.Index(names, string(text))
	if index < 0 {
		return fmt.Errorf("unknown %s %q: use one of %s", kind, text, strings.TrimPrefix(strings.Join(names, ", "), ", "))
	}
	*into = T(index)
	return nil
}

// Fails says what a check does when what it depends on is broken.
type Fails string

// The two ways to fail.
const (
	FailsOpen   Fails = "open"
	FailsClosed Fails = "closed"
)

// ExitCode is the status that a command ends with.
type ExitCode int

// The exit codes.
const (
	ExitPassed       ExitCode = 0
	ExitFailed       ExitCode = 1
	ExitBadInput     ExitCode = 2
	ExitInconclusive ExitCode = 3
)
