// Package database runs SQL in SQLite and PostgreSQL, and gives rows as JSON values. It may change.
package database

import (
	"context"
	"errors"
	"strings"

	"github.com/guardproof/guardproof/target/host"
)

// ErrAddress is a database of no known kind.
var ErrAddress = errors.New("a database is sqlite:PATH, or a URL that starts with postgres:// or postgresql://")

// SQLitePath is the path in a database written as sqlite:PATH.
func SQLitePath(db string) (path string, ok bool) {
	path, ok = strings.CutPrefix(db, "sqlite:")
	return strings.TrimPrefix(path, "//"), ok && path != ""
}

// IsPostgres reports whether the database is a PostgreSQL URL.
func IsPostgres(db string) bool {
	return strings.HasPrefix(db, "postgres://") || strings.HasPrefix(db, "postgresql://")
}

// Exec runs statements, and returns the rows of the last one that has columns.
// A SQLite path is relative to Work, and its database is created if need be.
func Exec(ctx context.Context, s *host.Scratch, db, statements string) (rows any, err error) {
	if path, ok := SQLitePath(db); ok {
		return execSQLite(ctx, s.Abs(path), statements)
	}
	if IsPostgres(db) {
		return execPostgres(ctx, db, statements)
	}
	return nil, ErrAddress
}

var errOpenTransaction = errors.New("the statements leave a transaction open, so nothing was written: end them with COMMIT")

// ErrNoColumns is a statement where a query is needed.
var ErrNoColumns = errors.New("the query gives no columns, so it would observe nothing")
