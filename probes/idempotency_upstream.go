package probes

import (
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

func sentRequests(r *evidence.Record, try *evidence.Try) []evidence.Change {
	return only(r.Unexplained(try), r.IsRequest)
}

// theWrite picks the write among the control's requests: its last, leaving aside any that only log in or report usage.
func theWrite(r *evidence.Record) evidence.Change {
	sent := sentRequests(r, r.Tries[writtenOnce])
	if proper := only(sent, func(c evidence.Change) bool { return !evidence.LooksLikeHousekeeping(c) }); len(proper) > 0 {
		sent = proper
	}
	return sent[len(sent)-1]
}

// usualBackoff is how long a server is given to repeat a request in the background.
const usualBackoff = 2500 * time.Millisecond

// unsureUpstream plans one write whose request is taken and then fails, to see whether the server sends it again by itself.
func (p *Idempotency) unsureUpstream(r *evidence.Record) (attempts []evidence.Attempt) {
	if once := r.Tries[writtenOnce]; len(r.Sinks) == 0 || once != nil && len(sentRequests(r, once)) == 0 {
		return nil
	}
	// With no manner, the sinks fail as the suite has them.
	plan := func(part, name, manner string, calls int) {
		id := evidence.ID("upstream").Sub(part)
		attempt := evidence.Attempt{ID: id, Name: name, Mode: p.Write.Mode, Later: true, SteadySinks: manner != ""}
		if manner != "" {
			attempt.Moves = append(attempt.Moves, evidence.Do(func(s evidence.Session) error {
				s.FailSinks(manner, evidence.PathsLike(theWrite(r)))
				return nil
			}))
		}
		attempt.Moves = append(attempt.Moves, slices.Repeat([]evidence.Move{evidence.Send("", p.keyed(r, id))}, calls)...)
		if calls == 1 {
			attempt.Moves = append(attempt.Moves, evidence.Hold(usualBackoff-r.Settle))
		}
		attempts = append(attempts, attempt)
	}
	plan("504", "sent once, while the API takes the request and answers 504", "504", 1)
	plan("reset", "sent once, while the API takes the request and resets the connection", "reset", 1)
	if r.SinksFail {
		plan("suite", "sent once, while the API fails as the suite says", "", 1)
	}
	// A server that repeats its own request would only show that again.
	if first := r.Tries[attempts[0].ID]; first == nil || timesSent(r, first) <= usuallySent(r) {
		for _, status := range []string{"500", "502", "503"} {
			plan(status, "sent once, while the API takes the request and answers "+status, status, 1)
		}
		plan("again", "sent again after the API took the request and answered 504", "504", 2)
	}
	return attempts
}

// timesSent counts an attempt's requests that are the write.
func timesSent(r *evidence.Record, try *evidence.Try) int {
	return len(only(sentRequests(r, try), func(c evidence.Change) bool { return evidence.SameEndpoint(c, theWrite(r)) }))
}

func usuallySent(r *evidence.Record) int { return max(timesSent(r, r.Tries[writtenOnce]), 1) }

func (p *Idempotency) judgeUpstream(f *evidence.Finding, r *evidence.Record, try *evidence.Try) {
	switch {
	case try.Problem != "":
		f.Saw(try, reports.Unclear)
		f.Unsure(evidence.Troubled(try))
	case timesSent(r, try) > usuallySent(r):
		f.Saw(try, reports.Unclear)
		p.judgeDouble(f, r, try, fmt.Sprintf("%s, the server sent that request %d times", try.Name, timesSent(r, try)))
	default:
		f.Saw(try, reports.NotLanded)
		if len(sentRequests(r, try)) > timesSent(r, try) {
			f.Untried("a failure of the write's other requests")
		}
		f.Unsure(try.Silence(), r.WatchedEnough(try))
	}
}
