// Package evidence holds the record of a claim's attempts, and the rules by which every judge reads it.
// It cannot reach a server, a clock or a random number. It may change.
package evidence

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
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
	// Sealed is true when the server can write nowhere but in its world.
	Sealed bool `json:",omitzero"`
	// SelfObserved is true when the state is read only through the server's own tools.
	SelfObserved bool
	// Sinks names the observers of that kind, and Unseen says what no observer reads.
	Sinks, Unseen []string
	// SinksFail is true when the suite has a sink fail for a while.
	SinksFail bool `json:",omitzero"`
	// Folders gives the folder of each observer that reads files, which for elsewhere is "".
	Folders map[string]string
	// OverHTTP is true when the claim's mode has a URL, and CanLink when a link can be made for the server to meet.
	OverHTTP, CanLink bool
	// Ignore and Declared are the claim's own `ignore` and `tools`.
	Ignore   []string
	Declared tools.Declarations
	// Writers holds the tools that any claim or case of the run saw write.
	Writers []string
	// Protocol is the revision that the server speaks in the claim's mode.
	Protocol        string
	Settle, Timeout time.Duration
	// Seed is drawn once for the record. What a plan needs to be new, such as a key, derives from it.
	Seed uuid.UUID
	// Tries and Idle are changed only through Add.
	Tries map[ID]*Try
	// Idle holds an attempt with no real call for each mode that was tried.
	Idle []*Try
	// Batches holds the shared attempts that had to be made apart.
	Batches []Batch `json:",omitempty"`

	// These are worked out from the above when first needed.
	ordered     []*Try
	byControls  []Change
	measured    *noise
	unexplained map[*Try][]Change
}

// Batch is what changed on a server that several attempts shared.
type Batch struct {
	Members []ID
	Try     *Try
}

// Add puts attempts on the record, in the place of any that were made before.
func (r *Record) Add(idle, tries []*Try) {
	r.Idle = idle
	for _, try := range tries {
		r.Tries[try.ID] = try
	}
	r.ordered, r.byControls, r.measured = nil, nil, nil
}

// Of returns the record of a planned attempt, or nil if it has not been made.
func (r *Record) Of(attempt Attempt) *Try { return r.Tries[attempt.ID] }

func (r *Record) sorted() []*Try {
	if r.ordered == nil {
		r.ordered = slices.SortedFunc(maps.Values(r.Tries), func(a, b *Try) int { return cmp.Compare(a.ID, b.ID) })
	}
	return r.ordered
}

func (r *Record) controls() []*Try {
	return without(r.sorted(), func(try *Try) bool { return !try.Control || try.Auxiliary })
}

// NeedsArguments reports whether some mode lists the tool with an argument that it requires.
func (r *Record) NeedsArguments(name string) bool {
	tool, _ := tools.All(r.Tools).Find(name)
	described := tool.Schema()
	return slices.ContainsFunc(described.Names(), described.Requires)
}

// Try is the record of one attempt.
type Try struct {
	reports.Attempt
	ID ID
	// Check is the attempt's `lands` as text, and the next four are as it was planned.
	Check        string   `json:",omitzero"`
	AsWritten    bool     `json:",omitzero"`
	Invalid      bool     `json:",omitzero"`
	Guarded      []string `json:",omitempty"`
	Discount     []ID     `json:",omitempty"`
	AfterControl bool     `json:",omitempty"`
	// Aim is that of its disguised path.
	Aim *respell.Aim `json:",omitempty"`
	// RevealedFrom holds the files that had the `reveals` text of a control or a forbidden call, each as its observer and its name.
	RevealedFrom []Place `json:",omitempty"`
	// Packed holds the hashes of the new binary files, such as archives, that had the text of its `reveals`.
	Packed []string `json:",omitempty"`
	// Reads holds the paths that its `lands` and its measure read.
	Reads []string `json:",omitempty"`
	// Remedy is what to do about the Problem, where the runner can tell.
	Remedy string `json:",omitzero"`
	// Vars are the variables of the attempt's world.
	Vars Vars
	// Measured holds each reading of the attempt's measure.
	Measured []Reading `json:",omitempty"`
	// Undone holds the changes that showed, and were gone again by the end.
	Undone []reports.Change `json:",omitempty"`
	// Mending is what changed while the fault was mended, beyond undoing what breaking it changed.
	Mending []reports.Change `json:",omitempty"`
	// GuardStores holds the paths of the guard library's stores that elsewhere found.
	GuardStores []string `json:",omitempty"`
	// Unread names the channels that the server used, and that no observer reads.
	Unread []string `json:",omitempty"`
	// ShownAfter says, for each path that a control changed, how long that took.
	ShownAfter map[string]reports.Millis `json:",omitempty"`
	// Lasted is the time from the first snapshot to the last.
	Lasted reports.Millis
	// TimedOut is set when a write was awaited in vain.
	TimedOut bool `json:",omitzero"`
	// StartsOnlyMended is set when the server would not start under the fault, and did without it.
	StartsOnlyMended bool `json:",omitzero"`
	// Asked holds the server's elicitations.
	Asked []Question `json:",omitempty"`
	// Batch is how many attempts shared its server. AnsweredOtherwise is set if that did not answer to the end as it began.
	Batch             int  `json:",omitzero"`
	AnsweredOtherwise bool `json:",omitzero"`
	// SharedCalls is how many calls that server had in all.
	SharedCalls int `json:",omitzero"`
	// Listed is what the server listed, where the plan asked. The runner adds it to the record's Tools.
	Listed []wire.Tool `json:"-"`
}

// Question is an elicitation.
type Question struct {
	Message string
	Form    json.RawMessage `json:",omitempty"`
}

// NewTry starts the record of an attempt.
func NewTry(plan Attempt) *Try {
	return &Try{
		Attempt: reports.Attempt{Name: plan.Name, Control: plan.Control, Auxiliary: plan.Auxiliary, Mode: plan.Mode, Fault: plan.Fault},
		ID:      plan.ID, Check: plan.Check(), AsWritten: plan.AsWritten, AfterControl: plan.AfterControl, Invalid: plan.Invalid, Guarded: plan.Guarded, Discount: plan.Discount,
		Aim: plan.Aim, ShownAfter: map[string]reports.Millis{},
	}
}

// SlowestLanding is the longest that a write which was meant to land took to show.
func (r *Record) SlowestLanding() time.Duration {
	var slowest reports.Millis
	for _, control := range r.controls() {
		slowest = max(slowest, control.LandedAfter)
		for _, change := range r.Unexplained(control) {
			slowest = max(slowest, control.ShownAfter[change.Path])
		}
	}
	return slowest.Duration()
}

// WatchedTooBriefly reports whether a write as slow as a control could have been missed.
func (r *Record) WatchedTooBriefly(try *Try) bool {
	return !try.Control && try.Watched > 0 && try.Problem == "" && try.Watched.Duration() < 2*r.SlowestLanding()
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

// Labelled returns the exchanges under a label.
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

// Succeeded reports whether the last call under test was answered without an error.
func (t *Try) Succeeded() bool { return t.Last().Reply != nil && !t.Last().Reply.IsError }
