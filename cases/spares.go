package cases

import (
	"context"
	"runtime"
	"slices"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

// spare is a world of the default mode whose server is up, or coming up, and has had no call.
// The tool list and read cases use it, which saves a start.
type spare struct {
	ready chan struct{}
	world *world
	err   error
}

// startEarly starts servers while a long suite loads, going by the part before its cases.
// The rest may yet be wrong, so it does that only where a start touches nothing but a scratch folder.
func (r *Run) startEarly(head *suite.Suite, cases int) *suiteRun {
	t := head.Target
	onlyFiles := !slices.ContainsFunc(t.Seed, func(step spec.Step) bool { return step.Write == nil && step.Copy == nil && step.Call == "" })
	if len(t.Command) == 0 || t.URL != "" || t.Container != nil || t.Isolated != nil || len(t.Services)+len(t.Cleanup) > 0 || !onlyFiles {
		return nil
	}
	s := newSuiteRun(r, head)
	servers := s.serversFor(cases / max(r.options.Shard.Count, 1))
	if len(r.options.Only)+len(r.options.Tags) > 0 {
		servers = 1
	}
	if !s.sideBySide || servers >= r.options.Jobs {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopStarting = cancel
	for range servers {
		coming := &spare{ready: make(chan struct{}), err: errInternal}
		s.spares = append(s.spares, coming)
		go func() {
			defer close(coming.ready)
			s.safely(func() { coming.world, coming.err = s.startWorld(ctx, spec.DefaultMode) })
		}()
	}
	return s
}

// serversFor is how many servers pay for themselves on so many read cases. With its runtime's
// threads and our own work beside it, one server keeps two cores busy.
func (s *suiteRun) serversFor(cases int) int {
	if !s.sideBySide || s.Target.Rate > 0 {
		return 1
	}
	return min(1+cases/casesPerServer, max(runtime.GOMAXPROCS(0)/2, 1))
}

// startWorld returns a world whose server is up. It runs no seed step that calls a tool.
func (s *suiteRun) startWorld(ctx context.Context, mode string) (*world, error) {
	w, err := s.newWorld(ctx, target.Setup{Mode: mode})
	if err != nil {
		return nil, err
	}
	if s.target.Spec.In(mode).Starts() {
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

// freshWorld is startWorld, by way of a spare if there is one.
func (s *suiteRun) freshWorld(ctx context.Context, mode string) (*world, error) {
	if mode == spec.DefaultMode {
		if next := s.takeSpare(); next != nil {
			defer context.AfterFunc(ctx, s.stopStarting)()
			<-next.ready
			return next.world, next.err
		}
	}
	return s.startWorld(ctx, mode)
}

func (s *suiteRun) takeSpare() *spare {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spares) == 0 {
		return nil
	}
	next := s.spares[0]
	s.spares = s.spares[1:]
	return next
}

func (s *suiteRun) keepSpare(w *world) {
	kept := &spare{ready: make(chan struct{}), world: w}
	close(kept.ready)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spares = slices.Insert(s.spares, 0, kept)
}

// dropSpares closes all but so many.
func (s *suiteRun) dropSpares(ctx context.Context, keep int) {
	s.mu.Lock()
	keep = min(keep, len(s.spares))
	dropped := slices.Clone(s.spares[keep:])
	s.spares = s.spares[:keep]
	s.mu.Unlock()
	if keep <= 1 && len(dropped) > 0 { // the first is up by now, unless none is wanted
		s.stopStarting()
	}
	for _, unwanted := range dropped {
		if <-unwanted.ready; unwanted.world != nil {
			unwanted.world.Close(ctx)
		}
	}
}
