package locks

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/contend-lab/contend/containers/sqlrows"
	"github.com/contend-lab/contend/results/deadlock"
)

// source is a way to ask a server who waits for whom. None reads the list of
// all locks, which takes a second and stalls the server when a job holds many.
type source interface {
	waits(ctx context.Context) ([]wait, error)
	// interval is the shortest useful time between samples.
	interval() time.Duration
}

// chooseSource returns the best source that works, and what it cannot see.
func chooseSource(ctx context.Context, db *sql.DB, mariaDB bool, names *namer) (source, []string) {
	if !mariaDB {
		var on bool
		schema := newSchemaSource(db, names)
		if db.QueryRowContext(ctx, "SELECT @@performance_schema").Scan(&on) == nil && on && schema.usable(ctx) {
			return schema, nil
		}
	}
	tables := &tablesSource{db: db, names: names}
	if _, err := tables.waits(ctx); err == nil {
		return tables, []string{"This server keeps no history of statements, so a blocker that was never seen running one is named by its connection."}
	}
	return statusSource{db}, []string{"performance_schema is off or closed to this account, so lock waits are shown without their blockers."}
}

// statusSource reads the status output, which names waiters only.
type statusSource struct{ db *sql.DB }

func (statusSource) interval() time.Duration { return 50 * time.Millisecond }

func (s statusSource) waits(ctx context.Context) ([]wait, error) {
	status, err := readStatus(ctx, s.db)
	var waits []wait
	for _, t := range deadlock.Active(status) {
		if t.Wants != nil {
			waits = append(waits, wait{name(t.SQL, t.Thread), blocker{name: unknown}, place{t.Wants.ShortTable(), t.Wants.Index}, 1})
		}
	}
	return waits, err
}

// tablesSource reads the lock tables of MariaDB and MySQL 5.7, which list only
// the locks that take part in a wait.
type tablesSource struct {
	db    *sql.DB
	names *namer
	// seen holds the statements that each open transaction has been seen running.
	seen map[string][]string
}

// The tables are refreshed only after 100 ms without a reader.
func (*tablesSource) interval() time.Duration { return 105 * time.Millisecond }

func (s *tablesSource) waits(ctx context.Context) ([]wait, error) {
	type row struct {
		transaction, statement, blocking string
		connection, blockingConnection   int64
		place
	}
	const query = `
		SELECT t.trx_id, COALESCE(t.trx_query, ''), t.trx_mysql_thread_id,
			COALESCE(w.requested_lock_id, ''), COALESCE(w.blocking_lock_id, ''), COALESCE(w.blocking_trx_id, ''),
			COALESCE(b.trx_mysql_thread_id, 0), COALESCE(l.lock_table, ''), COALESCE(l.lock_index, '')
		FROM information_schema.INNODB_TRX t
		LEFT JOIN information_schema.INNODB_LOCK_WAITS w ON w.requested_lock_id = t.trx_requested_lock_id
		LEFT JOIN information_schema.INNODB_LOCKS l ON l.lock_id = w.requested_lock_id
		LEFT JOIN information_schema.INNODB_TRX b ON b.trx_id = w.blocking_trx_id`
	var waiting []row
	var edges []edge
	seen := map[string][]string{}
	var r row
	var e edge
	targets := []any{&r.transaction, &r.statement, &r.connection, &e.wanted, &e.obstacle, &r.blocking, &r.blockingConnection, &r.table, &r.index}
	err := sqlrows.Each(ctx, s.db, query, nil, targets, func() {
		const remembered = 8
		known := s.seen[r.transaction]
		if r.statement != "" && len(known) < remembered && (len(known) == 0 || known[len(known)-1] != r.statement) {
			known = append(known, r.statement)
		}
		seen[r.transaction] = known
		if e.wanted != "" {
			waiting, edges = append(waiting, r), append(edges, e)
		}
	})
	if err != nil {
		return nil, err
	}
	s.seen = seen
	var waits []wait
	for i, share := range shares(edges) {
		if r := waiting[i]; share > 0 {
			_, r.table, _ = strings.Cut(r.table, "`.`")
			r.table, _, _ = strings.Cut(r.table, "`")
			waits = append(waits, wait{name(r.statement, r.connection), s.names.holder(seen[r.blocking], r.table, r.blockingConnection), r.place, share})
		}
	}
	return waits, nil
}
