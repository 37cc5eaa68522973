package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

const (
	// firstInFlight is few enough calls that none times out in a slow server's queue. Each quick reply
	// from a server that we started adds one more, up to mostInFlight, which lets it work in batches.
	firstInFlight, mostInFlight = 8, 32
	quickReply                  = 50 * time.Millisecond
)

// readQueue hands read cases out to the servers that share them.
type readQueue struct {
	cases []Case
	next  atomic.Int64
	// inTurn keeps one call in flight on each server.
	inTurn bool
	// finished, if set, is told of each case that has run.
	finished func(count int)

	mu sync.Mutex
	// changed holds a record of each server on which the state changed.
	changed []*evidence.Try
	// orphans are the cases that were in flight when their server died or hung.
	orphans []Case
	// cutShort are the cases that had passed by then. A late write of theirs had no time to show.
	cutShort []Case
}

func (q *readQueue) take() (Case, bool) {
	if i := q.next.Add(1) - 1; i < int64(len(q.cases)) {
		return q.cases[i], true
	}
	return Case{}, false
}

func (q *readQueue) empty() bool { return q.next.Load() >= int64(len(q.cases)) }

// noteCutShort keeps the passes among one server's cases, if that server left any without a reply.
func (q *readQueue) noteCutShort(served []Case) {
	if !slices.ContainsFunc(served, unanswered) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range served {
		if c.Result.Verdict == reports.Pass && !unanswered(c) {
			q.cutShort = append(q.cutShort, c)
		}
	}
}

func unanswered(c Case) bool {
	return slices.ContainsFunc(c.Result.Trials[0].Exchanges, func(e reports.Exchange) bool { return e.NoReply != "" })
}

// RunReads runs read cases on shared servers. If the state changes, some tool among them writes,
// and may have disturbed the rest; so each tool's cases then run again by themselves.
func (s Runner) RunReads(ctx context.Context, mode string, cases []Case) {
	if s.Listing.Down[mode] != nil {
		for _, c := range cases {
			s.Listing.ExplainUnreachable(&c.Result.Result, mode)
		}
		s.Finished(len(cases))
		return
	}
	changed := s.share(ctx, mode, &readQueue{cases: cases, finished: s.Finished})
	if changed == nil {
		return
	}
	byTool := map[string][]Case{}
	for _, c := range cases {
		byTool[c.Steps[0].Call] = append(byTool[c.Steps[0].Call], c)
	}
	if len(byTool) == 1 {
		s.blame(ctx, cases, changed)
		return
	}
	tools := slices.Sorted(maps.Keys(byTool))
	var found atomic.Bool
	s.Pool.Together(len(tools), func(i int) {
		if s.runApart(ctx, mode, byTool[tools[i]]) {
			found.Store(true)
		}
	})
	if !found.Load() {
		s.doubt(ctx, cases, fmt.Errorf("%s %w", changed.step.Where(changed.changes), errOnlyTogether))
	}
}

// runApart runs cases that only read, away from all others, and reports whether they changed the state.
func (s Runner) runApart(ctx context.Context, mode string, cases []Case) bool {
	changed := s.share(ctx, mode, &readQueue{cases: cases})
	if changed != nil {
		s.blame(ctx, cases, changed)
	}
	return changed != nil
}

var errOnlyTogether = worlds.Advised(errors.New("changed while read cases shared a server, but not when each tool ran alone"),
	"Some of these tools write when they meet. Find them with --only, and declare them as writes under `tools`.")

// stateChange is what changed under read cases, beyond noise.
type stateChange struct {
	record  *evidence.Record
	step    *evidence.Try
	changes []evidence.Change
}

// beyondNoise measures noise only as far as it must. It returns nil if that explains all.
func (s Runner) beyondNoise(ctx context.Context, step *evidence.Try) *stateChange {
	called := lists.Map(step.Exchanges, func(exchange reports.Exchange) string { return exchange.Call })
	changed := &stateChange{step: step}
	for _, invalid := range [][]string{nil, lists.SortedSet(called)} {
		changed.record = s.Attempts.Noise(ctx, step.Mode, invalid...)
		changed.changes = changed.record.NotNoise(step)
		if len(changed.changes) == 0 {
			return nil
		}
	}
	return changed
}

var errOnlyAHash = worlds.Advised(errors.New("changed, and its hash cannot tell a write from the server's own log"),
	"Say under `observe` where the data is: `sql` shows a database's rows. Put a log or a cache under `ignore`.")

// showsWhat reports whether a change shows more than that a file's hash moved.
func showsWhat(c evidence.Change) bool { return c.Kind != evidence.Edited || !c.IsOpaque() }

// blame fails cases that changed the state, if the changes show a write.
func (s Runner) blame(ctx context.Context, cases []Case, changed *stateChange) {
	if err := s.unproven(changed.record, changed.step, changed.changes); err != nil {
		s.doubt(ctx, cases, err)
		return
	}
	if !s.Pool.Target.Spec.Has("observe") && !slices.ContainsFunc(changed.changes, showsWhat) {
		s.doubt(ctx, cases, fmt.Errorf("%s %w", changed.step.Where(changed.changes), errOnlyAHash))
		return
	}
	changes, _ := evidence.FirstChanges(evidence.Plain(changed.changes))
	for i, c := range cases {
		result, culprit := c.Result, "one of these tools"
		if len(c.Steps) == 1 {
			culprit = c.Steps[0].Call
			s.Listing.SawWrite(culprit)
		}
		own := result.Trials[0]
		conclude(result, reports.Fail, fmt.Sprintf("%s is said to be a read, but %s changed", culprit, changes[0].Path),
			"Declare the tool as a write under `tools`. If the change is only a log or a cache, add that path to the observer's `ignore`.")
		result.Trials[0].Step, result.Trials[0].Faults = cmp.Or(own.Step, len(c.Steps)), append(own.Faults, "a read that writes")
		if i == 0 {
			result.Trials[0].Changes = changes
		}
	}
}

// doubt takes back the passes among the cases.
func (s Runner) doubt(ctx context.Context, cases []Case, err error) {
	for _, c := range cases {
		if result := c.Result; result.Verdict == reports.Pass {
			Unsettled(ctx, result, err)
		}
	}
}

// share runs the queue on as many servers as pay for themselves, and returns how the state changed, or nil.
func (s Runner) share(ctx context.Context, mode string, queue *readQueue) *stateChange {
	servers := s.Pool.ServersFor(len(queue.cases))
	problems := make([]error, servers)
	s.Pool.Together(servers, func(i int) {
		for problems[i] == nil && !queue.empty() {
			problems[i] = s.serve(ctx, mode, queue)
		}
	})
	for c, ok := queue.take(); ok; c, ok = queue.take() {
		Unsettled(ctx, c.Result, cmp.Or(problems...))
	}
	if len(queue.cases) > 1 {
		s.Pool.Together(len(queue.orphans), func(i int) { s.runApart(ctx, mode, queue.orphans[i:i+1]) })
	}
	for _, step := range queue.changed {
		if changed := s.beyondNoise(ctx, step); changed != nil {
			return changed
		}
	}
	if len(queue.cutShort) > 0 {
		if changed := s.share(ctx, mode, &readQueue{cases: queue.cutShort, inTurn: queue.inTurn}); changed != nil {
			return changed
		}
	}
	if queue.inTurn || len(queue.cases) == 1 {
		return nil
	}
	return s.confirmInTurn(ctx, mode, queue.cases)
}

// confirmInTurn repeats, one call at a time, the cases whose verdict a busy server's refusal could explain.
// A failure that does not come back is no pass, since the server may be at fault only now and then.
func (s Runner) confirmInTurn(ctx context.Context, mode string, cases []Case) *stateChange {
	var suspects []Case
	failures := map[*reports.Case]reports.Case{}
	for _, c := range cases {
		switch {
		case c.Result.Verdict == reports.Fail:
			suspects = append(suspects, c)
			failures[c.Result] = *c.Result
		case c.Result.Verdict == reports.Pass && expectsError(c.Steps[0]):
			suspects = append(suspects, c)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	changed := s.share(ctx, mode, &readQueue{cases: suspects, inTurn: true})
	for result, failure := range failures {
		switch result.Verdict {
		case reports.Inconclusive: // as after Ctrl-C, which must not erase a failure
			*result = failure
		case reports.Pass:
			Unsettled(ctx, result, fmt.Errorf("%w: %s", errOnlyAmongOthers, failure.Reason))
			result.Trials[0].Exchanges = failure.Trials[0].Exchanges
		case reports.Fail, reports.Skipped:
		}
	}
	return changed
}

var errOnlyAmongOthers = worlds.Advised(errors.New("failed among other read cases, but passed when sent again"),
	"If the server takes one call at a time, or remembers earlier ones, say `isolate: true` in the case or under `defaults`. Otherwise it is at fault now and then.")

func expectsError(step spec.Step) bool {
	return step.Expect != nil && step.Expect.Error != nil && step.Expect.Error.Wanted
}

// serve runs cases from the queue in one world, until none is left or its server dies.
func (s Runner) serve(ctx context.Context, mode string, queue *readQueue) error {
	w, err := s.Pool.Started(ctx, mode)
	if err != nil {
		return err
	}
	defer w.Close(ctx)
	if err := w.Seed(ctx); err != nil {
		return err
	}
	before, err := w.Snapshot(ctx, nil)
	if err != nil {
		return err
	}
	served := s.callAll(ctx, w.World, queue)
	queue.noteCutShort(served)
	// Stopping in good order lets a late write show, without a wait for one.
	after, err := w.Snapshot(ctx, before)
	if err == nil && len(before) > 0 && s.Pool.Target.Spec.Starts() {
		w.Stop()
		after, err = w.Snapshot(ctx, after)
	}
	if err != nil {
		s.doubt(ctx, served, err)
		return ctx.Err()
	}
	if changes := observe.Diff(before, after); len(changes) > 0 {
		queue.mu.Lock()
		defer queue.mu.Unlock()
		step := evidence.QuietStep(mode, w.Vars(), changes, someCalls(served, w.Vars())...)
		step.SharedCalls = len(served)
		queue.changed = append(queue.changed, step)
	}
	return ctx.Err()
}

// someCalls describes the first few calls of each tool among the cases.
func someCalls(cases []Case, vars conf.Vars) (calls []reports.Exchange) {
	const most = 20
	counts := map[string]int{}
	for _, c := range cases {
		for _, step := range c.Steps {
			counts[step.Call]++
			if counts[step.Call] <= most {
				sent, _ := conf.Expand(step, vars)
				calls = append(calls, reports.Exchange{Call: sent.Call, Args: sent.Arguments()})
			}
		}
	}
	return calls
}

// callAll runs cases from the queue concurrently, and returns those that it ran.
func (s Runner) callAll(ctx context.Context, w *target.World, queue *readQueue) (served []Case) {
	most := min(mostInFlight, s.Pool.Jobs, len(queue.cases))
	if !s.Pool.Target.Spec.Starts() {
		most = min(most, firstInFlight)
	}
	if queue.inTurn {
		most = 1
	}
	var callers sync.WaitGroup
	var count atomic.Int64
	var addCaller func()
	addCaller = func() {
		if count.Add(1) <= int64(most) {
			callers.Go(func() { s.Pool.Safely(func() { s.callFrom(ctx, w, queue, &served, addCaller) }) })
		}
	}
	for range firstInFlight {
		addCaller()
	}
	callers.Wait()
	return served
}

func (s Runner) callFrom(ctx context.Context, w *target.World, queue *readQueue, served *[]Case, wasQuick func()) {
	for alive := true; alive && ctx.Err() == nil; {
		c, ok := queue.take()
		if !ok {
			return
		}
		s.runSteps(ctx, w, c, w.Check)
		// A server that hangs under one case may be of no use to the others either.
		alive = w.Alive() && !unanswered(c)
		queue.mu.Lock()
		*served = append(*served, c)
		if !alive && c.Result.Verdict == reports.Inconclusive {
			queue.orphans = append(queue.orphans, c)
		}
		queue.mu.Unlock()
		if alive && c.Result.Duration.Duration() < quickReply {
			wasQuick()
		}
		if queue.finished != nil {
			queue.finished(1)
		}
	}
}
