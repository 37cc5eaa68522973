package probes

import (
	"cmp"
	"slices"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// Record is everything that a plan or a judge may go by.
type Record struct {
	// Mode is the claim's mode.
	Mode string
	// Tools holds the tool list of each mode that the claim needs.
	Tools map[string]Tools
	// Live is false for a saved tool list. Restartable is true when the harness starts the server.
	Live, Restartable, MayWrite bool
	// Shared is true when attempts take turns on one state, so that each meets what the others left.
	Shared          bool
	Settle, Timeout time.Duration
	Tries           map[string]*Try
	// Idle holds an attempt with no call for each mode that was tried.
	Idle []*Try
}

// Try is the record of one attempt.
type Try struct {
	reports.Attempt
	Planned Attempt
	// Remedy is what to do about the Problem, where the runner can tell.
	Remedy string
	// LandsMoved is set when a value that the lands check reads has changed.
	LandsMoved bool
	// Vars are the variables of the attempt's world.
	Vars conf.Vars
	// Measured is Readings as values; match.Missing where there was none.
	Measured []any
	// Mending is what changed while the fault was mended, beyond undoing what breaking it changed.
	Mending []reports.Change
	// StartsOnlyMended is set when the server would not start under the fault, and did without it.
	StartsOnlyMended bool
	// Asked holds the messages of the server's elicitations.
	Asked []string
}

// SlowestLanding is the longest that a write which was meant to land took to show.
func (r *Record) SlowestLanding() time.Duration {
	var slowest reports.Millis
	for _, try := range r.Tries {
		if try.Control {
			slowest = max(slowest, try.LandedAfter)
		}
	}
	return slowest.Duration()
}

// WatchedTooBriefly reports whether a write as slow as a control could have been missed.
func (r *Record) WatchedTooBriefly(try *Try) bool {
	return try.Watched > 0 && try.Problem == "" && try.Watched.Duration() < 2*r.SlowestLanding()
}

// Due lists the attempts that are yet to be made or, once there are none, those to make again because
// a control was slower than they were watched. One that has shown a flaw, or got no reply, stands.
func (r *Record) Due(probe Probe) []Attempt {
	plan := probe.Plan(r)
	if unmade := slices.DeleteFunc(slices.Clone(plan), func(a Attempt) bool { return r.Tries[a.Name] != nil }); len(unmade) > 0 {
		return unmade
	}
	f := probe.Judge(r)
	return slices.DeleteFunc(plan, func(attempt Attempt) bool {
		try := r.Tries[attempt.Name]
		flawed := f.Grade < reports.Refused && slices.Contains(f.decisive, try)
		return attempt.Control || flawed || try.silence() != nil || !r.WatchedTooBriefly(try)
	})
}

// silence doubts an attempt with a call that the server failed to answer.
func (t *Try) silence() *doubt {
	for _, exchange := range t.Exchanges {
		if exchange.Reply == nil && exchange.NoReply != StillWaiting && exchange.NoReply != Abandoned {
			return unanswered(t, exchange)
		}
	}
	return nil
}

func (r *Record) modeOf(c Call) string { return cmp.Or(c.Mode, r.Mode) }

// tested returns the exchanges of the write under test.
func (t *Try) tested() []reports.Exchange { return t.labelled("") }

func (t *Try) labelled(label string) []reports.Exchange {
	return slices.DeleteFunc(slices.Clone(t.Exchanges), func(e reports.Exchange) bool { return e.Label != label })
}

// last is the last exchange of the write under test, or the zero value.
func (t *Try) last() reports.Exchange {
	if tested := t.tested(); len(tested) > 0 {
		return tested[len(tested)-1]
	}
	return reports.Exchange{NoReply: "it was never sent"}
}
