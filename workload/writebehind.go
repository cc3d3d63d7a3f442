package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// FlushName names the transactions in which buffered writes reach the server.
const FlushName = "write-behind"

// writeBehind holds the writes of committed requests, merges those of one key,
// and flushes them from one connection, so that each key's stay in order.
type writeBehind struct {
	env     Env
	plan    *scenarios.Plan
	spec    scenarios.WriteBehindSpec
	session *session
	abort   context.CancelFunc
	wait    func()

	mu sync.Mutex
	// queue is the keys that no flush has taken, the oldest first; byKey indexes it.
	queue []*pending
	byKey map[pendingKey]*pending
	// keys and unflushed count what a crash would lose, the flush under way included.
	keys, unflushed int64
	// work wakes the flusher, and room the requests that the limit holds back.
	work, room bell
	// committing counts the requests with buffered writes whose commit is under way.
	// Once sealed, no other may begin to; landed tells that one has ended.
	committing int
	sealed     bool
	landed     bell
	// finishing means that no more writes will come.
	finishing bool
	failure   error

	writes, merged, flushed, flushes, retries, mostUnflushed int64
	blocked, oldest                                          time.Duration
}

// write is one run of a statement that was not sent.
type write struct {
	*scenarios.Behind
	args []scenarios.Value
}

// pending is the merged writes of one key.
type pending struct {
	write
	key   pendingKey
	count int64
	// since is when the first of them was accepted.
	since time.Duration
}

type pendingKey struct {
	statement *scenarios.Behind
	values    string
}

// putBehind keeps a write until its attempt has committed.
func (s *session) putBehind(step *scenarios.Step) error {
	args, err := Arguments(s.plan, s.scope, step.SQL, nil)
	if err != nil {
		return err
	}
	for _, i := range step.Behind.Sum {
		name := step.SQL.Names[i]
		n, ok := exact(args[i])
		if !ok {
			return s.plan.Errorf(step.Path, ":%s is %s, which cannot be added up; give it a number, or skip the step with when", name, expression.Text(args[i]))
		}
		if kept, known := step.Behind.Decimals[name]; known && !n.IsInt() {
			if decimals, _ := n.FloatPrec(); decimals > kept {
				return s.plan.Errorf(step.Path, ":%s is %s and its column keeps %d decimals, so a sum would be rounded once and not in each write; round it under let", name, expression.Text(args[i]), kept)
			}
		}
	}
	if verb := step.SQL.Verb; verb == "INSERT" || verb == "REPLACE" {
		for _, i := range step.Behind.Key {
			if args[i] == nil {
				return s.plan.Errorf(step.Path, ":%s is NULL, with which each write would add a row of its own; give it a value, or skip the step with when", step.SQL.Names[i])
			}
		}
	}
	s.deferred = append(s.deferred, write{step.Behind, args})
	s.scope.Set(scenarios.VarAffected, nil)
	return nil
}

// commit ends the session's transaction.
func (s *session) commit(ctx context.Context) error {
	if len(s.deferred) == 0 {
		return s.conn.Commit()
	}
	w := s.behind
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.sealed {
		if err := w.landed.wait(ctx, w.env, &w.mu, never); err != nil {
			return err
		}
	}
	w.committing++
	w.mu.Unlock()
	err := s.conn.Commit()
	w.mu.Lock()
	w.committing--
	w.landed.ring()
	return err
}

// commitPatience bounds the wait for the last commits of a trial.
const commitPatience = time.Minute

// seal comes before the lab cuts the requests that are still under way. One cut
// in mid-commit might have committed or not, so its writes could be neither
// flushed nor dropped, and the audit would blame the variant for the lab's doing.
func (w *writeBehind) seal(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sealed = true
	for until := w.env.Now() + commitPatience; w.committing > 0 && w.env.Now() < until; {
		if w.landed.wait(ctx, w.env, &w.mu, until) != nil {
			return
		}
	}
}

// newWriteBehind opens the flusher's connection, which breaks when the context ends.
func newWriteBehind(ctx context.Context, env Env, plan *scenarios.Plan) (*writeBehind, error) {
	w := &writeBehind{env: env, plan: plan, spec: *plan.Spec.Traffic.WriteBehind, byKey: map[pendingKey]*pending{}, wait: func() {}}
	ctx, w.abort = context.WithCancel(ctx)
	var err error
	if w.session, err = newSession(atLevel(ctx, flushLevel(plan)), env, plan, plan.Spec.Seed); err != nil {
		w.abort()
		return nil, err
	}
	return w, nil
}

// start begins to flush.
func (w *writeBehind) start() {
	w.wait = w.env.Spawn(func() {
		err := w.run(w.session.life)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.failure = err
		w.room.ring()
	})
}

// finish flushes all that is left. No request may be under way.
func (w *writeBehind) finish() error {
	w.mu.Lock()
	w.finishing = true
	w.work.ring()
	w.mu.Unlock()
	w.wait()
	return w.failure
}

// close ends the flusher at once.
func (w *writeBehind) close() {
	w.abort()
	w.wait()
	w.session.close()
}

// report gives the metrics of the whole trial, after finish.
func (w *writeBehind) report(m results.Metrics) {
	for name, value := range map[string]float64{
		"writes": float64(w.writes), "merged": float64(w.merged), "flushed": float64(w.flushed),
		"flushes": float64(w.flushes), "retries": float64(w.retries), "blocked_seconds": w.blocked.Seconds(),
		"loss_window_seconds": w.oldest.Seconds(), "loss_window_writes": float64(w.mostUnflushed),
	} {
		m["write_behind."+name] = value
	}
}

// accept takes the writes of a request that has committed, and holds the request
// back while the buffer is over its limit. To take them first loses none to a
// request that is cut short, at the price of one request's writes a connection.
func (w *writeBehind) accept(ctx context.Context, writes []write) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, before := w.env.Now(), len(w.queue)
	for _, next := range writes {
		w.merge(next, now)
	}
	w.mostUnflushed = max(w.mostUnflushed, w.unflushed)
	if before == 0 || w.full() {
		w.work.ring()
	}
	if w.keys > int64(w.spec.Limit) {
		for w.keys > int64(w.spec.Limit) && w.failure == nil && ctx.Err() == nil {
			_ = w.room.wait(ctx, w.env, &w.mu, never) // the request has committed, however the wait ends
		}
		w.blocked += w.env.Now() - now
	}
	return w.failure
}

func (w *writeBehind) merge(next write, now time.Duration) {
	w.writes++
	w.unflushed++
	key := pendingKey{next.Behind, identity(pick(next.args, next.Key))}
	p := w.byKey[key]
	if p == nil {
		p = &pending{key: key, since: now}
		w.queue, w.byKey[key] = append(w.queue, p), p
		w.keys++
	} else {
		for _, i := range next.Sum {
			next.args[i] = add(p.args[i], next.args[i])
		}
		w.merged++
	}
	p.write = next
	p.count++
}

func (w *writeBehind) full() bool { return len(w.queue) >= min(w.spec.Batch, w.spec.Limit) }

func (w *writeBehind) run(ctx context.Context) error {
	for {
		batch := w.take(ctx)
		if len(batch) == 0 {
			return context.Cause(ctx)
		}
		if err := w.flush(ctx, batch); err != nil {
			return err
		}
	}
}

// take waits until a flush is due and gives it the oldest keys, or none at the end.
func (w *writeBehind) take(ctx context.Context) []*pending {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.finishing && !w.full() && ctx.Err() == nil {
		due := never
		if len(w.queue) > 0 {
			if due = w.queue[0].since + w.spec.Every.Get(); due <= w.env.Now() {
				break
			}
		}
		_ = w.work.wait(ctx, w.env, &w.mu, due) // the loop looks at the context
	}
	if ctx.Err() != nil {
		return nil
	}
	n := min(len(w.queue), w.spec.Batch)
	batch := slices.Clone(w.queue[:n])
	clear(w.queue[:n])
	w.queue = w.queue[n:]
	for _, p := range batch {
		delete(w.byKey, p.key)
	}
	return batch
}

// flush commits a batch, however many tries that takes: its writes were
// acknowledged, so none may be dropped.
func (w *writeBehind) flush(ctx context.Context, batch []*pending) error {
	since, s, traffic := batch[0].since, w.session, w.plan.Spec.Traffic
	// In the order of their keys, as a well-behaved job takes its locks.
	slices.SortStableFunc(batch, func(a, b *pending) int {
		return slices.CompareFunc(pick(a.args, a.Key), pick(b.args, b.Key), expression.Compare)
	})
	u := &unit{name: FlushName, isolation: traffic.Isolation, last: func() error {
		for _, p := range batch {
			s.tally.writes++
			if _, err := s.conn.Exec(p.Step.SQL, p.args); err != nil {
				return &StepError{Label: p.Step.Label, Path: p.Step.Path, Err: err}
			}
		}
		return nil
	}}
	// Requests may be told not to pause between tries, but this loop has no end.
	retry := scenarios.Retry{Backoff: max(traffic.Retry.Backoff, scenarios.Duration(time.Millisecond)), MaxBackoff: traffic.Retry.MaxBackoff}
	var giveUp time.Duration
	for tries := int64(1); ; tries++ {
		err := s.perform(ctx, u)
		w.mu.Lock()
		if err == nil {
			w.settle(batch, since)
			w.mu.Unlock()
			return nil
		}
		w.retries++
		if w.finishing {
			giveUp = cmp.Or(giveUp, w.env.Now()+traffic.Drain.Get())
		}
		unflushed := w.unflushed
		w.mu.Unlock()

		// No StepError is passed on, which would fail only the request that hears of it.
		step, _ := errors.AsType[*StepError](err)
		switch {
		case step.InDoubt:
			return fmt.Errorf("the connection broke while buffered writes were being committed, so they can be neither repeated nor dropped: %w", step.Err)
		case Is(err, Rejected) && step.Path != nil:
			return w.plan.Errorf(step.Path, "the server rejects this write when it is flushed, after its request has committed: %v; write behind only what cannot fail", step.Err)
		case !Is(err, Conflict) && !Is(err, Disconnected), giveUp > 0 && w.env.Now() > giveUp:
			return fmt.Errorf("%d buffered writes could not be flushed: %w", unflushed, step.Err)
		}
		if s.backOff(ctx, retry, uint64(w.flushes), tries) != nil {
			return context.Cause(ctx)
		}
	}
}

// settle counts a batch that has committed. Its oldest write was accepted at since.
func (w *writeBehind) settle(batch []*pending, since time.Duration) {
	for _, p := range batch {
		w.unflushed -= p.count
	}
	w.keys -= int64(len(batch))
	w.flushed += int64(len(batch))
	w.flushes++
	w.oldest = max(w.oldest, w.env.Now()-since)
	w.room.ring()
}
