package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// An Outlook is a request for approval, held against the data as it is now.
type Outlook struct {
	// Refusal is what the write would be told if it were made now, or nil.
	Refusal *Refusal
	// Write is the plan with the values that it would now replace, or nil if there is none.
	Write *Plan
	// Evidence is the request's reads, made again. A read that costs money is left out.
	Evidence []Evidence
}

// Outlook runs a request's checks, plan and reads again. It writes nothing, and needs the
// tools. With an error, it returns as much as it found out.
func (g *Guard) Outlook(ctx context.Context, request Approval) (outlook Outlook, err error) {
	defer recoverInto(&err)
	t := g.tool(request.Tool)
	if t == nil || t.Tier == Inactive || t.Tier == ReadOnly {
		return outlook, fmt.Errorf("this program has no writing tool %s", request.Tool)
	}
	if t.relay != nil && request.Write.Look == nil {
		return outlook, nil // with nothing to read, the other server is left alone
	}
	bound, err := t.bind(request.Arguments)
	if err != nil {
		return outlook, err
	}
	ctx = context.WithValue(ctx, runKey{}, request.RunID)
	_, err = readFrom(ctx, t.db, func(db Reader) (struct{}, error) {
		checked := bound.check(ctx, db)
		plan, planned := t.plan(ctx, db, bound)
		if planned == nil {
			outlook.Write = &plan
		}
		if planned == nil && plan.hash() != request.PlanHash {
			planned = Refuse(CodeApprovalStale, "the record has changed since this was requested")
		}
		return struct{}{}, cmp.Or(checked, planned)
	})
	outlook.Refusal, _ = errors.AsType[*Refusal](readFailed(err, "the data"))
	if t.relay != nil {
		if plan := outlook.Write; plan != nil && plan.Look != nil {
			outlook.Evidence = []Evidence{{plan.Look.Name, time.Now().UTC(), plan.Before}}
		}
		return outlook, nil
	}
	for _, then := range request.Evidence {
		if reader := g.tool(then.Tool); reader != nil && reader.Tier == ReadOnly && reader.cost == 0 {
			now, err := g.readAgain(ctx, reader, request, then.At)
			if err != nil {
				return outlook, fmt.Errorf("%s could not be read again: %w", then.Tool, err)
			}
			outlook.Evidence = append(outlook.Evidence, now)
		}
	}
	return outlook, nil
}

// readAgain repeats the read of the request's object that ended at that time.
func (g *Guard) readAgain(ctx context.Context, t *tool, request Approval, at time.Time) (Evidence, error) {
	var call string
	ended, err := g.findEvents(ctx, "WHERE run_id = $1 AND object = $2 AND at = $3", request.RunID, request.Object, at.UnixMicro())
	for _, e := range ended {
		if read, ok := e.event.(*callEnded); ok && read.Tool == t.Name {
			call = read.Call
		}
	}
	const ofCall = "WHERE run_id = $1 AND object = '' AND kind = 'call_started' AND data LIKE $2 ORDER BY seq DESC LIMIT 1"
	found, errFound := g.findEvents(ctx, ofCall, request.RunID, `{"call":"`+call+`"%`)
	started, err := first(found, cmp.Or(err, errFound), errors.New("the log has no such read"))
	if err != nil {
		return Evidence{}, err
	}
	bound, err := t.bind(started.event.(*callStarted).Arguments)
	if err != nil {
		return Evidence{}, err
	}
	value, err := readFrom(ctx, t.db, func(db Reader) (any, error) { return bound.read(ctx, db) })
	if err != nil {
		return Evidence{}, err
	}
	result, err := plainjson.Marshal(value)
	return Evidence{t.Name, time.Now().UTC(), result}, err
}
