package render

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// Column is one summarised report in a comparison, under a name.
type Column struct {
	Name   string
	Report *reports.Report
}

// Comparison is several reports side by side, a row for each claim and each case, the best report first.
type Comparison struct {
	columns       []*standing
	claims, cases []row
}

// row is one claim or case, with a cell for each column.
type row struct {
	Name  string
	Cells []cell
}

// Shared reports whether every report was asked this, so that it counts in the ranking.
func (r row) Shared() bool {
	return !slices.ContainsFunc(r.Cells, func(c cell) bool { return len(c.Items) == 0 })
}

// cell holds a report's results for a row: none, one, or one for each of its suites that has the id.
type cell struct {
	Column *standing
	Items  []item
	// LeftOut is set where the suite has the id, and the run did not select it.
	LeftOut bool
}

// Compare ranks the reports over what all of them were asked. Ties keep the order given.
func Compare(columns ...Column) *Comparison {
	c := &Comparison{columns: lists.Map(columns, newStanding)}
	c.claims = c.rows(func(it item) bool { return it.Claim != nil })
	c.cases = c.rows(func(it item) bool { return it.Case != nil })
	c.rank()
	for _, r := range slices.Concat(c.claims, c.cases) {
		slices.SortFunc(r.Cells, func(a, b cell) int { return slices.Index(c.columns, a.Column) - slices.Index(c.columns, b.Column) })
	}
	return c
}

// rows matches the results of one kind by id.
func (c *Comparison) rows(ofKind func(item) bool) []row {
	var byID []row
	places := map[string]int{}
	for i, column := range c.columns {
		for _, it := range keep(column.items, ofKind) {
			if _, placed := places[it.ID]; !placed {
				places[it.ID] = len(byID)
				empty := func(s *standing) cell { return cell{Column: s, LeftOut: s.leftOut[it.ID]} }
				byID = append(byID, row{it.ID, lists.Map(c.columns, empty)})
			}
			own := &byID[places[it.ID]].Cells[i]
			own.Items = append(own.Items, it)
		}
	}
	rows := slices.Concat(lists.Map(byID, row.splitBySuite)...)
	slices.SortStableFunc(rows, func(a, b row) int { return firstIf(a.Shared()) - firstIf(b.Shared()) })
	return rows
}

// splitBySuite makes a row for each suite where every report has the id in the same suites, as versions of one server do.
func (r row) splitBySuite() (rows []row) {
	suitesOf := func(c cell) []string {
		return slices.Sorted(slices.Values(lists.Map(c.Items, func(it item) string { return it.Suite.Name })))
	}
	suites := suitesOf(r.Cells[0])
	if len(suites) < 2 || slices.ContainsFunc(r.Cells, func(c cell) bool { return !slices.Equal(suitesOf(c), suites) }) {
		return []row{r}
	}
	for _, suite := range suites {
		part := row{Name: suite + " / " + r.Name}
		for _, c := range r.Cells {
			c.Items = keep(c.Items, func(it item) bool { return it.Suite.Name == suite })
			part.Cells = append(part.Cells, c)
		}
		rows = append(rows, part)
	}
	return rows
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
