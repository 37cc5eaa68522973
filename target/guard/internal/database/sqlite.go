package database

import (
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

const busyTimeout = 20 * time.Second

func openSQLite(path string, options Options, grant *Grant) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query := "_txlock=deferred&mode=rw"
	if options.Create {
		query += "c"
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	pool, err := driver.Open(address.String(), func(conn *sqlite3.Conn) error {
		settings := "PRAGMA foreign_keys = on; PRAGMA synchronous = full"
		if options.Relaxed {
			// A checkpoint waits for the disk while every call waits for it, so make them rarer.
			settings = "PRAGMA foreign_keys = on; PRAGMA synchronous = normal; PRAGMA wal_autocheckpoint = 8000"
		}
		if err := errors.Join(conn.BusyTimeout(busyTimeout), conn.Exec(settings)); err != nil {
			return err
		}
		if grant != nil {
			return conn.SetAuthorizer(grant.authorizer(conn))
		}
		if options.Create {
			return useWAL(conn)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(options.Connections)
	pool.SetMaxIdleConns(options.Connections)
	return pool, nil
}

// useWAL retries, since SQLite skips its busy handler when two processes change the mode at once.
func useWAL(conn *sqlite3.Conn) error {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		err := conn.Exec("PRAGMA journal_mode = wal")
		if !errors.Is(err, sqlite3.BUSY) || time.Since(start) > busyTimeout {
			return err
		}
	}
}

func (g *Grant) authorizer(conn *sqlite3.Conn) func(sqlite3.AuthorizerActionCode, string, string, string, string) sqlite3.AuthorizerReturnCode {
	return func(action sqlite3.AuthorizerActionCode, table, column, _, view string) sqlite3.AuthorizerReturnCode {
		// SQLite asks about the actions of foreign keys even if they will touch no row. Unlike triggers, they have no name.
		from, deleting := conn.GetInterrupt().Value(unreferenced{}).(string)
		if deleting && view == "" && slices.Contains(g.Delete, from) || g.allows(action, table, column, view) {
			return sqlite3.AUTH_OK
		}
		return sqlite3.AUTH_DENY
	}
}

func (g *Grant) allows(action sqlite3.AuthorizerActionCode, table, column, view string) (allowed bool) {
	deletes := len(g.Delete) > 0 // and so must find out what refers to a row
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_TRANSACTION, sqlite3.AUTH_FUNCTION, sqlite3.AUTH_RECURSIVE:
		allowed = true
	case sqlite3.AUTH_PRAGMA:
		allowed = table == "query_only" || deletes && table == "foreign_key_list" // the driver asks the first on connecting
	case sqlite3.AUTH_READ:
		allowed = slices.Contains(g.Select, table) || slices.Contains(g.Select, view) ||
			deletes && (table == "sqlite_master" || table == "pragma_foreign_key_list")
	case sqlite3.AUTH_DELETE:
		allowed = slices.Contains(g.Delete, table)
	case sqlite3.AUTH_INSERT:
		allowed = len(g.Insert[table]) > 0
	case sqlite3.AUTH_UPDATE:
		allowed = slices.Contains(g.Update[table], column)
	default:
	}
	return allowed
}

// numberParameters turns $2 into ?2 outside string literals. SQLite would take $2 as a name,
// and number it by where it first appears.
func numberParameters(query string) string {
	text, quoted := []byte(query), false
	for i, char := range text {
		switch {
		case char == '\'':
			quoted = !quoted
		case char == '$' && !quoted && i+1 < len(text) && '0' <= text[i+1] && text[i+1] <= '9':
			text[i] = '?'
		}
	}
	return string(text)
}
