package guard

import (
	"context"
	"time"
)

// Progress is what has come of a request for approval so far.
type Progress struct {
	// Waiting is whether a call waits for the answer. Without one, a yes writes nothing until the
	// agent repeats its call.
	Waiting bool
	// Status is that of the write: [NotLanded] until it is made, and "" for a request from a
	// version 1 store, of which only the run's record can tell.
	Status Status
	// Refusal is what the agent's last call was told, if it was refused.
	Refusal *Refusal
}

// Progress says whether the agent still waits for a request, and whether its write has landed.
func (g *Guard) Progress(ctx context.Context, request Approval) (Progress, error) {
	var progress Progress
	var write *writeJournalled
	waitsUntil := map[string]time.Time{} // a call that a crash cut short never ends
	events, err := g.findEvents(ctx, "WHERE run_id = $1 AND object = $2 ORDER BY seq", request.RunID, requestObject(request.ID))
	for _, logged := range events {
		switch e := logged.event.(type) {
		case *approvalStored:
			progress.Status, waitsUntil[e.Call] = NotLanded, logged.at.Add(e.Wait)
		case *callStarted:
			waitsUntil[e.Call] = logged.at.Add(e.Wait)
		case *writeJournalled:
			write = e
		case *callEnded:
			if e.Request == request.ID {
				progress.Refusal = e.Refusal
				delete(waitsUntil, e.Call)
			}
		}
	}
	for _, until := range waitsUntil {
		progress.Waiting = progress.Waiting || time.Now().Before(until)
	}
	if err == nil && write != nil {
		progress.Status, err = g.statusOf(ctx, write.journalEntry)
	}
	return progress, err
}

func (g *Guard) statusOf(ctx context.Context, write journalEntry) (Status, error) {
	if write.Plan.Action != nil {
		sent, err := g.findSent(ctx, write.WriteID)
		return sent.Status, err
	}
	if g.owner == nil {
		return Unknown, nil
	}
	stored, err := readFrom(ctx, g.owner, func(db Reader) (Row, error) { return findReceipt(ctx, db, write.WriteID) })
	switch {
	case Code(err) == CodeUndone:
		return TakenBack, nil
	case err != nil:
		return Unknown, nil //nolint:nilerr // While the data is down, nobody can tell.
	case stored == nil:
		return NotLanded, nil
	}
	return Landed, nil
}
