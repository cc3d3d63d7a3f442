package workload

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// Job is the bulk job, connected and waiting for its trigger.
type Job struct {
	// Middle does everything between the job's before and after steps. It starts
	// as Inline; the offload path puts its own pipeline here.
	Middle func(ctx context.Context, onPhase func(name string)) (JobCounts, error)
	// Find gives Inline its batches. It starts as a query on the first worker's connection.
	Find func(ctx context.Context) (Batches, error)
	// Throttle lets its work start. Beside traffic, it must be that of the traffic's Cures.
	Throttle *Throttle

	env     Env
	plan    *scenarios.Plan
	workers []*Applier
}

// Batches is a job's batches by position, which need not all be in memory.
type Batches struct {
	Count int
	At    func(i int) Batch
}

// Slice takes the batches from one position up to another, or to the end.
func (b Batches) Slice(from, to int) []Batch {
	var batches []Batch
	for i := from; i < min(to, b.Count); i++ {
		batches = append(batches, b.At(i))
	}
	return batches
}

// NewJob opens the job's connections, which break when the context ends.
func NewJob(ctx context.Context, env Env, plan *scenarios.Plan) (*Job, error) {
	j := &Job{Throttle: NewThrottle(env, plan), env: env, plan: plan}
	j.Middle, j.Find = j.Inline, func(context.Context) (Batches, error) {
		if plan.Job.FindOn == scenarios.OnReplica {
			return Batches{}, errors.New("find_on: replica works only in a whole trial, with its replica")
		}
		return j.Query(j.workers[0].session.conn)
	}
	workers := plan.Job.Workers
	if plan.Job.FindOn == scenarios.OnOLAP {
		workers = 1
	}
	for range workers {
		worker, err := NewApplier(ctx, env, plan)
		if err != nil {
			j.Close()
			return nil, err
		}
		j.workers = append(j.workers, worker)
	}
	return j, nil
}

// Close ends the job's connections.
func (j *Job) Close() {
	for _, worker := range j.workers {
		worker.Close()
	}
}

// Run does the job, and returns after its last commit. It reports the start of
// each phase. The counts hold what was done even if it fails.
func (j *Job) Run(ctx context.Context, onPhase func(name string)) (counts JobCounts, err error) {
	defer func() { counts.Throttled = j.Throttle.Held() }()
	if j.plan.Job.Yield.OffPeak > 0 {
		onPhase(results.PhaseWait)
	}
	// It passes the gate even without steps, so that nothing comes before the first trough.
	if counts, err = j.gated(ctx, j.workers[0], "job.before", j.plan.Job.Before, nil); err != nil {
		return counts, err
	}
	middle, err := j.Middle(ctx, onPhase)
	counts.Add(middle)
	if err != nil || len(j.plan.Job.After) == 0 {
		return counts, err
	}
	after, err := j.gated(ctx, j.workers[0], "job.after", j.plan.Job.After, nil)
	counts.Add(after)
	return counts, err
}

// gated runs steps other than the batch's own, once the throttle lets them start.
func (j *Job) gated(ctx context.Context, worker *Applier, name string, steps []*scenarios.Step, batch *Batch) (JobCounts, error) {
	pass, err := j.Throttle.Enter(ctx, 0)
	if err != nil {
		return JobCounts{}, err
	}
	defer pass.Leave()
	return worker.perform(ctx, name, steps, batch)
}

// Inline finds the keys, stages them if the job does, and works through the batches.
func (j *Job) Inline(ctx context.Context, onPhase func(name string)) (JobCounts, error) {
	onPhase(results.PhaseFind)
	counts := JobCounts{Reads: 1}
	pass, err := j.Throttle.Enter(ctx, 0)
	if err != nil {
		return JobCounts{}, err
	}
	batches, err := j.Find(ctx)
	if pass.Leave(); err != nil {
		return counts, err
	}
	var mu sync.Mutex
	share := func(work func(context.Context, *Applier, Batch) (JobCounts, error)) error {
		var next atomic.Int64
		return parallel(ctx, j.env, len(j.workers), func(ctx context.Context, worker int) error {
			for i := next.Add(1) - 1; i < int64(batches.Count) && ctx.Err() == nil; i = next.Add(1) - 1 {
				done, err := work(ctx, j.workers[worker], batches.At(int(i)))
				mu.Lock()
				counts.Add(done)
				mu.Unlock()
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if stage := j.plan.Job.Stage; len(stage) > 0 {
		onPhase(results.PhaseStage)
		err := share(func(ctx context.Context, worker *Applier, batch Batch) (JobCounts, error) {
			return j.gated(ctx, worker, "job.stage", stage, &batch)
		})
		if err != nil {
			return counts, err
		}
	}
	onPhase(results.PhaseApply)
	err = share(func(ctx context.Context, worker *Applier, batch Batch) (sum JobCounts, err error) {
		err = InParts(ctx, j.Throttle, j.plan.Job, batch, func(part Batch, pass Pass) error {
			defer pass.Leave()
			done, err := worker.Apply(ctx, part)
			sum.Add(done)
			return err
		})
		return sum, err
	})
	return counts, err
}

// Query runs the job's find on a connection, and forms its batches.
func (j *Job) Query(conn Conn) (Batches, error) { return Find(conn, j.plan) }

// Find runs the job's find on a connection, and forms its batches. The rows stay
// packed until a batch is taken.
func Find(conn Conn, plan *scenarios.Plan) (Batches, error) {
	found := newFound(plan.Job)
	columns, err := scanFind(conn, plan, found.add)
	if err != nil {
		return Batches{}, err
	}
	return found.batches(columns), nil
}

// FindRows runs the job's find on a connection. Its rows take ten times the memory of Find's.
func FindRows(conn Conn, plan *scenarios.Plan) (columns []string, rows [][]scenarios.Value, err error) {
	columns, err = scanFind(conn, plan, func(row []scenarios.Value) { rows = append(rows, row) })
	return columns, rows, err
}

func scanFind(conn Conn, plan *scenarios.Plan, each func(row []scenarios.Value)) (columns []string, err error) {
	job := plan.Job
	args, err := Arguments(plan, plan.NewScope(0), job.Find, nil)
	if err != nil {
		return nil, err
	}
	if err = conn.SetIsolation(job.Isolation); err == nil {
		columns, err = conn.Scan(job.Find, args, each)
	}
	if err != nil {
		return nil, &StepError{Label: job.Find.Label, Path: job.Find.Path, Err: err}
	}
	if len(columns) < job.KeyColumns {
		return nil, plan.Errorf([]string{"job", "key_columns"}, "got %d, but find returns only %d columns", job.KeyColumns, len(columns))
	}
	for i, name := range columns {
		if slices.Index(columns, name) < i {
			return nil, plan.Errorf(job.Find.Path, "two columns are named %q; rename one with AS", name)
		}
		if name == scenarios.VarBatch || name == scenarios.VarKeys || name == scenarios.VarRows {
			return nil, plan.Errorf(job.Find.Path, "the column %q would be hidden by the batch's own :%[1]s; rename it with AS", name)
		}
	}
	return columns, nil
}
