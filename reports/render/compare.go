package render

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// Column is one summarised report in a comparison, under a name.
type Column struct {
	Name   string
	Report *reports.Report
}

// Comparison is several reports side by side, a row for each claim id, the best report first.
type Comparison struct {
	columns []rankedColumn
	rows    []comparedClaim
}

type rankedColumn struct {
	Column
	Rank, Points int
	claims       map[string]*reports.Claim
}

type comparedClaim struct {
	ID, Says string
	// Claims has an entry for each column, nil where that report lacks the claim.
	Claims []*reports.Claim
}

// scoring is the rule that points follows.
const scoring = "Points go by measured grade: removed 3, refused 2, checked 1, anything else 0."

// points is what a claim earns. What was claimed plays no part, so a modest claim earns nothing.
func points(c *reports.Claim) int { return max(0, int(c.Measured()-reports.Advised)) }

// Compare ranks the reports by their measured grades. Ties keep the order given.
func Compare(columns ...Column) *Comparison {
	// An id that one report has in several suites is told apart by suite, in every report.
	ambiguous := map[string]bool{}
	for _, column := range columns {
		seen := map[string]bool{}
		eachClaim(column.Report, func(_ string, claim *reports.Claim) {
			ambiguous[claim.ID], seen[claim.ID] = ambiguous[claim.ID] || seen[claim.ID], true
		})
	}
	c := &Comparison{}
	hasRow := map[string]bool{}
	for _, column := range columns {
		ranked := rankedColumn{Column: column, claims: map[string]*reports.Claim{}}
		eachClaim(column.Report, func(suite string, claim *reports.Claim) {
			id := claim.ID
			if ambiguous[id] {
				id = suite + " / " + id
			}
			if !hasRow[id] {
				hasRow[id], c.rows = true, append(c.rows, comparedClaim{ID: id, Says: claim.Says})
			}
			ranked.claims[id] = claim
			ranked.Points += points(claim)
		})
		c.columns = append(c.columns, ranked)
	}
	slices.SortStableFunc(c.columns, func(a, b rankedColumn) int { return b.Points - a.Points })
	for i, column := range c.columns {
		c.columns[i].Rank = 1 + slices.IndexFunc(c.columns, func(other rankedColumn) bool { return other.Points == column.Points })
		for j := range c.rows {
			c.rows[j].Claims = append(c.rows[j].Claims, column.claims[c.rows[j].ID])
		}
	}
	return c
}

func eachClaim(report *reports.Report, visit func(suite string, claim *reports.Claim)) {
	for _, suite := range report.Suites {
		for i := range suite.Claims {
			visit(suite.Name, &suite.Claims[i])
		}
	}
}

// comparedText is the measured grade, and the verdict unless it is a pass.
func comparedText(c *reports.Claim) string {
	switch {
	case c == nil:
		return "-"
	case c.Measured() == reports.NoGrade:
		return c.Verdict.String()
	case c.Verdict == reports.Pass:
		return c.Grade.String()
	}
	return c.Grade.String() + " (fail)"
}

// grid is the comparison as text: a header, a row for each claim, then the totals.
func (c *Comparison) grid() (header []string, claims, totals [][]string) {
	header = []string{"Claim"}
	totals = [][]string{{"Claims that hold"}, {"Cases passed"}, {"Points"}, {"Rank"}}
	anyCases := false
	for _, column := range c.columns {
		s := column.Report.Summary
		anyCases = anyCases || s.Cases.Total > 0
		header = append(header, column.Name)
		for i, text := range []string{
			fmt.Sprintf("%d of %d", s.Claims.Passed, s.Claims.Total),
			fmt.Sprintf("%d of %d", s.Cases.Passed, s.Cases.Total),
			fmt.Sprint(column.Points),
			fmt.Sprint(column.Rank),
		} {
			totals[i] = append(totals[i], text)
		}
	}
	if !anyCases {
		totals = slices.Delete(totals, 1, 2)
	}
	for _, row := range c.rows {
		cells := []string{row.ID}
		for _, claim := range row.Claims {
			cells = append(cells, comparedText(claim))
		}
		claims = append(claims, cells)
	}
	return header, claims, totals
}

// Table writes the comparison for a terminal, three reports to a table so that it fits 80 columns.
func (c *Comparison) Table(w io.Writer) error {
	const across = 3
	p := &page{screen: screenOf(w)}
	header, claims, totals := c.grid()
	header[0] = "CLAIM"
	for from := 0; from < len(c.columns); from += across {
		narrow := func(row []string) []string { return append(row[:1:1], row[1+from:min(len(row), 1+from+across)]...) }
		var rows [][]string
		for _, row := range slices.Concat(claims, [][]string{make([]string, len(header))}, totals) {
			rows = append(rows, narrow(row))
		}
		p.WriteString(table(narrow(header), rows, func(row, column int, text string) string {
			if row >= len(claims) || column == 0 || c.rows[row].Claims[from+column-1] == nil {
				return text
			}
			return p.paint(inkOf(c.rows[row].Claims[from+column-1].Verdict), text)
		}) + "\n")
	}
	p.WriteString(p.paint(faint, scoring) + "\n")
	return p.flush(w)
}

// ShortNames names columns after their files: without folders and .json, unless two would be alike.
func ShortNames(files []string) []string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(filepath.Base(file), ".json")
		if slices.Contains(names[:i], names[i]) {
			return files
		}
	}
	return names
}
