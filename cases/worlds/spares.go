package worlds

import (
	"context"
	"runtime"
	"slices"

	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

// spare is a world of the default mode whose server is up, or coming up, and has had no call.
// The tool list, read cases and the first attempts use it, which saves a start.
type spare struct {
	ready chan struct{}
	// giveUp ends a start that is under way.
	giveUp context.CancelFunc
	world  *World
	err    error
}

// StartSpares starts so many servers in the background.
func (p *Pool) StartSpares(count int) {
	for range count {
		ctx, cancel := context.WithCancel(context.Background())
		coming := &spare{ready: make(chan struct{}), giveUp: cancel, err: ErrInternal}
		p.spares = append(p.spares, coming)
		go func() {
			defer close(coming.ready)
			p.Safely(func() { coming.world, coming.err = p.start(ctx, spec.DefaultMode) })
		}()
	}
}

// ServersFor is how many servers pay for themselves on so many read cases. With its runtime's
// threads and our own work beside it, one server keeps two cores busy.
func (p *Pool) ServersFor(cases int) int {
	const casesPerServer = 1500 // about how many quick reads it takes to pay for one more start
	if !p.SideBySide || p.Target.Spec.Rate > 0 {
		return 1
	}
	return min(1+cases/casesPerServer, max(runtime.GOMAXPROCS(0)/2, 1))
}

// Started returns a world whose server is up: a spare, if there is one. No seed step has called a tool in it.
func (p *Pool) Started(ctx context.Context, mode string) (*World, error) {
	if next := p.takeSpare(mode); next != nil {
		return next.await(ctx)
	}
	return p.start(ctx, mode)
}

// OpenOrSpare is Open, but takes a spare if that has the same setup.
func (p *Pool) OpenOrSpare(ctx context.Context, setup target.Setup) (*World, error) {
	if setup.Elicit == nil && setup.Notified == nil {
		if next := p.takeSpare(setup.Mode); next != nil {
			return next.await(ctx)
		}
	}
	return p.Open(ctx, setup)
}

func (s *spare) await(ctx context.Context) (*World, error) {
	defer context.AfterFunc(ctx, s.giveUp)()
	<-s.ready
	return s.world, s.err
}

func (p *Pool) start(ctx context.Context, mode string) (*World, error) {
	w, err := p.Open(ctx, target.Setup{Mode: mode})
	if err != nil {
		return nil, err
	}
	if p.Target.Spec.In(mode).Starts() {
		err = w.Prepare(ctx)
	}
	if err == nil {
		err = w.Connect(ctx)
	}
	if err != nil {
		w.Close(ctx)
		return nil, err
	}
	return w, nil
}

func (p *Pool) takeSpare(mode string) *spare {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spares) == 0 || mode != spec.DefaultMode {
		return nil
	}
	next := p.spares[0]
	p.spares = p.spares[1:]
	return next
}

func (p *Pool) keepSpare(w *World) {
	kept := &spare{ready: make(chan struct{}), giveUp: func() {}, world: w}
	close(kept.ready)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spares = slices.Insert(p.spares, 0, kept)
}

// DropSpares closes all but so many.
func (p *Pool) DropSpares(ctx context.Context, keep int) {
	p.mu.Lock()
	keep = min(keep, len(p.spares))
	dropped := slices.Clone(p.spares[keep:])
	p.spares = p.spares[:keep]
	p.mu.Unlock()
	for _, unwanted := range dropped {
		unwanted.giveUp()
		<-unwanted.ready
		if unwanted.world != nil {
			unwanted.world.Close(ctx)
		}
	}
}
