package observe

import (
	"context"
	"fmt"
	"regexp"
	"sync"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/database"
)

const (
	// With row_security off, a policy that would hide rows from us is an error, not a blind spot.
	postgresBegin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL row_security = off`

	// Two transactions with the same snapshot see the same rows. A standby's snapshot does not show in full.
	postgresMoment = `SELECT concat_ws(' ', txid_current_snapshot(), pg_postmaster_start_time(), oid,
		CASE WHEN pg_is_in_recovery() THEN clock_timestamp() END) AS moment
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

var ordered = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\border\s+by\b`) })

// postgres connects for each read, since a connection left open would stop a step from dropping the database.
type postgres struct {
	url    string
	view   *view
	moment any
	value  any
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
	query := func(maker *database.RowMaker, text string) ([]any, error) {
		// This protocol takes one statement, so none can end the read-only transaction and go on.
		return maker.FromPostgres(conn.ExecParams(ctx, text, nil, nil, nil, nil), !ordered().MatchString(text))
	}
	if p.view.query != "" {
		p.view.rows.Restart()
		described, err := conn.Prepare(ctx, "", p.view.query, nil)
		if err != nil {
			return nil, err
		}
		if len(described.Fields) == 0 {
			return nil, database.ErrNoColumns
		}
		return query(&p.view.rows, p.view.query)
	}
	moment, err := query(new(database.RowMaker), postgresMoment)
	if err != nil {
		return nil, err
	}
	if equal(moment, p.moment) {
		return p.value, nil
	}
	listed, err := query(new(database.RowMaker), postgresTables)
	if err != nil {
		return nil, err
	}
	tables := map[string]any{}
	p.view.rows.Restart()
	for _, row := range listed {
		row := row.(map[string]any)
		if name := conf.AsText(row["name"]); !p.view.skips(name) {
			tables[name], err = query(p.view.rowsOf(name), conf.AsText(row["query"]))
			if err != nil {
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	p.moment, p.value = moment, tables
	return tables, nil
}
