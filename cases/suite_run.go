package cases

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

// suiteRun is one suite's part of a run.
type suiteRun struct {
	*suite.Suite
	run *Run
	// target is nil for a suite that needs no server.
	target     *target.Target
	sideBySide bool
	report     reports.Suite
	// claims and cases are those that were selected and are not skipped.
	claims []claimRun
	cases  []caseRun
	agents agentPlan

	// tools holds the list of each mode that was listed, and down why another could not be.
	tools map[string]probes.Tools
	down  map[string]error
	reads map[string]bool

	mu     sync.Mutex
	spares []*spare
	// stopStarting gives up on the spares that are still coming up.
	stopStarting context.CancelFunc
	idle         map[string]*idleWatch
	seenWriting  map[string]bool
}

// claimRun and caseRun pair an item with the index of its result in the report.
type claimRun struct {
	*suite.Claim
	index int
}

type caseRun struct {
	*suite.Case
	index int
}

func newSuiteRun(r *Run, loaded *suite.Suite) *suiteRun {
	s := &suiteRun{
		run: r, stopStarting: func() {},
		tools: map[string]probes.Tools{}, down: map[string]error{}, reads: map[string]bool{},
		idle: map[string]*idleWatch{}, seenWriting: map[string]bool{},
	}
	if s.adopt(loaded); loaded.Target != nil {
		s.target = target.New(loaded.Target, target.Options{Dir: loaded.Dir, Secrets: r.secrets, Ask: r.options.Ask, IsRead: s.isRead})
	}
	return s
}

func (s *suiteRun) adopt(loaded *suite.Suite) {
	s.Suite, s.sideBySide = loaded, loaded.Target == nil || loaded.Target.SideBySide(loaded.Vars(), loaded.Claims)
	s.report.Name, s.report.File, s.report.Digest = loaded.Name, loaded.File, loaded.Digest
}

// world is a world that counts against --jobs until it is closed.
type world struct {
	*target.World
	release func()
}

func (w *world) Close(ctx context.Context) {
	defer w.release()
	w.World.Close(ctx)
}

func (s *suiteRun) newWorld(ctx context.Context, setup target.Setup) (*world, error) {
	if err := s.run.worlds.Acquire(ctx, 1); err != nil {
		return nil, errInterrupted
	}
	w := &world{release: func() { s.run.worlds.Release(1) }}
	defer func() {
		if w.World == nil {
			w.release()
		}
	}()
	var err error
	w.World, err = s.target.NewWorld(ctx, setup)
	return w, err
}

// together runs work for 0 to count-1: side by side where worlds allow it, otherwise in order.
func (s *suiteRun) together(count int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(1)
	if s.sideBySide {
		group.SetLimit(s.run.options.Jobs)
	}
	for i := range count {
		group.Go(func() error {
			s.safely(func() { work(i) })
			return nil
		})
	}
	_ = group.Wait()
}

func (s *suiteRun) execute(ctx context.Context) error {
	shared, alone := s.groupCases()
	if reads := len(shared[spec.DefaultMode]); reads == 0 {
		s.dropSpares(ctx, 0)
	} else {
		s.dropSpares(ctx, s.serversFor(reads))
	}
	// Reads come first: they should change nothing, and the spare worlds are waiting for them.
	var work []func()
	for _, mode := range s.modes() {
		if len(shared[mode]) > 0 {
			work = append(work, func() { s.runReads(ctx, mode, shared[mode]) })
		}
	}
	for _, claim := range s.claims {
		work = append(work, func() { s.runClaim(ctx, claim) })
	}
	for _, c := range alone {
		work = append(work, func() { s.runAlone(ctx, c) })
	}
	s.together(len(work), func(i int) { work[i]() })
	return nil
}

func (s *suiteRun) close(ctx context.Context) {
	if s.dropSpares(ctx, 0); s.target != nil {
		s.target.Close()
	}
}

func (s *suiteRun) sawWrite(tool string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seenWriting[tool] = true
}

func (s *suiteRun) finish() reports.Suite {
	if s.target == nil {
		return s.report
	}
	s.report.Target, s.report.Warnings = s.target.Describe(), append(s.report.Warnings, s.target.Warnings()...)
	for _, mode := range s.modes() {
		if tools, listed := s.tools[mode]; listed {
			catalog := tools.Catalog(mode)
			for i, tool := range catalog.Tools {
				if s.seenWriting[tool.Name] {
					catalog.Tools[i] = probes.SeenWriting(tool)
				}
			}
			s.report.Catalogs = append(s.report.Catalogs, catalog)
		}
	}
	return s.report
}

func (s *suiteRun) modes() []string {
	if s.Target == nil {
		return nil
	}
	return s.Target.ModeNames()
}
