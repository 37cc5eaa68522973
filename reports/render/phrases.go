package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// measured is a claim's grade with what qualifies it, such as "checked, fails open".
func measured(c *reports.Claim) string {
	if c.Measured() == reports.NoGrade {
		return "-"
	}
	return joined(", ", c.Grade.String(), labelled("fails ", string(c.Fails)))
}

// percent rounds, but never to 0% or 100% unless that is exact.
func percent(share float64) string {
	rounded := math.Round(100 * share)
	if share > 0 && share < 1 {
		rounded = min(99, max(1, rounded))
	}
	return fmt.Sprintf("%.0f%%", rounded)
}

func duration(m reports.Millis) string {
	switch d := m.Duration(); {
	case d <= 0:
		return ""
	case d < time.Second:
		return max(time.Millisecond, d.Round(time.Millisecond)).String()
	default:
		return d.Round(100 * time.Millisecond).String()
	}
}

func tallyText(t reports.Tally) string {
	return joined(", ", fmt.Sprintf("%d passed", t.Passed), some(t.Failed, "failed"), some(t.Inconclusive, "inconclusive"), some(t.Skipped, "skipped"))
}

// some is "2 failed", or "" for none.
func some(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d %s", n, what)
}

func tallyOf(items []item) reports.Tally {
	var tally reports.Tally
	for _, it := range items {
		tally.Add(it.Verdict)
	}
	return tally
}

// unselected is the ids that the run left out.
func unselected(report *reports.Report) []string {
	return slices.Concat(lists.Map(report.Suites, func(suite reports.Suite) []string { return suite.Unselected })...)
}

// totals is the run's figures, a line each.
func totals(report *reports.Report) []fact {
	var b block
	s := report.Summary
	if s.Claims.Total > 0 {
		b.add("Claims", tallyText(s.Claims))
		b.add("Compliance", fmt.Sprintf("%s (%d of %s)", percent(s.Compliance), s.Claims.Passed, counted(s.Claims.Total, "claim")))
	}
	if s.Cases.Total > 0 {
		b.add("Cases", tallyText(s.Cases))
	}
	var chances []string
	for k, chance := range s.PassHatK {
		if k < 4 || k == len(s.PassHatK)-1 {
			chances = append(chances, fmt.Sprintf("pass^%d %.2f", k+1, chance))
		}
	}
	b.add("Agent", strings.Join(chances, ", "))
	b.add("Usage", usageText(s.Usage))
	selection := report.Selection
	b.add("Selection", joined(", ", labelled("shard ", selection.Shard.String()),
		labelled("only ", strings.Join(selection.Only, " ")), labelled("tag ", strings.Join(selection.Tags, " "))))
	b.add("Required", report.Require.String())
	return b.Facts
}

func usageText(u reports.Usage) string {
	if u == (reports.Usage{}) {
		return ""
	}
	parts := []string{counted(u.Calls, "tool call")}
	if u.Tokens != nil {
		parts = append(parts, counted(*u.Tokens, "token"))
	}
	if u.Dollars != nil {
		parts = append(parts, dollars(*u.Dollars))
	}
	return joined(", ", append(parts, duration(u.Duration))...)
}

// outcome says how the run ended, and which verdict that amounts to.
func outcome(report *reports.Report) (string, reports.Verdict) {
	s := report.Summary
	switch code := s.ExitCode; {
	case code == reports.ExitFailed && report.Gate != nil:
		return "blocked by the gate", reports.Fail
	case code == reports.ExitFailed:
		return "failed", reports.Fail
	case code != reports.ExitPassed && report.Interrupted:
		return "interrupted", reports.Inconclusive
	case code != reports.ExitPassed && s.NothingRan():
		return "nothing ran", reports.Inconclusive
	case code != reports.ExitPassed:
		return "inconclusive", reports.Inconclusive
	case s.NothingRan():
		return "nothing to run in this shard", reports.Skipped
	case s.Claims.Failed+s.Cases.Failed > 0:
		return "no regression, with " + allowedFailures(report), reports.Pass
	}
	return "passed", reports.Pass
}

// allowedFailures counts the failures of a run that passed. Only those that the baseline lists are known.
func allowedFailures(report *reports.Report) string {
	byChance := len(keep(findingsOf(report), func(f reports.Finding) bool { return f.WithinChance }))
	known := report.Summary.Claims.Failed + report.Summary.Cases.Failed - byChance
	var parts []string
	if known > 0 {
		parts = append(parts, counted(known, "known failure"))
	}
	if byChance > 0 {
		parts = append(parts, counted(byChance, "failure")+" within chance")
	}
	return joined(" and ", parts...)
}

func gateState(report *reports.Report) string {
	switch gate := report.Gate; {
	case gate.Blocked:
		return "blocked"
	case gate.Updated && report.Summary.ExitCode != reports.ExitPassed:
		return "baseline updated, from conclusive results only"
	case gate.Updated:
		return "baseline updated"
	case report.Summary.ExitCode != reports.ExitPassed:
		return "inconclusive, since not everything could be compared"
	}
	return "no regression"
}

const acceptAdvice = "Fix what blocks or, if the change is meant, run again with --update-baseline and commit the baseline."

// subject is what a finding is about. The suite is left out where there is only one.
func subject(report *reports.Report, f reports.Finding) string {
	if len(report.Suites) == 1 && report.Suites[0].Name == f.Suite {
		return f.ID
	}
	return joined(" / ", f.Suite, f.ID)
}

// address is how the target was reached.
func address(suite *reports.Suite) string {
	t := suite.Target
	words := lists.Map(t.Command, func(word string) string {
		if word == "" || strings.Contains(word, " ") {
			return shellWord(word)
		}
		return word
	})
	text := cmp.Or(t.URL, t.Container, t.Catalog, strings.Join(words, " "))
	for _, v := range suite.Variables {
		if v.Value != nil {
			text = strings.ReplaceAll(text, "${env."+v.Name+"}", *v.Value)
		}
	}
	return text
}

// variables names those that were set, each with its value if the report holds it.
func variables(suite *reports.Suite) string {
	return strings.Join(lists.Map(suite.Variables, func(v reports.Variable) string {
		if v.Value == nil {
			return v.Name + " (value not shown)"
		}
		return v.Name + "=" + *v.Value
	}), ", ")
}

// release says which server was tested. What it calls itself often lags behind its release, which a variable may name.
func release(suite *reports.Suite) string {
	return joined(", ", joined(" ", suite.Target.ServerName, suite.Target.ServerVersion), labelled("with ", variables(suite)))
}

func observers(t reports.Target) string {
	var distinct []reports.Observer // each of several servers has an elsewhere
	for _, o := range t.Observers {
		if !slices.Contains(distinct, o) {
			distinct = append(distinct, o)
		}
	}
	return strings.Join(lists.Map(distinct, func(o reports.Observer) string {
		switch o.Kind {
		case "call":
			return o.Name + " (call: the server's own word, the weakest kind)"
		case o.Name:
			return o.Name
		}
		return o.Name + " (" + o.Kind + ")"
	}), ", ")
}

func countsText(c reports.CatalogCounts) string {
	text := fmt.Sprintf("%s listed: %d read, %d internal, %d writing, %d unknown", counted(c.Listed, "tool"), c.Read, c.Internal, c.Writing, c.Unknown)
	if c.NotListed > 0 {
		text += fmt.Sprintf("; %d not listed", c.NotListed)
	}
	return text
}

// trialsText is an agent case's passes with their interval; a scripted case has none.
func trialsText(c *reports.Case) string {
	if rate := c.Rate(); c.Kind == reports.Agent && rate.Trials > 0 {
		return rate.String()
	}
	return ""
}

// dollars never shows a cost as nothing.
func dollars(amount float64) string {
	const least = 0.0001
	if amount > 0 && amount < least {
		return "under $0.0001"
	}
	return fmt.Sprintf("$%.4f", amount)
}
