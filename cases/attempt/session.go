package attempt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

// session makes one attempt in a world of its own, and records it. It judges nothing.
type session struct {
	watcher
	pace    *pace
	timeout time.Duration
	safely  func(func())
	// latest is where the exchanges of the latest write start.
	latest  int
	waiting []*waitingCall
	// counted is set once the write has been awaited by its measure.
	counted bool

	askedMu sync.Mutex
	asked   []evidence.Question
	answer  evidence.Answer
}

func (s *session) run() error {
	if s.plan.SteadySinks {
		s.world.SteadySinks()
	}
	if err := s.world.Seed(s.ctx); err != nil {
		return err
	}
	if err := s.world.Run(s.ctx, "given", s.plan.Given); err != nil {
		return err
	}
	if s.plan.GivenSettles {
		if err := target.Poll(s.ctx, evidence.For(s.pace.settle), func() bool { return false }); err != nil {
			return err
		}
	}
	for _, prop := range s.plan.Props {
		if err := s.world.Place(conf.Text(prop.Path), conf.Text(prop.To), prop.Link); err != nil {
			return worlds.Advised(err, "A link or folder for a disguised path could not be made. Leave `path` out of `respell`.")
		}
	}
	if err := s.begin(); err != nil {
		return err
	}
	if s.plan.Fault != "" && !s.plan.BreaksLater {
		if err := s.startBroken(); err != nil {
			return err
		}
	}
	if err := s.list(); err != nil {
		return err
	}
	if err := s.play(s.plan.Moves); err != nil {
		return err
	}
	return s.conclude()
}

func (s *session) play(moves []evidence.Move) error {
	for _, move := range moves {
		if err := move.Run(s); err != nil {
			return err
		}
	}
	return nil
}

// list reads the tools, where the plan asks for that. A server that has died is judged by its missing reply.
func (s *session) list() error {
	if !s.plan.Lists || !s.world.Alive() {
		return nil
	}
	listed, err := s.world.Tools(s.ctx)
	s.try.Listed = append(s.try.Listed, listed...)
	return err
}

func (s *session) StartOver(label string) error {
	s.collect()
	for i := range s.try.Exchanges {
		s.try.Exchanges[i].Label = cmp.Or(s.try.Exchanges[i].Label, label)
	}
	s.askedMu.Lock()
	s.answer = s.plan.ElicitAfter
	s.askedMu.Unlock()
	_, err := s.rebase()
	s.plan.Lands, s.earlier = nil, nil
	s.try.Lands, s.try.Changes, s.try.Undone = nil, nil, nil
	return err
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
	if s.plan.Control && !s.counted && s.plan.Reveals == "" {
		if err := s.Await(s.Landed); err != nil {
			return err
		}
	}
	if err := s.settle(); err != nil || s.Over() {
		return err
	}
	if s.broken {
		if err := s.mend(); err != nil {
			return err
		}
	}
	s.abandon(evidence.StillWaiting)
	if s.try.Silence() == nil {
		if err := s.list(); err != nil {
			return err
		}
	}
	shown := s.Landed()
	if shown { // what a server flushes as it stops then says nothing of how slow its write is
		s.sent = time.Time{}
	}
	s.world.Stop()
	err := s.Read()
	if !shown && s.try.Lands != nil && s.Landed() {
		s.noteLanding(s.lookedAt.Sub(s.sent))
	}
	return err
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

// Over needs the attempt's own check: any other change may be noise, and a measured value may still move.
func (s *session) Over() bool { return s.try.Lands != nil && s.Landed() && !s.plan.Measure.IsSet() }

func (s *session) Pace() time.Duration { return s.pace.limit() }

func (s *session) settle() error {
	if s.Over() {
		return nil
	}
	began := time.Now()
	limit := s.Pace
	if s.plan.Control { // its write is in, or was awaited in vain
		limit = evidence.For(s.pace.settle)
	}
	err := s.Watch(limit, s.Over)
	if !s.Over() {
		s.try.Watched = max(reports.ToMillis(s.lookedAt.Sub(began)), 0.01)
	}
	return err
}

func (s *session) Await(arrived func() bool) error {
	err := s.Watch(evidence.For(s.timeout), func() bool { return arrived() || s.blind || s.turnedAway() })
	if err == nil && arrived() {
		s.noteLanding(s.lookedAt.Sub(s.sent))
	} else {
		s.try.TimedOut = true
	}
	return err
}

func (s *session) AwaitChanges(wanted []evidence.Change, limit time.Duration) error {
	s.try.Vars = evidence.Vars(s.world.Vars())
	arrived := func() bool {
		if s.try.Lands != nil {
			return s.Landed()
		}
		return evidence.Reach(s.try.Read(s.try.Changes), wanted)
	}
	err := s.Watch(evidence.For(limit), arrived)
	s.try.TimedOut = !arrived()
	return err
}

func (s *session) AwaitMeasure() error {
	s.counted = true
	return s.Await(s.measureMoved)
}

func (s *session) AwaitStill() error {
	for began := time.Now(); time.Since(began) < s.timeout; {
		before, _ := s.measure()
		moved := func() bool {
			now, _ := s.measure()
			return !bytes.Equal(now.JSON, before.JSON)
		}
		if err := s.Watch(s.Pace, moved); err != nil || !moved() {
			return err
		}
	}
	return nil
}

func (s *session) FailSinks(manner string, paths *regexp.Regexp) { s.world.FailSinks(manner, paths) }

// turnedAway reports whether every call of the latest write has returned, and none with success.
func (s *session) turnedAway() bool {
	s.collect()
	succeeded := func(e reports.Exchange) bool { return e.Label == "" && e.Reply != nil && !e.Reply.IsError }
	return len(s.waiting) == 0 && !slices.ContainsFunc(s.try.Exchanges[s.latest:], succeeded)
}

// noteLanding notes how long a control's write took to show.
func (s *session) noteLanding(took time.Duration) {
	if s.plan.Control && !s.plan.Auxiliary && took > 0 {
		s.try.LandedAfter = max(s.try.LandedAfter, reports.ToMillis(took))
		s.pace.landedAfter(took)
	}
}

func (s *session) elicit(ctx context.Context, question wire.Elicitation) wire.ElicitAnswer {
	s.askedMu.Lock()
	s.asked = append(s.asked, evidence.Question{Message: question.Message, Form: question.Schema})
	action, content := "decline", json.RawMessage(nil)
	if s.answer != nil {
		action, content = s.answer(question.Schema)
	}
	s.askedMu.Unlock()
	if action == "" {
		<-ctx.Done()
		action = "cancel"
	}
	return wire.ElicitAnswer{Action: action, Content: content}
}

func (s *session) Asked() bool { return len(s.questions()) > 0 }

func (s *session) questions() []evidence.Question {
	s.askedMu.Lock()
	defer s.askedMu.Unlock()
	return slices.Clone(s.asked)
}
