package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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
	}{c, "Comparison: " + joined(", ", c.names()...), c.columns, c.claims, cases, more})
}

func (c *Comparison) names() (names []string) {
	for _, s := range c.columns {
		names = append(names, s.Name)
	}
	return names
}

// headerLines is the columns' headers, as lines of a table.
func (c *Comparison) headerLines() [][]string {
	lines := [][]string{{"Rank"}}
	for _, f := range c.Figures(c.columns[0]) {
		lines = append(lines, []string{f.Label})
	}
	marks, marked := []string{"Note"}, false
	for _, s := range c.columns {
		lines[0] = append(lines[0], s.Rank())
		for i, f := range c.Figures(s) {
			lines[i+1] = append(lines[i+1], f.Text)
		}
		marks, marked = append(marks, joined("; ", s.Marks()...)), marked || s.Marks() != nil
	}
	if marked {
		lines = append(lines, marks)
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
					facts = append(facts, fact{r.Name + ", " + own.Column.Name, joined("; ", claim, it.Reason)})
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
	rows, header := slices.Concat(c.claims, cases), append([]string{""}, c.names()...)
	lines := append(c.headerLines(), make([]string, len(header)))
	firstRow := len(lines)
	for _, r := range rows {
		lines = append(lines, r.line())
	}
	for from := 0; from < len(c.columns); from += across {
		narrow := func(line []string) []string { return append(line[:1:1], line[1+from:min(len(line), 1+from+across)]...) }
		var part [][]string
		for _, line := range lines {
			part = append(part, narrow(line))
		}
		p.WriteString(table(narrow(header), part, func(line, column int, text string) string {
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
		cells := []string{first}
		for _, text := range texts {
			cells = append(cells, prose(text))
		}
		return cells
	}
	cases, more := c.shownCases()
	header, rows, weak := c.headerLines(), slices.Concat(c.claims, cases), c.weakClaims()
	var out comment
	out.WriteString("**Comparison:** " + prose(c.Conclusion()) + ". " + c.Method() + "\n\n")
	out.section(markdownHeader(escaped("", c.names())...), len(header)+len(rows), MarkdownLimit, func(i int) string {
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
	_, err := io.WriteString(w, out.String())
	return err
}
