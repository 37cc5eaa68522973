package database

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Hold keeps every other program, guarded or not, from changing a row until the transaction ends.
func (tx *Tx) Hold(ctx context.Context, table, id string) error {
	if !tx.db.Postgres() {
		return nil
	}
	return tx.Exec(ctx, "SELECT FROM "+Quote(table)+" WHERE id = $1 FOR UPDATE", id)
}

// Referenced reports whether another row's foreign key points at this row. Deleting it would then
// fail or, worse, cascade.
func (tx *Tx) Referenced(ctx context.Context, table, id string) (bool, error) {
	query, name := `SELECT format('"%w" c ON ', m.name) || group_concat(format('p."%w" = c."%w"', COALESCE(k."to", 'id'), k."from"), ' AND ')
		FROM sqlite_schema m, pragma_foreign_key_list(m.name) k
		WHERE m.type = 'table' AND k."table" = $1 COLLATE NOCASE GROUP BY m.name, k.id`, table
	if tx.db.Postgres() {
		query, name = `SELECT format('%s c ON ', k.conrelid::regclass) || string_agg(format('p.%I = c.%I', p.attname, c.attname), ' AND ')
			FROM pg_constraint k, unnest(k.confkey, k.conkey) pair (parent, child), pg_attribute p, pg_attribute c
			WHERE k.contype = 'f' AND k.confrelid = $1::text::regclass
			AND (p.attrelid, p.attnum, c.attrelid, c.attnum) = (k.confrelid, pair.parent, k.conrelid, pair.child) GROUP BY k.oid, k.conrelid`, Quote(table)
	}
	joins, err := tx.texts(ctx, query, name)
	found := false
	for i := 0; i < len(joins) && err == nil && !found; i++ {
		err = tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+Quote(table)+" p JOIN "+joins[i]+" WHERE p.id = $1)", id).Scan(&found)
	}
	return found, err
}

// unreferenced is the context key of the table from which DeleteUnreferenced is deleting.
type unreferenced struct{}

// DeleteUnreferenced deletes a row that is not [Tx.Referenced].
func (tx *Tx) DeleteUnreferenced(ctx context.Context, table, id string) error {
	return tx.Exec(context.WithValue(ctx, unreferenced{}, table), "DELETE FROM "+Quote(table)+" WHERE id = $1", id)
}

// Restore puts a deleted row back, under its id. The database works its generated columns out again.
func (tx *Tx) Restore(ctx context.Context, table string, row map[string]any) error {
	query, name, overriding := "SELECT name FROM pragma_table_xinfo($1) WHERE hidden > 1", table, ""
	if tx.db.Postgres() {
		query, name, overriding = "SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attgenerated <> ''", Quote(table), "OVERRIDING SYSTEM VALUE"
	}
	generated, err := tx.texts(ctx, query, name)
	if err != nil {
		return err
	}
	var columns, marks []string
	var values []any
	for column, value := range row {
		if !slices.Contains(generated, column) {
			columns, values = append(columns, column), append(values, value)
			marks = append(marks, fmt.Sprint("$", len(values)))
		}
	}
	return tx.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) %s VALUES (%s)", Quote(table), QuoteAll(columns), overriding, strings.Join(marks, ", ")), values...)
}

// texts returns the one column that a query selects.
func (tx *Tx) texts(ctx context.Context, query string, args ...any) (all []string, err error) {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, rows.Err()
}
