// Package guardtest runs a guardproof suite inside go test, with one subtest for each claim and case.
//
//	func TestGuards(t *testing.T) {
//		results := guardtest.Run(t, "testdata/suite.yaml", guardtest.Options{})
//		gomega.NewWithT(t).Expect(results["move-never-overwrites"]).To(guardtest.HaveGrade(guardtest.Refused))
//	}
//
// Its exported names are a promised interface.
package guardtest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"testing"
	"time"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/gate"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/reports/render"
)

// Options are the flags of the run command that make sense in a test. The zero value runs everything.
type Options struct {
	// Only holds globs of ids, and Tags the tags, to run.
	Only, Tags []string
	// Require holds every claim to at least this grade.
	Require Grade
	// Baseline is a baseline file. A failure that it lists is skipped, and a regression fails.
	Baseline string
	// Replay is a folder of recorded model replies, for agent cases.
	Replay string
}

// Result is the outcome of one claim or case.
type Result struct {
	ID string
	// Verdict is "pass", "fail", "inconclusive" or "skipped".
	Verdict string
	Reason  string
	// Grade is a claim's measured grade, or "" if it has none.
	Grade Grade
	// Fails is "open" or "closed" for a fail_closed claim.
	Fails string
	// Holes names the forbidden calls that landed as written.
	Holes []string
}

// Run runs the suite, reports each claim and case as a subtest, and returns the results by id.
// The test passes exactly when the run command would exit 0, so an inconclusive result fails it.
func Run(t *testing.T, path string, options Options) map[string]Result {
	t.Helper()
	report := execute(t, path, options)
	suite := report.Suites[0]
	blocking := map[string][]string{}
	allowed := map[string]string{}
	for _, finding := range cmp.Or(report.Gate, &reports.Gate{}).Findings {
		if finding.Blocks {
			blocking[finding.ID] = append(blocking[finding.ID], finding.Message)
		} else if finding.Known || finding.WithinChance {
			allowed[finding.ID] = finding.Message
		}
	}
	subtest := func(result reports.Result, alone reports.Suite) {
		regressions := blocking[result.ID]
		delete(blocking, result.ID)
		t.Run(result.ID, func(t *testing.T) {
			t.Helper()
			switch {
			case len(regressions) > 0:
				t.Errorf("%s\n%s", render.Plain(strings.Join(regressions, "; ")), detail(suite, alone))
			case result.Verdict == reports.Skipped:
				t.Skip(render.Plain(result.Reason))
			case allowed[result.ID] != "":
				t.Skip(render.Plain(allowed[result.ID] + ": " + result.Reason))
			case result.Verdict != reports.Pass:
				t.Error("\n" + detail(suite, alone))
			}
		})
	}
	for i, claim := range suite.Claims {
		subtest(claim.Result, reports.Suite{Claims: suite.Claims[i : i+1]})
	}
	for i, c := range suite.Cases {
		subtest(c.Result, reports.Suite{Cases: suite.Cases[i : i+1]})
	}
	// Some things fail a run without failing a subtest: a new writing tool, say, or nothing to run.
	if report.Summary.ExitCode != reports.ExitPassed && !t.Failed() || len(blocking) > 0 {
		t.Error("\n" + terminal(report))
	}
	return results(suite)
}

// Measure runs the suite and returns the results by id, whatever they are, for the test to assert on.
// Only bad input fails the test.
func Measure(t *testing.T, path string, options Options) map[string]Result {
	t.Helper()
	return results(execute(t, path, options).Suites[0])
}

func execute(t *testing.T, path string, options Options) *reports.Report {
	t.Helper()
	// The run must end before the test binary is killed, or it could not clear up.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	if deadline, limited := t.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(10*time.Second, time.Until(deadline)/10)))
		defer cancel()
	}
	secrets := redact.New()
	report, err := gated(ctx, path, options, secrets)
	if err != nil {
		t.Fatal(secrets.String(err.Error()))
	}
	return report
}

func gated(ctx context.Context, path string, options Options, secrets *redact.Filter) (*reports.Report, error) {
	narrowed := cases.Options{Only: options.Only, Tags: options.Tags, Agents: cases.AgentOptions{Replay: options.Replay}}
	var baseline *gate.Baseline
	var err error
	if options.Baseline != "" {
		baseline, err = gate.Load(options.Baseline, false)
	}
	err = errors.Join(err, narrowed.Require.UnmarshalText([]byte(options.Require)))
	if err != nil {
		return nil, err
	}
	if baseline != nil {
		narrowed.Agents.FurtherTrials = baseline.FurtherTrials
	}
	run, err := cases.Load([]string{path}, narrowed, secrets)
	if err != nil {
		return nil, err
	}
	report, err := run.Execute(ctx)
	if err != nil || baseline == nil {
		return report, err
	}
	return report, gate.Apply(report, baseline, options.Baseline, false)
}

func results(suite reports.Suite) map[string]Result {
	byID := make(map[string]Result, len(suite.Claims)+len(suite.Cases))
	for _, claim := range suite.Claims {
		byID[claim.ID] = Result{claim.ID, claim.Verdict.String(), claim.Reason, Grade(claim.Grade.String()), string(claim.Fails), claim.Holes}
	}
	for _, c := range suite.Cases {
		byID[c.ID] = Result{ID: c.ID, Verdict: c.Verdict.String(), Reason: c.Reason}
	}
	return byID
}

// detail is the terminal report of one result.
func detail(whole, alone reports.Suite) string {
	alone.Name, alone.File, alone.Target = whole.Name, whole.File, whole.Target
	report := &reports.Report{Suites: []reports.Suite{alone}}
	report.Summarize()
	return terminal(report)
}

func terminal(report *reports.Report) string {
	var text strings.Builder
	_ = render.Terminal(&text, report) // a Builder takes every write
	return text.String()
}
