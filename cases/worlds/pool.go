// Package worlds hands out the worlds of one suite within the run's limit, and lists their tools. It may change.
package worlds

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/guardproof/guardproof/target"
)

// Pool makes one suite's worlds. It is safe for concurrent use.
type Pool struct {
	// Target is nil for a suite that needs no server.
	Target *target.Target
	// SideBySide is false where worlds may share state, and so take turns.
	SideBySide bool
	// Jobs is the most worlds that exist at once, and Slots holds all suites to that.
	Jobs  int
	Slots *semaphore.Weighted

	mu     sync.Mutex
	spares []*spare
	bug    error
}

// World is a world that counts against the jobs until it is closed.
type World struct {
	*target.World
	slots *semaphore.Weighted
}

// Close ends the world.
func (w *World) Close(ctx context.Context) {
	defer w.slots.Release(1)
	w.World.Close(ctx)
}

// Open makes a world, once there is room for it. Its server has not started.
func (p *Pool) Open(ctx context.Context, setup target.Setup) (*World, error) {
	if err := p.Slots.Acquire(ctx, 1); err != nil {
		return nil, ErrInterrupted
	}
	w := &World{slots: p.Slots}
	defer func() {
		if w.World == nil {
			p.Slots.Release(1)
		}
	}()
	var err error
	w.World, err = p.Target.NewWorld(ctx, setup)
	return w, err
}

// Together runs work for 0 to count-1: side by side where worlds allow it, otherwise in order.
func (p *Pool) Together(count int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(1)
	if p.SideBySide {
		group.SetLimit(p.Jobs)
	}
	for i := range count {
		group.Go(func() error {
			p.Safely(func() { work(i) })
			return nil
		})
	}
	_ = group.Wait()
}

// Safely keeps a panic of ours for Bug, so that the run still clears up and exits 3.
// A result starts out inconclusive, so one that the bug cut short is no pass.
func (p *Pool) Safely(work func()) {
	defer func() {
		if bug := recover(); bug != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.bug = fmt.Errorf("%w: %v\n%s", ErrInternal, bug, debug.Stack())
		}
	}()
	work()
}

// Bug is the last panic that Safely caught, or nil.
func (p *Pool) Bug() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bug
}

// Close ends the worlds that were never used.
func (p *Pool) Close(ctx context.Context) {
	p.DropSpares(ctx, 0)
	if p.Target != nil {
		p.Target.Close()
	}
}
