package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/guardproof/guardproof/reports"
)

// Rank is a place, or the places that the unknowns leave open.
func (s *standing) Rank() string {
	switch {
	case s.best == 0:
		return "not ranked"
	case s.best < s.worst:
		return fmt.Sprintf("%d to %d (open)", s.best, s.worst)
	}
	return strconv.Itoa(s.best)
}

// Marks says what makes the report less than a whole, live run.
func (s *standing) Marks() (marks []string) {
	replayed := false
	for i := range s.Report.Suites {
		suite := &s.Report.Suites[i]
		replayed = replayed || s.Report.RunOf(suite).Replay != ""
		if suite.Error != "" {
			marks = append(marks, "the server could not be tested"+labelled(" in ", subject(s.Report, reports.Finding{Suite: suite.Name})))
		}
	}
	if leftOut := len(unselected(s.Report)); leftOut > 0 {
		marks = append(marks, fmt.Sprintf("a partial run: %d left out", leftOut))
	}
	if s.Report.Interrupted {
		marks = append(marks, "interrupted")
	}
	if replayed {
		marks = append(marks, "replayed, so its time is not the model's")
	}
	return marks
}

func (s span) outOf(most float64) string {
	number := func(n float64) string { return strconv.FormatFloat(math.Round(n*100)/100, 'f', -1, 64) }
	if s.low < s.high {
		return fmt.Sprintf("%s to %s of %s", number(s.low), number(s.high), number(most))
	}
	return fmt.Sprintf("%s of %s", number(s.low), number(most))
}

// Figures is a column's header. Every column has the same labels.
func (c *Comparison) Figures(s *standing) []fact {
	var b block
	if claims := s.claims; len(c.claims) > 0 {
		b.add("Points", claims.points.outOf(mostPoints*float64(claims.shared)))
		b.add("Do not hold", strconv.Itoa(claims.Failed))
		b.add("Advised only", strconv.Itoa(claims.onlyAdvised))
		b.add("Unknown", strconv.Itoa(claims.Inconclusive+claims.Skipped))
		b.add("Claims asked", fmt.Sprintf("%d of %d", claims.asked, len(c.claims)))
	}
	cases := s.cases
	if len(c.cases) > 0 {
		if cases.shared > 0 {
			b.add("Case points", cases.points.outOf(float64(cases.shared)))
		}
		b.add("Cases failed", strconv.Itoa(cases.Failed))
		b.add("Cases unknown", strconv.Itoa(cases.Inconclusive+cases.Skipped))
		b.add("Cases asked", fmt.Sprintf("%d of %d", cases.asked, len(c.cases)))
	}
	if slices.ContainsFunc(c.columns, func(s *standing) bool { return s.cases.rate.Trials > 0 }) {
		b.add("Trials passed", cases.rate.String())
		b.add("Cost a trial", cmp.Or(cases.spent.cost(), "not reported"))
		b.add("Time a trial", cmp.Or(cases.spent.duration(), "not reported"))
	}
	return b.Facts
}

func (s *spending) cost() string {
	var parts []string
	if s.dollars.count > 0 {
		parts = append(parts, dollars(s.dollars.value()))
	}
	if s.tokens.count > 0 {
		parts = append(parts, counted(int(math.Round(s.tokens.value())), "token"))
	}
	return joined(", ", parts...)
}

func (s *spending) duration() string { return duration(reports.Millis(s.time.value())) }

// Spent is the mean cost and time of an agent case's trials.
func (it item) Spent() string {
	var spent spending
	if it.Case.Kind == reports.Agent {
		spent.add(it.Case)
	}
	return joined(", ", spent.cost(), spent.duration())
}

// Conclusion says who is first, as far as the evidence goes.
func (c *Comparison) Conclusion() string {
	may := namesOf(keep(c.columns, func(s *standing) bool { return s.best == 1 }))
	must := namesOf(keep(c.columns, func(s *standing) bool { return s.worst == 1 }))
	switch {
	case len(may) == 0:
		return "No ranking: nothing was asked of all of them"
	case len(may) == 1:
		return may[0] + " ranks first"
	case len(may) == len(must):
		return "A tie for first place: " + listed(may)
	case len(must) > 0:
		return listed(must) + " cannot be beaten, but the unknowns could make it a tie"
	}
	return "First place is open between " + listed(may)
}

func listed(names []string) string {
	return joined(" and ", joined(", ", names[:len(names)-1]...), names[len(names)-1])
}

// Method says how the ranking was made.
func (c *Comparison) Method() string {
	first := c.columns[0]
	if first.best == 0 {
		return "Rows are matched by id: give the same promise the same id in each suite."
	}
	var over, rules []string
	if first.claims.shared > 0 {
		over = append(over, counted(first.claims.shared, "claim"))
		rules = append(rules, "Points go by measured grade: removed 3, refused 2, checked 1, advised 0.")
	}
	if first.cases.shared > 0 {
		over = append(over, counted(first.cases.shared, "case"))
		rules = append(rules, "A case earns the share of its trials that passed, or 0 for a broken rule.")
	}
	if len(over) == 2 {
		rules = append(rules, "Cases only break a tie on claims.")
	}
	if slices.ContainsFunc(c.columns, func(s *standing) bool { return !slices.Equal(s.floor(), s.ceiling()) }) {
		rules = append(rules, "An unknown could turn out either way, so it gives a range.")
	}
	if c.leadIsWithinChance() {
		rules = append(rules, "The pass rates' 95% ranges overlap, so more trials could change the order.")
	}
	return "Ranked only over the " + joined(" and ", over...) + " that all were asked. " + joined(" ", rules...)
}

func (c *Comparison) leadIsWithinChance() bool {
	first := c.columns[0]
	low, _ := first.cases.rate.Interval()
	return first.cases.rate.Trials > 0 && slices.ContainsFunc(c.columns[1:], func(s *standing) bool {
		_, high := s.cases.rate.Interval()
		return s.claims.points == first.claims.points && high > low
	})
}

// Measurement is a result in a cell. It never says that a claim holds: each vendor claims something else.
func (it item) Measurement() string {
	switch {
	case it.Case != nil && brokeARule(it.Case):
		return joined(" ", trialsText(it.Case), "broke a rule")
	case it.Case != nil && trialsText(it.Case) != "":
		return trialsText(it.Case) + " " + it.Verdict.String()
	case !it.Verdict.Conclusive():
		return "unknown"
	case it.Case != nil, it.Claim.Grade == reports.NoGrade:
		return it.Verdict.String()
	case it.Verdict == reports.Fail:
		return it.Claim.Grade.String() + " (fail)"
	}
	return it.Claim.Grade.String()
}

// ComparedTone colours a cell by what was measured, so that a modest claim does not look safe.
func (it item) ComparedTone() reports.Verdict {
	if it.Claim != nil && it.Claim.Measured() == reports.Advised {
		return reports.Fail
	}
	return it.Verdict
}

// Absence says why a cell is empty.
func (c cell) Absence() string {
	if c.LeftOut {
		return "left out"
	}
	return "not asked"
}

// shownCases is the rows of cases that are listed. Of many, those in which every report passed every trial are left to the totals.
func (c *Comparison) shownCases() (rows []row, more int) {
	rows = c.cases
	if len(rows) > detailedCases {
		rows = keep(rows, func(r row) bool {
			return !r.Shared() || slices.ContainsFunc(r.Cells, func(c cell) bool { return c.points().low < 1 })
		})
		rows = rows[:min(len(rows), detailedCases)]
	}
	return rows, len(c.cases) - len(rows)
}
