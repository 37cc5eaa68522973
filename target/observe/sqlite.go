package observe

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Tables that SQLite keeps for itself are left out, and a virtual table shows as the tables that store it.
const sqliteTables = `SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`

func openSQLite(ctx context.Context, path string) (*sqlite3.Conn, error) {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	if err != nil {
		return nil, err
	}
	conn.SetInterrupt(ctx)
	if err := conn.BusyTimeout(spec.DefaultTimeout); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func execSQLite(ctx context.Context, path, statements string) (any, error) {
	if err := os.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
		return nil, err
	}
	conn, err := openSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := new(rowMaker).fresh().fromSQLite(conn, statements)
	if errors.Is(err, errNoColumns) {
		err = nil
	}
	if err == nil && !conn.GetAutocommit() {
		return nil, errOpenTransaction
	}
	return rows, err
}

// eachResult runs the statements. For each one with columns, it asks start what to do with the rows.
func eachResult(conn *sqlite3.Conn, statements string, start func(columns []string) func(record) error) error {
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

func stepThrough(statement *sqlite3.Stmt, start func([]string) func(record) error) error {
	defer statement.Close()
	columns := make([]string, statement.ColumnCount())
	if len(columns) == 0 {
		return statement.Exec()
	}
	for i := range columns {
		columns[i] = statement.ColumnName(i)
	}
	add := start(columns)
	var row record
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

func (m *rowMaker) fromSQLite(conn *sqlite3.Conn, statements string) ([]any, error) {
	last := m.table(nil)
	err := eachResult(conn, statements, func(columns []string) func(record) error {
		last = m.table(columns)
		return last.add
	})
	if err == nil && last.columns == nil {
		err = errNoColumns
	}
	return last.rows, err
}

// eachTable gives the name of each table, and a query for its rows in the order of their key.
func eachTable(conn *sqlite3.Conn, visit func(name, query string) error) error {
	tables, err := new(rowMaker).fresh().fromSQLite(conn, sqliteTables)
	if err != nil {
		return err
	}
	for _, row := range tables {
		name := conf.AsText(row.(map[string]any)["name"])
		if err := visit(name, "SELECT * FROM "+quoteName(name)+" NOT INDEXED"); err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	return nil
}

func (v *view) ofSQLite(conn *sqlite3.Conn) (any, error) {
	v.rows.fresh()
	if v.query != "" {
		return v.rows.fromSQLite(conn, v.query)
	}
	tables := map[string]any{}
	return tables, eachTable(conn, func(name, query string) (err error) {
		if !v.skips(name) {
			tables[name], err = v.rowsOf(name).fromSQLite(conn, query)
		}
		return err
	})
}

// hashSQLite hashes what a database holds, whatever pages and logs it is spread over.
func hashSQLite(conn *sqlite3.Conn) (any, error) {
	sum := sha256.New()
	hashRows := func(name, query string) error {
		return eachResult(conn, query, func([]string) func(record) error {
			sum.Write(record{0xff}.with(textCell, []byte(name)))
			return func(r record) error {
				_, err := sum.Write(r)
				return err
			}
		})
	}
	err := errors.Join(
		hashRows("", `PRAGMA user_version; PRAGMA application_id;
			SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type, name`),
		eachTable(conn, hashRows))
	return hashText(sum.Sum(nil)), err
}
