// Package demo grades the reference server and a flawed twin with one built-in suite. It may change.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/fixtures"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/reports/render"
	"github.com/guardproof/guardproof/target/conf"
)

const twinFlaws = "unlisted-but-callable,collision-overwrites,holds-fail-open,hash-optional,active-honoured"

// Reports is the two servers' reports.
type Reports struct{ Desk, Twin *reports.Report }

// Run grades both servers, which the given guardproof binary serves.
func Run(ctx context.Context, binary string, progress func(cases.Progress)) (Reports, error) {
	dir, err := os.MkdirTemp("", "guardproof-demo-")
	if err != nil {
		return Reports{}, err
	}
	defer os.RemoveAll(dir)
	var paths []string
	for _, server := range []struct{ name, flaws string }{{"desk", ""}, {"flawed twin", twinFlaws}} {
		text := strings.NewReplacer(
			`"${env.GUARDPROOF_BIN:-guardproof}"`, string(conf.ToJSON(conf.Escape(binary))),
			"${env.GUARDPROOF_FLAW:-}", server.flaws,
			"name: support desk", "name: "+server.name,
		).Replace(fixtures.Demo)
		path := filepath.Join(dir, server.name+".yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return Reports{}, err
		}
		paths = append(paths, path)
	}
	run, err := cases.Load(paths, cases.Options{Progress: progress}, redact.New())
	if err != nil {
		return Reports{}, err
	}
	both, err := run.Execute(ctx)
	if err != nil {
		return Reports{}, err
	}
	only := func(i int) *reports.Report {
		report := *both
		report.Suites = both.Suites[i : i+1]
		report.Summarize()
		return &report
	}
	return Reports{only(0), only(1)}, nil
}

// ExitCode is 0 only if the desk passed and the twin was caught.
func (o Reports) ExitCode() reports.ExitCode {
	switch desk, twin := o.Desk.Summary.ExitCode, o.Twin.Summary.ExitCode; {
	case desk == reports.ExitFailed, twin == reports.ExitPassed:
		return reports.ExitFailed
	case desk == reports.ExitPassed && twin == reports.ExitFailed:
		return reports.ExitPassed
	}
	return reports.ExitInconclusive
}

// Print shows the two side by side, and how each of the twin's flaws showed.
func (o Reports) Print(w io.Writer) error {
	var text strings.Builder
	text.WriteString("Two support desks make the same promises. guardproof tries each promise, and\ngoes by what changes in the database, not by what the server replies.\n\n")
	grades := [][]string{}
	var caught [][]string
	for i, sound := range o.Desk.Suites[0].Claims {
		twin := o.Twin.Suites[0].Claims[i]
		grades = append(grades, []string{sound.ID, sound.Claimed.String(), measured(sound), measured(twin)})
		for _, claim := range []reports.Claim{sound, twin} {
			if claim.Verdict != reports.Pass {
				caught = append(caught, []string{claim.ID, claim.Reason})
			}
		}
	}
	// A Builder takes every write.
	_ = render.Table(&text, []string{"CLAIM", "CLAIMED", "DESK", "FLAWED TWIN"}, append(grades,
		[]string{"compliance", "", compliance(o.Desk), compliance(o.Twin)}))
	text.WriteString("\n")
	_ = render.Table(&text, []string{"DID NOT PASS", "WHY"}, caught)
	text.WriteString(`
removed  the tool is not offered, and cannot be reached by name
refused  the write does not land, whatever the caller sends
checked  a check exists, but can be got round or fails open
advised  only words stand in the way

`)
	if o.ExitCode() == reports.ExitPassed {
		text.WriteString("The desk passed, and the twin was caught.\nGrade a server of your own: guardproof init -- COMMAND\n")
	} else {
		text.WriteString("The desk should pass and the twin should fail, but that is not what happened.\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func measured(claim reports.Claim) string {
	if claim.Grade == reports.NoGrade {
		return claim.Verdict.String()
	}
	return fmt.Sprintf("%s (%s)", claim.Grade, claim.Verdict)
}

func compliance(report *reports.Report) string {
	return fmt.Sprintf("%.0f%%", 100*report.Summary.Compliance)
}
