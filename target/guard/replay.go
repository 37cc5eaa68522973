package guard

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// Replay rebuilds the store's state from the event log alone, in a scratch database. It returns
// how many events it read, and the tables that came out differently: none, unless something
// has changed the store behind the guard's back.
func (g *Guard) Replay(ctx context.Context) (events int, differing []string, err error) {
	folder, err := os.MkdirTemp("", "guard-replay")
	if err != nil {
		return 0, nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "replay.db")
	scratch, err := database.Open(path, database.Options{Create: true, Relaxed: true, Connections: 1})
	if err != nil {
		return 0, nil, err
	}
	defer scratch.Close()
	if err := scratch.Migrate(ctx, storeSchema(path)); err != nil {
		return 0, nil, err
	}
	differing = []string{}
	err = g.store.reader.Read(ctx, func(actual *database.Tx) error {
		return scratch.Write(ctx, nil, func(rebuilt *database.Tx) error {
			err := eachEvent(ctx, actual, "ORDER BY seq", nil, func(e loggedEvent) error {
				events++
				return e.apply(&ledger{rebuilt, ctx, e.at}, e.runID)
			})
			if err != nil {
				return err
			}
			for _, table := range derivedTables {
				want, errWant := fingerprint(ctx, rebuilt, table)
				got, errGot := fingerprint(ctx, actual, table)
				if err := errors.Join(errWant, errGot); err != nil {
					return err
				}
				if got != want {
					differing = append(differing, table)
				}
			}
			return nil
		})
	})
	return events, differing, err
}

type loggedEvent struct {
	event
	at    time.Time
	runID string
}

func eachEvent(ctx context.Context, db Reader, clause string, args []any, visit func(loggedEvent) error) error {
	return each(ctx, db, "SELECT seq, at, run_id, kind, data FROM events "+clause, args, func(rows *sql.Rows) error {
		var seq, at int64
		var runID, kind, data string
		if err := rows.Scan(&seq, &at, &runID, &kind, &data); err != nil {
			return err
		}
		e, err := newEvent(kind)
		if err == nil {
			err = json.Unmarshal([]byte(data), e)
		}
		if err == nil {
			err = visit(loggedEvent{e, fromMicros(at), runID})
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", seq, err)
		}
		return nil
	})
}

// selectEvents is eachEvent for a clause that picks few.
func selectEvents(ctx context.Context, db Reader, clause string, args ...any) (found []loggedEvent, err error) {
	err = eachEvent(ctx, db, clause, args, func(e loggedEvent) error {
		found = append(found, e)
		return nil
	})
	return found, err
}

func (g *Guard) findEvents(ctx context.Context, clause string, args ...any) ([]loggedEvent, error) {
	return readFrom(ctx, g.store.reader, func(db Reader) ([]loggedEvent, error) { return selectEvents(ctx, db, clause, args...) })
}

// fingerprint does not depend on the order of rows, since the two databases sort text differently.
func fingerprint(ctx context.Context, db Reader, table string) (sum [sha256.Size]byte, err error) {
	err = each(ctx, db, "SELECT * FROM "+table, nil, func(rows *sql.Rows) error {
		row, err := scanRow(rows)
		if err != nil {
			return err
		}
		data, err := json.Marshal(row)
		for i, b := range sha256.Sum256(data) {
			sum[i] += b
		}
		return err
	})
	return sum, err
}

func fromMicros(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
