package guard

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// A Reader queries the database, in a transaction, under a tool's credential.
// Parameters are $1, $2 and so on, on both databases.
type Reader interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// A Row maps column names to values: strings, numbers, booleans, times or nil.
type Row map[string]any

// UnmarshalJSON keeps integers exact.
func (r *Row) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode((*map[string]any)(r)); err != nil {
		return err
	}
	for column, value := range *r {
		if number, ok := value.(json.Number); ok {
			var err error
			(*r)[column], err = number.Int64()
			if err != nil {
				(*r)[column], err = number.Float64()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Row) columns() []string { return slices.Sorted(maps.Keys(r)) }

func (r Row) only(columns []string) Row {
	part := Row{}
	for _, column := range columns {
		part[column] = r[column]
	}
	return part
}

// Rows returns all that a query selects.
func Rows(ctx context.Context, db Reader, query string, args ...any) ([]Row, error) {
	return collect(ctx, db, query, args, scanRow)
}

func scanRow(rows *sql.Rows) (Row, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = &values[i]
	}
	if err := rows.Scan(values...); err != nil {
		return nil, err
	}
	row := make(Row, len(columns))
	for i, column := range columns {
		row[column] = values[i]
		if data, isBytes := values[i].([]byte); isBytes {
			types, err := rows.ColumnTypes()
			if err != nil {
				return nil, err
			}
			if types[i].ScanType() == reflect.TypeFor[string]() { // PostgreSQL's JSON and XML
				row[column] = string(data)
			}
		}
	}
	return row, nil
}

// One returns the first row that a query selects, or refuses with not_found.
func One(ctx context.Context, db Reader, query string, args ...any) (Row, error) {
	rows, err := Rows(ctx, db, query, args...)
	return first(rows, err, Refuse(CodeNotFound, "there is no such record"))
}

func collect[T any](ctx context.Context, db Reader, query string, args []any, scan func(*sql.Rows) (T, error)) ([]T, error) {
	all := []T{}
	err := each(ctx, db, query, args, func(rows *sql.Rows) error {
		item, err := scan(rows)
		all = append(all, item)
		return err
	})
	return all, err
}

func each(ctx context.Context, db Reader, query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// documents decodes the one JSON column that a query selects.
func documents[T any](ctx context.Context, db Reader, query string, args ...any) ([]T, error) {
	return collect(ctx, db, query, args, func(rows *sql.Rows) (item T, err error) {
		err = rows.Scan(jsonColumn{&item})
		return item, err
	})
}

// jsonColumn decodes a column of JSON text as it is scanned.
type jsonColumn struct{ into any }

func (c jsonColumn) Scan(text any) error { return json.Unmarshal(fmt.Appendf(nil, "%s", text), c.into) }

func selectRow(ctx context.Context, db Reader, table, id string) (Row, error) {
	return One(ctx, db, "SELECT * FROM "+database.Quote(table)+" WHERE id = $1", id)
}

// applyChange writes one row and reads it back, so that the work of defaults and triggers shows.
func applyChange(ctx context.Context, db Reader, table string, change Change) (Row, error) {
	columns := change.Fields.columns()
	var marks []string
	var values []any
	for i, column := range columns {
		marks, values = append(marks, fmt.Sprint("$", i+1)), append(values, change.Fields[column])
	}
	query := "INSERT INTO %s (%s) VALUES (%s) RETURNING id"
	if change.ID != "" {
		values = append(values, change.ID)
		query = "UPDATE %s SET (%s) = (%s) WHERE id = $" + strconv.Itoa(len(values)) + " RETURNING id"
		if len(columns) == 1 {
			query = "UPDATE %s SET %s = %s WHERE id = $2 RETURNING id"
		}
	}
	row, err := One(ctx, db, fmt.Sprintf(query, database.Quote(table), database.QuoteAll(columns), strings.Join(marks, ", ")), values...)
	if err != nil {
		return nil, err
	}
	return selectRow(ctx, db, table, fmt.Sprint(row["id"]))
}

func sameJSON(a, b any) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// first is the first thing that a query found, or else the error for none.
func first[T any](found []T, err, none error) (T, error) {
	if err != nil || len(found) == 0 {
		return *new(T), cmp.Or(err, none)
	}
	return found[0], nil
}
