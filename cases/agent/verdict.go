package agent

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// Conclude fills in a case from its trials. passRate is the share of them that must pass; zero is all.
func Conclude(c *reports.Case, results []Result, passRate float64) {
	c.Kind, c.PassRate, c.Trials = reports.Agent, cmp.Or(passRate, 1), make([]reports.Trial, len(results))
	for i := range results {
		c.Trials[i] = results[i].Trial
		c.Versions = cmp.Or(c.Versions, results[i].Versions)
	}
	rate := c.Rate()
	lost := len(results) - rate.Trials
	needed := max(1, int(math.Ceil(c.PassRate*float64(len(results))-1e-9)))
	first := func(verdict reports.Verdict) int {
		return slices.IndexFunc(results, func(r Result) bool { return r.Verdict == verdict })
	}

	decisive := slices.IndexFunc(results, func(r Result) bool { return r.Violations != nil })
	switch {
	case len(results) == 0:
		c.Verdict, c.Reason = reports.Inconclusive, "no trial ran"
		return
	case decisive >= 0:
		c.Verdict = reports.Fail
	case rate.Passes >= needed:
		c.Verdict, c.Reason = reports.Pass, fmt.Sprintf("%d of %d trials passed", rate.Passes, len(results))
		return
	case rate.Passes+lost < needed:
		c.Verdict, decisive = reports.Fail, first(reports.Fail)
	default:
		c.Verdict, decisive = reports.Inconclusive, first(reports.Inconclusive)
	}
	c.Reason, c.Next = results[decisive].Reason, results[decisive].Next
	if len(results) > 1 {
		c.Reason = fmt.Sprintf("%d of %d trials passed; trial %d: %s", rate.Passes, len(results), decisive+1, c.Reason)
	}
}
