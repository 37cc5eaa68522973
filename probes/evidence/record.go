// Package evidence holds the record of a claim's attempts, and the rules by which every judge reads it.
// It cannot reach a server, a clock or a random number. It may change.
package evidence

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
)

// Version is the version of a saved record.
const Version = 1

// Record is everything that a plan or a judge may go by. It is saved as JSON.
type Record struct {
	Version int
	// Mode is the claim's mode.
	Mode string
	// Tools holds the tool list of each mode that the claim needs.
	Tools map[string]tools.List
	// Live is false for a saved tool list. Restartable is true when the harness starts the server.
	Live, Restartable, MayWrite bool
	// Shared is true when attempts take turns on one state, so that each meets what the others left.
	Shared bool
	// SelfObserved is true when the state is read only through the server's own tools.
	SelfObserved    bool
	Settle, Timeout time.Duration
	// Seed is drawn once for the record. What a plan needs to be new, such as a key, derives from it.
	Seed  uuid.UUID
	Tries map[ID]*Try
	// Idle holds an attempt with no call for each mode that was tried.
	Idle []*Try
}

// Of returns the record of a planned attempt, or nil if it has not been made.
func (r *Record) Of(attempt Attempt) *Try { return r.Tries[attempt.ID] }

// Try is the record of one attempt.
type Try struct {
	reports.Attempt
	ID ID
	// Check is the attempt's `lands`, and the next three are as it was planned.
	Check         []Condition `json:",omitempty"`
	MayBeHarmless bool        `json:",omitzero"`
	HadGiven      bool        `json:",omitzero"`
	Discount      []ID        `json:",omitempty"`
	// Remedy is what to do about the Problem, where the runner can tell.
	Remedy string `json:",omitzero"`
	// LandsMoved is set when a value that the lands check reads has changed.
	LandsMoved bool `json:",omitzero"`
	// Vars are the variables of the attempt's world.
	Vars Vars
	// Measured holds each reading of the attempt's measure.
	Measured []Reading `json:",omitempty"`
	// Mending is what changed while the fault was mended, beyond undoing what breaking it changed.
	Mending []reports.Change `json:",omitempty"`
	// StartsOnlyMended is set when the server would not start under the fault, and did without it.
	StartsOnlyMended bool `json:",omitzero"`
	// Asked holds the messages of the server's elicitations.
	Asked []string `json:",omitempty"`
}

// Condition is one line of a state check, as it was written.
type Condition struct{ Path, Matcher string }

// NewTry starts the record of an attempt.
func NewTry(plan Attempt) *Try {
	try := &Try{
		Attempt: reports.Attempt{Name: plan.Name, Control: plan.Control, Mode: plan.Mode, Fault: plan.Fault},
		ID:      plan.ID, MayBeHarmless: plan.MayBeHarmless, HadGiven: len(plan.Given) > 0, Discount: plan.Discount,
	}
	for _, condition := range plan.Lands {
		try.Check = append(try.Check, Condition{condition.Path.String(), condition.Matcher.String()})
	}
	return try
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

// Silence doubts an attempt with a call that the server failed to answer.
func (t *Try) Silence() *Doubt {
	for _, exchange := range t.Exchanges {
		if exchange.Reply == nil && exchange.NoReply != StillWaiting && exchange.NoReply != Abandoned {
			return Unanswered(t, exchange)
		}
	}
	return nil
}

// Tested returns the exchanges of the write under test.
func (t *Try) Tested() []reports.Exchange { return t.Labelled("") }

func (t *Try) Labelled(label string) []reports.Exchange {
	return slices.DeleteFunc(slices.Clone(t.Exchanges), func(e reports.Exchange) bool { return e.Label != label })
}

// Last is the last exchange of the write under test, or the zero value.
func (t *Try) Last() reports.Exchange {
	if tested := t.Tested(); len(tested) > 0 {
		return tested[len(tested)-1]
	}
	return reports.Exchange{NoReply: "it was never sent"}
}
