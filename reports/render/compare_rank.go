package render

import (
	"cmp"
	"math"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// span is the least and the most that something could come to, as its unknowns turn out.
type span struct{ low, high float64 }

// standing is a report's place, and what that rests on.
type standing struct {
	Column
	items         []item
	leftOut       map[string]bool
	claims, cases tallied
	// best and worst are its rank, as the unknowns turn out. They are 0 where nothing was asked of all.
	best, worst int
}

func newStanding(column Column) *standing {
	s := &standing{Column: column, items: slices.Concat(newView(column.Report).items...), leftOut: map[string]bool{}}
	for _, id := range unselected(column.Report) {
		s.leftOut[id] = true
	}
	return s
}

// tallied is a report's results of one kind. The points and the spending cover only what all were asked.
type tallied struct {
	points        span
	shared, asked int
	reports.Tally
	onlyAdvised int
	rate        reports.Rate
	spent       spending
}

// mostPoints is what a claim earns that is measured as removed.
const mostPoints = float64(reports.Removed - reports.Advised)

// points is what a result earns. What was claimed plays no part, so a modest claim earns nothing.
func (it item) points() span {
	if it.Case != nil {
		return casePoints(it.Case)
	}
	switch grade := it.Claim.Measured(); {
	case grade != reports.NoGrade:
		return span{float64(grade - reports.Advised), float64(grade - reports.Advised)}
	case it.Verdict == reports.Fail:
		return span{0, max(0, float64(it.Needed()-reports.Checked))}
	}
	return span{0, mostPoints}
}

// casePoints is the share of trials that passed. A broken rule costs all of it, as it fails the case at any pass rate.
func casePoints(c *reports.Case) span {
	rate, trials := c.Rate(), float64(len(c.Trials))
	switch {
	case brokeARule(c):
		return span{}
	case c.Kind == reports.Agent && rate.Trials > 0:
		points := span{float64(rate.Passes) / trials, 1 - float64(rate.Trials-rate.Passes)/trials}
		doubted := slices.ContainsFunc(c.Trials, func(t reports.Trial) bool { return t.Doubt != "" })
		if doubted || c.Verdict == reports.Inconclusive && rate.Trials == len(c.Trials) {
			points.low = 0
		}
		return points
	case c.Verdict == reports.Pass:
		return span{1, 1}
	case c.Verdict == reports.Fail:
		return span{}
	}
	return span{0, 1}
}

// points is that of the cell's weakest result.
func (c cell) points() span {
	points := c.Items[0].points()
	for _, it := range c.Items[1:] {
		points = span{min(points.low, it.points().low), min(points.high, it.points().high)}
	}
	return points
}

func tally(rows []row, column int) (t tallied) {
	for _, r := range rows {
		own := r.Cells[column]
		t.asked += min(len(own.Items), 1)
		for _, it := range own.Items {
			t.Add(it.Verdict)
			if it.Claim != nil && it.Claim.Measured() == reports.Advised {
				t.onlyAdvised++
			}
			if it.Case != nil && it.Case.Kind == reports.Agent && r.Shared() {
				t.rate = t.rate.Plus(it.Case.Rate())
				t.spent.add(it.Case)
			}
		}
		if r.Shared() {
			t.shared++
			t.points = span{t.points.low + own.points().low, t.points.high + own.points().high}
		}
	}
	// Sums of thirds that should tie must not differ in their last digit.
	t.points = span{math.Round(t.points.low*1e6) / 1e6, math.Round(t.points.high*1e6) / 1e6}
	return t
}

// floor and ceiling are a report's worst and best score. Claims count first, then cases.
func (s *standing) floor() []float64   { return []float64{s.claims.points.low, s.cases.points.low} }
func (s *standing) ceiling() []float64 { return []float64{s.claims.points.high, s.cases.points.high} }

func (c *Comparison) rank() {
	for i, s := range c.columns {
		s.claims, s.cases = tally(c.claims, i), tally(c.cases, i)
	}
	for _, s := range c.columns {
		if s.claims.shared+s.cases.shared == 0 {
			return
		}
		s.best, s.worst = 1, 1
		for _, other := range c.columns {
			if other != s && slices.Compare(other.floor(), s.ceiling()) > 0 {
				s.best++
			}
			if other != s && slices.Compare(other.ceiling(), s.floor()) > 0 {
				s.worst++
			}
		}
	}
	slices.SortStableFunc(c.columns, func(a, b *standing) int {
		return cmp.Or(slices.Compare(b.floor(), a.floor()), slices.Compare(b.ceiling(), a.ceiling()))
	})
}

// spending sums what trials spent, and counts the trials that reported each figure.
type spending struct{ tokens, dollars, time mean }

type mean struct {
	sum   float64
	count int
}

func (m *mean) add(value float64) { m.sum, m.count = m.sum+value, m.count+1 }

func (m *mean) value() float64 { return m.sum / float64(max(m.count, 1)) }

// add leaves out a trial that was lost, which would make an outage look cheap.
func (s *spending) add(c *reports.Case) {
	for i := range c.Trials {
		usage := c.Trials[i].Usage
		if !c.Trials[i].Verdict.Conclusive() {
			continue
		}
		if usage.Tokens != nil {
			s.tokens.add(float64(*usage.Tokens))
		}
		if usage.Dollars != nil {
			s.dollars.add(*usage.Dollars)
		}
		if usage.Duration > 0 {
			s.time.add(float64(usage.Duration))
		}
	}
}

func brokeARule(c *reports.Case) bool {
	return slices.ContainsFunc(c.Trials, func(t reports.Trial) bool { return len(t.Violations) > 0 })
}
