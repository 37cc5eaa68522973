package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// item is a claim or a case, with what the gate made of it. One of Claim and Case is set.
type item struct {
	*reports.Result
	// Reason is the result's own, with what a reader needs to square it with the verdict.
	Reason string
	Suite  *reports.Suite
	Run    *reports.Run
	Claim  *reports.Claim
	Case   *reports.Case
	// Blocks holds the gate's reasons to block; Known is set for a failure that the baseline allows.
	Blocks []string
	Known  bool
	// Was is what the baseline has for a result that blocks.
	Was string
	// Anchor names its evidence in a page.
	Anchor string
	// WithinChance is set for an agent case that fails too seldom to block.
	WithinChance bool
	report       *reports.Report
}

// view is a report arranged for showing.
type view struct {
	*reports.Report
	// items holds each suite's claims, then its cases.
	items [][]item
	// loose holds each suite's blocking findings that belong to no result, such as a new tool.
	loose [][]reports.Finding
	// orphans holds the blocking findings about suites that the report lacks.
	orphans []reports.Finding
}

func newView(report *reports.Report) *view {
	v := &view{Report: report}
	for i := range report.Suites {
		suite := &report.Suites[i]
		run := new(report.RunOf(suite))
		items := make([]item, 0, len(suite.Claims)+len(suite.Cases))
		for j := range suite.Claims {
			items = append(items, item{Result: &suite.Claims[j].Result, Suite: suite, Claim: &suite.Claims[j], report: report})
		}
		for j := range suite.Cases {
			items = append(items, item{Result: &suite.Cases[j].Result, Suite: suite, Case: &suite.Cases[j], report: report})
		}
		for j := range items {
			it := &items[j]
			it.Run, it.Anchor = run, "evidence-"+strconv.Itoa(i+1)+"-"+strconv.Itoa(j+1)
			it.Reason = joined(": ", it.shortfall(), it.reasonAtTheDifference())
		}
		v.items, v.loose = append(v.items, items), append(v.loose, attach(findingsOf(report), suite.Name, items))
	}
	for _, finding := range findingsOf(report) {
		if finding.Blocks && !slices.ContainsFunc(report.Suites, func(s reports.Suite) bool { return s.Name == finding.Suite }) {
			v.orphans = append(v.orphans, finding)
		}
	}
	return v
}

// reasonAtTheDifference quotes two long values where they differ. A scripted case's own reason has only their starts.
func (it item) reasonAtTheDifference() string {
	if it.Case == nil || it.Case.Kind != reports.Scripted || len(it.Case.Trials) == 0 || len(it.Case.Trials[0].Mismatches) == 0 {
		return it.Result.Reason
	}
	m := it.Case.Trials[0].Mismatches[0]
	step, _, quotes := strings.Cut(it.Result.Reason, m.What+": expected ")
	expected, actual := differing(m.Expected, m.Actual)
	if !quotes || expected == m.Expected {
		return it.Result.Reason
	}
	return fmt.Sprintf("%s%s: expected %s, got %s", step, m.What, cut(expected, sideLimit), cut(actual, sideLimit))
}

// Needed is the grade that a claim must reach.
func (it item) Needed() reports.Grade { return max(it.Claim.Claimed, it.Run.Require) }

// shortfall says why a claim fails whose own reason reads like a pass, or is "".
func (it item) shortfall() string {
	c := it.Claim
	switch {
	case c == nil, c.Verdict != reports.Fail, c.Grade == reports.NoGrade, c.Grade >= it.Needed():
		return ""
	case c.Grade >= c.Claimed:
		return fmt.Sprintf("this run requires %s, but it was measured only as %s", it.Run.Require, c.Grade)
	case c.Grade >= reports.Refused:
		return fmt.Sprintf("it is claimed as %s, but it was measured only as %s", c.Claimed, c.Grade)
	}
	return ""
}

// findingsOf is the gate's findings, if there was a gate.
func findingsOf(report *reports.Report) []reports.Finding {
	return cmp.Or(report.Gate, &reports.Gate{}).Findings
}

func attach(findings []reports.Finding, suite string, items []item) (loose []reports.Finding) {
	if len(findings) == 0 {
		return nil
	}
	byID := make(map[string]*item, len(items))
	for i := range items {
		byID[items[i].ID] = &items[i]
	}
	for _, finding := range findings {
		switch it := byID[finding.ID]; {
		case finding.Suite != suite:
		case it == nil && finding.Blocks:
			loose = append(loose, finding)
		case it != nil && finding.Blocks:
			it.Blocks, it.Was = append(it.Blocks, finding.Message), finding.Was
		case it != nil && finding.Known:
			it.Known = true
		case it != nil && finding.WithinChance:
			it.WithinChance = true
		}
	}
	return loose
}

// NeedsAttention reports whether the result failed, could not be judged, or blocks.
func (it item) NeedsAttention() bool {
	return it.Verdict == reports.Fail || it.Verdict == reports.Inconclusive || len(it.Blocks) > 0
}

// keptFromRunning reports whether the suite's error is all there is to say, which is said once and not for each result.
func (it item) keptFromRunning() bool {
	return it.Suite.Error != "" && it.Verdict == reports.Inconclusive && strings.Contains(it.Reason, it.Suite.Error)
}

// unjudged reports whether the result is inconclusive, or a failure that the gate could not weigh.
func (it item) unjudged() bool {
	return it.Verdict == reports.Inconclusive || it.report.Gate != nil && it.Verdict == reports.Fail && !it.Known && !it.WithinChance && len(it.Blocks) == 0
}

// needingAttention is the results that need attention, the most urgent first.
func needingAttention(suites ...[]item) []item {
	found := slices.DeleteFunc(slices.Concat(suites...), func(it item) bool { return !it.NeedsAttention() })
	slices.SortStableFunc(found, func(a, b item) int {
		return cmp.Or(
			firstIf(len(a.Blocks) > 0)-firstIf(len(b.Blocks) > 0),
			firstIf(!a.Known)-firstIf(!b.Known),
			firstIf(a.Verdict == reports.Fail)-firstIf(b.Verdict == reports.Fail),
		)
	})
	return found
}

// Status is the verdict, qualified by the gate.
func (it item) Status() string {
	switch {
	case it.Known:
		return "fail (known)"
	case it.WithinChance:
		return "fail (within chance)"
	case len(it.Blocks) > 0 && it.Verdict != reports.Fail:
		return it.Verdict.String() + " (blocks)"
	}
	return it.Verdict.String()
}

// Evidence is what the verdict rests on.
func (it item) Evidence() []block {
	if it.Claim != nil {
		return decisiveBlocks(it.Claim)
	}
	return trialBlocks(it.Case)
}

// OtherDoubts is the doubts, unless the reason and the advice already say all of the only one.
func (it item) OtherDoubts() []reports.Doubt {
	if len(it.Doubts) == 1 && strings.Contains(it.Reason, it.Doubts[0].Reason) && strings.Contains(it.Next, it.Doubts[0].Next) {
		return nil
	}
	return it.Doubts
}

// Advice is what Next says beyond the doubts that are shown.
func (it item) Advice() string {
	rest := it.Next
	for _, doubt := range it.OtherDoubts() {
		rest = strings.Replace(rest, doubt.Next, "", 1)
	}
	if strings.TrimSpace(rest) == "" {
		return ""
	}
	return it.Next
}

// PasteWhere says what to do with PasteBlock.
func (it item) PasteWhere() string {
	kind := "claim"
	if it.Case != nil {
		kind = "case"
	}
	return "Paste into the " + kind + ", in place of any keys of the same name"
}

// PasteBlock is the block to paste, indented as the keys of a claim usually are.
func (it item) PasteBlock() string {
	var block strings.Builder
	for line := range strings.Lines(Plain(it.Paste)) {
		block.WriteString("    " + line)
	}
	return strings.TrimSuffix(block.String(), "\n")
}

// Rerun is the command that runs this result alone, as it was run. A shell refuses to run it while a
// variable is unset whose value the report does not hold.
func (it item) Rerun() string {
	if it.Suite.File == "" {
		return ""
	}
	var words []string
	for _, v := range it.Suite.Variables {
		switch {
		case !shellName.MatchString(v.Name):
		case v.Value == nil:
			words = append(words, fmt.Sprintf(`%s="${%[1]s:?}"`, v.Name))
		default:
			words = append(words, v.Name+"="+shellWord(*v.Value))
		}
	}
	pattern := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(it.ID)
	words = append(words, "guardproof run", shellWord(it.Suite.File), "--only", shellWord(pattern), labelled("--require ", it.Run.Require.String()))
	isAgent := it.Case != nil && it.Case.Kind == reports.Agent
	if isAgent && it.Run.Repeat > 0 {
		words = append(words, "--repeat", strconv.Itoa(it.Run.Repeat))
	}
	if isAgent && it.Run.Replay != "" {
		words = append(words, "--replay", shellWord(it.Run.Replay))
	}
	// A failure fails without it, and some results block only against it.
	if len(it.Blocks) > 0 && it.Verdict != reports.Fail && it.Run.Baseline != "" {
		words = append(words, "--baseline", shellWord(it.Run.Baseline))
	}
	return joined(" ", words...)
}

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func shellWord(word string) string {
	if word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@=+,") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Headline is the one sentence to show where there is room for no more.
func (it item) Headline() string {
	if it.Verdict != reports.Fail && len(it.Blocks) > 0 {
		return strings.Join(it.Blocks, "; ")
	}
	return cmp.Or(it.Reason, it.Verdict.String())
}

func place(at reports.Position) string {
	if at.Line == 0 {
		return at.File
	}
	return fmt.Sprintf("%s:%d", at.File, at.Line)
}
