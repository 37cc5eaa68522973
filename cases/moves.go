package cases

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

func (a *attemptRun) move(ctx context.Context, move probes.Move) error {
	switch move.Do {
	case probes.Send:
		return a.send(ctx, move)
	case probes.Assist:
		return a.assist(ctx, move)
	case probes.Burst:
		return a.burst(ctx, move)
	case probes.Begin:
		a.beginCall(ctx, move)
	case probes.Hold:
		return a.hold(ctx, move.For)
	case probes.Resume:
		return a.resume(ctx)
	case probes.Cancel:
		a.abandon(probes.Abandoned)
	case probes.Break:
		if err := errors.Join(a.look(ctx), a.world.Break(ctx, a.plan.Fault)); err != nil {
			return err
		}
		return a.rebaseBroken(ctx)
	case probes.Restart:
		a.world.Stop()
		return a.world.Connect(ctx)
	case probes.Reconnect:
		a.world.Reconnect()
	case probes.Read:
		if err := a.look(ctx); err != nil {
			return err
		}
		return a.read()
	case probes.AwaitMeasure:
		return a.await(ctx, func() bool {
			value, err := a.measure()
			return err != nil || !match.Same(value, a.try.Measured[len(a.try.Measured)-1])
		})
	}
	return nil
}

func (a *attemptRun) setGoing() { a.sent, a.latest = time.Now(), len(a.try.Exchanges) }

func (a *attemptRun) record(exchange reports.Exchange, label string) {
	exchange.Label = label
	a.try.Exchanges = append(a.try.Exchanges, exchange)
}

func (a *attemptRun) send(ctx context.Context, move probes.Move) error {
	a.setGoing()
	for _, step := range move.Steps {
		exchange, err := a.world.Do(ctx, step)
		if err != nil {
			return err
		}
		if a.record(exchange, move.Label); exchange.Reply == nil || exchange.Reply.IsError {
			break
		}
	}
	return nil
}

func (a *attemptRun) assist(ctx context.Context, move probes.Move) error {
	for _, step := range move.Steps {
		a.sent = time.Now()
		outcome := a.world.Check(ctx, step)
		a.record(outcome.Exchange, move.Label)
		if err := outcome.Failure(); err != nil {
			return target.StepError{Part: move.Label, At: step.Pos, Err: err}
		}
	}
	return nil
}

// waitingCall is a call whose reply has not been waited for.
type waitingCall struct {
	// index is the place kept for it among the attempt's exchanges.
	index    int
	cancel   context.CancelFunc
	done     chan struct{}
	exchange reports.Exchange
	err      error
}

func (a *attemptRun) launch(ctx context.Context, step spec.Step, label string) *waitingCall {
	ctx, cancel := context.WithCancel(ctx)
	call := &waitingCall{index: len(a.try.Exchanges), cancel: cancel, done: make(chan struct{})}
	a.record(reports.Exchange{}, label)
	a.waiting = append(a.waiting, call)
	go a.suite.safely(func() {
		defer close(call.done)
		call.exchange, call.err = a.world.Do(ctx, step)
	})
	return call
}

// beginCall returns once the call has gone out. Before that, the server is not holding it, and no wait may count.
func (a *attemptRun) beginCall(ctx context.Context, move probes.Move) {
	a.setGoing()
	sent := make(chan struct{})
	call := a.launch(target.WithoutTimeout(ctx, sync.OnceFunc(func() { close(sent) })), move.Steps[0], move.Label)
	select {
	case <-sent:
	case <-call.done:
	}
}

func (a *attemptRun) burst(ctx context.Context, move probes.Move) error {
	ctx = a.world.AtOnce(ctx, len(move.Steps))
	a.setGoing()
	for _, step := range move.Steps {
		a.launch(ctx, step, move.Label)
	}
	for _, call := range a.waiting {
		<-call.done
	}
	a.collect()
	return nil
}

// collect records the calls that have returned.
func (a *attemptRun) collect() {
	a.waiting = slices.DeleteFunc(a.waiting, func(call *waitingCall) bool {
		select {
		case <-call.done:
		default:
			return false
		}
		call.cancel()
		if call.exchange.Label = a.try.Exchanges[call.index].Label; call.err != nil {
			call.exchange.NoReply = call.err.Error()
		}
		a.try.Exchanges[call.index] = call.exchange
		return true
	})
}

// abandon cancels the calls that still wait, and records why they have no reply.
func (a *attemptRun) abandon(why string) {
	a.collect()
	for _, call := range a.waiting {
		call.cancel()
		if <-call.done; call.exchange.Reply == nil && call.err == nil {
			call.exchange.NoReply = why
		}
	}
	a.collect()
}

// hold leaves the call waiting. Where the server is to ask the client, or to name the request
// in its reply, the time starts once it has.
func (a *attemptRun) hold(ctx context.Context, length time.Duration) error {
	named := slices.ContainsFunc(a.plan.Moves[0].Steps, func(step spec.Step) bool { return len(step.Save) > 0 })
	if named || a.plan.Elicit != nil && a.plan.Elicit.Action == "" {
		err := a.watch(ctx, target.Fixed(a.suite.Target.Timeout), func() bool {
			a.collect()
			return a.over() || len(a.waiting) == 0 || len(a.questions()) > 0
		})
		if err != nil {
			return err
		}
	}
	err := a.watch(ctx, target.Fixed(length), a.over)
	a.collect()
	return err
}

// resume lets the first call finish. A server may instead have said "pending", and go on only when
// the call is repeated; so one that has returned is repeated, unless its write has landed.
func (a *attemptRun) resume(ctx context.Context) error {
	limit := a.pace.limit
	if a.plan.Control {
		limit = target.Fixed(a.suite.Target.Timeout)
	}
	returned := func() bool {
		return !slices.ContainsFunc(a.waiting, func(call *waitingCall) bool { return call.index == a.latest })
	}
	finish := func() error {
		return a.watch(ctx, limit, func() bool {
			a.collect()
			return returned()
		})
	}
	a.latest = 0
	returnedEarly := returned()
	if err := finish(); err != nil || !returned() || a.try.Exchanges[0].Reply == nil {
		return err
	}
	if err := a.look(ctx); err != nil {
		return err
	}
	// A reply that came after the approval is the write's own, unless it was only a slow "pending".
	if a.plan.Control && !returnedEarly && !a.try.Exchanges[0].Reply.IsError {
		if err := a.await(ctx, a.landed); err != nil || a.landed() {
			return err
		}
	}
	// With no `lands`, a decision may be all that has changed, so that is no reason to hold back.
	if decided := len(a.try.Exchanges) > 1; a.landed() && (a.plan.Lands != nil || !decided) {
		return nil
	}
	a.beginCall(ctx, a.plan.Moves[0])
	return finish()
}
