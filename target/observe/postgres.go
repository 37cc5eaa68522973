package observe

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/database"
)

const (
	// With row_security off, a policy that would hide rows from us is an error, not a blind spot.
	postgresBegin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL row_security = off; SET LOCAL jit = off`

	// Two transactions with the same snapshot see the same rows. A standby's snapshot does not show in full.
	postgresMoment = `SELECT concat_ws(' ', txid_current_snapshot(), pg_postmaster_start_time(), oid,
		CASE WHEN pg_is_in_recovery() THEN clock_timestamp() END) AS moment,
		(SELECT rolsuper FROM pg_roles WHERE rolname = current_user) AS superuser
		FROM pg_database WHERE datname = current_database()`

	postgresTables = `SELECT CASE n.nspname WHEN 'public' THEN '' ELSE n.nspname || '.' END || c.relname AS name,
		format('SELECT * FROM %s %I.%I', CASE c.relkind WHEN 'r' THEN 'ONLY' END, n.nspname, c.relname) || coalesce((
			SELECT ' ORDER BY ' || string_agg(quote_ident(a.attname), ', ' ORDER BY k.place)
			FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
			WHERE i.indrelid = c.oid AND i.indisprimary AND k.place <= i.indnkeyatts AND a.attrelid = c.oid AND a.attnum = k.number
		), '') AS query
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'm') AND c.relispopulated AND NOT c.relispartition
			AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`
)

var ordered = lazy.Regexp(`(?i)\border\s+by\b`)

// The queries for the schema. Each of the first two changes only in a transaction.
var (
	//go:embed postgres/definitions.sql
	postgresDefinitions string
	postgresPasswords   = `SELECT json_build_array('passwords', rolname) AS path, left(md5(rolpassword), 4) AS value
		FROM pg_authid WHERE rolpassword IS NOT NULL`
	//go:embed postgres/counters.sql
	postgresCounters string
	postgresSettings = `SELECT json_build_array('settings', 'system', name) AS path, setting AS value FROM pg_file_settings ORDER BY seqno`
)

// postgres connects for each read, since a connection left open would stop a step from dropping the database.
type postgres struct {
	url  string
	view *view

	// What was read at the last moment.
	moment, value         any
	definitions, counters []any
	schema                map[string]any
}

// transaction is one read.
type transaction struct {
	ctx       context.Context
	conn      *pgconn.PgConn
	superuser bool
}

func (t transaction) query(maker *database.RowMaker, text string) ([]any, error) {
	// This protocol takes one statement, so none can end the read-only transaction and go on.
	return maker.FromPostgres(t.conn.ExecParams(t.ctx, text, nil, nil, nil, nil), !ordered().MatchString(text))
}

// catalog reads a part of the schema, and one more that only a superuser may.
func (t transaction) catalog(public, privileged string) ([]any, error) {
	rows, err := t.query(new(database.RowMaker), public)
	if err == nil && t.superuser {
		var more []any
		more, err = t.query(new(database.RowMaker), privileged)
		rows = append(rows, more...)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	return rows, nil
}

func (p *postgres) read(ctx context.Context) (any, error) {
	conn, err := database.Connect(ctx, p.url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if err := conn.Exec(ctx, postgresBegin).Close(); err != nil {
		return nil, err
	}
	t := transaction{ctx: ctx, conn: conn}
	moment, err := t.query(new(database.RowMaker), postgresMoment)
	if err != nil {
		return nil, err
	}
	t.superuser = moment[0].(map[string]any)["superuser"] == true
	moved := !equal(moment, p.moment)
	p.moment = nil // until this read is whole
	if p.view.query != "" {
		p.value, err = p.readQuery(t) // it may call on more than tables, so it is always run
	} else if moved {
		p.value, err = p.readTables(t)
	}
	if err == nil && moved {
		p.definitions, err = t.catalog(postgresDefinitions, postgresPasswords)
	}
	if err != nil {
		return nil, err
	}
	counters, err := t.catalog(postgresCounters, postgresSettings)
	if err != nil {
		return nil, err
	}
	if moved || !equal(counters, p.counters) {
		p.schema = p.view.schemaOf(p.definitions, counters)
	}
	p.moment, p.counters = moment, counters
	return withSibling{p.value, p.schema}, nil
}

func (p *postgres) readQuery(t transaction) (any, error) {
	described, err := t.conn.Prepare(t.ctx, "", p.view.query, nil)
	if err != nil {
		return nil, err
	}
	if len(described.Fields) == 0 {
		return nil, database.ErrNoColumns
	}
	p.view.rows.Restart()
	return t.query(&p.view.rows, p.view.query)
}

func (p *postgres) readTables(t transaction) (any, error) {
	listed, err := t.query(new(database.RowMaker), postgresTables)
	if err != nil {
		return nil, err
	}
	tables := map[string]any{}
	p.view.rows.Restart()
	for _, row := range listed {
		row := row.(map[string]any)
		if name := conf.AsText(row["name"]); !p.view.skips(name) {
			tables[name], err = t.query(p.view.rowsOf(name), conf.AsText(row["query"]))
			if err != nil {
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	return tables, nil
}
