// Package variables reads a server's settings.
package variables

import (
	"context"
	"database/sql"
	_ "embed"
	"strings"

	"github.com/contend-lab/contend/containers"
)

//go:embed recorded.txt
var recorded string

// Values are variables by name.
type Values map[string]string

// Querier is a connection or a pool.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Rows visits each row of a statement whose columns differ between versions.
// NULL is empty, and the slice is reused.
func Rows(ctx context.Context, db Querier, query string, visit func(row []string)) error {
	return scan(ctx, db, query, func(_, row []string) { visit(row) })
}

// Record runs a statement that returns one row, and gives its values by column.
func Record(ctx context.Context, db Querier, query string) (Values, error) {
	values := Values{}
	return values, scan(ctx, db, query, func(columns, row []string) {
		for i, name := range columns {
			values[strings.ToLower(name)] = row[i]
		}
	})
}

func scan(ctx context.Context, db Querier, query string, visit func(columns, row []string)) error {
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
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, cell := range cells {
			row[i] = cell.String
		}
		visit(columns, row)
	}
	return rows.Err()
}

// Query runs a statement that returns names and values.
func Query(ctx context.Context, db Querier, query string) (Values, error) {
	values := Values{}
	return values, Rows(ctx, db, query, func(row []string) { values[strings.ToLower(row[0])] = row[1] })
}

// Global reads all of a server's global variables.
func Global(ctx context.Context, db Querier) (Values, error) {
	return Query(ctx, db, "SHOW GLOBAL VARIABLES")
}

// Facts gives the version and the settings that bear on results.
func (v Values) Facts() containers.Facts {
	facts := containers.Facts{
		Version:  v["version"],
		MariaDB:  strings.Contains(v["version"], "MariaDB"),
		Settings: map[string]string{},
	}
	for name := range strings.FieldsSeq(recorded) {
		if value, ok := v[name]; ok {
			facts.Settings[name] = value
		}
	}
	return facts
}
