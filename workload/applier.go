package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// JobCounts is the work that a job, or a part of it, did.
type JobCounts struct {
	// Keys and Batches count what was committed.
	Keys, Batches int64
	// Reads and Writes count statements, those of undone attempts included.
	Reads, Writes, Retries int64
	// Rejected counts the rows of find that no guard accepted.
	Rejected int64
	// Throttled is how long work that was ready was held back.
	Throttled time.Duration
}

// Add counts the other's work too.
func (c *JobCounts) Add(other JobCounts) {
	c.Keys += other.Keys
	c.Batches += other.Batches
	c.Reads += other.Reads
	c.Writes += other.Writes
	c.Retries += other.Retries
	c.Rejected += other.Rejected
	c.Throttled += other.Throttled
}

// Metrics gives the job's metrics, all but its time.
func (c JobCounts) Metrics(job *scenarios.Job) results.Metrics {
	m := results.Metrics{
		"job.keys": float64(c.Keys), "job.batches": float64(c.Batches),
		"job.reads": float64(c.Reads), "job.writes": float64(c.Writes), "job.retries": float64(c.Retries),
	}
	if job.Yields() {
		m["job.throttled_seconds"] = c.Throttled.Seconds()
	}
	// Below zero, the guards counted other rows than those of find.
	if guarded(job) && c.Rejected >= 0 {
		m["job.rejected"] = float64(c.Rejected)
	}
	return m
}

func guarded(job *scenarios.Job) bool {
	for step := range scenarios.Walk(job.Steps) {
		if step.Guard {
			return true
		}
	}
	return false
}

// Applier works through batches on one connection. If that breaks, the next
// batch opens another.
type Applier struct {
	// BeforeCommit, if set, runs last inside each attempt's transaction, with the
	// counts that stand if it commits. Its error undoes the attempt.
	BeforeCommit func(conn Conn, batch Batch, counts JobCounts) error

	session *session
}

// NewApplier connects. The connection breaks when the context ends.
func NewApplier(ctx context.Context, env Env, plan *scenarios.Plan) (*Applier, error) {
	s, err := newSession(ctx, env, plan, plan.Spec.Seed)
	if err != nil {
		return nil, err
	}
	return &Applier{session: s}, nil
}

// Close ends the connection.
func (a *Applier) Close() { a.session.close() }

// Apply runs the job's steps on a batch in one transaction, and retries
// conflicts. After an error the counts hold only the statements and retries.
func (a *Applier) Apply(ctx context.Context, batch Batch) (JobCounts, error) {
	job := a.session.plan.Job
	committed := func() JobCounts {
		counts := a.effort()
		counts.Keys, counts.Batches = int64(len(batch.Keys(job))), 1
		if guarded(job) {
			counts.Rejected = int64(len(batch.Rows)) - a.session.tally.accepted
		}
		return counts
	}
	u := a.unit("job", job.Steps, &batch)
	if a.BeforeCommit != nil {
		u.last = func() error { return a.BeforeCommit(a.session.conn, batch, committed()) }
	}
	if err := a.session.perform(ctx, u); err != nil {
		return a.effort(), fmt.Errorf("batch %d, attempt %d: %w", batch.Number, a.session.tally.retries+1, err)
	}
	return committed(), nil
}

// perform runs steps other than the batch's own, in one transaction.
func (a *Applier) perform(ctx context.Context, name string, steps []*scenarios.Step, batch *Batch) (JobCounts, error) {
	if len(steps) == 0 {
		return JobCounts{}, nil
	}
	err := a.session.perform(ctx, a.unit(name, steps, batch))
	return a.effort(), err
}

func (a *Applier) unit(name string, steps []*scenarios.Step, batch *Batch) *unit {
	job := a.session.plan.Job
	u := &unit{name: name, steps: steps, isolation: job.Isolation, retry: job.Retry, batch: batch}
	if batch != nil {
		u.index = uint64(batch.Number)
	}
	return u
}

func (a *Applier) effort() JobCounts {
	t := a.session.tally
	return JobCounts{Reads: t.reads, Writes: t.writes, Retries: t.retries}
}
