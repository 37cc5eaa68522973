package guard

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
)

var (
	errNoKey  = Refuse(CodeInvalidArguments, "the write has no idempotency key")
	errUndone = Refuse(CodeUndone, "this write landed, and an operator has since rolled it back")
)

func keyName(c *call) string { return c.Run + ":" + c.Tool.Name + ":" + c.Key }

// loadKey returns nil for a new key, and refuses a known one that came with other arguments.
func loadKey(ctx context.Context, db Reader, c *call) (*keyStored, error) {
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
func (g *Guard) recall(ctx context.Context, c *call) (result json.RawMessage, err error) {
	key, err := readFrom(ctx, g.store.reader, func(db Reader) (*keyStored, error) { return loadKey(ctx, db, c) })
	if err != nil || key == nil {
		return nil, storeFailed(err)
	}
	if key.Result != nil {
		if _, err := c.tool.effect.reconcile(ctx, c, key.WriteID); err != nil {
			return nil, err // it may have been undone since
		}
		c.replayed, c.writeID = true, ""
		return json.RawMessage(*key.Result), nil
	}
	result, err = g.parts.Reconcile(ctx, c, key.WriteID)
	if result != nil {
		c.replayed, c.writeID = true, key.WriteID
	}
	return result, err
}

func (g *Guard) reserve(_ context.Context, c *call) (writeID string, err error) {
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
