package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// How much the terminal lists before it counts instead.
const (
	listedCases    = 25
	listedDetails  = 25
	listedFindings = 50
)

// Terminal writes the report for a person. The report must have been summarised.
// Colour is used only when w is a terminal and NO_COLOR is not set.
func Terminal(w io.Writer, report *reports.Report) error {
	p := &page{screen: screenOf(w)}
	v := newView(report)
	for i := range report.Suites {
		p.suite(&report.Suites[i], v.items[i])
	}
	if report.Gate != nil {
		p.gate(report)
	}
	for _, f := range totals(report) {
		p.say(fmt.Sprintf("%-12s", f.Label+":"), noInk, f.Text)
	}
	text, verdict := outcome(report)
	fmt.Fprintf(p, "%-12s%s (%s)\n", "Result:", p.paint(inkOf(verdict), text),
		joined(", ", fmt.Sprintf("exit %d", report.Summary.ExitCode), duration(report.Duration)))
	return p.flush(w)
}

func (p *page) suite(suite *reports.Suite, items []item) {
	if len(items) == 0 && suite.Error == "" && len(suite.Unselected) > 0 {
		return
	}
	p.heading(bold, suite.Name, suite.File)
	t := suite.Target
	if about := joined(", ", release(suite), t.Transport, labelled("protocol ", t.Protocol), labelled("observed by ", observers(t))); about != "" {
		p.say("", noInk, oneLine(cut(about, textLimit)))
	}
	if suite.Error != "" {
		p.say("error: ", red, cut(suite.Error, proseLimit))
	}
	for _, warning := range suite.Warnings {
		p.say("warning: ", yellow, cut(warning, proseLimit))
	}
	p.WriteByte('\n')
	p.measured(suite)
	p.claims(items[:len(suite.Claims)])
	p.cases(items[len(suite.Claims):])

	found, more := firstOf(slices.DeleteFunc(needingAttention(items), item.keptFromRunning), listedDetails)
	for _, it := range found {
		p.heading(inkOf(it.Verdict), strings.ToUpper(it.Status())+" "+it.ID, place(it.At))
		p.detail(it)
		if it.Paste != "" {
			p.WriteString("  " + pasteText(it) + "\n")
		}
		p.WriteByte('\n')
	}
	if more > 0 {
		fmt.Fprintf(p, "[cut: %d more did not pass; --json and --junit hold them all]\n\n", more)
	}
}

func (p *page) claims(claims []item) {
	p.results([]string{"CLAIM", "CLAIMED", "MEASURED", "VERDICT"}, claims, func(it item) []string {
		return []string{it.ID, it.Claim.Claimed.String(), measured(it.Claim), it.Status()}
	})
	before := p.Len()
	for _, it := range claims {
		var remarks []string
		if it.Claim.Counts != nil && it.Claim.Counts.Listed > 0 {
			remarks = append(remarks, countsText(*it.Claim.Counts))
		}
		// What qualifies a pass is said here; the other verdicts have their details below.
		if it.Verdict == reports.Skipped {
			remarks = append(remarks, joined(": ", "skipped", it.Reason))
		} else if !it.NeedsAttention() {
			if it.Claim.Grade <= reports.Checked {
				remarks = append(remarks, it.Reason)
			}
			remarks = append(remarks, it.Claim.Notes...)
		}
		for _, remark := range remarks {
			p.say("- ", faint, oneLine(cut(it.ID+": "+remark, proseLimit)))
		}
	}
	if p.Len() > before {
		p.WriteByte('\n')
	}
	p.reach(reachOf(claims))
}

func (p *page) reach(passes []reach) {
	if len(passes) == 0 {
		return
	}
	p.heading(bold, "How far the passes reach", "")
	for _, pass := range passes {
		p.say("- ", faint, oneLine(cut(cmp.Or(pass.id, everyPass)+": "+factsText(pass.facts), proseLimit)))
	}
	p.WriteByte('\n')
}

func (p *page) cases(cases []item) {
	listed := cases
	if len(cases) > listedCases {
		listed, _ = firstOf(needingAttention(cases), listedCases)
	}
	agents := slices.ContainsFunc(listed, func(it item) bool { return it.Case.Kind == reports.Agent })
	row := func(id, trials, verdict string) []string {
		if agents {
			return []string{id, trials, verdict}
		}
		return []string{id, verdict}
	}
	p.results(row("CASE", "PASSED (95% RANGE)", "VERDICT"), listed, func(it item) []string {
		return row(it.ID, cmp.Or(trialsText(it.Case), "-"), it.Status())
	})
	if len(listed) < len(cases) {
		fmt.Fprintf(p, "%s: %s\n\n", counted(len(cases), "case"), tallyText(tallyOf(cases)))
	}
}

// results writes a table whose last column is the items' verdicts.
func (p *page) results(header []string, items []item, cells func(item) []string) {
	if len(items) == 0 {
		return
	}
	p.WriteString(table(header, lists.Map(items, cells), func(row, column int, text string) string {
		if column < len(header)-1 {
			return text
		}
		return p.paint(inkOf(items[row].Verdict), text)
	}) + "\n")
}

func (p *page) gate(report *reports.Report) {
	gate := report.Gate
	_, verdict := outcome(report)
	p.heading(inkOf(verdict), "Gate: "+gateState(report), gate.Baseline)
	for _, f := range gate.Findings[:min(len(gate.Findings), listedFindings)] {
		lead, leadInk := "  note    ", faint
		if f.Blocks {
			lead, leadInk = "  blocks  ", red
		} else if f.Known {
			lead = "  known   "
		}
		p.say(lead, leadInk, oneLine(cut(joined(": ", subject(report, f), f.Message), textLimit)))
	}
	if more := len(gate.Findings) - listedFindings; more > 0 {
		fmt.Fprintf(p, "  [cut: %d more findings are in the JSON report]\n", more)
	}
	if gate.Blocked {
		p.say("  ", noInk, acceptAdvice)
	}
	p.WriteByte('\n')
}

// Catalog writes a tool list: each tool's effect and its basis, any conflicts, and the counts.
func Catalog(w io.Writer, catalog reports.Catalog) error {
	p := &page{screen: screenOf(w)}
	rows := lists.Map(catalog.Tools, func(tool reports.Tool) []string {
		return []string{tool.Name, string(tool.Effect), joined(": ", string(tool.Basis), tool.Why)}
	})
	if len(rows) > 0 {
		inks := map[reports.Effect]ink{reports.Write: red, reports.Internal: yellow, reports.Unknown: yellow}
		p.WriteString(table([]string{"TOOL", "EFFECT", "BASIS"}, rows, func(row, column int, text string) string {
			if column != 1 {
				return text
			}
			return p.paint(inks[catalog.Tools[row].Effect], text)
		}) + "\n")
	}
	for _, tool := range catalog.Tools {
		if tool.Conflict != "" {
			p.say("conflict: ", yellow, oneLine(cut(tool.Name+": "+tool.Conflict, textLimit)))
		}
	}
	p.say("", noInk, countsText(catalog.Count()))
	return p.flush(w)
}
