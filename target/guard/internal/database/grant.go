package database

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"
)

// A Grant is all that one credential may do.
type Grant struct {
	Credential     string
	Select         []string            // tables and views
	Insert, Update map[string][]string // table to columns
	Delete         []string
}

// As returns the same database, held to a grant: by a role on PostgreSQL, where Install must
// have made it, and by an authorizer on SQLite.
func (db *DB) As(grant Grant) (*DB, error) {
	limited := &DB{source: db.source, options: db.options, turn: db.turn, writer: len(grant.Insert)+len(grant.Update) > 0}
	limited.options.Create = false
	var err error
	if db.Postgres() {
		limited.pool, limited.borrowed = db.pool, true
		limited.role, err = roleName(db.source, grant.Credential)
	} else {
		limited.pool, err = openSQLite(db.source, limited.options, &grant)
	}
	return limited, err
}

// Install creates or updates the roles behind the grants.
func (db *DB) Install(ctx context.Context, grants []Grant) error {
	if !db.Postgres() {
		return nil
	}
	return db.Write(ctx, schemaLock, func(tx *Tx) error {
		for _, grant := range grants {
			if err := tx.grantRole(ctx, grant); err != nil {
				return fmt.Errorf("granting %s: %w", grant.Credential, err)
			}
		}
		return nil
	})
}

// Denied reports whether the database stopped a statement for overstepping its credential, or
// for writing where it may only read.
func Denied(err error) bool {
	const insufficientPrivilege, readOnlyTransaction = "42501", "25006"
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause.Code == insufficientPrivilege || cause.Code == readOnlyTransaction
	}
	return errors.Is(err, sqlite3.AUTH) || errors.Is(err, sqlite3.READONLY)
}
