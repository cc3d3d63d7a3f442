// Package sqlrows reads the rows of the lab's own queries through database/sql.
package sqlrows

import (
	"context"
	"database/sql"
)

// Querier is a connection or a pool.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Each runs a query, and calls use after scanning each row into the targets.
func Each(ctx context.Context, db Querier, query string, args, targets []any, use func()) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return scan(rows, targets, use)
}

// Texts visits each row of a query whose columns are not known beforehand. NULL
// is empty, and the row is reused.
func Texts(ctx context.Context, db Querier, query string, visit func(columns, row []string)) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	cells, targets, row := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	return scan(rows, targets, func() {
		for i, cell := range cells {
			row[i] = cell.String
		}
		visit(columns, row)
	})
}

func scan(rows *sql.Rows, targets []any, use func()) error {
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		use()
	}
	return rows.Err()
}
