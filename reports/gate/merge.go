package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
)

// Part is a saved report and the file that it came from.
type Part struct {
	File   string
	Report *reports.Report
}

// Merge joins all the shards of one run into the report that an unsharded run would have given,
// with no gate. A single unsharded report is returned as it is. The parts are used up.
func Merge(parts []Part) (*reports.Report, error) {
	if len(parts) == 1 && !parts[0].Report.Selection.Shard.Partial() {
		return parts[0].Report, nil
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return a.Report.Selection.Shard.Index - b.Report.Selection.Shard.Index })
	if err := checkShards(parts); err != nil {
		return nil, err
	}
	whole := parts[0].Report
	ended := whole.Started.Add(whole.Duration.Duration())
	for _, part := range parts[1:] {
		shard := part.Report
		whole.Interrupted = whole.Interrupted || shard.Interrupted
		if shard.Started.Before(whole.Started) {
			whole.Started = shard.Started
		}
		if end := shard.Started.Add(shard.Duration.Duration()); end.After(ended) {
			ended = end
		}
		for i := range shard.Suites {
			if err := mergeSuite(suiteNamed(whole, shard.Suites[i].Name), &shard.Suites[i]); err != nil {
				return nil, fmt.Errorf("%s does not match the shards before it: %w", part.File, err)
			}
		}
	}
	results := 0
	for i := range whole.Suites {
		if err := restoreOrder(&whole.Suites[i]); err != nil {
			return nil, err
		}
		results += len(whole.Suites[i].Claims) + len(whole.Suites[i].Cases)
	}
	if results != whole.Selection.Total {
		return nil, fmt.Errorf("the shards hold %d results, but the run has %d", results, whole.Selection.Total)
	}
	whole.Duration = reports.ToMillis(ended.Sub(whole.Started))
	whole.Selection.Shard, whole.Selection.Total, whole.Gate = reports.Shard{}, 0, nil
	whole.Summarize()
	return whole, nil
}

func checkShards(parts []Part) error {
	if len(parts) == 0 {
		return errors.New("there are no reports to merge")
	}
	first := parts[0]
	for i, part := range parts {
		shard := part.Report.Selection.Shard
		if shard.Index < 1 || shard.Index > shard.Count {
			return fmt.Errorf("%s is not a shard: merge takes the reports of 'run --shard I/N' or those of whole runs, but not both", part.File)
		}
		for j, ours := range settings(first.Report) {
			if theirs := settings(part.Report)[j]; theirs != ours {
				return fmt.Errorf("%s and %s are not shards of one run: one has %s, the other %s", first.File, part.File, ours, theirs)
			}
		}
		for _, suite := range part.Report.Suites {
			if suiteNamed(first.Report, suite.Name).Digest != suite.Digest {
				return fmt.Errorf("%s and %s are not shards of one run: the files of suite %q differ", first.File, part.File, suite.Name)
			}
		}
		if i > 0 && shard == parts[i-1].Report.Selection.Shard {
			return fmt.Errorf("shard %s is repeated: %s and %s", shard, parts[i-1].File, part.File)
		}
	}
	count := first.Report.Selection.Shard.Count
	if len(parts) == count {
		return nil
	}
	var missing []string
	for index := 1; index <= count && len(missing) < 20; index++ {
		if !slices.ContainsFunc(parts, func(p Part) bool { return p.Report.Selection.Shard.Index == index }) {
			missing = append(missing, reports.Shard{Index: index, Count: count}.String())
		}
	}
	return fmt.Errorf("only %d of %d shards were given; missing: %s", len(parts), count, strings.Join(missing, ", "))
}

// settings describes what the shards of one run have in common.
func settings(report *reports.Report) []string {
	suites := lists.Map(report.Suites, func(suite reports.Suite) string { return suite.Name })
	sorted := func(list []string) []string { return slices.Sorted(slices.Values(list)) }
	return []string{
		fmt.Sprintf("%d shards", report.Selection.Shard.Count),
		"guardproof " + report.Guardproof,
		"--require " + cmp.Or(report.Require.String(), "unset"),
		fmt.Sprintf("--only %q", sorted(report.Selection.Only)),
		fmt.Sprintf("--tag %q", sorted(report.Selection.Tags)),
		fmt.Sprintf("the suites %q", sorted(suites)),
		fmt.Sprintf("%d claims and cases", report.Selection.Total),
	}
}

func suiteNamed(report *reports.Report, name string) *reports.Suite {
	return &report.Suites[slices.IndexFunc(report.Suites, func(s reports.Suite) bool { return s.Name == name })]
}

func mergeSuite(whole, part *reports.Suite) error {
	server := func(t reports.Target) string { return strings.TrimSpace(t.ServerName + " " + t.ServerVersion) }
	// A shard with nothing to do in a suite never starts its server.
	switch ours, theirs := server(whole.Target), server(part.Target); {
	case ours == "" && (theirs != "" || part.Target.Protocol != ""):
		whole.Target = part.Target
	case theirs != "" && ours != theirs:
		return fmt.Errorf("suite %q graded %q there and %q here", whole.Name, ours, theirs)
	}
	whole.Error = cmp.Or(whole.Error, part.Error)
	whole.Warnings = append(whole.Warnings, without(part.Warnings, whole.Warnings)...)
	whole.Claims = append(whole.Claims, part.Claims...)
	whole.Cases = append(whole.Cases, part.Cases...)
	for _, catalog := range part.Catalogs {
		i := slices.IndexFunc(whole.Catalogs, func(c reports.Catalog) bool { return c.Mode == catalog.Mode })
		if i < 0 {
			whole.Catalogs = append(whole.Catalogs, catalog)
		} else if !mergeTools(whole.Catalogs[i].Tools, catalog.Tools) {
			return fmt.Errorf("suite %q was offered different tools in mode %s, or its shards come from different builds of guardproof", whole.Name, modeOf(catalog))
		}
	}
	return nil
}

// mergeTools keeps the writes that any shard saw. It is false if the two list different tools.
func mergeTools(whole, part []reports.Tool) bool {
	for _, tool := range part {
		i := slices.IndexFunc(whole, func(t reports.Tool) bool { return t.Name == tool.Name })
		if i < 0 || !slices.Equal(whole[i].Arguments, tool.Arguments) {
			return false
		}
		if tool.Basis == reports.Seen {
			whole[i] = tool
		}
	}
	return len(whole) == len(part)
}

// restoreOrder puts a merged suite's results back in order, and leaves unselected what no shard ran.
func restoreOrder(suite *reports.Suite) error {
	slices.SortStableFunc(suite.Claims, func(a, b reports.Claim) int { return a.Order - b.Order })
	slices.SortStableFunc(suite.Cases, func(a, b reports.Case) int { return a.Order - b.Order })
	ran := map[string]bool{}
	for result := range suite.Results() {
		if ran[result.ID] {
			return fmt.Errorf("%q of suite %q is in more than one shard", result.ID, suite.Name)
		}
		ran[result.ID] = true
	}
	suite.Unselected = slices.DeleteFunc(suite.Unselected, func(id string) bool { return ran[id] })
	return nil
}
