package cases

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

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/observe"
)

const (
	// firstInFlight is few enough calls that none times out in a slow server's queue. Each quick reply
	// from a server that we started adds one more, up to mostInFlight, which lets it work in batches.
	firstInFlight, mostInFlight = 8, 32
	quickReply                  = 50 * time.Millisecond
	// casesPerServer is about how many quick reads it takes to pay for one more start.
	casesPerServer = 1500
)

// readQueue hands read cases out to the servers that share them.
type readQueue struct {
	cases []caseRun
	next  atomic.Int64
	// finished, if set, is told of each case that has run.
	finished func(count int)

	mu      sync.Mutex
	changes []reports.Change
	// orphans are the cases that were in flight when their server died or hung.
	orphans []caseRun
}

func (q *readQueue) take() (caseRun, bool) {
	if i := q.next.Add(1) - 1; i < int64(len(q.cases)) {
		return q.cases[i], true
	}
	return caseRun{}, false
}

func (q *readQueue) empty() bool { return q.next.Load() >= int64(len(q.cases)) }

// runReads runs read cases on shared servers. If the state changes, some tool among them writes,
// and may have disturbed the rest; so each tool's cases then run again by themselves.
func (s *suiteRun) runReads(ctx context.Context, mode string, cases []caseRun) {
	if s.down[mode] != nil {
		for _, c := range cases {
			s.unreachable(&s.report.Cases[c.index].Result, mode)
		}
		s.run.finished(len(cases))
		return
	}
	changes := s.share(ctx, mode, &readQueue{cases: cases, finished: s.run.finished})
	if len(changes) == 0 {
		return
	}
	byTool := map[string][]caseRun{}
	for _, c := range cases {
		byTool[c.Steps[0].Call] = append(byTool[c.Steps[0].Call], c)
	}
	if len(byTool) == 1 {
		s.blame(ctx, mode, cases, changes)
		return
	}
	tools := slices.Sorted(maps.Keys(byTool))
	var found atomic.Bool
	s.together(len(tools), func(i int) {
		if s.runApart(ctx, mode, byTool[tools[i]]) {
			found.Store(true)
		}
	})
	if !found.Load() {
		s.doubt(ctx, cases, fmt.Errorf("%s %w", changes[0].Path, errOnlyTogether))
	}
}

// runApart runs cases that only read, away from all others, and reports whether they changed the state.
func (s *suiteRun) runApart(ctx context.Context, mode string, cases []caseRun) bool {
	changes := s.share(ctx, mode, &readQueue{cases: cases})
	if len(changes) > 0 {
		s.blame(ctx, mode, cases, changes)
	}
	return len(changes) > 0
}

var (
	errNoise        = errors.New("the state moves while nothing is called")
	errOnlyTogether = errors.New("changed while read cases shared a server, but not when each tool ran alone")
)

// blame fails cases that changed the state, unless it moves by itself too.
func (s *suiteRun) blame(ctx context.Context, mode string, cases []caseRun, changes []reports.Change) {
	if idle := s.watchIdle(ctx, mode, &pace{settle: s.Target.Settle}); len(idle.Changes) > 0 {
		s.doubt(ctx, cases, fmt.Errorf("%w: %s", errNoise, idle.Changes[0].Path))
		return
	}
	changes, _ = firstChanges(changes)
	for i, c := range cases {
		result, culprit := &s.report.Cases[c.index], "one of these tools"
		if len(c.Steps) == 1 {
			culprit = c.Steps[0].Call
			s.sawWrite(culprit)
		}
		conclude(result, reports.Fail, fmt.Sprintf("%s is said to be a read, but %s changed", culprit, changes[0].Path),
			"Declare the tool as a write under `tools`. If the change is only a log or a cache, add that path to the observer's `ignore`.")
		if i == 0 {
			result.Trials[0].Changes = changes
		}
	}
}

// doubt takes back the passes among the cases.
func (s *suiteRun) doubt(ctx context.Context, cases []caseRun, err error) {
	for _, c := range cases {
		if result := &s.report.Cases[c.index]; result.Verdict == reports.Pass {
			unsettled(ctx, result, err)
		}
	}
}

// share runs the queue on as many servers as pay for themselves, and returns how the state changed.
func (s *suiteRun) share(ctx context.Context, mode string, queue *readQueue) []reports.Change {
	servers := s.serversFor(len(queue.cases))
	problems := make([]error, servers)
	s.together(servers, func(i int) {
		for problems[i] == nil && !queue.empty() {
			problems[i] = s.serve(ctx, mode, queue)
		}
	})
	if !queue.empty() {
		for c, ok := queue.take(); ok; c, ok = queue.take() {
			unsettled(ctx, &s.report.Cases[c.index], cmp.Or(problems...))
		}
	}
	if len(queue.cases) > 1 {
		s.together(len(queue.orphans), func(i int) { s.runApart(ctx, mode, queue.orphans[i:i+1]) })
	}
	return queue.changes
}

// serve runs cases from the queue in one world, until none is left or its server dies.
func (s *suiteRun) serve(ctx context.Context, mode string, queue *readQueue) error {
	w, err := s.freshWorld(ctx, mode)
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
	// Stopping in good order lets a late write show, without a wait for one.
	after, err := w.Snapshot(ctx, before)
	if err == nil && len(before) > 0 && s.Target.Starts() {
		w.Stop()
		after, err = w.Snapshot(ctx, after)
	}
	if err != nil {
		s.doubt(ctx, served, err)
		return ctx.Err()
	}
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.changes = append(queue.changes, observe.Diff(before, after)...)
	return ctx.Err()
}

// callAll runs cases from the queue concurrently, and returns those that it ran.
func (s *suiteRun) callAll(ctx context.Context, w *target.World, queue *readQueue) (served []caseRun) {
	most := min(mostInFlight, s.run.options.Jobs, len(queue.cases))
	if !s.Target.Starts() {
		most = min(most, firstInFlight)
	}
	var callers sync.WaitGroup
	var count atomic.Int64
	var addCaller func()
	addCaller = func() {
		if count.Add(1) <= int64(most) {
			callers.Go(func() { s.safely(func() { s.callFrom(ctx, w, queue, &served, addCaller) }) })
		}
	}
	for range firstInFlight {
		addCaller()
	}
	callers.Wait()
	return served
}

func (s *suiteRun) callFrom(ctx context.Context, w *target.World, queue *readQueue, served *[]caseRun, wasQuick func()) {
	for alive := true; alive && ctx.Err() == nil; {
		c, ok := queue.take()
		if !ok {
			return
		}
		s.runSteps(ctx, w, c, w.Check)
		// A server that hangs under one case may be of no use to the others either.
		alive = w.Alive() && !slices.ContainsFunc(s.report.Cases[c.index].Trials[0].Exchanges, func(e reports.Exchange) bool { return e.NoReply != "" })
		queue.mu.Lock()
		if *served = append(*served, c); !alive && s.report.Cases[c.index].Verdict == reports.Inconclusive {
			queue.orphans = append(queue.orphans, c)
		}
		queue.mu.Unlock()
		if alive && s.report.Cases[c.index].Duration.Duration() < quickReply {
			wasQuick()
		}
		if queue.finished != nil {
			queue.finished(1)
		}
	}
}
