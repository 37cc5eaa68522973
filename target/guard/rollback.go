package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// UndoResult is what a rollback did about one write.
type UndoResult string

// A rollback overwrites neither what cannot be undone nor what has changed since.
const (
	Undone        UndoResult = "undone"
	AlreadyUndone UndoResult = "already_undone"
	CannotUndo    UndoResult = "cannot_undo"
	ChangedSince  UndoResult = "changed_since"
	// Unsettled marks a write, or its undo, that was sent and never answered.
	Unsettled UndoResult = "outcome_unknown"
)

// A Rollback is the report of [Guard.Rollback].
type Rollback struct {
	RunID  string        `json:"run_id"`
	By     string        `json:"by"`
	At     time.Time     `json:"at"`
	Writes []UndoneWrite `json:"writes"`
}

// UndoneWrite is one line of a [Rollback]. For a write in another system, Table is empty and ID is
// its [Sent.ID].
type UndoneWrite struct {
	Tool   string     `json:"tool"`
	Table  string     `json:"table"`
	ID     string     `json:"id"`
	Result UndoResult `json:"result"`
	// Reason is why another system did not undo it.
	Reason string `json:"reason,omitempty"`
}

// Left counts the writes that still stand.
func (r Rollback) Left() (count int) {
	for _, write := range r.Writes {
		if write.Result != Undone && write.Result != AlreadyUndone {
			count++
		}
	}
	return count
}

// Rollback takes back one run's writes, the newest first: those to the database in one
// transaction, and then those in other systems. It does not end the run, and it is safe to repeat.
func (g *Guard) Rollback(ctx context.Context, runID, by string) (Rollback, error) {
	report := Rollback{RunID: runID, By: by, At: time.Now().UTC(), Writes: []UndoneWrite{}}
	if _, err := g.Run(ctx, runID); err != nil {
		return report, err
	}
	var failure error
	for _, kind := range g.effects() {
		var writes []UndoneWrite
		writes, failure = kind.undo(ctx, runID)
		report.Writes = append(report.Writes, writes...)
		if failure != nil {
			break
		}
	}
	if failure != nil && len(report.Writes) == 0 {
		return Rollback{}, failure
	}
	g.log.Warn("run rolled back", "run", runID, "by", by, "writes", len(report.Writes), "left", report.Left())
	return report, errors.Join(failure, g.store.durable.do(func(l *ledger) error { return l.record(runID, &rolledBack{Rollback: report}) }))
}

func (e rowEffect) undo(ctx context.Context, runID string) (writes []UndoneWrite, err error) {
	if e.owner == nil {
		return nil, nil
	}
	err = e.owner.Write(ctx, noWrites, func(tx *database.Tx) error {
		receipts, err := e.parts.Undoable(ctx, tx, runID)
		if err != nil {
			return err
		}
		for _, receipt := range receipts {
			result, err := e.undoWrite(ctx, tx, receipt)
			if err != nil {
				return fmt.Errorf("undoing %s on %s %s: %w", receipt.Tool, receipt.Table, receipt.RowID, err)
			}
			writes = append(writes, UndoneWrite{Tool: receipt.Tool, Table: receipt.Table, ID: receipt.RowID, Result: result})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return writes, nil
}

// undoWrite takes back all of a write's changes, or none.
func (e rowEffect) undoWrite(ctx context.Context, tx *database.Tx, receipt Receipt) (UndoResult, error) {
	if receipt.Undone {
		return AlreadyUndone, nil
	}
	entries, err := readFrom(ctx, e.store.reader, func(db Reader) ([]journalEntry, error) {
		return documents[journalEntry](ctx, db, "SELECT data FROM journal WHERE write_id = $1", receipt.WriteID)
	})
	if err != nil || len(entries) == 0 || entries[0].Plan.Irreversible {
		return CannotUndo, err
	}
	rows, err := receipt.rows(entries[0].Plan)
	if err == nil {
		err = tx.Exec(ctx, "SAVEPOINT one_write")
	}
	if err != nil {
		return "", err
	}
	for i, change := range slices.Backward(entries[0].Plan.Changes()) {
		if err := e.undoChange(ctx, tx, change, rows[i]); Code(err) != "" {
			return ChangedSince, tx.Exec(ctx, "ROLLBACK TO one_write")
		} else if err != nil {
			return "", err
		}
	}
	return Undone, cmp.Or(tx.Exec(ctx, "UPDATE guard_receipts SET undone = TRUE WHERE write_id = $1", receipt.WriteID), tx.Exec(ctx, "RELEASE one_write"))
}

var errChanged = Refuse(string(ChangedSince), "it has changed since")

// undoChange refuses unless the row is as the change left it.
func (e rowEffect) undoChange(ctx context.Context, tx *database.Tx, change Plan, left Row) error {
	id := fmt.Sprint(left["id"])
	if err := tx.Hold(ctx, change.Table, id); err != nil {
		return err
	}
	current, err := selectRow(ctx, tx, change.Table, id)
	if change.Delete && Code(err) == CodeNotFound {
		return tx.Restore(ctx, change.Table, change.Prior)
	}
	// An update answers for its own fields, and an insert for the whole row.
	columns := left.columns()
	if change.ID != "" {
		columns = change.Prior.columns()
	}
	if err != nil || change.Delete || !e.parts.Unchanged(left.only(columns), current.only(columns)) {
		return cmp.Or(err, errChanged)
	}
	if change.ID == "" {
		return deleteRow(ctx, tx, change.Table, id)
	}
	_, err = applyChange(ctx, tx, change.Table, Update(id, change.Prior))
	return err
}
