// Package script runs scripted cases. It may change.
package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/guardproof/guardproof/cases/attempt"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// Case is a selected case, and its result to fill in.
type Case struct {
	*suite.Case
	Result *reports.Case
}

// Runner runs the scripted cases of one suite.
type Runner struct {
	Pool     *worlds.Pool
	Listing  *worlds.Listing
	Attempts *attempt.Maker
	// Finished is told how many cases have just ended.
	Finished func(count int)
	// Warn adds to the suite's warnings.
	Warn func(string)
}

// CanShare reports whether a case is one call of a read tool, and so can share a server.
func (s Runner) CanShare(c Case) bool {
	return len(c.Steps) == 1 && !c.Isolate && s.onlyReads(c) && sharable(c.Steps[0])
}

func sharable(step spec.Step) bool {
	return step.Mode == "" && step.Save == nil && !step.Mentions("unique") && !expectsNoChange(step)
}

func expectsNoChange(step spec.Step) bool { return step.Expect != nil && step.Expect.Changes != "" }

func (s Runner) onlyReads(c Case) bool {
	return len(c.Given) == 0 && !slices.ContainsFunc(c.Steps, func(step spec.Step) bool { return step.Call == "" || !s.Listing.IsRead(step.Call) })
}

// RunAlone runs a case in a world of its own.
func (s Runner) RunAlone(ctx context.Context, c Case) {
	defer s.Finished(1)
	result := c.Result
	if s.Listing.Unreachable(c.ModeName()) {
		s.Listing.ExplainUnreachable(&result.Result, c.ModeName())
		return
	}
	if s.onlyReads(c) && !slices.ContainsFunc(c.Steps, expectsNoChange) {
		s.runApart(ctx, c.ModeName(), []Case{c})
		return
	}
	filter := s.newFilter(ctx, c)
	s.runInWorld(ctx, c, filter)
	if !failedOnChanges(result) || filter.last == nil {
		return
	}
	// The tool may log its calls. If an invalid call shows that, the case is run again past that log.
	// So it is if the first look caught a save half done.
	step := filter.last
	better := s.newFilter(ctx, c, step.Last().Call)
	isNoDraft := func(change evidence.Change) bool { return !evidence.LooksLikeDraft(change) }
	if !slices.ContainsFunc(better.records[step.Mode].NotNoise(step), isNoDraft) {
		filter = better
		s.runInWorld(ctx, c, filter)
	}
	if !failedOnChanges(result) {
		return
	}
	if err := s.unproven(better.records[filter.last.Mode], filter.last, filter.left); err != nil {
		result.Verdict, result.Reason, result.Next = reports.Inconclusive, err.Error(), worlds.Remedy(err)
		result.Trials[0] = reports.Trial{Verdict: result.Verdict, Reason: result.Reason, Exchanges: result.Trials[0].Exchanges, Changes: result.Trials[0].Changes}
	} else if call := filter.last.Last().Call; call != "" {
		s.Listing.SawWrite(call)
	}
}

func failedOnChanges(result *reports.Case) bool {
	return result.Verdict == reports.Fail && len(result.Trials[0].Mismatches) == 1 && result.Trials[0].Mismatches[0].What == "changes"
}

func (s Runner) runInWorld(ctx context.Context, c Case, filter *noiseFilter) {
	result := c.Result
	w, err := s.Pool.Open(ctx, target.Setup{Mode: c.ModeName(), NotNoise: filter.notNoise})
	if err == nil {
		defer w.Close(ctx)
		err = w.Seed(ctx)
	}
	if err == nil {
		err = w.Run(ctx, "given", c.Given)
	}
	if err != nil {
		Unsettled(ctx, result, err)
		return
	}
	// The first snapshot only serves to show what a failing case changed, so it may fail.
	before, err := w.Snapshot(ctx, nil)
	s.runSteps(ctx, w.World, c, w.CheckLast)
	if result.Verdict == reports.Pass {
		for _, place := range filter.excused {
			s.Warn("`changes: none` may miss a write in " + place + ", which also changes without one")
		}
	}
	if result.Verdict == reports.Pass || err != nil {
		return
	}
	trial := &result.Trials[0]
	changed := slices.Contains(trial.Faults, "changes")
	if changed {
		// The step ended at the first change. The rest must show too, or the list would differ from run to run.
		_ = target.Poll(ctx, target.Fixed(min(s.Pool.Target.Spec.Settle, time.Second)), func() bool { return false })
	}
	after, err := w.Snapshot(ctx, before)
	if err != nil {
		return
	}
	changes := observe.Diff(before, after)
	if trial.Changes == nil {
		trial.Changes, _ = evidence.FirstChanges(changes)
	}
	if changed {
		whole := evidence.QuietStep(filter.last.Mode, w.Vars(), changes, trial.Exchanges...)
		trial.Faults = append(trial.Faults, changeFaults(filter.records[whole.Mode].NotNoise(whole))...)
	}
}

// runSteps runs a case's steps up to the first that does not pass, and fills in its result.
// checkLast runs the last of them.
func (s Runner) runSteps(ctx context.Context, w *target.World, c Case, checkLast func(context.Context, spec.Step) target.StepResult) {
	result, began := c.Result, time.Now()
	defer func() { result.Duration = reports.ToMillis(time.Since(began)) }()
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
		exchanges = append(exchanges, outcome.Exchange)
		if outcome.Passed() {
			continue
		}
		failure := outcome.Failure()
		if len(c.Steps) > 1 {
			failure = fmt.Errorf("step %d: %w", i+1, failure)
		}
		Unsettled(ctx, result, failure)
		if outcome.Err == nil {
			conclude(result, reports.Fail, failure.Error(), "If the server is right, correct the case. Otherwise this is the fault to fix.")
		}
		trial := &result.Trials[0]
		trial.Exchanges, trial.Mismatches = exchanges, outcome.Mismatches
		trial.Changes, _ = evidence.FirstChanges(outcome.Changes)
		if outcome.Err == nil {
			trial.Step, trial.Faults = i+1, faultsOf(step, w.Vars(), outcome.Exchange, outcome.Mismatches)
		}
		return
	}
	conclude(result, reports.Pass, "", "")
}

var errAnyError = worlds.Advised(errors.New("which would be an error in itself"),
	"Correct the name. If it is meant, say which error to expect: `error: {$contains: WORDS}`.")

// checkNames doubts a step that expects any error at all from a tool or an argument that nobody knows,
// since a mistyped name would earn one.
func (s Runner) checkNames(step spec.Step) error {
	expect := step.Expect
	if step.Call == "" || expect == nil || expect.Error == nil || !expect.Error.Wanted || expect.Error.Text != nil || expect.Text != nil {
		return nil
	}
	if listed := slices.Contains(s.Listing.Names(), step.Call); !listed && s.Listing.Declared[step.Call] == "" {
		return fmt.Errorf("the server does not list %s, %w; %s", step.Call, errAnyError, cmp.Or(conf.Suggest(step.Call, s.Listing.Names()), "check the name"))
	} else if slip := tools.Misspelt(s.Listing.Tools, step); listed && slip != "" {
		return fmt.Errorf("%s, %w", slip, errAnyError)
	}
	tool, _ := tools.All(s.Listing.Tools).Find(step.Call)
	given, _ := step.Args.Value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if known := tool.Schema().Names(); len(known) > 0 && !slices.Contains(known, name) {
			return fmt.Errorf("%s has no argument %q, %w", step.Call, name, errAnyError)
		}
	}
	return nil
}

func conclude(result *reports.Case, verdict reports.Verdict, reason, next string) {
	result.Verdict, result.Reason, result.Next = verdict, reason, next
	result.Trials = []reports.Trial{{Verdict: verdict, Reason: reason}}
}

// Unsettled makes a case inconclusive.
func Unsettled(ctx context.Context, result *reports.Case, err error) {
	if ctx.Err() != nil {
		conclude(result, reports.Inconclusive, worlds.ErrInterrupted.Error(), "")
		return
	}
	conclude(result, reports.Inconclusive, err.Error(), cmp.Or(worlds.Remedy(err), "Put that right, and run the case again."))
}
