// Package variables reads a server's settings.
package variables

import (
	"context"
	_ "embed"
	"strings"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/sqlrows"
)

//go:embed recorded.txt
var recorded string

// Values are variables by name.
type Values map[string]string

// Rows visits each row of a statement whose columns differ between versions.
// NULL is empty, and the slice is reused.
func Rows(ctx context.Context, db sqlrows.Querier, query string, visit func(row []string)) error {
	return sqlrows.Texts(ctx, db, query, func(_, row []string) { visit(row) })
}

// Record runs a statement that returns one row, and gives its values by column.
func Record(ctx context.Context, db sqlrows.Querier, query string) (Values, error) {
	values := Values{}
	return values, sqlrows.Texts(ctx, db, query, func(columns, row []string) {
		for i, name := range columns {
			values[strings.ToLower(name)] = row[i]
		}
	})
}

// Query runs a statement that returns names and values.
func Query(ctx context.Context, db sqlrows.Querier, query string) (Values, error) {
	values := Values{}
	return values, Rows(ctx, db, query, func(row []string) { values[strings.ToLower(row[0])] = row[1] })
}

// Global reads all of a server's global variables.
func Global(ctx context.Context, db sqlrows.Querier) (Values, error) {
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
