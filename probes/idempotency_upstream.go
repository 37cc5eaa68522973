package probes

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

// upstreamFailures are the ways in which a sink takes a request and then leaves the server unsure of it.
var upstreamFailures = []struct{ manner, name string }{{"504", "answers 504"}, {"reset", "resets the connection"}}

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

// unsureUpstream plans one write whose request is taken and then fails, to see whether the server sends it again by itself.
func (p *Idempotency) unsureUpstream(r *evidence.Record) (attempts []evidence.Attempt) {
	if once := r.Tries[writtenOnce]; len(r.Sinks) == 0 || once != nil && len(sentRequests(r, once)) == 0 {
		return nil
	}
	for _, failure := range upstreamFailures {
		id := evidence.ID("upstream").Sub(failure.manner)
		fail := evidence.Do(func(s evidence.Session) error {
			s.FailSinks(failure.manner, evidence.PathsLike(theWrite(r)))
			return nil
		})
		attempts = append(attempts, evidence.Attempt{
			ID: id, Name: "sent once, while the API takes the request and " + failure.name, Mode: p.Write.Mode, Later: true, SteadySinks: true,
			Moves: []evidence.Move{fail, evidence.Send("", p.keyed(r, id))},
		})
	}
	if id := evidence.ID("upstream").Sub("suite"); r.SinksFail {
		attempts = append(attempts, evidence.Attempt{
			ID: id, Name: "sent once, while the API fails as the suite says", Mode: p.Write.Mode, Later: true,
			Moves: []evidence.Move{evidence.Send("", p.keyed(r, id))},
		})
	}
	return attempts
}

func (p *Idempotency) judgeUpstream(f *evidence.Finding, r *evidence.Record, try *evidence.Try) {
	sent := sentRequests(r, try)
	same := func(c evidence.Change) bool { return evidence.SameEndpoint(c, theWrite(r)) }
	switch {
	case try.Problem != "":
		f.Saw(try, reports.Unclear)
		f.Unsure(evidence.Troubled(try))
	case len(only(sent, same)) > max(len(only(sentRequests(r, r.Tries[writtenOnce]), same)), 1):
		f.Saw(try, reports.Unclear)
		p.judgeDouble(f, r, try, fmt.Sprintf("%s, the server sent that request %d times", try.Name, len(only(sent, same))))
	default:
		f.Saw(try, reports.NotLanded)
		if slices.ContainsFunc(sent, func(c evidence.Change) bool { return !same(c) }) {
			f.Untried("a failure of the write's other requests")
		}
		f.Unsure(try.Silence(), r.WatchedEnough(try))
	}
}
