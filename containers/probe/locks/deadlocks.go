package locks

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"os"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/deadlock"
)

type counters struct{ deadlocks, waitedMillis int64 }

func readCounters(ctx context.Context, db *sql.DB) (counters, error) {
	var deadlocks, waited sql.NullInt64
	err := db.QueryRowContext(ctx, `
		SELECT MAX(IF(NAME = 'lock_deadlocks', COUNT, NULL)), MAX(IF(NAME = 'lock_row_lock_time', COUNT, NULL))
		FROM information_schema.INNODB_METRICS WHERE NAME IN ('lock_deadlocks', 'lock_row_lock_time')`).Scan(&deadlocks, &waited)
	if err == nil && (!deadlocks.Valid || !waited.Valid) {
		err = errors.New("information_schema.INNODB_METRICS shows none")
	}
	return counters{deadlocks.Int64, waited.Int64}, err
}

func readStatus(ctx context.Context, db *sql.DB) (string, error) {
	var engine, name, status string
	err := db.QueryRowContext(ctx, deadlock.Status).Scan(&engine, &name, &status)
	return status, err
}

// mark is an edge of the window, in time, in the counters and in the error log.
type mark struct {
	at time.Time
	counters
	logSize int64
	err     error
}

// mark finds a moment at which the log and the counter agree. A deadlock is
// logged and counted under InnoDB's lock latch, which the status output takes
// too: if the log has not grown across one, no deadlock is half recorded.
func (w *Watch) mark() mark {
	ctx, cancel := context.WithTimeout(w.ctx, queryTimeout)
	defer cancel()
	m := mark{at: time.Now()}
	if w.errorLog == "" {
		m.counters, m.err = readCounters(ctx, w.db)
		return m
	}
	const attempts = 20
	for range attempts {
		before, err := os.Stat(w.errorLog)
		if err == nil {
			_, err = readStatus(ctx, w.db)
		}
		if err == nil {
			m.counters, err = readCounters(ctx, w.db)
		}
		after, statErr := os.Stat(w.errorLog)
		if m.err = errors.Join(err, statErr); m.err != nil {
			break
		}
		if m.logSize = after.Size(); m.logSize == before.Size() {
			break
		}
	}
	return m
}

func readLog(path string, from, to int64) (*deadlock.Tally, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var tally deadlock.Tally
	return &tally, deadlock.Read(io.NewSectionReader(file, from, max(0, to-from)), func(d *deadlock.Deadlock) error {
		tally.Add(d)
		return nil
	})
}

// pollDeadlock takes the latest deadlock from the status output if the counter
// has moved. It does nothing outside the window, or where there is an error log.
func (w *Watch) pollDeadlock(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.errorLog != "" || w.begin.at.IsZero() || !w.end.at.IsZero() {
		return nil
	}
	now, err := readCounters(ctx, w.db)
	if err != nil || now.deadlocks == w.seenDeadlocks {
		return err
	}
	status, err := readStatus(ctx, w.db)
	if err != nil {
		return err
	}
	if d := deadlock.Latest(status); d != nil && d.Event() != w.lastEvent {
		w.lastEvent = d.Event()
		w.polled.Add(d)
	}
	w.seenDeadlocks = now.deadlocks
	return nil
}

// groups keeps no value of any statement and no key of any row.
func groups(tally *deadlock.Tally) []results.DeadlockGroup {
	var groups []results.DeadlockGroup
	for _, g := range tally.Groups() {
		group := results.DeadlockGroup{Signature: g.Signature, Count: g.Count, Pattern: g.Title, Cures: g.Cures}
		for i, t := range g.Example.Cycle() {
			party := results.Party{Step: deadlock.Step(t.SQL), SQL: deadlock.Normalize(t.SQL, shapeLimit), Victim: g.Victims[i]}
			if t.Wants != nil {
				party.Wants, party.Table, party.Index = t.Wants.Name(), t.Wants.ShortTable(), t.Wants.Index
			}
			group.Cycle = append(group.Cycle, party)
		}
		groups = append(groups, group)
	}
	return groups
}
