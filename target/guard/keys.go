package guard

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// loadKey returns nil for a new key, and refuses a known one that came with other arguments.
func loadKey(ctx context.Context, db Reader, c *Call) (*keyStored, error) {
	var key keyStored
	err := db.QueryRowContext(ctx, "SELECT digest, write_id, result FROM keys WHERE name = $1", c.keyName).Scan(&key.Digest, &key.WriteID, &key.Result)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case key.Digest != c.digest:
		return nil, Refuse(CodeKeyConflict, "the key %q was used with other arguments; a new write needs a new key", c.Key)
	}
	return &key, nil
}

// recall returns the result of an earlier attempt with this key, or nil if none has landed.
func (g *Guard) recall(ctx context.Context, c *Call) (result json.RawMessage, err error) {
	key, err := readFrom(ctx, g.store.reader, func(db Reader) (*keyStored, error) { return loadKey(ctx, db, c) })
	if err != nil || key == nil {
		return nil, storeFailed(err)
	}
	if key.Result != nil {
		c.replayed, c.writeID = true, ""
		return json.RawMessage(*key.Result), nil
	}
	result, err = g.parts.Reconcile(ctx, c, key.WriteID)
	if result != nil {
		c.replayed, c.writeID = true, key.WriteID
	}
	return result, err
}

func (g *Guard) reserve(_ context.Context, c *Call) (writeID string, err error) {
	err = g.store.quick.do(func(l *ledger) error {
		key, err := loadKey(l.ctx, l, c)
		if err != nil {
			return err
		}
		if key != nil {
			writeID = key.WriteID
			return nil
		}
		writeID = rand.Text()
		return l.record(c.Run, &keyStored{Name: c.keyName, Digest: c.digest, WriteID: writeID})
	})
	return writeID, storeFailed(err)
}

// reconcile settles a key with no result from the data itself: its receipt is there or it is not.
func reconcile(ctx context.Context, c *Call, writeID string) (json.RawMessage, error) {
	stored, err := readFrom(ctx, c.tool.db, func(db Reader) (Row, error) { return findReceipt(ctx, db, writeID) })
	if err != nil || stored == nil {
		return nil, readFailed(err, "the record of earlier attempts")
	}
	return plainjson.Marshal(stored)
}

// A Receipt is the data's own record of a write. It commits with the row.
type Receipt struct {
	WriteID string
	Tool    string
	Table   string
	RowID   string
	// Stored is the whole row as the write left it.
	Stored Row
	Undone bool
}

func findReceipt(ctx context.Context, db Reader, writeID string) (Row, error) {
	found, err := documents[Row](ctx, db, "SELECT stored FROM guard_receipts WHERE write_id = $1", writeID)
	return first(found, err, nil)
}

func insertReceipt(ctx context.Context, tx *database.Tx, c *Call, stored Row) error {
	data, err := plainjson.Marshal(stored)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, "INSERT INTO guard_receipts ("+database.QuoteAll(receiptColumns)+") VALUES ($1, $2, $3, $4, $5, $6)",
		c.writeID, c.Run, c.Tool.Name, c.tool.scope.Table, fmt.Sprint(stored["id"]), string(data))
}

// newestFirst lists a run's receipts.
func newestFirst(ctx context.Context, db Reader, runID string) ([]Receipt, error) {
	const query = "SELECT write_id, tool, table_name, row_id, stored, undone FROM guard_receipts WHERE run_id = $1 ORDER BY id DESC"
	return collect(ctx, db, query, []any{runID}, func(rows *sql.Rows) (r Receipt, err error) {
		var stored []byte
		err = rows.Scan(&r.WriteID, &r.Tool, &r.Table, &r.RowID, &stored, &r.Undone)
		if err == nil {
			err = json.Unmarshal(stored, &r.Stored)
		}
		return r, err
	})
}
