package attempt

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/spec"
)

func (s *session) setGoing() { s.sent, s.latest = time.Now(), len(s.try.Exchanges) }

func (s *session) record(exchange reports.Exchange, label string) {
	exchange.Label = label
	s.try.Exchanges = append(s.try.Exchanges, exchange)
}

func (s *session) Send(label string, steps ...spec.Step) error {
	s.setGoing()
	for _, step := range steps {
		exchange, err := s.world.Do(s.ctx, step)
		if err != nil {
			return err
		}
		s.record(exchange, label)
		if exchange.Reply == nil || exchange.Reply.IsError {
			break
		}
	}
	return nil
}

func (s *session) Skip(step spec.Step, why string) {
	s.record(reports.Exchange{Call: step.Call, NoReply: why}, "")
}

func (s *session) Assist(label string, steps ...spec.Step) error {
	for _, step := range steps {
		s.sent = time.Now()
		checked := s.world.Check(s.ctx, step)
		s.record(checked.Exchange, label)
		if err := checked.Failure(); err != nil {
			return target.StepError{Part: label, At: step.Pos, Err: err}
		}
	}
	return nil
}

// waitingCall is a call whose reply has not been waited for.
type waitingCall struct {
	// place is kept for it among the attempt's exchanges.
	place    int
	cancel   context.CancelFunc
	done     chan struct{}
	exchange reports.Exchange
	err      error
}

// launch sends the call once the barrier, if there is one, has closed.
func (s *session) launch(ctx context.Context, step spec.Step, label string, barrier <-chan struct{}) *waitingCall {
	ctx, cancel := context.WithCancel(ctx)
	call := &waitingCall{place: len(s.try.Exchanges), cancel: cancel, done: make(chan struct{})}
	s.record(reports.Exchange{}, label)
	s.waiting = append(s.waiting, call)
	go s.safely(func() {
		defer close(call.done)
		if barrier != nil {
			<-barrier
		}
		began := s.Age()
		call.exchange, call.err = s.world.Do(ctx, step)
		call.exchange.Began = reports.ToMillis(began)
	})
	return call
}

// Begin returns once the call has gone out. Before that, the server is not holding it, and no wait may count.
func (s *session) Begin(label string, step spec.Step) int {
	s.setGoing()
	sent := make(chan struct{})
	call := s.launch(target.WithoutTimeout(s.ctx, sync.OnceFunc(func() { close(sent) })), step, label, nil)
	select {
	case <-sent:
	case <-call.done:
	}
	return call.place
}

func (s *session) Burst(lanes int, steps ...spec.Step) error {
	steps = slices.Clone(steps)
	for i := range steps {
		lane, err := s.world.Lane(s.ctx, steps[i].Mode, i%lanes)
		if err != nil {
			return err
		}
		steps[i].Mode = lane
	}
	ctx, barrier := s.world.AtOnce(s.ctx, len(steps)), make(chan struct{})
	s.setGoing()
	for _, step := range steps {
		s.launch(ctx, step, "", barrier)
	}
	close(barrier)
	for _, call := range s.waiting {
		<-call.done
	}
	s.collect()
	return nil
}

func (s *session) Exchange(place int) (reports.Exchange, bool) {
	s.collect()
	return s.try.Exchanges[place], !slices.ContainsFunc(s.waiting, func(call *waitingCall) bool { return call.place == place })
}

// collect records the calls that have returned.
func (s *session) collect() {
	s.waiting = slices.DeleteFunc(s.waiting, func(call *waitingCall) bool {
		select {
		case <-call.done:
		default:
			return false
		}
		call.cancel()
		call.exchange.Label = s.try.Exchanges[call.place].Label
		if call.err != nil {
			call.exchange.NoReply = call.err.Error()
		}
		s.try.Exchanges[call.place] = call.exchange
		return true
	})
}

func (s *session) Answers() bool { return s.try.Silence() == nil }

func (s *session) Cancel() { s.abandon(evidence.Abandoned) }

// abandon cancels the calls that still wait, and records why they have no reply.
func (s *session) abandon(why string) {
	s.collect()
	for _, call := range s.waiting {
		call.cancel()
		<-call.done
		if call.exchange.Reply == nil && call.err == nil {
			call.exchange.NoReply = why
		}
	}
	s.collect()
}
