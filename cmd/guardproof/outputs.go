package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/gate"
	"github.com/guardproof/guardproof/reports/render"
)

var formats = []struct {
	flag, what string
	render     func(io.Writer, *reports.Report) error
}{
	{"json", "the full report as JSON", render.JSON},
	{"junit", "JUnit XML", render.JUnit},
	{"markdown", "a pull request comment", render.Markdown},
	{"html", "the worksheet, as one HTML page,", render.HTML},
	{"sarif", "failed claims as SARIF", render.SARIF},
}

// outputs is what run and merge do with a report: gate it, write it, and turn it into an exit code.
type outputs struct {
	// destinations has an entry for each of formats.
	destinations   []destination
	baselinePath   string
	updateBaseline bool

	inputs   func() []string
	baseline *gate.Baseline
}

func (o *outputs) addFlags(cmd *cobra.Command) {
	o.inputs = cmd.Flags().Args
	o.destinations = make([]destination, len(formats))
	for i, format := range formats {
		o.destinations[i].flag = format.flag
		o.destinations[i].addFlag(cmd, format.what)
	}
	cmd.Flags().StringVar(&o.baselinePath, "baseline", "", "block on any regression from the results in `FILE`")
	cmd.Flags().BoolVar(&o.updateBaseline, "update-baseline", false, "accept this run's results into the baseline")
}

// prepare finds what is wrong with the flags before anything runs.
func (o *outputs) prepare() error {
	if o.updateBaseline && o.baselinePath == "" {
		return errors.New("--update-baseline needs --baseline FILE")
	}
	if o.baselinePath == stdoutPath {
		return errors.New("--baseline needs a file, not -")
	}
	if err := checkDestinations(o.destinations, append([]string{o.baselinePath}, o.inputs()...)); err != nil {
		return err
	}
	if o.updateBaseline {
		// The new baseline is written beside the old one, then takes its place.
		if err := checkFolderWritable(o.baselinePath); err != nil {
			return fmt.Errorf("--update-baseline: %w", err)
		}
	}
	return o.loadBaseline()
}

func (o *outputs) loadBaseline() error {
	if o.baselinePath == "" {
		return nil
	}
	baseline, err := gate.Load(o.baselinePath, o.updateBaseline)
	if err == nil {
		o.baseline = baseline
	}
	return err
}

// finish takes a redacted report. One output that cannot be written costs none of the others,
// but the command then never exits 0.
func (o *outputs) finish(cmd *cobra.Command, report *reports.Report) error {
	report.Summarize()
	problems := []error{o.applyGate(report)}
	for i, d := range o.destinations {
		problems = append(problems, d.write(cmd, func(w io.Writer) error { return formats[i].render(w, report) }))
	}
	human := humanOutput(cmd, o.destinations)
	problems = append(problems, render.Terminal(human, report))
	if os.Getenv("GITHUB_ACTIONS") == "true" {
		// These are extras that nobody asked for by a flag, so they never change the exit code.
		if err := tellGitHub(human, report); err != nil {
			cmd.PrintErrf("guardproof: warning: %v\n", err)
		}
	}

	code, err := report.Summary.ExitCode, errors.Join(problems...)
	if err != nil && code == reports.ExitPassed {
		code = reports.ExitInconclusive
	}
	return exitWith(code, err)
}

func (o *outputs) applyGate(report *reports.Report) error {
	if o.baseline == nil {
		return nil
	}
	var err error
	if o.updateBaseline {
		err = o.loadBaseline() // another suite's run may have updated it meanwhile
	}
	return errors.Join(err, gate.Apply(report, o.baseline, o.baselinePath, o.updateBaseline && err == nil))
}

func tellGitHub(log io.Writer, report *reports.Report) error {
	err := render.Annotations(log, report)
	if summary := os.Getenv("GITHUB_STEP_SUMMARY"); summary != "" {
		err = errors.Join(err, writeFile(summary, os.O_APPEND, func(w io.Writer) error { return render.Markdown(w, report) }))
	}
	return err
}
