package guard

import (
	"context"
	"encoding/json"

	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/guard/hooks"
)

type parts = hooks.Parts[Approval, Evidence, Info, Mode, Notice, Plan, Proposal, Reader, Receipt, Record, Row, Run, Switch, Totals]

func (g *Guard) standardParts() parts {
	return parts{
		Listed:    offered,
		Callable:  offered,
		Writable:  writable,
		Confined:  func(Info) bool { return true },
		Live:      live,
		Killed:    killed,
		Overspent: overspent,
		Notify:    g.postNotice,

		Key:     func(c hooks.Call) string { return keyName(own(c)) },
		Reserve: step(g.reserve),
		Reconcile: func(ctx context.Context, c hooks.Call, writeID string) (json.RawMessage, error) {
			return own(c).tool.effect.reconcile(ctx, own(c), writeID)
		},

		Recheck:   func(ctx context.Context, c hooks.Call, db Reader) error { return own(c).request.check(ctx, db) },
		Gated:     func(ctx context.Context, c hooks.Call, db Reader) (bool, error) { return own(c).request.gated(ctx, db) },
		Evidence:  step(g.evidence),
		Binding:   func(c hooks.Call) string { return binding(own(c)) },
		Present:   (*Approval).show,
		Await:     func(ctx context.Context, c hooks.Call, id int64) (Approval, error) { return g.await(ctx, own(c), id) },
		Undecided: undecided,

		Commit:   step(func(ctx context.Context, c *call) (json.RawMessage, error) { return c.tool.effect.apply(ctx, c) }),
		Rehearse: step(g.rehearse),
		Result:   func(_ hooks.Call, stored Row) (json.RawMessage, error) { return plainjson.Marshal(stored) },

		DecideProposal: decideProposal,
		Undoable:       newestFirst,
		Unchanged:      func(written, current Row) bool { return sameJSON(written, current) },
		Audit:          g.audit,
	}
}

func own(c hooks.Call) *call { return c.(*call) }

func step[T any](take func(context.Context, *call) (T, error)) func(context.Context, hooks.Call) (T, error) {
	return func(ctx context.Context, c hooks.Call) (T, error) { return take(ctx, own(c)) }
}

// Facts implements [hooks.Call].
func (c *call) Facts() hooks.Facts {
	return hooks.Facts{Run: c.Run, Tool: c.Tool.Name, Key: c.Key, Arguments: c.Arguments, Transport: c.Transport,
		Elicits: c.Elicits, DryRun: c.Mode == ModeDryRun, Approved: c.Approval != nil}
}

// offered derives every mode's tool list from the tiers, so no list is kept by hand.
func offered(mode Mode, tool Info) bool {
	return tool.Tier == ReadOnly || tool.Tier != Inactive && mode != ModeReadOnly
}
