package probe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	settlePoll = 100 * time.Millisecond
	// dirtySlack is the number of pages, 1 MB of them, that may stay unpaid.
	dirtySlack = 64
)

// WaitSettled returns once the work that the job left behind is done, or with
// false after limit. Call it when the job has ended, with the mark taken at its
// trigger, while the traffic goes on. Two things must hold, in turn:
//
//   - purge has passed every transaction committed before the call;
//   - the dirty pages in excess of those at the trigger have been written.
//
// InnoDB may put those writes off for minutes, so a server that we started is
// told to make them now, and no more than them. Another's is only watched.
func (p *Probe) WaitSettled(ctx context.Context, trigger Mark, limit time.Duration) (bool, error) {
	deadline := time.Now().Add(limit)
	if purged, err := p.until(ctx, deadline, p.purged(trigger.state)); !purged {
		return false, err
	}
	if !p.server.Facts().Owned {
		return p.until(ctx, deadline, func(_ context.Context, now state) (bool, error) {
			return now.dirtyPages <= trigger.state.dirtyPages+dirtySlack, nil
		})
	}
	var restore string
	if err := p.talk(func(ctx context.Context) error {
		return p.session.conn.QueryRowContext(ctx, restoreFlushing).Scan(&restore)
	}); err != nil {
		return false, err
	}
	flushed, err := p.until(ctx, deadline, p.flushed(trigger.state))
	return flushed, errors.Join(err, p.talk(func(ctx context.Context) error {
		_, err := p.session.conn.ExecContext(ctx, restore)
		return err
	}))
}

// condition is asked with the connection at its disposal.
type condition func(ctx context.Context, now state) (bool, error)

func (p *Probe) until(ctx context.Context, deadline time.Time, holds condition) (met bool, err error) {
	for {
		err := p.talk(func(ctx context.Context) error {
			now, err := p.session.readCounters(ctx, &sample{})
			if err == nil {
				met, err = holds(ctx, now)
			}
			return err
		})
		if met || err != nil || time.Now().After(deadline) {
			return met, err
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(settlePoll):
		}
	}
}

var purgeLines = regexp.MustCompile(`Trx id counter (\d+)\nPurge done for trx's n:o < (\d+) .*`)

// purged goes by transaction numbers where it may read them: the history list
// shrinks only now and then, long after the rows are purged.
func (p *Probe) purged(trigger state) condition {
	var goal uint64
	idlePolls := 0
	return func(ctx context.Context, now state) (bool, error) {
		var kind, name, status string
		err := p.session.conn.QueryRowContext(ctx, "SHOW ENGINE INNODB STATUS").Scan(&kind, &name, &status)
		if err != nil && !refused(err) {
			return false, err
		}
		match := purgeLines.FindStringSubmatch(status)
		if match == nil {
			return now.history <= trigger.history, nil
		}
		if goal == 0 {
			goal, _ = strconv.ParseUint(match[1], 10, 64)
		}
		done, _ := strconv.ParseUint(match[2], 10, 64)
		// Without traffic purge stops short of the counter. It is also idle when a read view holds it back.
		if idlePolls++; !strings.HasSuffix(match[0], "idle") || !strings.Contains(status, "\n0 read views open") {
			idlePolls = 0
		}
		return done >= goal || now.history == 0 || idlePolls == 3, nil
	}
}

// The order matters: a capacity may not exceed its maximum, nor the low-water mark its limit.
const (
	hurryFlushing = `SET GLOBAL innodb_io_capacity = 100, GLOBAL innodb_io_capacity_max = %.0f, GLOBAL innodb_io_capacity = %.0[1]f,
		GLOBAL innodb_max_dirty_pages_pct_lwm = 0, GLOBAL innodb_max_dirty_pages_pct = %[2]f, GLOBAL innodb_max_dirty_pages_pct_lwm = %[2]f`
	restoreFlushing = `SELECT CONCAT('SET GLOBAL innodb_io_capacity = 100, GLOBAL innodb_io_capacity_max = ', @@innodb_io_capacity_max,
		', GLOBAL innodb_io_capacity = ', @@innodb_io_capacity,
		', GLOBAL innodb_max_dirty_pages_pct_lwm = 0, GLOBAL innodb_max_dirty_pages_pct = ', @@innodb_max_dirty_pages_pct,
		', GLOBAL innodb_max_dirty_pages_pct_lwm = ', @@innodb_max_dirty_pages_pct_lwm)`
)

// flushed counts pages written rather than wait for few to be dirty, because
// the traffic dirties more all the while.
func (p *Probe) flushed(trigger state) condition {
	goal := -1.0
	return func(ctx context.Context, now state) (bool, error) {
		excess := now.dirtyPages - trigger.dirtyPages
		if goal < 0 {
			goal = now.flushed + excess
		}
		owed := min(excess, goal-now.flushed)
		if owed <= dirtySlack {
			return true, nil
		}
		// MySQL's page cleaner wakes once a second. Under a limit near zero it
		// writes a third of the capacity for each percent that is dirty, up to the maximum.
		capacity, limit := owed*max(1, 3*now.pages/(100*now.dirtyPages)), 0.001
		if p.session.mariaDB {
			// MariaDB's goes on at once, batch after batch, until it is under the limit.
			capacity, limit = owed, max(limit, 100*trigger.dirtyPages/now.pages)
		}
		_, err := p.session.conn.ExecContext(ctx, fmt.Sprintf(hurryFlushing, max(100, capacity), limit))
		return false, err
	}
}
