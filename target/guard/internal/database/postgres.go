package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// maxIdentifier is the length at which PostgreSQL cuts names short.
const maxIdentifier = 63

func openPostgres(source string, options Options) (*sql.DB, error) {
	config, err := pgx.ParseConfig(source)
	if err != nil {
		return nil, err
	}
	if options.Schema != "" {
		config.RuntimeParams["search_path"] = options.Schema
	}
	if options.Relaxed {
		config.RuntimeParams["synchronous_commit"] = "off"
	}
	// A replica that freezes must not hold the others' locks for ever.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint(cmp.Or(options.Idle, time.Minute).Milliseconds())
	pool := stdlib.OpenDB(*config)
	pool.SetMaxOpenConns(options.Connections)
	pool.SetMaxIdleConns(options.Connections)
	return pool, nil
}

func (tx *Tx) lock(ctx context.Context, locks []Lock) error {
	for _, lock := range locks {
		query := "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))"
		if lock.Shared {
			query = "SELECT pg_advisory_xact_lock_shared(hashtextextended($1, 0))"
		}
		if err := tx.Exec(ctx, query, lock.Name); err != nil {
			return err
		}
	}
	return nil
}

// roleName includes the database's name, since all databases of a cluster share their roles.
func roleName(source, credential string) (string, error) {
	config, err := pgx.ParseConfig(source)
	if err != nil {
		return "", err
	}
	role := cmp.Or(config.Database, config.User) + "_" + credential
	if len(role) > maxIdentifier {
		return "", fmt.Errorf("the role name %s is over %d bytes: shorten the credential", role, maxIdentifier)
	}
	return role, nil
}

// grantRole leaves the role with exactly the grant's access to the current schema.
func (tx *Tx) grantRole(ctx context.Context, grant Grant) error {
	name, err := roleName(tx.db.source, grant.Credential)
	if err != nil {
		return err
	}
	var exists bool
	var schema string
	err = tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1), current_schema()", name).Scan(&exists, &schema)
	if err != nil {
		return err
	}
	role, script := Quote(name), ""
	if !exists {
		script = fmt.Sprintf("CREATE ROLE %[1]s NOLOGIN; GRANT %[1]s TO CURRENT_USER;", role)
	}
	script += fmt.Sprintf("GRANT USAGE ON SCHEMA %[1]s TO %[2]s; REVOKE ALL ON ALL TABLES IN SCHEMA %[1]s FROM %[2]s;", Quote(schema), role)
	if len(grant.Select) > 0 {
		script += fmt.Sprintf("GRANT SELECT ON %s TO %s;", QuoteAll(grant.Select), role)
	}
	for verb, tables := range map[string]map[string][]string{"INSERT": grant.Insert, "UPDATE": grant.Update} {
		for table, columns := range tables {
			script += fmt.Sprintf("GRANT %s (%s) ON %s TO %s;", verb, QuoteAll(columns), Quote(table), role)
		}
	}
	if len(grant.Delete) > 0 { // to hold a row takes the right to update some column
		script += fmt.Sprintf("GRANT DELETE, UPDATE (id) ON %s TO %s;", QuoteAll(grant.Delete), role)
	}
	return tx.Exec(ctx, script)
}
