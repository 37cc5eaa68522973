package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// coverage says how much of a scanned server was exercised, or is "" for a suite that was run.
func coverage(suite *reports.Suite) string {
	if len(suite.Measured) == 0 {
		return ""
	}
	counts := map[string]int{}
	for _, tool := range suite.Measured {
		counts[effectOf(tool)]++
	}
	all, untested := len(suite.Measured), counts[string(reports.Untested)]
	text := fmt.Sprintf("%d of %s exercised (%d%%): %d read, %d write", all-untested, counted(all, "tool"), 100*(all-untested)/all, counts["read"], counts["write"])
	if unsure := counts[mayWrite]; unsure > 0 {
		text += fmt.Sprintf(", %d %s", unsure, mayWrite)
	}
	return text
}

const mayWrite = "may write"

func effectOf(tool reports.Measured) string {
	if tool.Unsure {
		return mayWrite
	}
	return string(tool.Effect)
}

// scanFacts open the report of a scan.
func scanFacts(suite *reports.Suite) []fact {
	if len(suite.Measured) == 0 {
		return nil
	}
	hosts := "no host was contacted"
	if len(suite.HostsAtStart) > 0 {
		hosts = "contacted " + strings.Join(suite.HostsAtStart, ", ")
	}
	return []fact{{"Coverage", coverage(suite)}, {"At start", hosts}}
}

// measuredRows has the tool, its effect and what was seen. The untested come first, and the reads last.
func measuredRows(suite *reports.Suite) [][]string {
	order := []string{string(reports.Untested), mayWrite, string(reports.Write), string(reports.Read)}
	rows := lists.Map(suite.Measured, func(tool reports.Measured) []string { return []string{tool.Name, effectOf(tool), tool.Why} })
	slices.SortStableFunc(rows, func(a, b []string) int { return slices.Index(order, a[1]) - slices.Index(order, b[1]) })
	return rows
}

func (p *page) measured(suite *reports.Suite) {
	const listedTools = 60
	if len(suite.Measured) == 0 {
		return
	}
	for _, f := range scanFacts(suite) {
		p.say(f.Label+": ", noInk, oneLine(cut(f.Text, textLimit)))
	}
	rows, more := firstOf(measuredRows(suite), listedTools)
	p.WriteString("\n" + table([]string{"TOOL", "EFFECT", "SEEN"}, rows, nil))
	if more > 0 {
		fmt.Fprintf(p, "[cut: %d more tools; --json and --html hold them all]\n", more)
	}
	p.WriteByte('\n')
}

func (c *comment) measured(suite *reports.Suite) {
	rows := measuredRows(suite)
	c.section("### What each tool was seen to do\n\n"+markdownHeader("Tool", "Effect", "Seen"), len(rows), 12000, func(i int) string {
		return markdownRow(code(rows[i][0]), rows[i][1], code(rows[i][2]))
	})
}

// measuredText is all of it, for a format that takes plain text.
func measuredText(suite *reports.Suite) string {
	var p page
	p.measured(suite)
	return strings.TrimSpace(p.String())
}

// MeasuredRows is for the worksheet.
func (s sheet) MeasuredRows() [][]string { return measuredRows(s.Suite) }

// ScanFacts is for the worksheet.
func (s sheet) ScanFacts() []fact { return scanFacts(s.Suite) }
