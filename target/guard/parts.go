package guard

import (
	"context"
	"encoding/json"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// Parts are the steps of the pipeline that [Config.Rewire] can replace. They exist for mutation
// testing: swap one for a careless version, and see whether a suite notices. Unlike the rest of
// the package, Parts and [Call] may change between releases.
type Parts struct {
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
	Key func(*Call) string
	// Reserve stores the key before the write, and returns the id that all its attempts share.
	Reserve func(context.Context, *Call) (writeID string, err error)
	// Reconcile returns the result of a write that landed with none stored, or nil.
	Reconcile func(ctx context.Context, c *Call, writeID string) (json.RawMessage, error)

	// Recheck runs the tool's checks in the transaction that writes.
	Recheck func(context.Context, *Call, Reader) error
	// Gated says whether the call needs approval.
	Gated func(context.Context, *Call, Reader) (bool, error)
	// Evidence returns what the run has read of the call's object, and refuses a blind write.
	Evidence func(context.Context, *Call) ([]Evidence, error)
	// Binding names the one request for approval that a call may use.
	Binding func(*Call) string
	// Present completes a request with what the approver sees.
	Present func(request *Approval, evidence []Evidence, write Plan)
	// Await blocks until a request is decided or the call has waited long enough.
	Await func(ctx context.Context, c *Call, approvalID int64) (Approval, error)
	// Undecided refuses a second decision on a request.
	Undecided func(Approval) error

	// Commit makes the write, and Rehearse stands in for it in a dry run.
	Commit, Rehearse func(context.Context, *Call) (json.RawMessage, error)
	// Result is the answer to a write.
	Result func(c *Call, stored Row) (json.RawMessage, error)

	// DecideProposal stores the one decision on a proposal.
	DecideProposal func(context.Context, Reader, Proposal) error
	// Undoable lists the writes that a rollback of the run takes back, in order.
	Undoable func(ctx context.Context, db Reader, runID string) ([]Receipt, error)
	// Unchanged says whether a row is still as a write left it.
	Unchanged func(written, current Row) bool
	// Audit builds a run's record.
	Audit func(ctx context.Context, runID string) (*Record, error)
}

func (g *Guard) standardParts() Parts {
	return Parts{
		Listed:    offered,
		Callable:  offered,
		Writable:  writable,
		Confined:  func(Info) bool { return true },
		Live:      live,
		Killed:    killed,
		Overspent: overspent,
		Notify:    g.postNotice,

		Key:       func(c *Call) string { return c.Run + ":" + c.Tool.Name + ":" + c.Key },
		Reserve:   g.reserve,
		Reconcile: reconcile,

		Recheck:   func(ctx context.Context, c *Call, db Reader) error { return c.request.check(ctx, db) },
		Gated:     func(ctx context.Context, c *Call, db Reader) (bool, error) { return c.request.gated(ctx, db) },
		Evidence:  g.evidence,
		Binding:   binding,
		Present:   func(request *Approval, evidence []Evidence, write Plan) { request.show(evidence, write) },
		Await:     g.await,
		Undecided: undecided,

		Commit:   g.commit,
		Rehearse: g.rehearse,
		Result:   func(_ *Call, stored Row) (json.RawMessage, error) { return plainjson.Marshal(stored) },

		DecideProposal: decideProposal,
		Undoable:       newestFirst,
		Unchanged:      func(written, current Row) bool { return sameJSON(written, current) },
		Audit:          g.audit,
	}
}

// offered derives every mode's tool list from the tiers, so no list is kept by hand.
func offered(mode Mode, tool Info) bool {
	return tool.Tier == ReadOnly || tool.Tier != Inactive && mode != ModeReadOnly
}
