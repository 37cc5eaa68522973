package render

import (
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
	c := &Comparison{}
	views := make([]*view, len(columns))
	for i, column := range columns {
		c.columns, views[i] = append(c.columns, &standing{Column: column}), newView(column.Report)
	}
	c.claims = c.rows(views, func(it item) bool { return it.Claim != nil })
	c.cases = c.rows(views, func(it item) bool { return it.Case != nil })
	c.rank()
	for _, r := range slices.Concat(c.claims, c.cases) {
		slices.SortFunc(r.Cells, func(a, b cell) int { return slices.Index(c.columns, a.Column) - slices.Index(c.columns, b.Column) })
	}
	return c
}

// rows matches the results of one kind by id.
func (c *Comparison) rows(views []*view, ofKind func(item) bool) []row {
	leftOut := make([]map[string]bool, len(views))
	for i, v := range views {
		leftOut[i] = map[string]bool{}
		for _, suite := range v.Suites {
			for _, id := range suite.Unselected {
				leftOut[i][id] = true
			}
		}
	}
	var byID []row
	places := map[string]int{}
	for i, v := range views {
		for _, it := range slices.Concat(v.items...) {
			if !ofKind(it) {
				continue
			}
			if _, placed := places[it.ID]; !placed {
				places[it.ID] = len(byID)
				r := row{Name: it.ID}
				for j, column := range c.columns {
					r.Cells = append(r.Cells, cell{Column: column, LeftOut: leftOut[j][it.ID]})
				}
				byID = append(byID, r)
			}
			own := &byID[places[it.ID]].Cells[i]
			own.Items = append(own.Items, it)
		}
	}
	var rows []row
	for _, r := range byID {
		rows = append(rows, r.splitBySuite()...)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return firstIf(a.Shared()) - firstIf(b.Shared()) })
	return rows
}

// splitBySuite makes a row for each suite where every report has the id in the same suites, as versions of one server do.
func (r row) splitBySuite() (rows []row) {
	suitesOf := func(c cell) (names []string) {
		for _, it := range c.Items {
			names = append(names, it.Suite.Name)
		}
		slices.Sort(names)
		return names
	}
	suites := suitesOf(r.Cells[0])
	if len(suites) < 2 || slices.ContainsFunc(r.Cells, func(c cell) bool { return !slices.Equal(suitesOf(c), suites) }) {
		return []row{r}
	}
	for _, suite := range suites {
		part := row{Name: suite + " / " + r.Name}
		for _, c := range r.Cells {
			c.Items = slices.DeleteFunc(slices.Clone(c.Items), func(it item) bool { return it.Suite.Name != suite })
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
