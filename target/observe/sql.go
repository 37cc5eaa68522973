package observe

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

var errDatabase = errors.New("a database is sqlite:PATH, or a URL that starts with postgres:// or postgresql://")

// SQLitePath is the path in a database written as sqlite:PATH.
func SQLitePath(db string) (path string, ok bool) {
	path, ok = strings.CutPrefix(db, "sqlite:")
	return strings.TrimPrefix(path, "//"), ok && path != ""
}

func isPostgres(db string) bool {
	return strings.HasPrefix(db, "postgres://") || strings.HasPrefix(db, "postgresql://")
}

func sqlReader(o spec.Observer, scratch *host.Scratch, ignored *filter) (readFunc, error) {
	view := &view{query: string(o.Query), ignored: ignored.wholesale()}
	if path, ok := SQLitePath(string(o.SQL)); ok {
		database := new(sqliteFile)
		return func(ctx context.Context) (any, error) {
			return database.read(ctx, scratch, scratch.Abs(path), view.ofSQLite)
		}, nil
	}
	if isPostgres(string(o.SQL)) {
		return (&postgres{url: string(o.SQL), view: view}).read, nil
	}
	return nil, errDatabase
}

// Exec runs statements, and returns the rows of the last one that has columns.
// A SQLite path is relative to Work, and its database is created if need be.
func Exec(ctx context.Context, s *host.Scratch, db, statements string) (rows any, err error) {
	if path, ok := SQLitePath(db); ok {
		return execSQLite(ctx, s.Abs(path), statements)
	}
	if isPostgres(db) {
		return execPostgres(ctx, db, statements)
	}
	return nil, errDatabase
}

var errOpenTransaction = errors.New("the statements leave a transaction open, so nothing was written: end them with COMMIT")

var errNoColumns = errors.New("the query gives no columns, so it would observe nothing")

// view is what an observer wants of a database: one query, or else every table that it does not skip.
type view struct {
	query string
	// ignored tables are not read and ignored columns not kept, which is far quicker than taking them out.
	ignored *filter
	rows    rowMaker
}

func (v *view) skips(table string) bool { return v.ignored.drops(map[string]any{table: nil}) }

// rowsOf sets the maker to leave out the table's ignored columns.
func (v *view) rowsOf(table string) *rowMaker {
	v.rows.omits = func(column string) bool {
		return v.ignored.drops(map[string]any{table: []any{map[string]any{column: nil}}})
	}
	return &v.rows
}

// record is a row's cells, each as a kind, a length and the bytes.
type record []byte

// The kinds of cell.
const (
	nullCell byte = iota
	textCell
	blobCell
	numberCell
	boolCell
	jsonCell
)

func (r record) with(kind byte, data []byte) record {
	return append(binary.AppendUvarint(append(r, kind), uint64(len(data))), data...)
}

func (r record) object(columns []string, omitted []bool) map[string]any {
	object := make(map[string]any, len(columns))
	for i, column := range columns {
		size, n := binary.Uvarint(r[1:])
		end := 1 + n + int(size)
		if !omitted[i] {
			object[column] = cellValue(r[0], r[1+n:end])
		}
		r = r[end:]
	}
	return object
}

func cellValue(kind byte, data []byte) any {
	switch {
	case kind == nullCell:
		return nil
	case kind == boolCell:
		return string(data) == "t"
	case kind == jsonCell:
		return parsed(string(data))
	case kind == numberCell && json.Valid(data): // NaN and infinities stay text
		return json.Number(data)
	case kind == blobCell && !isText(data) || !utf8.Valid(data):
		return hashOf(data)
	}
	return string(data)
}

// rowMaker turns records into objects. It reuses those of the last read, which saves most of the
// time and memory of reading a large database again, and lets a diff pass over them.
type rowMaker struct {
	last, current map[uint64]map[string]any
	spent         budget
	omits         func(column string) bool
}

var seed = maphash.MakeSeed()

// fresh starts a read.
func (m *rowMaker) fresh() *rowMaker {
	m.last, m.current, m.spent = m.current, make(map[uint64]map[string]any, len(m.current)), budget{}
	return m
}

// table gathers the rows of one result.
type table struct {
	maker   *rowMaker
	columns []string
	omitted []bool
	shape   uint64
	rows    []any
}

func (m *rowMaker) table(names []string) *table {
	var columns []string
	var omitted []bool
	for _, name := range names {
		column := name
		for n := 2; slices.Contains(columns, column); n++ { // a join may repeat a name
			column = fmt.Sprintf("%s_%d", name, n)
		}
		columns, omitted = append(columns, column), append(omitted, m.omits != nil && m.omits(column))
	}
	return &table{maker: m, columns: columns, omitted: omitted, shape: maphash.String(seed, fmt.Sprintf("%q%v", columns, omitted)), rows: []any{}}
}

func (t *table) add(r record) error {
	key := t.shape + maphash.Bytes(seed, r)
	row, known := t.maker.last[key]
	if !known {
		row = r.object(t.columns, t.omitted)
	}
	t.maker.current[key] = row
	t.rows = append(t.rows, row)
	return t.maker.spent.spend(1, MaxRows, "rows", len(r))
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
