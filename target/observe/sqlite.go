package observe

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/database"
)

// Tables that SQLite keeps for itself are left out, and a virtual table shows as the tables that store it.
const sqliteTables = `SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`

// Pragmas that say only how the file is stored, such as journal_mode, are left out.
const sqliteSchema = `WITH own AS (SELECT * FROM sqlite_schema WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\')
	SELECT json_array(type || 's', name, 'definition') AS path, sql AS value FROM own WHERE type IN ('table', 'view')
	UNION ALL SELECT json_array(t.type || 's', t.name, iif(o.type = 'index', 'indexes', 'triggers'), o.name), o.sql
		FROM own o JOIN own t ON t.name = o.tbl_name COLLATE NOCASE AND t.type IN ('table', 'view') WHERE o.type IN ('index', 'trigger')
	UNION ALL SELECT json_array('tables', t.name, 'columns', c.name), c.type
		FROM (SELECT name FROM own WHERE type = 'table' AND rootpage > 0 LIMIT -1) t, pragma_table_xinfo(t.name) c
	UNION ALL SELECT json_array('pragmas', 'user_version'), * FROM pragma_user_version
	UNION ALL SELECT json_array('pragmas', 'application_id'), * FROM pragma_application_id`

const sqliteSequences = `SELECT json_array('sequences', name) AS path, seq AS value, name AS owner FROM sqlite_sequence`

// eachTable gives the name of each table, and a query for its rows in the order of their key.
func eachTable(conn *sqlite3.Conn, visit func(name, query string) error) error {
	tables, err := new(database.RowMaker).FromSQLite(conn, sqliteTables)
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
	value, err := v.rowsOfSQLite(conn)
	if err != nil {
		return nil, err
	}
	definitions, err := new(database.RowMaker).FromSQLite(conn, sqliteSchema)
	if err != nil {
		return nil, err
	}
	var sequences []any
	if conn.Exec("SELECT 1 FROM sqlite_sequence") == nil { // it is made with the first table that needs it
		sequences, err = new(database.RowMaker).FromSQLite(conn, sqliteSequences)
	}
	return withSibling{value, v.schemaOf(definitions, sequences)}, err
}

func (v *view) rowsOfSQLite(conn *sqlite3.Conn) (any, error) {
	v.rows.Restart()
	if v.query != "" {
		return v.rows.FromSQLite(conn, v.query)
	}
	tables := map[string]any{}
	return tables, eachTable(conn, func(name, query string) (err error) {
		if !v.skips(name) {
			tables[name], err = v.rowsOf(name).FromSQLite(conn, query)
		}
		return err
	})
}

// hashSQLite hashes what a database holds, whatever pages and logs it is spread over.
func hashSQLite(conn *sqlite3.Conn) (any, error) {
	sum := sha256.New()
	hashRows := func(name, query string) error {
		return database.EachResult(conn, query, func([]string) func(database.Record) error {
			fmt.Fprintf(sum, "\xff%q", name)
			return func(r database.Record) error {
				_, err := sum.Write(r)
				return err
			}
		})
	}
	err := errors.Join(
		hashRows("", `PRAGMA user_version; PRAGMA application_id;
			SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type, name`),
		eachTable(conn, hashRows))
	return content.FormatHash(sum.Sum(nil)), err
}
