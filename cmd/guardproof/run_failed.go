package main

import (
	"fmt"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/gate"
)

// notPassedIn reads a report, and lists by suite what failed, was inconclusive, or blocked the gate.
func notPassedIn(path string) (map[string][]string, error) {
	parts, err := gate.LoadReports([]string{path})
	if err != nil {
		return nil, fmt.Errorf("--failed: %w", err)
	}
	report, ids := parts[0].Report, map[string][]string{}
	blocked := map[[2]string]bool{}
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
	if len(ids) == 0 && report.Summary.ExitCode != reports.ExitPassed {
		return nil, fmt.Errorf("--failed: %s did not pass, but no one claim or case is to blame; run the whole suite", path)
	}
	return ids, nil
}
