package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// Approve records a yes. It writes nothing: only a live call does, after checking again.
//
// edits, if not empty, is a JSON object of arguments to replace. The edited call must pass the
// tool's schema and checks, and keep its object and key.
func (g *Guard) Approve(ctx context.Context, id int64, by string, edits json.RawMessage) (Approval, error) {
	var edited json.RawMessage
	var plan Plan
	if len(edits) > 0 {
		var err error
		edited, plan, err = g.edit(ctx, id, edits)
		if err != nil {
			return Approval{}, err
		}
	}
	return g.decide(id, by, func(a *Approval) {
		a.Decision = Approved
		a.ExpiresAt = a.At.Add(a.ExpiresAt.Sub(a.RequestedAt))
		if edited != nil {
			a.Edited, a.PlanHash = edited, plan.hash()
			a.show(a.Evidence, plan)
		}
	})
}

// Reject records a no. The agent is told the note.
func (g *Guard) Reject(id int64, by, note string) (Approval, error) {
	return g.decide(id, by, func(a *Approval) { a.Decision, a.Note = Rejected, note })
}

func (g *Guard) decide(id int64, by string, set func(*Approval)) (approval Approval, err error) {
	if by == "" {
		return approval, errNoName
	}
	err = g.store.durable.do(func(l *ledger) (err error) {
		approval, err = loadApproval(l.ctx, l, id)
		if err != nil {
			return err
		}
		if err := g.parts.Undecided(approval); err != nil {
			return err
		}
		approval.By, approval.At = &by, &l.now
		set(&approval)
		return l.record(approval.RunID, &approvalStored{Approval: approval})
	})
	if err == nil {
		g.log.Info("request decided", "run", approval.RunID, "approval", id, "decision", approval.Decision, "by", by)
	}
	return approval, err
}

var errNoName = errors.New("a decision needs the name of the person who made it")

func undecided(a Approval) error {
	switch {
	case a.Decision == Pending:
		return nil
	case a.By == nil:
		return Refuse(CodeAlreadyDecided, "request %d is already %s, and that is final", a.ID, a.Decision)
	}
	return Refuse(CodeAlreadyDecided, "request %d is already %s by %s, and that is final", a.ID, a.Decision, *a.By)
}

// edit returns the new arguments and what they would write, or nil if they are the old ones.
func (g *Guard) edit(ctx context.Context, id int64, edits json.RawMessage) (json.RawMessage, Plan, error) {
	approval, err := g.Approval(ctx, id)
	if err != nil {
		return nil, Plan{}, err
	}
	t := g.tool(approval.Tool)
	if t == nil || t.Tier == Inactive || t.Tier == ReadOnly {
		return nil, Plan{}, fmt.Errorf("this program has no writing tool %s", approval.Tool)
	}
	original, err := t.bind(approval.Arguments)
	if err != nil {
		return nil, Plan{}, err
	}
	var merged map[string]json.RawMessage
	if json.Unmarshal(approval.Arguments, &merged) != nil || json.Unmarshal(edits, &merged) != nil || merged == nil {
		return nil, Plan{}, Refuse(CodeInvalidArguments, "the edits must be a JSON object of arguments")
	}
	arguments, err := plainjson.Marshal(merged)
	if err != nil {
		return nil, Plan{}, err
	}
	edited, err := t.bind(arguments)
	switch {
	case err != nil:
		return nil, Plan{}, err
	case edited.object != original.object || edited.key != original.key:
		return nil, Plan{}, Refuse(CodeInvalidArguments, "an edit cannot change the object or the key")
	case string(edited.arguments) == string(original.arguments):
		return nil, Plan{}, nil
	}
	ctx = context.WithValue(ctx, runKey{}, approval.RunID)
	plan, err := readFrom(ctx, t.db, func(db Reader) (Plan, error) {
		// An edit must not carry an approval over to a record that the approver has not seen.
		before, err := t.plan(ctx, db, original)
		if err != nil || before.hash() != approval.PlanHash {
			return Plan{}, errors.Join(err, Refuse(CodeApprovalStale, "the record has changed since this was requested"))
		}
		if err := edited.check(ctx, db); err != nil {
			return Plan{}, err
		}
		after, err := t.plan(ctx, db, edited)
		if err == nil && (!sameJSON(before.Look, after.Look) || !sameJSON(before.Before, after.Before)) {
			err = Refuse(CodeInvalidArguments, "an edit cannot turn the write to something that was not shown")
		}
		return after, err
	})
	return arguments, plan, err
}
