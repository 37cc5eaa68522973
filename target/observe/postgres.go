package observe

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/guardproof/guardproof/target/conf"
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

func connect(ctx context.Context, url string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return pgconn.ConnectConfig(ctx, config)
}

func (p *postgres) read(ctx context.Context) (any, error) {
	conn, err := connect(ctx, p.url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if err := conn.Exec(ctx, postgresBegin).Close(); err != nil {
		return nil, err
	}
	query := func(maker *rowMaker, text string) ([]any, error) {
		// This protocol takes one statement, so none can end the read-only transaction and go on.
		return maker.fromPostgres(conn.ExecParams(ctx, text, nil, nil, nil, nil), !ordered().MatchString(text))
	}
	if p.view.query != "" {
		described, err := conn.Prepare(ctx, "", p.view.query, nil)
		if err != nil {
			return nil, err
		}
		if len(described.Fields) == 0 {
			return nil, errNoColumns
		}
		return query(p.view.rows.fresh(), p.view.query)
	}
	moment, err := query(new(rowMaker).fresh(), postgresMoment)
	if err != nil {
		return nil, err
	}
	if equal(moment, p.moment) {
		return p.value, nil
	}
	listed, err := query(new(rowMaker).fresh(), postgresTables)
	if err != nil {
		return nil, err
	}
	tables := map[string]any{}
	p.view.rows.fresh()
	for _, row := range listed {
		row := row.(map[string]any)
		if name := conf.AsText(row["name"]); !p.view.skips(name) {
			if tables[name], err = query(p.view.rowsOf(name), conf.AsText(row["query"])); err != nil {
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	p.moment, p.value = moment, tables
	return tables, nil
}

func execPostgres(ctx context.Context, url, statements string) (any, error) {
	conn, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, results := []any{}, conn.Exec(ctx, statements)
	for results.NextResult() {
		if result := results.ResultReader(); len(result.FieldDescriptions()) == 0 {
			_, err = result.Close()
		} else {
			rows, err = new(rowMaker).fresh().fromPostgres(result, false)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := results.Close(); err != nil {
		return nil, err
	}
	if conn.TxStatus() != 'I' {
		return nil, errOpenTransaction
	}
	return rows, nil
}

// fromPostgres reads a result. Rows with no order of their own must be sorted, as an update or a vacuum moves them.
func (m *rowMaker) fromPostgres(result *pgconn.ResultReader, sort bool) ([]any, error) {
	var columns []string
	var kinds []byte
	for _, field := range result.FieldDescriptions() {
		columns, kinds = append(columns, field.Name), append(kinds, cellKind(field.DataTypeOID))
	}
	table, held := m.table(columns), m.spent
	var row record
	var unsorted []record
	for result.NextRow() {
		row = row[:0]
		for i, cell := range result.Values() {
			if cell == nil {
				row = row.with(nullCell, nil)
			} else {
				row = row.with(kinds[i], cell)
			}
		}
		var err error
		if sort {
			unsorted, err = append(unsorted, slices.Clone(row)), held.spend(1, MaxRows, "rows", len(row))
		} else {
			err = table.add(row)
		}
		if err != nil {
			return nil, err
		}
	}
	if _, err := result.Close(); err != nil {
		return nil, err
	}
	slices.SortFunc(unsorted, func(a, b record) int { return bytes.Compare(a, b) })
	for _, row := range unsorted {
		if err := table.add(row); err != nil {
			return nil, err
		}
	}
	return table.rows, nil
}

func cellKind(oid uint32) byte {
	switch oid {
	case pgtype.BoolOID:
		return boolCell
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		return numberCell
	case pgtype.JSONOID, pgtype.JSONBOID:
		return jsonCell
	}
	return textCell
}
