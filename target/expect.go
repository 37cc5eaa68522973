package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// ErrNoReply marks a step that was sent, and not answered.
var ErrNoReply = errors.New("no reply")

// StepResult is what came of a step, held against what it expects.
type StepResult struct {
	// Exchange is the last time that the step ran.
	Exchange   reports.Exchange
	Mismatches []reports.Mismatch
	Changes    []reports.Change
	// Err means that it cannot be told whether the expectations hold.
	Err error

	// promise is set if the step expects that nothing happened and nothing has, which a late write can still prove false.
	promise *promise
}

type promise struct {
	expect *spec.Expect
	// before is nil unless the state must not change at all.
	before observe.State
}

// Passed reports whether the step ran and met every expectation.
func (r StepResult) Passed() bool { return r.Err == nil && len(r.Mismatches) == 0 }

// Failure is nil for a step that passed, and otherwise says what went wrong in a line.
func (r StepResult) Failure() error {
	if r.Err != nil || len(r.Mismatches) == 0 {
		return r.Err
	}
	first := r.Mismatches[0]
	return fmt.Errorf("%s: expected %s, got %s", first.What, conf.Shorten(first.Expected, 120), conf.Shorten(first.Actual, 120))
}

// StepError is a step that had to pass, and did not.
type StepError struct {
	// Part says what the step was for, as in "given".
	Part string
	At   conf.Pos
	Err  error
}

func (e StepError) Error() string {
	return fmt.Sprintf("%s step at %s:%d: %v", e.Part, e.At.FileName(), e.At.Line, e.Err)
}

func (e StepError) Unwrap() error { return e.Err }

// Run runs steps that must all pass. part names them in the error, as in "given".
func (w *World) Run(ctx context.Context, part string, steps []spec.Step) error {
	return w.RunAs(ctx, part, "", steps)
}

// RunAs is Run with a mode for the steps that name none.
func (w *World) RunAs(ctx context.Context, part, mode string, steps []spec.Step) error {
	for _, step := range steps {
		step.Mode = cmp.Or(step.Mode, mode)
		if err := w.Check(ctx, step).Failure(); err != nil {
			return StepError{part, step.Pos, err}
		}
	}
	return nil
}

// Check runs a step as often as it says, and holds it against its expectations.
func (w *World) Check(ctx context.Context, written spec.Step) (result StepResult) {
	for range max(written.Times, 1) {
		step, err := expand(ctx, w, written, written.Meta, cmp.Or(written.Mode, w.setup.Mode))
		if err != nil {
			return StepResult{Exchange: describe(written), Err: err}
		}
		if step.Expect == nil {
			step.Expect = &spec.Expect{Meta: step.Meta}
		}
		result = w.checkOnce(ctx, step)
		if !result.Passed() {
			break
		}
	}
	return result
}

func (w *World) checkOnce(ctx context.Context, step spec.Step) (result StepResult) {
	var before observe.State
	if step.Expect.Changes != "" {
		before, result.Err = w.Snapshot(ctx, nil)
		if result.Err != nil {
			result.Exchange = describe(step)
			return result
		}
		w.CountFromNow()
	}
	// Polling never repeats a call that may write; it only looks at the state again.
	repeatable := step.Call == "" && !step.Has("manual") || w.target.isRead(step.Call)
	var answered StepResult
	first := true
	err := Poll(ctx, Fixed(step.Within), func() bool {
		if first || repeatable && (!answered.Passed() || step.Call != "") {
			answered, first = w.answer(ctx, step), false
		}
		result = answered
		if result.Err == nil {
			w.checkState(ctx, promise{step.Expect, before}, nil, &result)
		}
		return result.Passed() || len(result.Changes) > 0 || !repeatable && !answered.Passed()
	})
	// A promise that nothing happened is kept only if nothing happens late either. It is watched
	// after a wrong reply too, since a baseline may list that fault and not this one.
	kept := func() bool { return result.Err == nil && len(result.Mismatches) == len(answered.Mismatches) }
	// A later step may be the one that looks at what a refused call left.
	if step.Expect.Error != nil && step.Expect.Error.Wanted {
		w.refused.Store(true)
	} else if !repeatable {
		w.refused.Store(false)
	}
	refusedWithState := w.refused.Load() && step.Expect.State != nil
	if err == nil && kept() && (before != nil || refusedWithState) {
		promised := promise{step.Expect, before}
		err = Poll(ctx, Fixed(w.target.Spec.Settle), func() bool {
			w.checkState(ctx, promised, nil, &result)
			return !kept()
		})
		if kept() {
			result.promise = &promised
		}
	}
	result.Err = cmp.Or(err, result.Err)
	return result
}

// CheckLast is Check for a world's last step. If that expects nothing to have happened,
// the server is shut down and the state checked once more, since it may have been holding a write back.
func (w *World) CheckLast(ctx context.Context, written spec.Step) StepResult {
	return w.checkAfterStop(ctx, w.Check(ctx, written))
}

func (w *World) checkAfterStop(ctx context.Context, result StepResult) StepResult {
	if result.Err != nil || result.promise == nil || !w.running() {
		return result
	}
	var latest observe.State
	latest, result.Err = w.Snapshot(ctx, nil)
	if result.Err == nil {
		w.Stop()
		w.checkState(ctx, *result.promise, latest, &result)
	}
	return result
}

// answer runs the step, and checks what it expects of the reply.
func (w *World) answer(ctx context.Context, step spec.Step) (result StepResult) {
	result.Exchange, result.Err = w.perform(ctx, step)
	if result.Err != nil {
		return result
	}
	reply, expect := result.Exchange.Reply, step.Expect
	if reply == nil {
		result.Err = fmt.Errorf("%w: %s", ErrNoReply, result.Exchange.NoReply)
		return result
	}
	check := func(key string, matcher *match.Matcher, actual func() any) {
		if matcher != nil {
			mismatches, err := matcher.Explain(key, actual(), expect.At(key))
			result.Mismatches, result.Err = append(result.Mismatches, mismatches...), cmp.Or(result.Err, err)
		}
	}
	text := func() any { return reply.Text }
	switch wanted := expect.Error != nil && expect.Error.Wanted; {
	case reply.IsError && !wanted:
		result.Mismatches = []reports.Mismatch{mismatch("error", "no error", match.Describe(reply.Text), step.Pos)}
		return result
	case wanted && !reply.IsError:
		result.Mismatches = []reports.Mismatch{mismatch("error", "an error", "success: "+match.Describe(reply.Text), expect.At("error"))}
	case wanted:
		check("error", expect.Error.Text, text)
	}
	check("text", expect.Text, text)
	check("json", expect.JSON, func() any { return replyJSON(reply) })
	if expect.JSON != nil && expect.JSON.Op != match.Absent && result.Passed() && replyJSON(reply) == (match.Missing{}) {
		result.Err = errors.New("the reply is not JSON, so `json` cannot fail; check it with `text`")
	}
	result.Mismatches = append(result.Mismatches, w.save(step, reply)...)
	return result
}

// CheckFinalState holds the state against a check once late writes have had `settle` to land, and again with the server shut down.
func (w *World) CheckFinalState(ctx context.Context, check match.Check) (result StepResult) {
	select {
	case <-time.After(w.target.Spec.Settle):
	case <-ctx.Done():
	}
	result.promise = &promise{expect: &spec.Expect{State: check}}
	w.checkState(ctx, *result.promise, nil, &result)
	if !result.Passed() {
		return result
	}
	return w.checkAfterStop(ctx, result)
}

func (w *World) checkState(ctx context.Context, promised promise, latest observe.State, result *StepResult) {
	expect, before := promised.expect, promised.before
	if expect.State == nil && before == nil {
		return
	}
	state, err := w.Snapshot(ctx, latest)
	result.Err = err
	if err != nil {
		return
	}
	mismatches, err := expect.State.Mismatches(state)
	result.Mismatches, result.Err = append(result.Mismatches, mismatches...), err
	if before != nil {
		result.Changes, err = w.changesSince(ctx, before, state, result.Exchange)
		result.Err = cmp.Or(result.Err, err)
		if len(result.Changes) > 0 {
			result.Mismatches = append(result.Mismatches, mismatch("changes", "none", result.Changes[0].Path+" changed", expect.At("changes")))
		}
	}
	if result.Passed() {
		result.Err = w.Unseen(expect.State, state)
	}
}

// Seen is how the state changed in a step that should change nothing.
type Seen struct {
	// Undone holds the changes that were gone again a moment later.
	Changes, Undone []reports.Change
}

// changesSince lists the changes that are not noise. It looks twice, since a look may catch a file half written.
func (w *World) changesSince(ctx context.Context, before, state observe.State, exchange reports.Exchange) ([]reports.Change, error) {
	first := observe.Diff(before, state)
	undone := w.takenBack(before, state, first)
	if len(first)+len(undone) == 0 || w.setup.NotNoise == nil {
		return first, nil
	}
	if len(w.setup.NotNoise(w.Vars(), exchange, Seen{Changes: first, Undone: undone})) == 0 {
		return nil, nil
	}
	const moment = 20 * time.Millisecond
	time.Sleep(moment)
	state, err := w.Snapshot(ctx, state)
	seen := Seen{Changes: observe.Diff(before, state)}
	lasting := map[string]bool{}
	for _, change := range seen.Changes {
		lasting[change.Path] = true
	}
	undone = slices.Concat(first, undone, w.takenBack(before, state, append(first, undone...)))
	seen.Undone = slices.DeleteFunc(undone, func(change reports.Change) bool { return lasting[change.Path] || w.IsDraft(change) })
	return w.setup.NotNoise(w.Vars(), exchange, seen), err
}

// Fixed is a limit for Poll that does not move.
func Fixed(limit time.Duration) func() time.Duration { return func() time.Duration { return limit } }

// Poll calls done until it reports true, or until a call that began once the limit had passed.
// It returns an error only if ctx ends.
func Poll(ctx context.Context, limit func() time.Duration, done func() bool) error {
	const firstPause, longestPause = 10 * time.Millisecond, 250 * time.Millisecond
	start := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		if done() || began.Sub(start) >= limit() {
			return context.Cause(ctx)
		}
		// A costly look is made less often, so that it does not starve the server that it watches.
		select {
		case <-time.After(min(max(pause, 2*time.Since(began)), limit()-time.Since(start))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
