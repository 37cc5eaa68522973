package database

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"
)

// OpenSQLite opens a database, or creates it. ctx interrupts its statements.
func OpenSQLite(ctx context.Context, path string) (*sqlite3.Conn, error) {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	if err != nil {
		return nil, err
	}
	conn.SetInterrupt(ctx)
	if err := errors.Join(conn.BusyTimeout(30*time.Second), fts5.Register(conn), rtree.Register(conn)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func execSQLite(ctx context.Context, path, statements string) (any, error) {
	if err := os.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
		return nil, err
	}
	conn, err := OpenSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := new(RowMaker).FromSQLite(conn, statements)
	if errors.Is(err, ErrNoColumns) {
		err = nil
	}
	if err == nil && !conn.GetAutocommit() {
		return nil, errOpenTransaction
	}
	return rows, err
}

// EachResult runs the statements. For each one with columns, it asks start what to do with the rows.
func EachResult(conn *sqlite3.Conn, statements string, start func(columns []string) func(Record) error) error {
	for strings.TrimSpace(statements) != "" {
		statement, rest, err := conn.Prepare(statements)
		if err != nil || statement == nil {
			return err
		}
		if err := stepThrough(statement, start); err != nil {
			return err
		}
		statements = rest
	}
	return nil
}

func stepThrough(statement *sqlite3.Stmt, start func([]string) func(Record) error) error {
	defer statement.Close()
	columns := make([]string, statement.ColumnCount())
	if len(columns) == 0 {
		return statement.Exec()
	}
	for i := range columns {
		columns[i] = statement.ColumnName(i)
	}
	add := start(columns)
	var row Record
	var digits [32]byte
	for statement.Step() {
		row = row[:0]
		for i := range columns {
			switch statement.ColumnType(i) {
			case sqlite3.INTEGER:
				row = row.with(numberCell, strconv.AppendInt(digits[:0], statement.ColumnInt64(i), 10))
			case sqlite3.FLOAT:
				row = row.with(numberCell, strconv.AppendFloat(digits[:0], statement.ColumnFloat(i), 'f', -1, 64))
			case sqlite3.TEXT:
				row = row.with(textCell, statement.ColumnRawText(i))
			case sqlite3.BLOB:
				row = row.with(blobCell, statement.ColumnRawBlob(i))
			default:
				row = row.with(nullCell, nil)
			}
		}
		if err := add(row); err != nil {
			return err
		}
	}
	return statement.Err()
}

// FromSQLite runs statements, and returns the rows of the last one that has columns.
func (m *RowMaker) FromSQLite(conn *sqlite3.Conn, statements string) ([]any, error) {
	last := m.table(nil)
	err := EachResult(conn, statements, func(columns []string) func(Record) error {
		last = m.table(columns)
		return last.add
	})
	if err == nil && last.columns == nil {
		err = ErrNoColumns
	}
	return last.rows, err
}
