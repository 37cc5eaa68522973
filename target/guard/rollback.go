package guard

import (
	"context"
	"fmt"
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
)

// A Rollback is the report of [Guard.Rollback].
type Rollback struct {
	RunID  string        `json:"run_id"`
	By     string        `json:"by"`
	At     time.Time     `json:"at"`
	Writes []UndoneWrite `json:"writes"`
}

// UndoneWrite is one line of a [Rollback].
type UndoneWrite struct {
	Tool   string     `json:"tool"`
	Table  string     `json:"table"`
	ID     string     `json:"id"`
	Result UndoResult `json:"result"`
}

// Left counts the writes that still stand.
func (r Rollback) Left() (count int) {
	for _, write := range r.Writes {
		if write.Result == CannotUndo || write.Result == ChangedSince {
			count++
		}
	}
	return count
}

// Rollback takes back one run's writes, the newest first, in one transaction. It does not end
// the run, and it is safe to repeat.
func (g *Guard) Rollback(ctx context.Context, runID, by string) (Rollback, error) {
	report := Rollback{RunID: runID, By: by, At: time.Now().UTC(), Writes: []UndoneWrite{}}
	if _, err := g.Run(ctx, runID); err != nil {
		return report, err
	}
	err := g.owner.Write(ctx, noWrites, func(tx *database.Tx) error {
		receipts, err := g.parts.Undoable(ctx, tx, runID)
		if err != nil {
			return err
		}
		for _, receipt := range receipts {
			result, err := g.undo(ctx, tx, receipt)
			if err != nil {
				return fmt.Errorf("undoing %s on %s %s: %w", receipt.Tool, receipt.Table, receipt.RowID, err)
			}
			report.Writes = append(report.Writes, UndoneWrite{receipt.Tool, receipt.Table, receipt.RowID, result})
		}
		return nil
	})
	if err != nil {
		return Rollback{}, err
	}
	g.log.Warn("run rolled back", "run", runID, "by", by, "writes", len(report.Writes), "left", report.Left())
	return report, g.store.durable.do(func(l *ledger) error { return l.record(runID, &rolledBack{Rollback: report}) })
}

func (g *Guard) undo(ctx context.Context, tx *database.Tx, receipt Receipt) (UndoResult, error) {
	if receipt.Undone {
		return AlreadyUndone, nil
	}
	entries, err := readFrom(ctx, g.store.reader, func(db Reader) ([]journalEntry, error) {
		return documents[journalEntry](ctx, db, "SELECT data FROM journal WHERE write_id = $1", receipt.WriteID)
	})
	if err != nil || len(entries) == 0 || entries[0].Plan.Irreversible {
		return CannotUndo, err
	}
	plan := entries[0].Plan
	if err := tx.Hold(ctx, receipt.Table, receipt.RowID); err != nil {
		return "", err
	}
	current, err := selectRow(ctx, tx, receipt.Table, receipt.RowID)
	if Code(err) == CodeNotFound {
		return ChangedSince, nil
	} else if err != nil {
		return "", err
	}
	// An update answers for its own fields, and an insert for the whole row.
	columns := receipt.Stored.columns()
	if plan.ID != "" {
		columns = plan.Prior.columns()
	}
	if !g.parts.Unchanged(receipt.Stored.only(columns), current.only(columns)) {
		return ChangedSince, nil
	}
	if plan.ID != "" {
		_, err = applyChange(ctx, tx, receipt.Table, Change{receipt.RowID, plan.Prior})
	} else {
		var referenced bool
		referenced, err = tx.Referenced(ctx, receipt.Table, receipt.RowID)
		if referenced || err != nil {
			return ChangedSince, err
		}
		err = tx.Exec(ctx, "DELETE FROM "+database.Quote(receipt.Table)+" WHERE id = $1", receipt.RowID)
	}
	if err != nil {
		return "", err
	}
	return Undone, tx.Exec(ctx, "UPDATE guard_receipts SET undone = TRUE WHERE write_id = $1", receipt.WriteID)
}
