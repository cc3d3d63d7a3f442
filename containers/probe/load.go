package probe

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/contend-lab/contend/containers/internal/variables"
	"github.com/contend-lab/contend/containers/sqlrows"
)

// glanceGap is the mean time between looks at the process list.
const glanceGap = 20 * time.Millisecond

// Work is a client's statement. A binlog dump only waits, and the statements
// inside a stored program are timed as part of the one that called it.
const (
	isWork = `LOCATE('statement/com/Binlog Dump', event_name) = 0 AND LOCATE('statement/sp/', event_name) = 0`

	finishedQuery = `SELECT SUM(sum_timer_wait) / 1e12
		FROM performance_schema.events_statements_summary_global_by_event_name WHERE ` + isWork
	ownFinished = `SELECT SUM(sum_timer_wait) / 1e12
		FROM performance_schema.events_statements_summary_by_thread_by_event_name WHERE thread_id = %d`
	runningQuery = `SELECT thread_id, event_id, timer_wait / 1e12 FROM performance_schema.events_statements_current
		WHERE end_event_id IS NULL AND timer_wait IS NOT NULL AND nesting_event_level = 0 AND thread_id <> %d AND ` + isWork
	timersQuery = `SELECT thread_id FROM performance_schema.threads WHERE processlist_id = CONNECTION_ID() AND instrumented = 'YES'
		AND (SELECT COUNT(*) FROM performance_schema.setup_consumers WHERE enabled = 'YES'
			AND name IN ('global_instrumentation', 'thread_instrumentation', 'events_statements_current')) = 3
		AND NOT EXISTS (SELECT 1 FROM performance_schema.setup_instruments
			WHERE name LIKE 'statement/%' AND name NOT LIKE 'statement/sp/%' AND (enabled = 'NO' OR timed = 'NO'))`
	// The table in information_schema would add to the rows that InnoDB has read.
	glanceQuery = "SHOW PROCESSLIST"
)

// load totals the time that sessions spend in statements; its slope is the
// average number of active sessions.
//
// Counting active sessions now and then is biased where it matters most: on a
// busy core the count runs when the statement ahead of it has just ended. So
// the server's own statement timers are used, which miss nothing, and counting
// is only the fallback.
type load struct {
	conn  *sql.Conn
	now   func() float64
	timed bool

	finishedQuery, runningQuery string
	last                        reading
}

func newLoad(ctx context.Context, conn *sql.Conn, owned bool, now func() float64) (*load, error) {
	l := &load{conn: conn, now: now, last: reading{at: now(), ok: true}}
	var thread int64
	err := conn.QueryRowContext(ctx, timersQuery).Scan(&thread)
	if refused(err) || errors.Is(err, sql.ErrNoRows) {
		return l, nil
	}
	if err != nil {
		return nil, err
	}
	l.finishedQuery, l.runningQuery = finishedQuery, fmt.Sprintf(runningQuery, thread)
	if owned {
		_, err = conn.ExecContext(ctx, fmt.Sprintf("UPDATE performance_schema.threads SET instrumented = 'NO' WHERE thread_id = %d", thread))
	} else {
		l.finishedQuery = "SELECT (" + finishedQuery + ") - (" + fmt.Sprintf(ownFinished, thread) + ")"
	}
	if err == nil {
		_, _, err = l.readTimers(ctx)
	}
	if l.timed = err == nil; refused(err) {
		return l, nil
	}
	return l, err
}

func (l *load) read(ctx context.Context) (reading, error) {
	if !l.timed {
		err := l.glance(ctx)
		return l.last, err
	}
	for try := 1; ; try++ {
		total, sure, err := l.readTimers(ctx)
		if err != nil {
			return reading{}, err
		}
		if sure || try == 3 {
			l.last.at, l.last.total = l.now(), max(total, l.last.total)
			return l.last, nil
		}
	}
}

// readTimers adds the time so far of running statements to that of finished
// ones. A statement that ends between the two queries may be counted twice in
// this one reading, so the long ones are looked for again, and the total is
// not sure if enough of them have gone to move a one-second mean by about 2%.
func (l *load) readTimers(ctx context.Context) (total float64, sure bool, err error) {
	const long, tolerance = 0.005, 0.02
	before, err := l.running(ctx, "")
	if err != nil {
		return 0, false, err
	}
	if err := l.conn.QueryRowContext(ctx, l.finishedQuery).Scan(&total); err != nil {
		return 0, false, err
	}
	var threads []string
	for id, elapsed := range before {
		if elapsed < long {
			total += elapsed
			delete(before, id)
		} else {
			threads = append(threads, fmt.Sprint(id.thread))
		}
	}
	if threads == nil {
		return total, true, nil
	}
	after, err := l.running(ctx, " AND thread_id IN ("+strings.Join(threads, ",")+")")
	doubtful := 0.0
	for id, elapsed := range before {
		if still, ok := after[id]; ok {
			total += still
		} else {
			doubtful += elapsed / 2
		}
	}
	return total + doubtful, doubtful <= tolerance*float64(len(before)), err
}

type statementID struct{ thread, event uint64 }

// running returns how many seconds each statement in progress has taken so far.
func (l *load) running(ctx context.Context, condition string) (map[statementID]float64, error) {
	running := map[statementID]float64{}
	var id statementID
	var elapsed float64
	return running, sqlrows.Each(ctx, l.conn, l.runningQuery+condition, nil, []any{&id.thread, &id.event, &elapsed}, func() {
		// A statement that started as it was read has a negative time, which wraps to 213 days.
		if elapsed < 1e7 {
			running[id] = elapsed
		}
	})
}

// glance counts the active sessions, and takes that for the time since the last glance.
func (l *load) glance(ctx context.Context) error {
	const command, statement = 4, 7
	active := 0.0
	err := variables.Rows(ctx, l.conn, glanceQuery, func(row []string) {
		if slices.Contains([]string{"Query", "Execute", "Prepare", "Fetch"}, row[command]) && row[statement] != glanceQuery {
			active++
		}
	})
	if err != nil {
		return err
	}
	at := l.now()
	l.last.at, l.last.total = at, l.last.total+active*(at-l.last.at)
	return nil
}
