package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// write answers from the key if it can, and otherwise makes an attempt.
func (g *Guard) write(ctx context.Context, c *call) (json.RawMessage, error) {
	c.keyName = g.parts.Key(c)
	if result, err := g.recall(ctx, c); result != nil || err != nil {
		return result, err
	}
	result, err := g.attempt(ctx, c)
	if err != nil {
		// A twin of this call may have landed meanwhile, and be the very reason that a check failed.
		if landed, fate := g.recall(ctx, c); landed != nil || Code(fate) == CodeOutcomeUnknown {
			return landed, fate
		}
	}
	return result, err
}

func (g *Guard) attempt(ctx context.Context, c *call) (json.RawMessage, error) {
	approvalID, err := readFrom(ctx, g.store.reader, func(db Reader) (int64, error) { return boundApproval(ctx, db, g.parts.Binding(c)) })
	if err != nil {
		return nil, storeFailed(err)
	}
	var look review
	if approvalID == 0 {
		look, err = g.review(ctx, c)
		if err != nil {
			return nil, err
		}
	}
	c.writeID, err = g.parts.Reserve(ctx, c)
	if err != nil {
		return nil, err
	}
	if c.Mode == ModeDryRun {
		return g.parts.Rehearse(ctx, c)
	}
	if look.gated {
		if err := c.tool.effect.mayAsk(ctx, c, look.plan); err != nil {
			return nil, err
		}
		approvalID, err = g.requestApproval(c, look)
		if err != nil {
			return nil, err
		}
	}
	if approvalID != 0 {
		c.asked = approvalID
		if err := g.obtainApproval(ctx, c, approvalID); err != nil {
			return nil, err
		}
	}
	return g.parts.Commit(ctx, c)
}

// review is the first look at a write, before anyone is asked about it.
type review struct {
	plan     Plan
	gated    bool
	evidence []Evidence
}

func (g *Guard) review(ctx context.Context, c *call) (review, error) {
	r, err := readFrom(ctx, c.tool.db, func(db Reader) (r review, err error) {
		if err := c.request.check(ctx, db); err != nil {
			return r, err
		}
		r.gated, err = g.parts.Gated(ctx, c, db)
		if err != nil {
			return r, err
		}
		r.plan, err = c.tool.plan(ctx, db, c.request)
		return r, err
	})
	switch {
	case err != nil || !r.gated:
	case c.tool.relay == nil:
		r.evidence, err = g.parts.Evidence(ctx, c)
	case r.plan.Look != nil:
		r.evidence = []Evidence{{r.plan.Look.Name, time.Now().UTC(), r.plan.Before}}
	}
	return r, readFailed(err, "the data")
}

// confirm is the second look, from which nothing can change before the write.
func (g *Guard) confirm(ctx context.Context, c *call, db Reader) (Plan, error) {
	if err := g.parts.Recheck(ctx, c, db); err != nil {
		return Plan{}, err
	}
	if c.Approval == nil {
		if gated, err := g.parts.Gated(ctx, c, db); err != nil || gated {
			return Plan{}, cmp.Or(err, Refuse(CodeApprovalStale, "this write has just come to need approval; repeat the call to ask for it"))
		}
	}
	plan, err := c.tool.plan(ctx, db, c.request)
	if err == nil && c.Approval != nil && c.Approval.PlanHash != plan.hash() {
		err = Refuse(CodeApprovalStale, "the record has changed since the approver saw it; read it again and use a new key")
	}
	return plan, err
}

func (c *call) entry(plan Plan) journalEntry {
	return journalEntry{WriteID: c.writeID, Call: c.id, Tool: c.Tool.Name, Key: c.keyName, Plan: plan, Cost: c.tool.cost, Request: c.asked}
}

// journal is the moment at which a write starts: the last look at the run, the switch and the
// budgets shares a transaction with the plan.
func (g *Guard) journal(l *ledger, c *call, plan Plan) error {
	e := &writeJournalled{c.entry(plan)}
	return g.enter(l, c, e, &e.journalEntry)
}

// enter charges for a write once, however many attempts it takes.
func (g *Guard) enter(l *ledger, c *call, e event, entry *journalEntry) error {
	entry.Cost = c.tool.cost
	if entry.Cost > 0 {
		earlier, err := Rows(l.ctx, l, "SELECT write_id FROM journal WHERE write_id = $1", entry.WriteID)
		if err != nil {
			return err
		}
		if len(earlier) > 0 {
			entry.Cost = 0
		}
	}
	if err := g.permit(l, c.Run, 0, entry.Cost); err != nil {
		return err
	}
	return l.record(c.Run, e)
}

func (g *Guard) rehearse(ctx context.Context, c *call) (json.RawMessage, error) {
	plan, err := readFrom(ctx, c.tool.db, func(db Reader) (Plan, error) { return c.tool.plan(ctx, db, c.request) })
	if err != nil {
		return nil, readFailed(err, "the data")
	}
	e := &writeRehearsed{c.entry(plan)}
	if err := g.store.quick.do(func(l *ledger) error { return g.enter(l, c, e, &e.journalEntry) }); err != nil {
		return nil, storeFailed(err)
	}
	plan.Look, plan.Before, plan.Reverse = nil, nil, nil // the agent may have no right to read them
	return plainjson.Marshal(map[string]any{"dry_run": true, "would_write": plan})
}
