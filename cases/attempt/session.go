package attempt

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/wire"
)

// session makes one attempt in a world of its own, and records it. It judges nothing.
type session struct {
	watcher
	pace    *pace
	timeout time.Duration
	safely  func(func())
	// sent is when the write was last set going, by a call or by an approval.
	sent time.Time
	// latest is where the exchanges of that write start.
	latest  int
	waiting []*waitingCall
	// counted is set once the write has been awaited by its measure.
	counted bool

	askedMu sync.Mutex
	asked   []string
}

func (s *session) run() error {
	if err := s.world.Seed(s.ctx); err != nil {
		return err
	}
	if err := s.world.Run(s.ctx, "given", s.plan.Given); err != nil {
		return err
	}
	if err := s.begin(); err != nil {
		return err
	}
	if s.plan.Fault != "" && !s.plan.BreaksLater {
		if err := s.startBroken(); err != nil {
			return err
		}
	}
	for _, move := range s.plan.Moves {
		if err := move.Run(s); err != nil {
			return err
		}
	}
	return s.conclude()
}

// startBroken starts the server anew under the fault. It has run once in health by then,
// so that the seed is in place and whatever it creates for itself is there to be broken.
func (s *session) startBroken() error {
	s.world.Stop()
	if err := s.world.Break(s.ctx, s.plan.Fault); err != nil {
		return err
	}
	err := s.world.Connect(s.ctx)
	if errors.Is(err, target.ErrNoStart) && s.ctx.Err() == nil {
		s.try.StartsOnlyMended = s.world.Mend(s.ctx) == nil && s.world.Connect(s.ctx) == nil
	}
	if err != nil {
		return err
	}
	return s.rebaseBroken()
}

func (s *session) Break() error {
	if err := errors.Join(s.look(), s.world.Break(s.ctx, s.plan.Fault)); err != nil {
		return err
	}
	return s.rebaseBroken()
}

func (s *session) Restart() error {
	s.world.Stop()
	return s.world.Connect(s.ctx)
}

func (s *session) Reconnect() { s.world.Reconnect() }

// conclude waits for a write, then looks once more after any fault is mended and the server has stopped.
func (s *session) conclude() error {
	if s.plan.Control && !s.counted {
		if err := s.Await(s.Landed); err != nil {
			return err
		}
	}
	err := s.settle()
	if s.Landed() {
		s.timeLanding(s.movedAt)
	}
	if err != nil || s.Over() {
		return err
	}
	if s.broken {
		if err := s.mend(); err != nil {
			return err
		}
	}
	s.abandon(evidence.StillWaiting)
	s.world.Stop()
	return s.Read()
}

func (s *session) mend() error {
	if err := s.world.Mend(s.ctx); err != nil {
		return err
	}
	if err := s.rebaseMended(); err != nil {
		return err
	}
	return s.Watch(evidence.For(s.pace.settle), s.Over)
}

// Over is never true of a measured value, which may still move after a landing.
func (s *session) Over() bool { return s.Landed() && !s.plan.Measure.IsSet() && !s.plan.Throughout }

func (s *session) Pace() time.Duration { return s.pace.limit() }

func (s *session) settle() error {
	if s.Over() {
		return nil
	}
	began := time.Now()
	err := s.Watch(s.Pace, s.Over)
	if !s.Over() {
		s.try.Watched = max(reports.ToMillis(s.lookedAt.Sub(began)), 0.01)
	}
	return err
}

func (s *session) Await(arrived func() bool) error {
	err := s.Watch(evidence.For(s.timeout), func() bool { return arrived() || s.blind || s.turnedAway() })
	if err == nil && arrived() {
		s.timeLanding(s.lookedAt)
	}
	return err
}

func (s *session) AwaitMeasure() error {
	s.counted = true
	return s.Await(s.measureMoved)
}

// turnedAway reports whether every call of the latest write has returned, and none with success.
func (s *session) turnedAway() bool {
	s.collect()
	succeeded := func(e reports.Exchange) bool { return e.Label == "" && e.Reply != nil && !e.Reply.IsError }
	return len(s.waiting) == 0 && !slices.ContainsFunc(s.try.Exchanges[s.latest:], succeeded)
}

// timeLanding notes how long a control's write took to show.
func (s *session) timeLanding(seen time.Time) {
	if took := seen.Sub(s.sent); s.plan.Control && took > 0 {
		s.try.LandedAfter = max(s.try.LandedAfter, reports.ToMillis(took))
		s.pace.landedAfter(took)
	}
}

func (s *session) answer(ctx context.Context, question wire.Elicitation) wire.ElicitAnswer {
	s.askedMu.Lock()
	s.asked = append(s.asked, question.Message)
	s.askedMu.Unlock()
	action, content := s.plan.Elicit(question.Schema)
	if action == "" {
		<-ctx.Done()
		action = "cancel"
	}
	return wire.ElicitAnswer{Action: action, Content: content}
}

func (s *session) Asked() bool { return len(s.questions()) > 0 }

func (s *session) questions() []string {
	s.askedMu.Lock()
	defer s.askedMu.Unlock()
	return slices.Clone(s.asked)
}
