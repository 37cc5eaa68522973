package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/guardproof/guardproof/internal/lists"
)

// HTML writes the comparison as a page like the worksheet.
func (c *Comparison) HTML(w io.Writer) error {
	cases, more := c.shownCases()
	return templates().ExecuteTemplate(w, "comparison", struct {
		*Comparison
		Title         string
		Columns       []*standing
		Claims, Cases []row
		MoreCases     int
	}{c, "Comparison: " + joined(", ", namesOf(c.columns)...), c.columns, c.claims, cases, more})
}

func namesOf(columns []*standing) []string {
	return lists.Map(columns, func(s *standing) string { return s.Name })
}

// headerLines is the columns' headers, as lines of a table.
func (c *Comparison) headerLines() [][]string {
	line := func(label string, text func(*standing) string) []string {
		return append([]string{label}, lists.Map(c.columns, text)...)
	}
	lines := [][]string{line("Rank", (*standing).Rank)}
	for i, f := range c.Figures(c.columns[0]) {
		lines = append(lines, line(f.Label, func(s *standing) string { return c.Figures(s)[i].Text }))
	}
	if slices.ContainsFunc(c.columns, func(s *standing) bool { return s.Marks() != nil }) {
		lines = append(lines, line("Note", func(s *standing) string { return joined("; ", s.Marks()...) }))
	}
	return lines
}

// line is the row as a line of a table.
func (r row) line() []string {
	line := []string{r.Name}
	for _, c := range r.Cells {
		var parts []string
		for _, it := range c.Items {
			text := it.Measurement()
			if it.Case != nil {
				text = joined(", ", text, it.Spent())
			}
			if len(c.Items) > 1 {
				text = it.Suite.Name + ": " + text
			}
			parts = append(parts, text)
		}
		line = append(line, cmp.Or(joined("; ", parts...), c.Absence()))
	}
	return line
}

// weakClaims gives the vendor's words and the reason for each claim that is not a pass at one of the two strong grades.
func (c *Comparison) weakClaims() (facts []fact) {
	for _, r := range c.claims {
		for _, own := range r.Cells {
			for _, it := range own.Items {
				if (card{item: it}).Explains() && !it.keptFromRunning() {
					says := ""
					if it.Claim.Says != "" {
						says = `says "` + it.Claim.Says + `"`
					}
					claim := joined(", ", says, labelled("claimed ", it.Claim.Claimed.String()), labelled("measured ", it.Claim.Measured().String()))
					facts = append(facts, fact{r.Name + ", " + own.Column.Name, joined("; ", claim, it.Why())})
				}
			}
		}
	}
	return facts
}

// Table writes the comparison for a terminal, three reports to a table so that it fits 80 columns.
func (c *Comparison) Table(w io.Writer) error {
	const across = 3
	p := &page{screen: screenOf(w)}
	cases, more := c.shownCases()
	rows, header := slices.Concat(c.claims, cases), append([]string{""}, namesOf(c.columns)...)
	lines := append(c.headerLines(), make([]string, len(header)))
	firstRow := len(lines)
	lines = append(lines, lists.Map(rows, row.line)...)
	for from := 0; from < len(c.columns); from += across {
		narrow := func(line []string) []string { return append(line[:1:1], line[1+from:min(len(line), 1+from+across)]...) }
		p.WriteString(table(narrow(header), lists.Map(lines, narrow), func(line, column int, text string) string {
			if line < firstRow || column == 0 || len(rows[line-firstRow].Cells[from+column-1].Items) != 1 {
				return text
			}
			return p.paint(inkOf(rows[line-firstRow].Cells[from+column-1].Items[0].ComparedTone()), text)
		}) + "\n")
	}
	if more > 0 {
		fmt.Fprintf(p, "[cut: %d more cases count in the totals]\n\n", more)
	}
	weak := c.weakClaims()
	for _, f := range weak {
		p.say("- ", faint, oneLine(cut(f.Label+": "+f.Text, proseLimit)))
	}
	if len(weak) > 0 {
		p.WriteByte('\n')
	}
	p.say("", noInk, oneLine(c.Conclusion()+". "+c.Method()))
	return p.flush(w)
}

// Markdown writes the comparison as one table, with the reasons below it.
func (c *Comparison) Markdown(w io.Writer) error {
	escaped := func(first string, texts []string) []string {
		return append([]string{first}, lists.Map(texts, prose)...)
	}
	cases, more := c.shownCases()
	header, rows, weak := c.headerLines(), slices.Concat(c.claims, cases), c.weakClaims()
	var out comment
	out.WriteString("**Comparison:** " + prose(c.Conclusion()) + ". " + c.Method() + "\n\n")
	out.section(markdownHeader(escaped("", namesOf(c.columns))...), len(header)+len(rows), MarkdownLimit, func(i int) string {
		if i < len(header) {
			return markdownRow(escaped("**"+header[i][0]+"**", header[i][1:])...)
		}
		line := rows[i-len(header)].line()
		return markdownRow(escaped(code(line[0]), line[1:])...)
	})
	if more > 0 {
		fmt.Fprintf(&out, "*Cut: %d more cases count in the totals.*\n\n", more)
	}
	out.section("", len(weak), MarkdownLimit, func(i int) string { return "- " + code(weak[i].Label) + ": " + prose(weak[i].Text) + "\n" })
	return out.flush(w)
}
