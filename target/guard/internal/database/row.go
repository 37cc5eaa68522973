package database

import (
	"context"
	"fmt"
)

// Hold keeps every other program, guarded or not, from changing a row until the transaction ends.
func (tx *Tx) Hold(ctx context.Context, table, id string) error {
	if !tx.db.Postgres() {
		return nil
	}
	return tx.Exec(ctx, "SELECT FROM "+Quote(table)+" WHERE id = $1 FOR UPDATE", id)
}

// Referenced reports whether another row's foreign key points at this row's id. Deleting it
// would then fail or, worse, cascade.
func (tx *Tx) Referenced(ctx context.Context, table, id string) (bool, error) {
	query, name := `SELECT '"' || m.name || '"', k."from" FROM sqlite_schema m, pragma_foreign_key_list(m.name) k
		WHERE m.type = 'table' AND k."table" = $1 COLLATE NOCASE`, table
	if tx.db.Postgres() {
		query, name = `SELECT c.conrelid::regclass::text, a.attname FROM pg_constraint c
			JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = c.conkey[1]
			WHERE c.contype = 'f' AND c.confrelid = $1::text::regclass`, Quote(table)
	}
	rows, err := tx.QueryContext(ctx, query, name)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	var lookups []string
	for rows.Next() {
		var child, column string
		if err := rows.Scan(&child, &column); err != nil {
			return false, err
		}
		lookups = append(lookups, fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM %s WHERE %s = $1)", child, Quote(column)))
	}
	if err := rows.Err(); err != nil {
		return false, err
	}
	for _, lookup := range lookups {
		var found bool
		if err := tx.QueryRowContext(ctx, lookup, id).Scan(&found); err != nil || found {
			return found, err
		}
	}
	return false, nil
}
