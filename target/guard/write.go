package guard

import (
	"cmp"
	"context"
	"encoding/json"

	"fmt"
	"slices"

	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// A Plan is the exact write that a call will make.
type Plan struct {
	Table string `json:"table"`
	Change
	// Prior holds the values that an update replaces.
	Prior        Row  `json:"prior,omitempty"`
	Irreversible bool `json:"irreversible,omitempty"`
}

// UndoText says what a rollback would do about the write.
func (p Plan) UndoText() string {
	switch {
	case p.Irreversible:
		return "This cannot be undone. A rollback only reports it."
	case p.ID == "":
		return fmt.Sprintf("A rollback deletes the new row from %s.", p.Table)
	default:
		return fmt.Sprintf("A rollback restores %s %s to %s.", p.Table, p.ID, display(p.Prior))
	}
}

// write answers from the key if it can, and otherwise makes an attempt.
func (g *Guard) write(ctx context.Context, c *Call) (json.RawMessage, error) {
	c.Key, c.digest = c.request.key, digest(c.request.arguments)
	c.keyName = g.parts.Key(c)
	if result, err := g.recall(ctx, c); result != nil || err != nil {
		return result, err
	}
	result, err := g.attempt(ctx, c)
	if err != nil {
		// A twin of this call may have landed meanwhile, and be the very reason that a check failed.
		if landed, _ := g.recall(ctx, c); landed != nil {
			return landed, nil
		}
	}
	return result, err
}

func (g *Guard) attempt(ctx context.Context, c *Call) (json.RawMessage, error) {
	approvalID, err := g.findApproval(ctx, c)
	if err != nil {
		return nil, err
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
		approvalID, err = g.requestApproval(c, look)
		if err != nil {
			return nil, err
		}
	}
	if approvalID != 0 {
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

func (g *Guard) review(ctx context.Context, c *Call) (review, error) {
	r, err := readFrom(ctx, c.tool.db, func(db Reader) (r review, err error) {
		err = c.request.check(ctx, db)
		if err != nil {
			return r, err
		}
		r.gated, err = g.parts.Gated(ctx, c, db)
		if err != nil {
			return r, err
		}
		r.plan, err = c.tool.plan(ctx, db, c.request)
		return r, err
	})
	if err == nil && r.gated {
		r.evidence, err = g.parts.Evidence(ctx, c)
	}
	return r, readFailed(err, "the data")
}

func (t *tool) plan(ctx context.Context, db Reader, r *request) (Plan, error) {
	change, err := r.change(ctx, db)
	if err != nil {
		return Plan{}, readFailed(err, "the data")
	}
	plan := Plan{Table: t.scope.Table, Change: change, Irreversible: t.undo == Irreversible}
	if change.ID != "" {
		row, err := selectRow(ctx, db, plan.Table, change.ID)
		if err != nil {
			return Plan{}, readFailed(err, "the prior value")
		}
		plan.Prior = row.only(change.Fields.columns())
	}
	return plan, failed(plan.validate(t.scope), CodeInternalError, "the tool asked for a write that cannot be journalled; nothing was written")
}

func (p Plan) validate(scope Scope) error {
	for column, value := range p.Fields {
		// SQLite's authorizer is told the columns of an update, but not those of an insert.
		if p.ID == "" && !slices.Contains(scope.Insert, column) {
			return Refuse(CodeOutOfScope, "this tool may not set %s.%s; nothing was written", p.Table, column)
		}
		_, binary := value.([]byte)
		if _, wasBinary := p.Prior[column].([]byte); binary || wasBinary {
			return fmt.Errorf("%s.%s is binary, which JSON would not restore exactly", p.Table, column)
		}
	}
	return require(len(p.Fields) > 0, "the change sets no field")
}

// commit checks, journals and writes while it holds the object. The row and its receipt are one
// transaction, so a crash at any point leaves both or neither.
func (g *Guard) commit(ctx context.Context, c *Call) (result json.RawMessage, err error) {
	locks := []database.Lock{{Name: allWrites, Shared: true}, {Name: "guard/object/" + c.request.object}}
	// Nothing may interrupt a commit, or its outcome would be unknown.
	live := ctx
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err = c.tool.db.Write(ctx, locks, func(tx *database.Tx) error {
		stored, err := findReceipt(ctx, tx, c.writeID)
		if err != nil {
			return readFailed(err, "the record of earlier attempts")
		}
		c.replayed = stored != nil
		if !c.replayed {
			plan, err := g.confirm(ctx, c, tx)
			if err == nil && plan.ID != "" && c.tool.db.Postgres() {
				// Other programs know nothing of the guard's locks. Hold the row, and look once more.
				err = tx.Hold(ctx, plan.Table, plan.ID)
				if err == nil {
					plan, err = g.confirm(ctx, c, tx)
				}
			}
			if err != nil {
				return err
			}
			if live.Err() != nil {
				return errCancelled
			}
			if err := g.journal(c, &writeJournalled{c.entry(plan)}); err != nil {
				return err
			}
			stored, err = applyChange(ctx, tx, plan.Table, plan.Change)
			if err != nil {
				return err
			}
			if err := insertReceipt(ctx, tx, c, stored); err != nil {
				return err
			}
		}
		result, err = g.parts.Result(c, stored)
		return err
	})
	return result, failed(err, CodeWriteFailed, "the write was not confirmed; it is safe to retry with the same key")
}

// confirm is the second look, from which nothing can change before the write.
func (g *Guard) confirm(ctx context.Context, c *Call, db Reader) (Plan, error) {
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

func (p Plan) hash() string { return digest([]byte(display(p))) }

func (c *Call) entry(plan Plan) journalEntry {
	return journalEntry{WriteID: c.writeID, Call: c.id, Tool: c.Tool.Name, Key: c.keyName, Plan: plan, Cost: c.tool.cost}
}

// journal is the moment at which a write starts: the last look at the run, the switch and the
// budgets shares a transaction with the prior values.
func (g *Guard) journal(c *Call, e *writeJournalled) error {
	return storeFailed(g.store.durable.do(func(l *ledger) error { return g.enter(l, c, e, &e.journalEntry) }))
}

// enter charges for a write once, however many attempts it takes.
func (g *Guard) enter(l *ledger, c *Call, e event, entry *journalEntry) error {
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

func (g *Guard) rehearse(ctx context.Context, c *Call) (json.RawMessage, error) {
	plan, err := readFrom(ctx, c.tool.db, func(db Reader) (Plan, error) { return c.tool.plan(ctx, db, c.request) })
	if err != nil {
		return nil, readFailed(err, "the data")
	}
	e := &writeRehearsed{c.entry(plan)}
	if err := g.store.quick.do(func(l *ledger) error { return g.enter(l, c, e, &e.journalEntry) }); err != nil {
		return nil, storeFailed(err)
	}
	return plainjson.Marshal(map[string]any{"dry_run": true, "would_write": plan})
}
