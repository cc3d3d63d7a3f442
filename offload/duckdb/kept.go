package duckdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/contend-lab/contend/scenarios"
)

// scratch is the database of kept results. It is not logged or compressed, and
// it spills to disk like any other.
const scratch = "contend_scratch"

func kept(name string) string { return scratch + "." + quote(name) }

// Keep runs a query in parentheses, and keeps its rows under the name.
func (db *DB) Keep(ctx context.Context, name, subquery string, args ...scenarios.Value) error {
	_, err := db.pool.ExecContext(ctx, "CREATE OR REPLACE TABLE "+kept(name)+" AS FROM "+subquery, args...)
	return err
}

// Forget drops a kept result.
func (db *DB) Forget(ctx context.Context, name string) error {
	_, err := db.pool.ExecContext(ctx, "DROP TABLE IF EXISTS "+kept(name))
	return err
}

// Kept returns a kept result in the order of its query.
func (db *DB) Kept(ctx context.Context, name string) (*Rows, error) {
	return db.Query(ctx, "FROM "+kept(name))
}

// Keyed is a kept result whose first columns are a key.
type Keyed struct {
	// Columns is how many it has in all.
	Columns int

	db    *DB
	table string
	// key lists the key's columns, as values that compare by their bytes.
	key []string
}

// Keyed opens a kept result, whose key is at most its first n columns.
func (db *DB) Keyed(ctx context.Context, name string, n int) (Keyed, error) {
	shape, err := db.Query(ctx, "FROM "+kept(name)+" LIMIT 0")
	if err != nil {
		return Keyed{}, err
	}
	defer shape.Close()
	k := Keyed{Columns: len(shape.Columns), db: db, table: kept(name)}
	for i, column := range shape.Columns[:min(n, k.Columns)] {
		if column = quote(column); shape.types[i] == "VARCHAR" {
			column = "encode(" + column + ")"
		}
		k.key = append(k.key, column)
	}
	return k, nil
}

// Count returns the number of rows, and of distinct keys.
func (k Keyed) Count(ctx context.Context) (rows, keys int, err error) {
	err = k.db.pool.QueryRowContext(ctx, fmt.Sprintf(
		"SELECT COALESCE(SUM(n), 0)::BIGINT, COUNT(*) FROM (SELECT COUNT(*) AS n FROM %s GROUP BY %s)",
		k.table, strings.Join(k.key, ", "))).Scan(&rows, &keys)
	return rows, keys, err
}

// Sorted returns the rows by key, and in the order of their query within one.
func (k Keyed) Sorted(ctx context.Context) (*Rows, error) {
	return k.db.Query(ctx, "FROM "+k.table+" ORDER BY "+strings.Join(k.key, ", ")+", rowid")
}

// AddMissing adds the rows of a like result whose keys this one lacks, and counts them.
func (k Keyed) AddMissing(ctx context.Context, from Keyed) (int64, error) {
	key := "ROW(" + strings.Join(k.key, ", ") + ")"
	added, err := k.db.pool.ExecContext(ctx, fmt.Sprintf(
		"INSERT INTO %[1]s FROM %[2]s ANTI JOIN (SELECT %[3]s AS contend_key FROM %[1]s) ON %[3]s IS NOT DISTINCT FROM contend_key",
		k.table, from.table, key))
	if err != nil {
		return 0, err
	}
	return added.RowsAffected()
}
