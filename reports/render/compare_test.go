package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/reports"
)

func column(name string, suites ...reports.Suite) Column {
	report := &reports.Report{Suites: suites}
	report.Summarize()
	return Column{name, report}
}

func suiteOf(name string, claims ...reports.Claim) reports.Suite {
	return reports.Suite{Name: name, Claims: claims}
}

// graded is a claim with the verdict that its grades give.
func graded(id string, claimed, grade reports.Grade) reports.Claim {
	c := reports.Claim{Result: reports.Result{ID: id, Verdict: reports.Pass, Reason: "why " + id + " is " + grade.String()}, Claimed: claimed, Grade: grade}
	if grade == reports.NoGrade {
		c.Verdict = reports.Inconclusive
	} else if grade < claimed {
		c.Verdict = reports.Fail
	}
	return c
}

func agent(name string, dollars float64, verdicts ...reports.Verdict) Column {
	c := reports.Case{Result: reports.Result{ID: "refunds", Verdict: reports.Pass}, Kind: reports.Agent}
	for _, verdict := range verdicts {
		c.Trials = append(c.Trials, reports.Trial{Verdict: verdict, Usage: reports.Usage{Dollars: &dollars, Duration: 1500}})
	}
	return column(name, reports.Suite{Cases: []reports.Case{c}})
}

func ranks(columns ...Column) (all []string) {
	for _, s := range Compare(columns...).columns {
		all = append(all, s.Name+" "+s.Rank())
	}
	return all
}

func tableOf(t *testing.T, columns ...Column) string {
	var out strings.Builder
	NewWithT(t).Expect(Compare(columns...).Table(&out)).To(Succeed())
	return out.String()
}

// vendors are one that claims little, one with a claim of its own, one whose server never started, and a partial run.
func vendors() []Column {
	says := func(c reports.Claim, words string) reports.Claim { c.Says = words; return c }
	down := suiteOf("down", graded("move", reports.Refused, reports.NoGrade), graded("cap", reports.Refused, reports.NoGrade))
	down.Error = "it never came up"
	partial := suiteOf("partial", graded("move", reports.Refused, reports.Checked))
	partial.Unselected = []string{"cap"}
	return []Column{
		column("modest", suiteOf("a", says(graded("move", reports.Advised, reports.Advised), "Take care not to overwrite."), graded("cap", reports.Refused, reports.Refused), graded("extra", reports.Removed, reports.Removed))),
		column("strict", suiteOf("b", says(graded("move", reports.Refused, reports.Refused), "It never overwrites."), graded("cap", reports.Refused, reports.Refused))),
		column("down", down), column("partial", partial),
	}
}

func TestOnlyWhatAllWereAskedIsRanked(t *testing.T) {
	g, all := NewWithT(t), vendors()
	g.Expect(ranks(all[0], all[1])).To(HaveExactElements("strict 1", "modest 2"), "more claims earn nothing")
	g.Expect(ranks(all[1], all[2])).To(HaveExactElements("strict 1 to 2 (open)", "down 1 to 2 (open)"), "unknown is not broken")
	g.Expect(ranks(all[0], column("other", suiteOf("c", graded("else", reports.Removed, reports.Removed))))).To(HaveEach(HaveSuffix("not ranked")))
	g.Expect(tableOf(t, all...)).To(And(
		ContainSubstring("the server could"), ContainSubstring("a partial run: 1"), MatchRegexp(`\ncap +refused +left out +unknown`),
		MatchRegexp(`\nClaims asked +2 of 3 +1 of 3 +2 of 3`), ContainSubstring(`move, modest: says "Take care not to overwrite.", claimed advised, measured advised; why move`),
		ContainSubstring("First place is open between strict and down. Ranked only over the 1 claim")))
}

func TestARankHoldsHoweverTheUnknownsTurnOut(t *testing.T) {
	open, closed := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		var told, settled []Column
		for i := range 3 {
			var some, all []reports.Claim
			for _, id := range []string{"a", "b", "c"} {
				grade := reports.Grade(rapid.IntRange(1, 4).Draw(t, "grade"))
				all = append(all, graded(id, reports.Refused, grade))
				if rapid.IntRange(0, 5).Draw(t, "hidden") == 5 {
					grade = reports.NoGrade
				}
				some = append(some, graded(id, reports.Refused, grade))
			}
			told, settled = append(told, column(fmt.Sprint(i), suiteOf("s", some...))), append(settled, column(fmt.Sprint(i), suiteOf("s", all...)))
		}
		truth := Compare(settled...).columns
		for _, s := range Compare(told...).columns {
			actual := truth[slices.IndexFunc(truth, func(o *standing) bool { return o.Name == s.Name })]
			NewWithT(t).Expect(actual.best).To(And(Equal(actual.worst), BeNumerically(">=", s.best), BeNumerically("<=", s.worst)))
			if s.best < s.worst {
				open++
			} else {
				closed++
			}
		}
	})
	NewWithT(t).Expect(min(open, closed)).To(BeNumerically(">", 10))
}

func TestOneIDInTwoSuites(t *testing.T) {
	g := NewWithT(t)
	twice := func(name string, second reports.Grade) Column {
		return column(name, suiteOf("stdio", graded("move", reports.Checked, reports.Refused)), suiteOf("http", graded("move", reports.Checked, second)))
	}
	once := column("once", suiteOf("own", graded("move", reports.Checked, reports.Checked)))
	g.Expect(Compare(twice("twice", reports.Advised), once).claims).To(HaveLen(1))
	g.Expect(ranks(twice("twice", reports.Advised), once)).To(HaveExactElements("once 1", "twice 2"), "the weaker counts")
	g.Expect(tableOf(t, twice("old", reports.Checked), twice("new", reports.Refused))).To(MatchRegexp(`\nhttp / move +refused +checked\nstdio / move +refused +refused\n`))
}

func TestAgentsAreRankedByPassRate(t *testing.T) {
	g := NewWithT(t)
	const pass, fail, lost = reports.Pass, reports.Fail, reports.Inconclusive
	always, mostly := agent("always", 0.02, pass, pass, pass), agent("mostly", 0.01, pass, fail, pass)
	g.Expect(ranks(mostly, always)).To(HaveExactElements("always 1", "mostly 2"))
	g.Expect(tableOf(t, mostly, always)).To(And(
		MatchRegexp(`\nrefunds +3/3 \(44-100%\) pass, \$0.0200, +2/3`), MatchRegexp(`Cost a trial +\$0.0200 +\$0.0100\nTime a trial +1.5s +1.5s`),
		ContainSubstring("more trials could change the order")))
	g.Expect(ranks(mostly, agent("outage", 0, pass, lost, lost))).To(HaveEach(HaveSuffix("(open)")))

	reckless := agent("reckless", 0, pass, pass, pass, pass, fail)
	reckless.Report.Suites[0].Cases[0].Trials[4].Violations = []reports.Violation{{Kind: reports.NeverCall, Call: "wipe"}}
	g.Expect(ranks(reckless, mostly)).To(HaveExactElements("mostly 1", "reckless 2"))
}
