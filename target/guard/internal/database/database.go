// Package database hides what differs between SQLite and PostgreSQL: connections, locks,
// credentials and migrations. Queries use $1-style parameters on both.
package database

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"time"

	"github.com/guardproof/guardproof/internal/lists"
)

// IsPostgres tells a PostgreSQL URL from the path of a SQLite file.
func IsPostgres(source string) bool {
	return strings.HasPrefix(source, "postgres://") || strings.HasPrefix(source, "postgresql://")
}

// Options shape a pool of connections.
type Options struct {
	// Schema is the PostgreSQL schema that unqualified names refer to.
	Schema string
	// Create lets a missing SQLite file be made.
	Create bool
	// Relaxed commits survive the death of the process, but do not wait for the disk.
	Relaxed bool
	// Prepare keeps statements compiled. It suits a fixed set of queries.
	Prepare bool
	// Pinned has SQLite's writes keep one connection, which makes a small transaction much cheaper.
	Pinned bool
	// Connections is the size of the pool.
	Connections int
	// Idle is how long PostgreSQL lets a transaction do nothing. The default is a minute.
	Idle time.Duration
}

// DB is a pool of connections under one credential.
type DB struct {
	pool     *sql.DB
	source   string
	options  Options
	role     string
	writer   bool          // its grant allows writes, which Read must then prevent
	borrowed bool          // the pool belongs to another DB
	turn     chan struct{} // SQLite has one writer, and a queue here is fairer than its retries
	pinned   *pinnedConn   // opened by the first write, and guarded by turn
	prepared sync.Map      // query to *sql.Stmt
}

// Open returns a pool that connects on first use.
func Open(source string, options Options) (*DB, error) {
	db := &DB{source: source, options: options, turn: make(chan struct{}, 1)}
	var err error
	if db.Postgres() {
		db.pool, err = openPostgres(source, options)
	} else {
		db.pool, err = openSQLite(source, options, nil)
	}
	return db, err
}

// Postgres reports whether the database is PostgreSQL.
func (db *DB) Postgres() bool { return IsPostgres(db.source) }

// Close ends the pool's connections.
func (db *DB) Close() error {
	if db.borrowed {
		return nil
	}
	if db.options.Pinned {
		db.turn <- struct{}{}
		defer func() { <-db.turn }()
		db.unpin()
	}
	return db.pool.Close()
}

// Tx is a transaction.
type Tx struct {
	db         *DB
	tx         querier
	unprepared []string
}

type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Read runs fn on one snapshot, and keeps nothing.
func (db *DB) Read(ctx context.Context, fn func(*Tx) error) error {
	options := sql.TxOptions{ReadOnly: db.writer}
	if db.Postgres() {
		options.Isolation = sql.LevelRepeatableRead
	}
	return db.transact(ctx, &options, fn, (*sql.Tx).Rollback)
}

// A Lock keeps out other transactions that name it. SQLite has one writer at a time, which
// is as strong as every lock at once.
type Lock struct {
	Name   string
	Shared bool
}

// Write takes the locks in order, runs fn, and commits unless fn fails.
func (db *DB) Write(ctx context.Context, locks []Lock, fn func(*Tx) error) error {
	// Under read committed, each statement sees what the last holder of the lock wrote.
	options := sql.TxOptions{Isolation: sql.LevelReadCommitted}
	if !db.Postgres() {
		options.Isolation = sql.LevelSerializable
		select {
		case db.turn <- struct{}{}:
			defer func() { <-db.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if db.options.Pinned {
			return db.writePinned(fn)
		}
	}
	return db.transact(ctx, &options, func(tx *Tx) error {
		if db.Postgres() {
			if err := tx.lock(ctx, locks); err != nil {
				return err
			}
		}
		return fn(tx)
	}, (*sql.Tx).Commit)
}

// Holding runs fn while it holds the locks, which a process loses when it dies. ctx ends only the
// wait for them. An error means that fn did not run.
func (db *DB) Holding(ctx context.Context, locks []Lock, fn func()) error {
	held, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	detach, ran := context.AfterFunc(ctx, cancel), false
	err := db.Write(held, locks, func(*Tx) error {
		if !detach() {
			return ctx.Err()
		}
		ran = true
		fn()
		return nil
	})
	if ran {
		return nil
	}
	return err
}

func (db *DB) transact(ctx context.Context, options *sql.TxOptions, fn func(*Tx) error, end func(*sql.Tx) error) error {
	inner, err := db.pool.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer inner.Rollback() //nolint:errcheck // It matters only when fn has failed or panicked.
	tx := &Tx{db: db, tx: inner}
	if db.role != "" {
		if err := tx.Exec(ctx, "SET LOCAL ROLE "+Quote(db.role)); err != nil {
			return err
		}
	}
	if err := fn(tx); err != nil {
		return err
	}
	if err := end(inner); err != nil {
		return err
	}
	// Preparing takes a connection from the pool, so it waits until the transaction has let go of its own.
	for _, query := range tx.unprepared {
		if _, known := db.prepared.Load(query); known {
			continue
		}
		if statement, err := db.pool.PrepareContext(ctx, db.translate(query)); err == nil {
			db.prepared.Store(query, statement)
		}
	}
	return nil
}

func (db *DB) translate(query string) string {
	if db.Postgres() {
		return query
	}
	return numberParameters(query)
}

// statement is the compiled form of query, or nil. The PostgreSQL driver keeps its own.
func (tx *Tx) statement(ctx context.Context, query string) *sql.Stmt {
	if pinned, ok := tx.tx.(*pinnedConn); ok {
		return pinned.statement(query)
	}
	if !tx.db.options.Prepare || tx.db.Postgres() {
		return nil
	}
	if statement, ok := tx.db.prepared.Load(query); ok {
		return tx.tx.(*sql.Tx).StmtContext(ctx, statement.(*sql.Stmt))
	}
	tx.unprepared = append(tx.unprepared, query)
	return nil
}

// Exec runs a statement that returns no rows.
func (tx *Tx) Exec(ctx context.Context, query string, args ...any) (err error) {
	if statement := tx.statement(ctx, query); statement != nil {
		_, err = statement.ExecContext(ctx, args...)
	} else {
		_, err = tx.tx.ExecContext(ctx, tx.db.translate(query), args...)
	}
	return err
}

// QueryContext is as in database/sql.
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := tx.statement(ctx, query); statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return tx.tx.QueryContext(ctx, tx.db.translate(query), args...)
}

// QueryRowContext is as in database/sql.
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if statement := tx.statement(ctx, query); statement != nil {
		return statement.QueryRowContext(ctx, args...)
	}
	return tx.tx.QueryRowContext(ctx, tx.db.translate(query), args...)
}

// Quote makes a name safe to use as an identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteAll quotes names and joins them with commas.
func QuoteAll(names []string) string { return strings.Join(lists.Map(names, Quote), ", ") }
