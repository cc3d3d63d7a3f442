// Package locks watches a server under load: it captures every deadlock, and
// samples lock waits into a table of who held up whom.
package locks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/deadlock"
)

const (
	// dutyCycle is the share of the time for which the server works for us.
	dutyCycle       = 0.01
	longestInterval = time.Second
	queryTimeout    = 10 * time.Second
)

// Watch observes one measured window. It changes no setting of the server.
type Watch struct {
	ctx      context.Context
	db       *sql.DB
	errorLog string
	source   source
	notes    []string

	stop     context.CancelFunc
	sampling sync.WaitGroup

	// mu guards the window, and the deadlocks polled where there is no error log.
	mu            sync.Mutex
	begin, end    mark
	polled        deadlock.Tally
	seenDeadlocks int64
	lastEvent     deadlock.Event

	// These belong to the sampler until it has stopped.
	blame    blameTable
	failures int
	failure  error
	samples  int
}

// Start begins to sample, so that a baseline before the window bears the same
// small cost as the window. The statements, each with its step's comment, let it
// tell which step of a transaction took a lock after the server has forgotten.
func Start(ctx context.Context, server containers.Server, statements ...string) (*Watch, error) {
	config, err := server.Direct().Config()
	if err != nil {
		return nil, err
	}
	config.InterpolateParams, config.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	w := &Watch{ctx: ctx, db: sql.OpenDB(connector), errorLog: server.Facts().ErrorLog}
	if _, err := readCounters(ctx, w.db); err != nil {
		w.db.Close()
		return nil, fmt.Errorf("reading the server's lock counters, which needs the PROCESS privilege: %w", err)
	}
	w.source, w.notes = chooseSource(ctx, w.db, server.Facts().MariaDB, newNamer(statements))
	ctx, w.stop = context.WithCancel(ctx)
	w.sampling.Go(func() { w.sample(ctx) })
	return w, nil
}

// Begin opens the window.
func (w *Watch) Begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begin = w.mark()
	w.seenDeadlocks = w.begin.deadlocks
}

// End closes the window.
func (w *Watch) End() {
	ctx, cancel := context.WithTimeout(w.ctx, queryTimeout)
	defer cancel()
	_ = w.pollDeadlock(ctx) // A failure shows as a deadlock counted and not captured.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end = w.mark()
}

// within returns how much of a stretch of time lies in the window.
func (w *Watch) within(from, to time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.begin.at.IsZero() {
		return 0
	}
	span := to.Sub(from) - max(0, w.begin.at.Sub(from))
	if !w.end.at.IsZero() {
		span -= max(0, to.Sub(w.end.at))
	}
	return max(0, span)
}

// Finish returns what was found between Begin and End.
func (w *Watch) Finish() (*results.Locks, error) {
	if w.begin.at.IsZero() || w.end.at.IsZero() {
		return nil, errors.New("the lock watch has no window: Begin and End must come before Finish")
	}
	w.stop()
	w.sampling.Wait()
	if err := errors.Join(w.begin.err, w.end.err); err != nil {
		return nil, fmt.Errorf("reading the server's lock counters: %w", err)
	}
	tally := &w.polled
	if w.errorLog != "" {
		var err error
		if tally, err = readLog(w.errorLog, w.begin.logSize, w.end.logSize); err != nil {
			return nil, err
		}
	}
	found := &results.Locks{
		Deadlocks:     groups(tally),
		Captured:      tally.Count,
		Counted:       int(w.end.deadlocks - w.begin.deadlocks),
		WaitedSeconds: float64(w.end.waitedMillis-w.begin.waitedMillis) / 1000,
		Notes:         w.notes,
	}
	w.blame.fill(found)
	w.explainGaps(found)
	return found, nil
}

func (w *Watch) explainGaps(found *results.Locks) {
	notef := func(format string, args ...any) { found.Notes = append(found.Notes, fmt.Sprintf(format, args...)) }
	switch {
	case found.Captured == found.Counted:
	case w.errorLog == "":
		notef("This server's error log cannot be read from here, and its status output keeps only the latest deadlock: %d of %d were captured.", found.Captured, found.Counted)
	default:
		notef("The error log holds %d deadlocks and the server counted %d. It logs them in full only with innodb_print_all_deadlocks=ON and log_error_verbosity=3.", found.Captured, found.Counted)
	}
	if inferred := w.blame.inferred.Seconds(); inferred >= 0.05 {
		notef("For %.1f s of the blame the server named only the blocking transaction, which has several steps that lock the table; the first of them is shown.", inferred)
	}
	if w.failures > 0 {
		notef("%d of %d samples of lock waits failed, and their time is not blamed: %v", w.failures, w.samples, w.failure)
	}
}

// Close stops sampling and disconnects.
func (w *Watch) Close() error {
	w.stop()
	w.sampling.Wait()
	return w.db.Close()
}

// sample runs until ctx ends. Each sample stands for the time nearer to it than
// to any other, so that neither jitter nor a late sample biases the total.
func (w *Watch) sample(ctx context.Context) {
	var previous []wait
	previousAt, cost := time.Now(), time.Duration(0)
	for {
		// A query that is cancelled costs its connection, so each is left to finish.
		query, cancel := context.WithTimeout(w.ctx, queryTimeout)
		at := time.Now()
		waits, err := w.source.waits(query)
		if err == nil {
			err = w.pollDeadlock(query)
		}
		cancel()
		if w.within(previousAt, at) > 0 {
			if w.samples++; err != nil {
				w.failures, w.failure = w.failures+1, err
			}
		}
		halfway := previousAt.Add(at.Sub(previousAt) / 2)
		w.blame.add(previous, w.within(previousAt, halfway))
		w.blame.add(waits, w.within(halfway, at))
		previous, previousAt = waits, at

		// The cost drops at once and rises slowly: most slow samples only waited for a core.
		took := time.Since(at)
		cost = min(took, cost+cost/8+50*time.Microsecond)
		interval := min(max(w.source.interval(), time.Duration(float64(cost)/dutyCycle)), longestInterval)
		select {
		case <-time.After(interval + rand.N(interval/4)): // Jitter keeps it out of step with a paced job.
		case <-ctx.Done():
			w.blame.add(previous, w.within(previousAt, time.Now()))
			return
		}
	}
}
