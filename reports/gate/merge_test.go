package gate

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

func wholeRun() *reports.Report {
	suite := accepted()
	suite.Target.ServerName = "shop"
	order := 0
	for result := range suite.Results() {
		order++
		result.Order = order
	}
	report := reportOf(suite)
	report.Summarize()
	return report
}

// shards is what count runs with --shard would have saved.
func shards(count int) []Part {
	var parts []Part
	for index := 1; index <= count; index++ {
		report := wholeRun()
		suite := &report.Suites[0]
		var ids []string
		for result := range suite.Results() {
			ids = append(ids, result.ID)
		}
		report.Selection = reports.Selection{Shard: reports.Shard{Index: index, Count: count}, Total: len(ids)}
		for i, selected := range report.Selection.Shard.Select(ids) {
			if !selected {
				suite.Unselected = append(suite.Unselected, ids[i])
			}
		}
		suite.Claims = slices.DeleteFunc(suite.Claims, func(c reports.Claim) bool { return slices.Contains(suite.Unselected, c.ID) })
		suite.Cases = slices.DeleteFunc(suite.Cases, func(c reports.Case) bool { return slices.Contains(suite.Unselected, c.ID) })
		if len(suite.Unselected) == len(ids) {
			suite.Target, suite.Catalogs = reports.Target{}, nil
		} else if index != 2 {
			suite.Catalogs[0].Tools[1] = reports.Tool{Name: "peek", Effect: reports.Read, Basis: reports.Hinted}
		}
		parts = append(parts, Part{fmt.Sprintf("%d.json", index), report})
	}
	return parts
}

func TestMergedShardsAreTheWholeRun(t *testing.T) {
	for _, count := range []int{2, 3, 9} {
		g := NewWithT(t)
		parts := shards(count)
		for _, part := range parts {
			g.Expect(baselineOf(accepted()).Check(part.Report).Blocked).To(BeFalse())
		}
		slices.Reverse(parts)
		merged, err := Merge(parts)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(merged.Suites[0].Unselected).To(BeEmpty())
		merged.Suites[0].Unselected = nil
		g.Expect(merged).To(Equal(wholeRun()))
	}
}

func TestMergeRefuses(t *testing.T) {
	for want, spoil := range map[string]func(parts []Part, last *reports.Report) []Part{
		"missing: 2/3":          func(p []Part, _ *reports.Report) []Part { return slices.Delete(p, 1, 2) },
		"missing: 2/3, 3/3":     func(p []Part, _ *reports.Report) []Part { return p[:1] },
		"shard 1/3 is repeated": func(p []Part, _ *reports.Report) []Part { return append(p[:2], p[0]) },
		"all.json is not a":     func(p []Part, _ *reports.Report) []Part { return append(p, Part{"all.json", wholeRun()}) },
		"the other 4 shards":    func(p []Part, _ *reports.Report) []Part { return append(p, shards(4)[3]) },
		"--require refused":     func(p []Part, r *reports.Report) []Part { r.Require = reports.Refused; return p },
		`--tag ["smoke"]`:       func(p []Part, r *reports.Report) []Part { r.Selection.Tags = []string{"smoke"}; return p },
		`the suites ["other"]`:  func(p []Part, r *reports.Report) []Part { r.Suites[0].Name = "other"; return p },
		`suite "shop" differ`:   func(p []Part, r *reports.Report) []Part { r.Suites[0].Digest = "x"; return p },
		`"shop 2" here`:         func(p []Part, r *reports.Report) []Part { r.Suites[0].Target.ServerVersion = "2"; return p },
		"different tools":       func(p []Part, r *reports.Report) []Part { addTool(&r.Suites[0], 0, "x", reports.Read); return p },
		"but the run has 7":     func(p []Part, r *reports.Report) []Part { r.Suites[0].Claims, r.Suites[0].Cases = nil, nil; return p },
		"more than one shard":   func(p []Part, r *reports.Report) []Part { r.Suites[0].Cases = accepted().Cases; return p },
	} {
		parts := shards(3)
		NewWithT(t).Expect(Merge(spoil(parts, parts[2].Report))).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestEmptyShardsMergeToNothingRan(t *testing.T) {
	var parts []Part
	for index := 1; index <= 2; index++ {
		parts = append(parts, Part{Report: &reports.Report{Selection: reports.Selection{Shard: reports.Shard{Index: index, Count: 2}}}})
	}
	NewWithT(t).Expect(Merge(parts)).To(HaveField("Summary.ExitCode", reports.ExitInconclusive))
}
