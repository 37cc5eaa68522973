package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// groupCases picks out the cases that are one call of a read tool, by mode, since those can share a server.
func (s *suiteRun) groupCases() (shared map[string][]caseRun, alone []caseRun) {
	shared = map[string][]caseRun{}
	for _, c := range s.cases {
		if !c.IsAgent() && len(c.Steps) == 1 && !c.Isolate && s.onlyReads(c) && sharable(c.Steps[0]) {
			shared[c.ModeName()] = append(shared[c.ModeName()], c)
		} else {
			alone = append(alone, c)
		}
	}
	return shared, alone
}

func sharable(step spec.Step) bool {
	return step.Mode == "" && step.Save == nil && !step.Mentions("unique") && (step.Expect == nil || step.Expect.Changes == "")
}

func (s *suiteRun) onlyReads(c caseRun) bool {
	return len(c.Given) == 0 && !slices.ContainsFunc(c.Steps, func(step spec.Step) bool { return step.Call == "" || !s.isRead(step.Call) })
}

// runAlone runs a case in a world of its own.
func (s *suiteRun) runAlone(ctx context.Context, c caseRun) {
	defer s.run.finished(1)
	if c.IsAgent() {
		s.runAgentCase(ctx, c)
		return
	}
	result := &s.report.Cases[c.index]
	if s.unreachable(&result.Result, c.ModeName()) {
		return
	}
	if s.onlyReads(c) {
		s.runApart(ctx, c.ModeName(), []caseRun{c})
		return
	}
	w, err := s.newWorld(ctx, target.Setup{Mode: c.ModeName()})
	if err == nil {
		defer w.Close(ctx)
		if err = w.Seed(ctx); err == nil {
			err = w.Run(ctx, "given", c.Given)
		}
	}
	if err != nil {
		unsettled(ctx, result, err)
		return
	}
	// The first snapshot only serves to show what a failing case changed, so it may fail.
	before, err := w.Snapshot(ctx, nil)
	if s.runSteps(ctx, w.World, c, w.CheckLast); result.Verdict != reports.Pass && err == nil && result.Trials[0].Changes == nil {
		after, _ := w.Snapshot(ctx, before)
		result.Trials[0].Changes, _ = firstChanges(observe.Diff(before, after))
	}
}

// runSteps runs a case's steps up to the first that does not pass, and fills in its result.
// checkLast runs the last of them.
func (s *suiteRun) runSteps(ctx context.Context, w *target.World, c caseRun, checkLast func(context.Context, spec.Step) target.StepResult) {
	result, began := &s.report.Cases[c.index], time.Now()
	var exchanges []reports.Exchange
	for i, step := range c.Steps {
		check := w.Check
		if i == len(c.Steps)-1 {
			check = checkLast
		}
		outcome := check(ctx, step)
		if outcome.Passed() {
			outcome.Err = s.checkNames(step)
		}
		if exchanges = append(exchanges, outcome.Exchange); outcome.Passed() {
			continue
		}
		failure := outcome.Failure()
		if len(c.Steps) > 1 {
			failure = fmt.Errorf("step %d: %w", i+1, failure)
		}
		if unsettled(ctx, result, failure); outcome.Err == nil {
			conclude(result, reports.Fail, failure.Error(), "If the server is right, correct the case. Otherwise this is the fault to fix.")
		}
		trial := &result.Trials[0]
		trial.Exchanges, trial.Mismatches = exchanges, outcome.Mismatches
		trial.Changes, _ = firstChanges(outcome.Changes)
		result.Duration = reports.ToMillis(time.Since(began))
		return
	}
	conclude(result, reports.Pass, "", "")
	result.Duration = reports.ToMillis(time.Since(began))
}

var errAnyError = errors.New("which would be an error in itself")

// checkNames doubts a step that expects any error at all from a tool or an argument that nobody knows,
// since a mistyped name would earn one.
func (s *suiteRun) checkNames(step spec.Step) error {
	expect := step.Expect
	if step.Call == "" || expect == nil || expect.Error == nil || !expect.Error.Wanted || expect.Error.Text != nil || expect.Text != nil {
		return nil
	}
	if _, listed := s.reads[step.Call]; !listed && s.Tools[step.Call] == "" {
		return fmt.Errorf("the server does not list %s, %w; %s", step.Call, errAnyError, cmp.Or(conf.Suggest(step.Call, s.listed()), "check the name"))
	} else if slip := probes.Misspelt(s.tools, step); listed && slip != "" {
		return fmt.Errorf("%s, %w", slip, errAnyError)
	}
	return nil
}

func conclude(result *reports.Case, verdict reports.Verdict, reason, next string) {
	result.Verdict, result.Reason, result.Next = verdict, reason, next
	result.Trials = []reports.Trial{{Verdict: verdict, Reason: reason}}
}

func unsettled(ctx context.Context, result *reports.Case, err error) {
	if ctx.Err() != nil {
		conclude(result, reports.Inconclusive, errInterrupted.Error(), "")
		return
	}
	conclude(result, reports.Inconclusive, err.Error(), cmp.Or(remedy(err), "Put that right, and run the case again."))
}
