package cases

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// ErrNothingFailed is Load's answer when Options.Again shows that all which is asked for has passed.
var ErrNothingFailed = errors.New("everything passed")

// notPassedIn lists by suite what failed, was inconclusive, or blocked the gate.
func notPassedIn(report *reports.Report) map[string][]string {
	ids, blocked := map[string][]string{}, map[[2]string]bool{}
	if report.Gate != nil {
		for _, finding := range report.Gate.Findings {
			if finding.Blocks {
				blocked[[2]string{finding.Suite, finding.ID}] = true
			}
		}
	}
	for i := range report.Suites {
		suite := &report.Suites[i]
		for result := range suite.Results() {
			if result.Verdict != reports.Pass && result.Verdict != reports.Skipped || blocked[[2]string{suite.Name, result.ID}] {
				ids[suite.Name] = append(ids[suite.Name], result.ID)
			}
		}
	}
	return ids
}

// selectAgain narrows the run to what did not pass in the earlier report, and leaves nothing else out in silence.
func (r *Run) selectAgain(earlier *reports.Report) error {
	r.again = notPassedIn(earlier)
	if err := r.checkAgain(); err != nil {
		return err
	}
	for _, s := range r.suites {
		i := slices.IndexFunc(earlier.Suites, func(was reports.Suite) bool { return was.Name == s.Name })
		if i < 0 {
			return fmt.Errorf("--failed: the report has no suite named %q; give a report of that suite, or run it without --failed", s.Name)
		}
		unknown := r.withoutResult(s, &earlier.Suites[i])
		if unknown == nil {
			continue
		}
		gap := fmt.Sprintf("the report has no result for %d of the claims and cases of %q as they are now, such as %q", len(unknown), s.Name, unknown[0])
		if len(r.again) == 0 {
			return fmt.Errorf("--failed: nothing failed, but %s; run the whole suite", gap)
		}
		s.report.Warnings = append(s.report.Warnings, "--failed: "+gap+", and those are not run")
	}
	switch {
	case len(r.again) > 0:
		return nil
	case earlier.Interrupted || earlier.Summary.ExitCode != reports.ExitPassed:
		return errors.New("--failed: that run did not pass, but no one claim or case is to blame; run the whole suite")
	}
	return ErrNothingFailed
}

// checkAgain refuses suites that lack something which did not pass.
func (r *Run) checkAgain() error {
	for _, name := range slices.Sorted(maps.Keys(r.again)) {
		present := map[string]bool{}
		for _, s := range r.suites {
			for item := range s.items {
				present[item.ID] = present[item.ID] || s.Name == name
			}
		}
		for _, id := range r.again[name] {
			if !present[id] {
				return fmt.Errorf("--failed: %q of the suite %q did not pass, and is not in the suites given", id, name)
			}
		}
	}
	return nil
}

// withoutResult lists what the earlier run left out, and what has been added or edited since.
func (r *Run) withoutResult(s *suiteRun, earlier *reports.Suite) (ids []string) {
	known := map[string]bool{}
	for _, id := range r.again[s.Name] {
		known[id] = true
	}
	digests := map[string]string{}
	for result := range earlier.Results() {
		if result.Verdict == reports.Pass {
			digests[result.ID] = result.Digest
		}
	}
	for item := range s.items {
		digest, passed := digests[item.ID]
		stillHolds := passed && (digest == item.Digest || digest == "") // version 1 has no digests
		if r.passesFilters(item) && item.Skip == "" && !known[item.ID] && !stillHolds {
			ids = append(ids, item.ID)
		}
	}
	return ids
}
