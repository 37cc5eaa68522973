// Package hooks lets a test replace a step of the guard's pipeline: with a careless one, to see
// whether a suite notices, or with a crash. It is for this module's own tests, and may change.
package hooks

import (
	"context"
	"encoding/json"
)

// A Call is one tool call on its way through the pipeline.
type Call interface{ Facts() Facts }

// Facts are what a replaced step can know of a call.
type Facts struct {
	Run, Tool, Key string
	Arguments      json.RawMessage
	// Transport is "stdio" or "http".
	Transport string
	// Elicits is whether the client can put a question to its user.
	Elicits, DryRun, Approved bool
}

// Parts are the steps that can be replaced. Each type parameter is the guard's type of that name,
// which this package cannot import.
type Parts[Approval, Evidence, Info, Mode, Notice, Plan, Proposal, Reader, Receipt, Record, Row, Run, Switch, Totals any] struct {
	// Listed builds a mode's tool list, and Callable is asked on each call.
	Listed, Callable func(Mode, Info) bool
	// Writable says whether a table may be a tool's scope.
	Writable func(table string) bool
	// Confined says whether a tool is held to its own credential.
	Confined func(Info) bool

	// Live refuses a run that has ended.
	Live func(Run) error
	// Killed refuses while the switch is on.
	Killed func(Switch) error
	// Overspent says which budget the totals break, or "".
	Overspent func(Run, Totals) string
	// Notify tells a person of a stopped run.
	Notify func(context.Context, Notice) error

	// Key is the name under which a write's result is stored.
	Key func(Call) string
	// Reserve stores the key before the write, and returns the id that all its attempts share.
	Reserve func(context.Context, Call) (writeID string, err error)
	// Reconcile returns the result of a write that landed with none stored, or nil.
	Reconcile func(ctx context.Context, c Call, writeID string) (json.RawMessage, error)

	// Recheck runs the tool's checks in the transaction that writes.
	Recheck func(context.Context, Call, Reader) error
	// Gated says whether the call needs approval.
	Gated func(context.Context, Call, Reader) (bool, error)
	// Evidence returns what the run has read of the call's object, and refuses a blind write.
	Evidence func(context.Context, Call) ([]Evidence, error)
	// Binding names the one request for approval that a call may use.
	Binding func(Call) string
	// Present completes a request with what the approver sees.
	Present func(request *Approval, evidence []Evidence, write Plan)
	// Await blocks until a request is decided or the call has waited long enough.
	Await func(ctx context.Context, c Call, approvalID int64) (Approval, error)
	// Undecided refuses a second decision on a request.
	Undecided func(Approval) error

	// Commit makes the write, and Rehearse stands in for it in a dry run.
	Commit, Rehearse func(context.Context, Call) (json.RawMessage, error)
	// Result is the answer to a write.
	Result func(c Call, stored Row) (json.RawMessage, error)

	// DecideProposal stores the one decision on a proposal.
	DecideProposal func(context.Context, Reader, Proposal) error
	// Undoable lists the writes that a rollback of the run takes back, in order.
	Undoable func(ctx context.Context, db Reader, runID string) ([]Receipt, error)
	// Unchanged says whether a row is still as a write left it.
	Unchanged func(written, current Row) bool
	// Audit builds a run's record.
	Audit func(ctx context.Context, runID string) (*Record, error)
}

type key struct{}

// With returns a context that rewires each guard which is opened or attached with it.
func With[P any](ctx context.Context, rewire func(*P)) context.Context {
	return context.WithValue(ctx, key{}, func(parts any) {
		Apply(ctx, parts.(*P))
		rewire(parts.(*P))
	})
}

// Apply makes the replacements that [With] asked for, in order.
func Apply[P any](ctx context.Context, parts *P) {
	if rewire, ok := ctx.Value(key{}).(func(any)); ok {
		rewire(parts)
	}
}
