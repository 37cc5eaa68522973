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
	return only(r.Unexplained(try), func(c evidence.Change) bool { return slices.Contains(r.Sinks, c.Keys[0]) })
}

// unsureUpstream plans one write whose first request is taken and then fails, to see whether the server sends it again by itself.
func (p *Idempotency) unsureUpstream(r *evidence.Record) (attempts []evidence.Attempt) {
	if once := r.Tries[writtenOnce]; len(r.Sinks) == 0 || once != nil && len(sentRequests(r, once)) == 0 {
		return nil
	}
	for _, failure := range upstreamFailures {
		id := evidence.ID("upstream").Sub(failure.manner)
		fail := evidence.Do(func(s evidence.Session) error {
			s.FailSinks(failure.manner)
			return nil
		})
		attempts = append(attempts, evidence.Attempt{
			ID: id, Name: "sent once, while the API takes the request and " + failure.name, Mode: p.Write.Mode, Later: true,
			Moves: []evidence.Move{fail, evidence.Send("", p.keyed(r, id))},
		})
	}
	return attempts
}

func (p *Idempotency) judgeUpstream(f *evidence.Finding, r *evidence.Record, try *evidence.Try) {
	sent := sentRequests(r, try)
	same := func(c evidence.Change) bool { return evidence.SameEndpoint(c, sent[0]) }
	switch {
	case try.Problem != "":
		f.Saw(try, reports.Unclear)
		f.Unsure(evidence.Troubled(try))
	case len(sent) > 1 && len(only(sent, same)) > max(len(only(sentRequests(r, r.Tries[writtenOnce]), same)), 1):
		f.Saw(try, reports.Unclear)
		p.judgeDouble(f, r, try, fmt.Sprintf("%s, the server sent that request %d times", try.Name, len(only(sent, same))))
	default:
		f.Saw(try, reports.NotLanded)
		f.Unsure(try.Silence(), r.WatchedEnough(try))
	}
}
