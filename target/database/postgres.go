package database

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/guardproof/guardproof/target/content"
)

// Connect opens a connection to PostgreSQL.
func Connect(ctx context.Context, url string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return pgconn.ConnectConfig(ctx, config)
}

func execPostgres(ctx context.Context, url, statements string) (any, error) {
	conn, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, results := []any{}, conn.Exec(ctx, statements)
	for results.NextResult() {
		if result := results.ResultReader(); len(result.FieldDescriptions()) == 0 {
			_, err = result.Close()
		} else {
			rows, err = new(RowMaker).FromPostgres(result, false)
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

// FromPostgres reads a result. Rows with no order of their own must be sorted, as an update or a vacuum moves them.
func (m *RowMaker) FromPostgres(result *pgconn.ResultReader, sort bool) ([]any, error) {
	var columns []string
	var kinds []byte
	for _, field := range result.FieldDescriptions() {
		columns, kinds = append(columns, field.Name), append(kinds, cellKind(field.DataTypeOID))
	}
	table, held := m.table(columns), m.spent
	var row Record
	var unsorted []Record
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
			unsorted, err = append(unsorted, slices.Clone(row)), held.Spend(1, content.MaxRows, "rows", len(row))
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
	slices.SortFunc(unsorted, func(a, b Record) int { return bytes.Compare(a, b) })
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
