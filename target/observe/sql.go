package observe

import (
	"context"
	"hash/maphash"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/database"
)

// SQLKeys is an observer that reads a database.
type SQLKeys struct {
	SQL   conf.Text `conf:"sql" doc:"sqlite:PATH or a PostgreSQL URL, read as table name to rows."`
	Query conf.Text `conf:"query" doc:"With sql: read this query's rows instead."`
}

func (k SQLKeys) source() Source { return Source{Database: k.SQL, Sibling: Schema} }

func (SQLKeys) open(o Observer, t Tools) (readFunc, error) {
	view := &view{query: string(o.Query), unique: t.Unique, ignored: t.ignored.wholesale()}
	if path, ok := database.SQLitePath(string(o.SQL)); ok {
		file := &sqliteFile{look: view.ofSQLite}
		return func(ctx context.Context) (any, error) {
			return file.read(ctx, t.Scratch, t.Scratch.Abs(path))
		}, nil
	}
	if database.IsPostgres(string(o.SQL)) {
		return (&postgres{url: string(o.SQL), view: view}).read, nil
	}
	return nil, database.ErrAddress
}

// view is what an observer wants of a database: one query, or else every table that it does not skip.
type view struct {
	query, unique string
	// ignored tables are not read and ignored columns not kept, which is far quicker than taking them out.
	ignored *filter
	rows    database.RowMaker
}

func (v *view) skips(table string) bool { return v.ignored.drops(map[string]any{table: nil}) }

// rowsOf sets the maker to leave out the table's ignored columns.
func (v *view) rowsOf(table string) *database.RowMaker {
	v.rows.Omits = func(column string) bool {
		return v.ignored.drops(map[string]any{table: []any{map[string]any{column: nil}}})
	}
	return &v.rows
}

var seed = maphash.MakeSeed()

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
