package replay

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/contend-lab/contend/containers/sqlrows"
	"github.com/contend-lab/contend/results/deadlock"
)

// rowLock is the Kind of every wait inside InnoDB.
const rowLock = "row lock"

// Wait is why a session stands still.
type Wait struct {
	// Kind is "row lock", or the server's words such as "table metadata lock".
	Kind string
	// Blockers are the connections in its way, where the server names them.
	Blockers []int64
}

// observer asks the server, on a connection of its own, which sessions wait.
type observer struct {
	conn    *sql.Conn
	mariaDB bool
	// hasEdges is set where performance_schema says who waits for whom.
	hasEdges bool
}

const (
	// BLOCKING_THREAD_ID will not do: for a freshly inserted row it names the
	// thread that met the row, not the one that inserted it.
	edgesQuery = `SELECT r.PROCESSLIST_ID, w.BLOCKING_ENGINE_TRANSACTION_ID FROM performance_schema.data_lock_waits w
		JOIN performance_schema.threads r ON r.THREAD_ID = w.REQUESTING_THREAD_ID
		WHERE r.PROCESSLIST_ID IS NOT NULL ORDER BY 1, 2`
	statesQuery = `SELECT ID, STATE FROM information_schema.PROCESSLIST
		WHERE STATE LIKE 'Waiting for % lock' OR STATE IN ('User lock', 'Waiting for table flush')`
	roundsQuery = `SELECT COUNT FROM information_schema.INNODB_METRICS
		WHERE NAME = 'lock_deadlock_rounds' AND STATUS = 'enabled' AND @@innodb_deadlock_detect`
)

func newObserver(ctx context.Context, db *sql.DB, mariaDB bool) (*observer, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	o := &observer{conn: conn, mariaDB: mariaDB}
	if _, err := o.status(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot see who waits for a lock; the account needs the PROCESS privilege: %w", err)
	}
	// A server or an account that lacks performance_schema does without it.
	var on bool
	if conn.QueryRowContext(ctx, "SELECT @@performance_schema").Scan(&on) == nil && on {
		o.hasEdges = o.edges(ctx, map[int64]Wait{}) == nil
	}
	return o, nil
}

func (o *observer) status(ctx context.Context) (string, error) {
	var engine, name, status string
	err := o.conn.QueryRowContext(ctx, deadlock.Status).Scan(&engine, &name, &status)
	return status, err
}

// steadiness follows one state of waiting from look to look.
type steadiness struct {
	waits map[int64]Wait
	looks int
	// suspect is set once the state may be a deadlock; rounds is from that time.
	suspect bool
	rounds  int64
}

// steady looks once more, and reports whether all the sessions wait for good.
func (o *observer) steady(ctx context.Context, sessions []int64, s *steadiness) (map[int64]Wait, bool, error) {
	waits, err := o.waits(ctx, sessions)
	if err != nil || len(waits) < len(sessions) {
		*s = steadiness{}
		return nil, false, err
	}
	if !maps.EqualFunc(waits, s.waits, func(a, b Wait) bool { return a.Kind == b.Kind && slices.Equal(a.Blockers, b.Blockers) }) {
		*s = steadiness{waits: waits}
	}
	s.looks++
	// One look is not atomic. The process list also shows a wait until the woken
	// thread has run, so it has to hold for longer.
	needed, rowWaits := 2, 0
	for _, wait := range waits {
		if wait.Kind == rowLock {
			rowWaits++
		} else {
			needed = 12
		}
	}
	if s.looks < needed {
		return nil, false, nil
	}
	if o.mariaDB || rowWaits < 2 || o.hasEdges && !cyclic(waits) {
		return waits, true, nil
	}
	// From MySQL 8.0.18 a background thread finds deadlocks, so a doomed cycle can
	// be seen for a moment. It follows one blocker for each waiter, so it can also
	// leave a cycle standing. The state is final once a whole search has passed it by.
	var rounds int64
	if err = o.conn.QueryRowContext(ctx, roundsQuery).Scan(&rounds); errors.Is(err, sql.ErrNoRows) {
		return waits, true, nil // There is no such thread, or it is switched off.
	}
	if !s.suspect {
		s.suspect, s.rounds = true, rounds
	}
	return waits, rounds >= s.rounds+2, err
}

func cyclic(waits map[int64]Wait) bool {
	left := maps.Clone(waits)
	for before := -1; len(left) != before; {
		before = len(left)
		maps.DeleteFunc(left, func(_ int64, w Wait) bool {
			return !slices.ContainsFunc(w.Blockers, func(id int64) bool { return left[id].Kind != "" })
		})
	}
	return len(left) > 0
}

// waits returns the waits of those of the sessions that have one.
func (o *observer) waits(ctx context.Context, sessions []int64) (map[int64]Wait, error) {
	waits := map[int64]Wait{}
	ours := func() int {
		maps.DeleteFunc(waits, func(id int64, _ Wait) bool { return !slices.Contains(sessions, id) })
		return len(waits)
	}
	read := o.edges
	if !o.hasEdges {
		read = o.statusWaits
	}
	if err := read(ctx, waits); err != nil || ours() == len(sessions) {
		return waits, err
	}
	var id int64
	var state string
	err := sqlrows.Each(ctx, o.conn, statesQuery, nil, []any{&id, &state}, func() {
		waits[id] = Wait{Kind: strings.ToLower(strings.TrimPrefix(state, "Waiting for "))}
	})
	ours()
	return waits, err
}

func (o *observer) edges(ctx context.Context, waits map[int64]Wait) error {
	blockers := map[int64][]string{}
	var waiter int64
	var transaction string
	err := sqlrows.Each(ctx, o.conn, edgesQuery, nil, []any{&waiter, &transaction}, func() {
		blockers[waiter] = append(blockers[waiter], transaction)
	})
	if err != nil || len(blockers) == 0 {
		return err
	}
	status, err := o.status(ctx)
	active := deadlock.Active(status)
	for waiter, transactions := range blockers {
		wait := Wait{Kind: rowLock}
		for _, t := range active {
			if slices.Contains(transactions, t.ID) {
				wait.Blockers = append(wait.Blockers, t.Thread)
			}
		}
		slices.Sort(wait.Blockers)
		waits[waiter] = wait
	}
	return err
}

// statusWaits reads the status output. information_schema.INNODB_TRX would not
// do, as it is refreshed only after 100 ms without a reader.
func (o *observer) statusWaits(ctx context.Context, waits map[int64]Wait) error {
	status, err := o.status(ctx)
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(deadlock.Active(status), func(t deadlock.Transaction) bool { return t.Wants == nil })
	if o.mariaDB && len(waiting) > 1 {
		// A request shows as waiting before its own search for a deadlock, and is
		// counted only after it.
		var name string
		var counted int
		if err := o.conn.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'").Scan(&name, &counted); err != nil {
			return err
		}
		for _, t := range waiting {
			if t.Wants.Kind != deadlock.KindTable {
				counted--
			}
		}
		if counted < 0 {
			return nil
		}
	}
	for _, t := range waiting {
		waits[t.Thread] = Wait{Kind: rowLock}
	}
	return nil
}
