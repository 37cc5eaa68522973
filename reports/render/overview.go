package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// shownProblems is how many problems the top of a worksheet lists.
const shownProblems = 12

// overview is the top of a worksheet, which accounts for the exit code whatever it comes from.
type overview struct {
	Heading string
	Figures []string
	Meter   []segment
	// Problems is what keeps the run from passing, the most urgent first.
	Problems     []problem
	MoreProblems int
	// Allowed is the failures that do not block.
	Allowed     []problem
	MoreAllowed int
}

// problem is a line of the overview. Anchor leads to its evidence.
type problem struct {
	Verdict             reports.Verdict
	Badge, Name, Anchor string
	Why, Gate, Was, Now string
}

func overviewOf(v *view) overview {
	var problems, allowed []problem
	blocks := func(f reports.Finding, anchor string) {
		problems = append(problems, problem{Verdict: reports.Fail, Badge: "Blocks", Name: cmp.Or(subject(v.Report, reports.Finding{Suite: f.Suite, ID: cmp.Or(f.ID, f.Tool)}), f.Suite), Anchor: anchor, Why: f.Message, Was: f.Was})
	}
	for _, f := range v.orphans {
		blocks(f, "gate")
	}
	for i := range v.Suites {
		for _, f := range v.loose[i] {
			anchor := "gate"
			if f.Tool != "" {
				anchor = suiteAnchor(i) + "-tools"
			}
			blocks(f, anchor)
		}
		if suite := &v.Suites[i]; suite.Error != "" {
			problems = append(problems, problem{Badge: "Could not start", Name: suite.Name, Anchor: suiteAnchor(i), Why: suite.Error})
		}
	}
	var results []problem
	for _, it := range needingAttention(v.items...) {
		switch {
		case it.Known, it.WithinChance:
			allowed = append(allowed, problemOf(it))
		case !it.keptFromRunning():
			results = append(results, problemOf(it))
		}
	}
	problems = append(results, problems...)
	slices.SortStableFunc(problems, func(a, b problem) int { return firstIf(a.Verdict == reports.Fail) - firstIf(b.Verdict == reports.Fail) })
	o := overview{Heading: heading(v.Report, problems), Figures: figures(v), Meter: meter(v)}
	o.Problems, o.MoreProblems = firstOf(problems, shownProblems)
	o.Allowed, o.MoreAllowed = firstOf(allowed, shownProblems)
	return o
}

func problemOf(it item) problem {
	p := problem{
		Verdict: reports.Inconclusive, Badge: it.Badge(), Anchor: it.Anchor, Why: it.Why(),
		Name: subject(it.report, reports.Finding{Suite: it.Suite.Name, ID: it.ID}), Was: it.Was,
	}
	if it.Tone() == "fail" {
		p.Verdict = reports.Fail
	}
	switch {
	case it.Was == "":
	case it.Claim != nil:
		p.Now = joined(", ", it.Verdict.String(), labelled("measured ", it.Claim.Measured().String()))
	case it.Case.Kind == reports.Agent:
		p.Now = fmt.Sprintf("%s, %d of %d trials passed", it.Verdict, it.Case.Rate().Passes, it.Case.Rate().Trials)
	default:
		p.Now = it.Verdict.String()
	}
	// A pass that now fails speaks for itself. The gate's own words are with the evidence.
	if it.Verdict != reports.Fail || !strings.HasPrefix(it.Was, reports.Pass.String()) {
		p.Gate = joined("; ", it.Blocks...)
	}
	return p
}

// Badge is the verdict in plain words, as the gate qualifies it.
func (it item) Badge() string {
	switch {
	case len(it.Blocks) > 0:
		return "Blocks"
	case it.Known:
		return "Known failure"
	case it.WithinChance:
		return "Failed within chance"
	case it.Case != nil:
		return [...]string{reports.Pass: "Passed", reports.Fail: "Failed", reports.Inconclusive: "Could not tell", reports.Skipped: "Not run"}[it.Verdict]
	}
	return [...]string{reports.Pass: "Holds", reports.Fail: "Does not hold", reports.Inconclusive: "Could not tell", reports.Skipped: "Not tested"}[it.Verdict]
}

// Tone is the class that colours the badge.
func (it item) Tone() string {
	switch {
	case len(it.Blocks) > 0:
		return "fail"
	case it.Known, it.WithinChance:
		return "known"
	}
	return it.Verdict.String()
}

func heading(report *reports.Report, problems []problem) string {
	failures := len(keep(problems, func(p problem) bool { return p.Verdict == reports.Fail }))
	switch text, verdict := outcome(report); {
	case verdict == reports.Fail && report.Gate != nil && !hasUngatedRun(report):
		return "Blocked by " + counted(failures, "change")
	case verdict == reports.Fail:
		return "This run failed"
	case text == "passed":
		return "This run passed"
	case text == "inconclusive":
		return "This run is inconclusive"
	case text == "interrupted":
		return "This run was interrupted"
	default:
		return sentence(text)
	}
}

// hasUngatedRun reports whether a run with no baseline was merged in. Its failures block, but are not changes.
func hasUngatedRun(report *reports.Report) bool {
	return slices.ContainsFunc(report.Suites, func(s reports.Suite) bool { return s.Run != nil && s.Run.Baseline == "" })
}

// figures counts the results of the whole run, the worse news first.
func figures(v *view) (lines []string) {
	claims, cases := v.Summary.Claims, v.Summary.Cases
	if claims.Total > 0 {
		lines = append(lines, tallySentence(claims, "claim", "not holding", "holding"))
	}
	if cases.Total > 0 {
		lines = append(lines, tallySentence(cases, "case", "failed", "passed"))
	}
	if cases.Passed < cases.Total && claims.Passed == claims.Total {
		slices.Reverse(lines)
	}
	for i := range v.Suites {
		if suite := &v.Suites[i]; len(suite.Measured) > 0 {
			lines = append(lines, joined(": ", subject(v.Report, reports.Finding{Suite: suite.Name}), coverage(suite))+".")
		}
	}
	if leftOut := len(unselected(v.Report)); leftOut > 0 {
		lines = append(lines, fmt.Sprintf("%d more left out of this run.", leftOut))
	}
	return lines
}

func tallySentence(t reports.Tally, noun, failed, passed string) string {
	return counted(t.Total, noun) + ": " + joined(", ", some(t.Failed, failed), some(t.Inconclusive, "undecided"), some(t.Passed, passed), some(t.Skipped, "not tested")) + "."
}

// meter has a share for each result. What is wrong beyond the results, such as a new tool, counts as one.
func meter(v *view) (segments []segment) {
	counts := map[string]int{}
	for _, it := range slices.Concat(v.items...) {
		counts[it.Tone()]++
	}
	if _, verdict := outcome(v.Report); verdict != reports.Pass {
		counts[verdict.String()] = max(counts[verdict.String()], 1)
	}
	for _, tone := range []string{"fail", "inconclusive", "known", "pass", "skipped"} {
		if counts[tone] > 0 {
			segments = append(segments, segment{Class: tone, Count: counts[tone]})
		}
	}
	return segments
}
