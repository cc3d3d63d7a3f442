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

// Query runs a statement that returns names and values.
func Query(ctx context.Context, db Querier, query string) (Values, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := Values{}
	for rows.Next() {
		var name string
		var value sql.NullString
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		values[strings.ToLower(name)] = value.String
	}
	return values, rows.Err()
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
