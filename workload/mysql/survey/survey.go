// Package survey reads what a draft needs from a live database. It only reads,
// and no query of its own returns a row's values: they return definitions,
// counts, means and the shapes of statements.
package survey

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/sqlrows"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/scenarios/draft"
	"github.com/contend-lab/contend/workload/mysql"
)

// surveyor reads one database over one connection.
type surveyor struct {
	conn   *sql.Conn
	source *draft.Source
}

// Read surveys the named database, or else the endpoint's. What the account may
// not read costs only that part, and is noted in the source.
func Read(ctx context.Context, endpoint containers.Endpoint, database string) (*draft.Source, error) {
	// Without a default database, these queries stay out of its digests.
	endpoint, err := endpoint.With(func(config *mysqldriver.Config) {
		database, config.DBName, config.InterpolateParams = cmp.Or(database, config.DBName), "", true
	})
	if err != nil {
		return nil, err
	}
	db, err := endpoint.Open()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", endpoint, err)
	}
	defer conn.Close()
	s := &surveyor{conn, &draft.Source{Name: database}}
	for _, step := range []func(context.Context) error{s.begin, s.checkDatabase, s.readTables, s.readPrograms, s.readTraffic, s.readStatistics} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return s.source, nil
}

// optional turns the server's refusal into a note on what it costs. The server's
// own words are left out, as they name the account and its host.
func (s *surveyor) optional(err error, cost string) error {
	if refusal, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		if note := fmt.Sprintf("%s (error %d).", cost, refusal.Number); !slices.Contains(s.source.Notes, note) {
			s.source.Notes = append(s.source.Notes, note)
		}
		return nil
	}
	return err
}

func (s *surveyor) begin(ctx context.Context) error {
	var version string
	if err := s.conn.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version); err != nil {
		return err
	}
	// A query that waits behind DDL would hold up the application's in turn.
	settings := "SET SESSION sql_mode = '', sql_quote_show_create = 1, lock_wait_timeout = 5, "
	number, _, _ := strings.Cut(version, "-")
	if strings.Contains(version, "MariaDB") {
		s.source.Origin, settings = "MariaDB "+number, settings+"max_statement_time = 30"
		s.source.Notes = append(s.source.Notes, "MySQL may refuse MariaDB's DDL; if so, run this with --mysqld mariadbd or a MariaDB --image.")
	} else {
		s.source.Origin, settings = "MySQL "+number, settings+"max_execution_time = 30000 /*!80003 , information_schema_stats_expiry = 0 */"
	}
	for _, statement := range []string{"SET SESSION TRANSACTION READ ONLY", settings} {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *surveyor) checkDatabase(ctx context.Context) error {
	var name string
	var known []string
	err := sqlrows.Each(ctx, s.conn, `SELECT schema_name FROM information_schema.schemata
		WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY 1`,
		nil, []any{&name}, func() { known = append(known, name) })
	switch place := (document.Place{File: "--dsn"}); {
	case err != nil || slices.Contains(known, s.source.Name):
		return err
	case len(known) == 0:
		return place.Errorf("the account sees no database; grant it SELECT on the one to draft")
	case s.source.Name == "":
		return place.Errorf("names no database; put one after the slash or give --database; %s", document.Suggest("", known))
	default:
		return place.Errorf("the account sees no database %q; %s", s.source.Name, document.Suggest(s.source.Name, known))
	}
}

func (s *surveyor) qualified(table string) string {
	return mysql.QuoteName(s.source.Name) + "." + mysql.QuoteName(table)
}

func (s *surveyor) readTables(ctx context.Context) error {
	var next draft.Table
	var listed []draft.Table
	err := sqlrows.Each(ctx, s.conn, `SELECT table_name, COALESCE(table_rows, 0), COALESCE((data_length + index_length) DIV GREATEST(table_rows, 1000), 0)
		FROM information_schema.tables WHERE table_schema = ? AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_name <> ? ORDER BY 1`,
		[]any{s.source.Name, containers.MarkTable}, []any{&next.Name, &next.Rows, &next.RowBytes}, func() { listed = append(listed, next) })
	if err != nil {
		return err
	}
	if len(listed) == 0 {
		return document.Place{File: "--dsn"}.Errorf("the account sees no table in %q; grant it SELECT there", s.source.Name)
	}
	for _, entry := range listed {
		var name, ddl string
		if err := s.conn.QueryRowContext(ctx, "SHOW CREATE TABLE "+s.qualified(entry.Name)).Scan(&name, &ddl); err != nil {
			return fmt.Errorf("read the definition of %s: %w", entry.Name, err)
		}
		table, err := draft.ParseTable(ddl)
		if err != nil {
			return err
		}
		table.Rows, table.RowBytes = entry.Rows, entry.RowBytes
		s.source.Tables = append(s.source.Tables, table)
	}
	return nil
}

func (s *surveyor) readPrograms(ctx context.Context) error {
	var name string
	database := []any{s.source.Name}
	return errors.Join(
		sqlrows.Each(ctx, s.conn, "SELECT routine_name FROM information_schema.routines WHERE routine_schema = ?", database, []any{&name},
			func() { s.source.Routines = append(s.source.Routines, name) }),
		sqlrows.Each(ctx, s.conn, "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = ? LIMIT 1", database, []any{&name},
			func() { s.source.Notes = append(s.source.Notes, draft.TriggersNote) }))
}
