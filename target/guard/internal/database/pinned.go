package database

import (
	"context"
	"database/sql"
)

// pinnedConn is a SQLite connection that keeps its statements, BEGIN and COMMIT among them.
type pinnedConn struct {
	*sql.Conn
	prepared map[string]*sql.Stmt
}

// statement is nil for a query that does not compile, which then fails when it is run.
func (c *pinnedConn) statement(query string) *sql.Stmt {
	if c.prepared[query] == nil {
		c.prepared[query], _ = c.PrepareContext(context.Background(), numberParameters(query))
	}
	return c.prepared[query]
}

// writePinned needs the turn. After any failure, the next write starts afresh.
func (db *DB) writePinned(fn func(*Tx) error) error {
	ctx := context.Background()
	if db.pinned == nil {
		conn, err := db.pool.Conn(ctx)
		if err != nil {
			return err
		}
		db.pinned = &pinnedConn{conn, map[string]*sql.Stmt{}}
	}
	tx, committed := &Tx{db: db, tx: db.pinned}, false
	defer func() {
		if !committed {
			_ = tx.Exec(ctx, "ROLLBACK") // SQLite may have done so itself
			db.unpin()
		}
	}()
	err := tx.Exec(ctx, "BEGIN IMMEDIATE")
	if err == nil {
		err = fn(tx)
	}
	if err == nil {
		err = tx.Exec(ctx, "COMMIT")
	}
	committed = err == nil
	return err
}

func (db *DB) unpin() {
	if db.pinned == nil {
		return
	}
	for _, statement := range db.pinned.prepared {
		if statement != nil {
			_ = statement.Close() // it can only repeat an earlier failure
		}
	}
	_ = db.pinned.Close()
	db.pinned = nil
}
