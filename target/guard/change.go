package guard

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// rowEffect changes rows of the database. They commit together with a receipt, so a crash at any
// point leaves all or nothing, and no outcome is unknown.
type rowEffect struct{ *Guard }

// allWrites is shared by every write, so whoever holds it alone knows that none is under way.
const allWrites = "guard/writes"

var noWrites = []database.Lock{{Name: allWrites}}

func (rowEffect) plan(ctx context.Context, db Reader, t *tool, r *request) (Plan, error) {
	asked, err := r.change(ctx, db)
	if err != nil {
		return Plan{}, readFailed(err, "the data")
	}
	var plans []Plan
	for _, change := range append([]Change{asked}, asked.more...) {
		plan := Plan{Table: cmp.Or(change.table, t.scopes[0].Table), Change: Change{ID: change.ID, Fields: change.Fields, Delete: change.Delete}}
		if change.ID != "" || change.Delete {
			plan.Prior, err = priorRow(ctx, db, t, plan.Table, change.ID)
			if err != nil {
				return Plan{}, readFailed(err, "the prior value")
			}
			if !change.Delete {
				plan.Prior = plan.Prior.only(change.Fields.columns())
			}
		}
		if err := plan.validate(t.grant(), plans); err != nil {
			return Plan{}, failed(err, CodeInternalError, "the tool asked for a write that cannot be journalled; nothing was written")
		}
		plans = append(plans, plan)
	}
	whole := plans[0]
	whole.More, whole.Irreversible = append([]Plan(nil), plans[1:]...), t.undo == Irreversible
	return whole, nil
}

// priorRow is a row as a rollback must write it back. SQLite's driver parses the times of a declared
// column, and would not spell them as they were.
func priorRow(ctx context.Context, db Reader, t *tool, table, id string) (Row, error) {
	row, err := selectRow(ctx, db, table, id)
	for column, value := range row {
		if _, parsed := value.(time.Time); parsed && err == nil && !t.db.Postgres() {
			err = db.QueryRowContext(ctx, "SELECT +"+database.Quote(column)+" FROM "+database.Quote(table)+" WHERE id = $1", id).Scan(&value)
			row[column] = value
		}
	}
	return row, err
}

func (rowEffect) mayAsk(context.Context, *call, Plan) error { return nil }

func (p Plan) validate(grant database.Grant, earlier []Plan) error {
	for column := range p.Fields {
		// SQLite's authorizer is told the columns of an update, but not those of an insert.
		if p.ID == "" && (p.Table == receiptTable || !slices.Contains(grant.Insert[p.Table], column)) {
			return Refuse(CodeOutOfScope, "this tool may not set %s.%s; nothing was written", p.Table, column)
		}
	}
	for _, row := range []Row{p.Fields, p.Prior} {
		for column, value := range row {
			if _, binary := value.([]byte); binary {
				return fmt.Errorf("%s.%s is binary, which JSON would not restore exactly", p.Table, column)
			}
		}
	}
	repeated := p.ID != "" && slices.ContainsFunc(earlier, func(other Plan) bool { return other.Table == p.Table && other.ID == p.ID })
	return errors.Join(require(len(p.Fields) > 0 || p.Delete, "the change sets no field"), require(!repeated, "one row is changed twice"))
}

func (e rowEffect) apply(live context.Context, c *call) (result json.RawMessage, err error) {
	locks := []database.Lock{{Name: allWrites, Shared: true}, {Name: "guard/object/" + c.request.object}}
	// Nothing may interrupt a commit, or its outcome would be unknown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(live), storeTimeout)
	defer cancel()
	err = c.tool.db.Write(ctx, locks, func(tx *database.Tx) error {
		stored, err := findReceipt(ctx, tx, c.writeID)
		if err != nil {
			return err
		}
		c.replayed = stored != nil
		if !c.replayed {
			plan, err := e.confirmAndHold(ctx, c, tx)
			if err != nil {
				return err
			}
			if live.Err() != nil {
				return errCancelled
			}
			if err := e.store.durable.do(func(l *ledger) error { return e.journal(l, c, plan) }); err != nil {
				return storeFailed(err)
			}
			stored, err = applyPlan(ctx, tx, c, plan)
			if err != nil {
				return err
			}
		}
		result, err = e.parts.Result(c, stored)
		return err
	})
	return result, failed(err, CodeWriteFailed, "the write was not confirmed; it is safe to retry with the same key")
}

func (e rowEffect) confirmAndHold(ctx context.Context, c *call, tx *database.Tx) (Plan, error) {
	plan, err := e.confirm(ctx, c, tx)
	existing := slices.DeleteFunc(plan.Changes(), func(change Plan) bool { return change.ID == "" })
	if err != nil || len(existing) == 0 || !c.tool.db.Postgres() {
		return plan, err
	}
	// Other programs know nothing of the guard's locks. Hold the rows, and look once more.
	for _, change := range existing {
		if err := tx.Hold(ctx, change.Table, change.ID); err != nil {
			return Plan{}, err
		}
	}
	return e.confirm(ctx, c, tx)
}

// applyPlan makes the changes, and stores the receipt.
func applyPlan(ctx context.Context, tx *database.Tx, c *call, plan Plan) (Row, error) {
	var rows []Row
	for _, change := range plan.Changes() {
		row, err := change.Prior, error(nil)
		if change.Delete {
			err = deleteRow(ctx, tx, change.Table, change.ID)
		} else {
			row, err = applyChange(ctx, tx, change.Table, change.Change)
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	stored := rows[0]
	if len(rows) > 1 {
		stored = Row{"rows": rows}
	}
	data, err := plainjson.Marshal(stored)
	if err != nil {
		return nil, err
	}
	return stored, tx.Exec(ctx, "INSERT INTO guard_receipts ("+database.QuoteAll(receiptColumns)+") VALUES ($1, $2, $3, $4, $5, $6)",
		c.writeID, c.Run, c.Tool.Name, plan.Table, fmt.Sprint(rows[0]["id"]), string(data))
}

// deleteRow refuses a deletion that would fail or, worse, cascade to rows that no journal holds.
func deleteRow(ctx context.Context, tx *database.Tx, table, id string) error {
	referenced, err := tx.Referenced(ctx, table, id)
	if err != nil || referenced {
		return cmp.Or(err, Refuse(CodeReferenced, "other rows refer to %s %s; nothing was written", table, id))
	}
	return tx.DeleteUnreferenced(ctx, table, id)
}

// reconcile asks the data itself: the receipt is there or it is not.
func (rowEffect) reconcile(ctx context.Context, c *call, writeID string) (json.RawMessage, error) {
	stored, err := readFrom(ctx, c.tool.db, func(db Reader) (Row, error) { return findReceipt(ctx, db, writeID) })
	if err != nil || stored == nil {
		return nil, readFailed(err, "the record of earlier attempts")
	}
	return plainjson.Marshal(stored)
}

func (e rowEffect) drain(ctx context.Context) error {
	if e.owner == nil {
		return nil
	}
	return e.owner.Write(ctx, noWrites, func(*database.Tx) error { return nil })
}

// A Receipt is the data's own record of a write. It commits with the rows.
type Receipt struct {
	WriteID string
	Tool    string
	Table   string
	RowID   string
	// Stored is the write's result: the whole row as the write left it.
	Stored Row
	Undone bool
}

// rows lists what each of the plan's changes left.
func (r Receipt) rows(plan Plan) (rows []Row, err error) {
	if len(plan.More) == 0 {
		return []Row{r.Stored}, nil
	}
	err = json.Unmarshal([]byte(display(r.Stored["rows"])), &rows)
	return rows, cmp.Or(err, require(len(rows) == len(plan.More)+1, "the receipt does not fit the journal"))
}

// findReceipt returns what a write stored, or nil if it has not landed.
func findReceipt(ctx context.Context, db Reader, writeID string) (Row, error) {
	found, err := selectReceipts(ctx, db, "write_id = $1", writeID)
	receipt, err := first(found, err, nil)
	if receipt.Undone {
		return nil, errUndone
	}
	return receipt.Stored, readFailed(err, "the record of earlier attempts")
}

func newestFirst(ctx context.Context, db Reader, runID string) ([]Receipt, error) {
	return selectReceipts(ctx, db, "run_id = $1", runID)
}

func selectReceipts(ctx context.Context, db Reader, where string, args ...any) ([]Receipt, error) {
	query := "SELECT write_id, tool, table_name, row_id, stored, undone FROM guard_receipts WHERE " + where + " ORDER BY id DESC"
	return collect(ctx, db, query, args, func(rows *sql.Rows) (r Receipt, err error) {
		err = rows.Scan(&r.WriteID, &r.Tool, &r.Table, &r.RowID, jsonColumn{&r.Stored}, &r.Undone)
		return r, err
	})
}
