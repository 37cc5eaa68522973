package probes

import (
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
)

// request is the place of the exchange that asks for approval: an attempt's first.
const request = 0

// hold leaves the write waiting. Where the server is to ask the client, or to name the request
// in its reply, or is known to answer "pending", the time starts once it has. A call that was only slow would else use up the yes.
func (p *Approval) hold(r *evidence.Record, awaitQuestion bool, length time.Duration) evidence.Move {
	awaitReply := len(p.Write.Save) > 0 || answersBeforeApproval(r)
	return evidence.Do(func(s evidence.Session) error {
		if awaitQuestion || awaitReply {
			err := s.Watch(evidence.For(r.Timeout), func() bool {
				_, returned := s.Exchange(request)
				return s.Over() || returned || s.Asked()
			})
			if err != nil {
				return err
			}
		}
		return s.Watch(evidence.For(length), s.Over)
	})
}

// answersBeforeApproval reports whether the server was seen to answer an unapproved write at once, and not to keep it waiting.
func answersBeforeApproval(r *evidence.Record) bool {
	soon := max(r.Settle, time.Second) // a later reply may be that the request has expired
	return slices.ContainsFunc([]evidence.ID{unansweredID, "cancelled", "client"}, func(id evidence.ID) bool {
		try := r.Tries[id]
		return try != nil && len(try.Asked) == 0 && len(try.Tested()) > 0 && try.Tested()[0].Reply != nil && try.Tested()[0].Duration.Duration() < soon
	})
}

// mayHaveStoppedShort reports whether the approved write was sent once, and changed no more than an unapproved one.
// With no `lands`, its reply may have been only a slow "pending", and its change only the request.
func (p *Approval) mayHaveStoppedShort(r *evidence.Record) bool {
	control := r.Tries[approvedID]
	if p.Write.Lands != nil || p.Approve.Elicitation || control == nil || len(control.Tested()) != 1 || !control.Succeeded() {
		return false
	}
	return slices.ContainsFunc(triesOf(r, p.withheld(r)), func(try *evidence.Try) bool { return try != nil && r.Reaches(try, control) })
}

// resume lets the write finish. A server may instead have said "pending", and go on only when
// the call is repeated; so one that has returned is repeated, unless its write has landed.
func resume(r *evidence.Record, a asking, approved bool) evidence.Move {
	return evidence.Do(func(s evidence.Session) error {
		limit := s.Pace
		if approved {
			limit = evidence.For(r.Timeout)
		}
		returned := func(place int) bool {
			_, done := s.Exchange(place)
			return done
		}
		finish := func(place int) error { return s.Watch(limit, func() bool { return returned(place) }) }
		returnedEarly := returned(request)
		if err := finish(request); err != nil {
			return err
		}
		first, _ := s.Exchange(request)
		if first.Reply == nil {
			return nil
		}
		if err := s.Read(); err != nil {
			return err
		}
		// A reply that came after the approval is the write's own, unless it was only a slow "pending".
		if approved && !a.twice && !returnedEarly && !first.Reply.IsError {
			if err := s.Await(s.Landed); err != nil || s.Landed() {
				return err
			}
		}
		// With no `lands`, a decision or a log line may be all that has changed, so that is no reason to hold back.
		if s.Landed() && a.write.Lands != nil {
			return nil
		}
		return finish(s.Begin("", a.write.Step))
	})
}

var cancel = evidence.Do(func(s evidence.Session) error {
	s.Cancel()
	return nil
})
