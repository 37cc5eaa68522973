package database

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"unicode/utf8"

	"github.com/guardproof/guardproof/target/content"
)

// Record is a row's cells, each as a kind, a length and the bytes.
type Record []byte

// The kinds of cell.
const (
	nullCell byte = iota
	textCell
	blobCell
	numberCell
	boolCell
	jsonCell
)

func (r Record) with(kind byte, data []byte) Record {
	return append(binary.AppendUvarint(append(r, kind), uint64(len(data))), data...)
}

func (r Record) object(columns []string, omitted []bool) map[string]any {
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
		return content.Parse(string(data))
	case kind == numberCell && json.Valid(data): // NaN and infinities stay text
		return json.Number(data)
	case kind == blobCell && !content.IsText(data) || !utf8.Valid(data):
		return content.Hash(data)
	}
	return string(data)
}

// RowMaker turns records into objects. It reuses those of the last read, which saves most of the
// time and memory of reading a large database again, and lets a diff pass over them.
type RowMaker struct {
	last, current map[uint64]map[string]any
	spent         content.Budget
	// Columns names the columns of the last result.
	Columns []string
	// Omits, if set, names the columns to leave out.
	Omits func(column string) bool
}

// Restart begins a new read, which may reuse the rows of the last.
func (m *RowMaker) Restart() {
	m.last, m.current, m.spent = m.current, make(map[uint64]map[string]any, len(m.current)), content.Budget{}
}

// table gathers the rows of one result.
type table struct {
	maker   *RowMaker
	columns []string
	omitted []bool
	shape   uint64
	rows    []any
}

func (m *RowMaker) table(names []string) *table {
	var columns []string
	var omitted []bool
	for _, name := range names {
		column := name
		for n := 2; slices.Contains(columns, column); n++ { // a join may repeat a name
			column = fmt.Sprintf("%s_%d", name, n)
		}
		columns, omitted = append(columns, column), append(omitted, m.Omits != nil && m.Omits(column))
	}
	m.Columns = columns
	return &table{maker: m, columns: columns, omitted: omitted, shape: maphash.String(seed, fmt.Sprintf("%q%v", columns, omitted)), rows: []any{}}
}

func (t *table) add(r Record) error {
	key := t.shape + maphash.Bytes(seed, r)
	row, known := t.maker.last[key]
	if !known {
		row = r.object(t.columns, t.omitted)
	}
	if t.maker.current != nil {
		t.maker.current[key] = row
	}
	t.rows = append(t.rows, row)
	return t.maker.spent.Spend(1, content.MaxRows, "rows", len(r))
}

var seed = maphash.MakeSeed()
