package gate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// AreWholeRuns reports whether there are several parts, and none is a shard.
func AreWholeRuns(parts []Part) bool {
	return len(parts) > 1 && !slices.ContainsFunc(parts, func(p Part) bool { return p.Report.Selection.Shard.Partial() })
}

// Join makes one report of separate runs, which passes only if each of them did. A suite that is in
// several is named after its report too. With toGate, the runs' own gates are dropped, and they must
// fit one baseline. The parts are used up.
func Join(parts []Part, toGate bool) (*reports.Report, error) {
	if err := checkRuns(parts, toGate); err != nil {
		return nil, err
	}
	first := parts[0].Report
	whole := &reports.Report{Version: reports.Version, Guardproof: first.Guardproof, Started: first.Started}
	if sameSelection(parts) {
		whole.Selection = reports.Selection{Only: first.Selection.Only, Tags: first.Selection.Tags}
	}
	renameRepeatedSuites(parts)
	for _, part := range parts {
		run := part.Report
		for i := range run.Suites {
			run.Suites[i].Run = new(run.RunOf(&run.Suites[i]))
		}
		whole.Suites = append(whole.Suites, run.Suites...)
		whole.Duration += run.Duration
		whole.Interrupted = whole.Interrupted || run.Interrupted
		if run.Started.Before(whole.Started) {
			whole.Started = run.Started
		}
	}
	if !toGate {
		whole.Gate = joinGates(parts)
	}
	whole.Summarize()
	return whole, nil
}

func checkRuns(parts []Part, toGate bool) error {
	holders := map[string]string{}
	for i, part := range parts {
		if slices.ContainsFunc(parts[:i], func(p Part) bool { return filepath.Clean(p.File) == filepath.Clean(part.File) }) {
			return fmt.Errorf("%s is given twice", part.File)
		}
		if part.Report.Summary.NothingRan() {
			return fmt.Errorf("nothing ran in %s: leave it out", part.File)
		}
		for _, suite := range part.Report.Suites {
			if other, held := holders[suite.Name]; held && toGate {
				return fmt.Errorf("%s and %s both hold the suite %q, and a baseline has one result for it: gate them one at a time", other, part.File, suite.Name)
			}
			holders[suite.Name] = part.File
		}
	}
	if toGate && !sameSelection(parts) {
		return fmt.Errorf("these runs differ in --only or --tag: gate them one at a time, starting with %s", parts[0].File)
	}
	return nil
}

func sameSelection(parts []Part) bool {
	first := parts[0].Report.Selection
	return !slices.ContainsFunc(parts, func(p Part) bool {
		return !slices.Equal(p.Report.Selection.Only, first.Only) || !slices.Equal(p.Report.Selection.Tags, first.Tags)
	})
}

func renameRepeatedSuites(parts []Part) {
	holders := map[string]int{}
	for _, part := range parts {
		for _, suite := range part.Report.Suites {
			holders[suite.Name]++
		}
	}
	for _, part := range parts {
		rename := func(name *string) {
			if holders[*name] > 1 {
				*name = fmt.Sprintf("%s (%s)", *name, strings.TrimSuffix(filepath.ToSlash(part.File), ".json"))
			}
		}
		for i := range part.Report.Suites {
			rename(&part.Report.Suites[i].Name)
		}
		if gate := part.Report.Gate; gate != nil {
			for i := range gate.Findings {
				rename(&gate.Findings[i].Suite)
			}
		}
	}
}

// joinGates keeps what each run's gate found. Beside a gated run, every failure of one with no gate blocks.
func joinGates(parts []Part) *reports.Gate {
	if !slices.ContainsFunc(parts, func(p Part) bool { return p.Report.Gate != nil }) {
		return nil
	}
	var baselines []string
	var blocking, others []reports.Finding
	for _, part := range parts {
		gate := part.Report.Gate
		if gate == nil {
			blocking = append(blocking, failuresOf(part.Report)...)
			continue
		}
		baselines = append(baselines, without([]string{gate.Baseline}, baselines)...)
		for _, finding := range gate.Findings {
			if finding.Blocks {
				blocking = append(blocking, finding)
			} else {
				others = append(others, finding)
			}
		}
	}
	return &reports.Gate{Baseline: strings.Join(baselines, ", "), Blocked: len(blocking) > 0, Findings: append(append([]reports.Finding{}, blocking...), others...)}
}

func failuresOf(report *reports.Report) (findings []reports.Finding) {
	for i := range report.Suites {
		for result := range report.Suites[i].Results() {
			if result.Verdict == reports.Fail {
				findings = append(findings, reports.Finding{Suite: report.Suites[i].Name, ID: result.ID, Blocks: true, Message: "a failure, in a run with no baseline"})
			}
		}
	}
	return findings
}
