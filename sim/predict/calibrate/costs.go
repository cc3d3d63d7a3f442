package calibrate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim/predict"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
)

// timeCosts runs the traffic and the job one statement at a time on a warm
// server, so that no time in them is a wait for another.
func (c *calibration) timeCosts(ctx context.Context, server containers.Server) error {
	if _, err := mysql.Warm(ctx, server.Direct(), c.plan); err != nil {
		return err
	}
	unpin, err := proc.PinSelf(server.Facts().LabCores)
	if err != nil {
		return err
	}
	defer unpin()
	env := mysql.NewEnv(server.Direct())
	defer env.Close()
	if err := c.timeMachine(ctx, server, env); err != nil {
		return err
	}
	c.warm = newStopwatch(server, c.plan)
	applier, err := workload.NewApplier(ctx, studio{env, c.warm, c.warm}, c.plan)
	if err != nil {
		return err
	}
	defer applier.Close()
	if err := c.requests(ctx, applier, 2000, c.span(1500*time.Millisecond)); err != nil || c.plan.Job == nil {
		return err
	}
	return c.timeJob(ctx, applier)
}

// requests runs up to so many requests of each kind, in turn, for at most a time.
func (c *calibration) requests(ctx context.Context, applier *workload.Applier, most int, limit time.Duration) error {
	const fewest = 10
	began, rejected := time.Now(), map[string]int{}
	for round := 1; round <= most && (round <= fewest || time.Since(began) < limit); round++ {
		for _, t := range c.plan.Transactions {
			if t.Weight == 0 {
				continue
			}
			c.requested++
			err := applier.Request(ctx, t, c.requested)
			if workload.Is(err, workload.Rejected) {
				if rejected[t.Name]++; rejected[t.Name] < fewest || rejected[t.Name] < round {
					c.note("The server rejects some requests of %s; in the model none fails that way.", t.Name)
					continue
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// timeJob times batches of the plan's size and of a tenth of it, which tells
// a statement's fixed cost from its cost for each key.
func (c *calibration) timeJob(ctx context.Context, applier *workload.Applier) error {
	job := c.plan.Job
	if err := applier.Before(ctx); err != nil {
		return err
	}
	columns, rows, err := workload.FindRows(c.warm, c.plan)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return c.plan.Errorf(job.Find.Path, "it returns no rows on the loaded data, so there is no batch to learn from")
	}
	c.batches = workload.Partition(job, columns, rows)
	c.Found = c.describeFound(columns, rows)
	began, number, timedWhole := time.Now(), 0, false
	for i, whole := range c.batches {
		if timedWhole && time.Since(began) > c.span(3*time.Second) {
			break
		}
		parts := []workload.Batch{whole}
		// The small ones come first, or the purge of large ones would be charged to them.
		if i == 0 && len(c.batches) > 1 || i < len(c.batches)/4 && time.Since(began) < c.span(time.Second) {
			parts = c.cut(whole, max(job.Batch/10, 1))
		} else {
			timedWhole = true
		}
		for _, batch := range parts {
			number++
			batch.Number, c.warm.batch = number, &batch
			if err := apply(ctx, applier, batch); err != nil {
				return err
			}
		}
	}
	if number < 2 {
		c.note("The job has one batch, so all its cost is taken to grow with the keys, and another batch size may be misjudged.")
	}
	c.warm.batch = nil
	return applier.After(ctx)
}

func (c *calibration) cut(batch workload.Batch, keys int) []workload.Batch {
	small := *c.plan.Job
	small.Batch = keys
	return slices.Collect(workload.Ranges(&small, batch.Columns, slices.Values(batch.Rows)))
}

func apply(ctx context.Context, applier *workload.Applier, batch workload.Batch) error {
	if err := applier.Stage(ctx, batch); err != nil {
		return err
	}
	_, err := applier.Apply(ctx, batch)
	return err
}

// timeMachine measures what the server uses at rest, and how long the kernel
// keeps a short statement from a core while long ones run.
func (c *calibration) timeMachine(ctx context.Context, server containers.Server, env *mysql.Env) error {
	before, err := server.Usage()
	if err != nil {
		return err
	}
	rest := c.span(300 * time.Millisecond)
	if err := env.SleepUntil(ctx, env.Now()+rest); err != nil {
		return err
	}
	after, err := server.Usage()
	if err != nil {
		return err
	}
	c.Machine.IdleCPU = min((after.CPU-before.CPU).Seconds()/rest.Seconds(), float64(c.Machine.Cores))
	var usual float64
	var crowds, delays []float64
	for _, crowd := range []int{0, 1, 3} {
		times, err := ping(ctx, env, crowd*c.Machine.Cores, c.span(time.Duration(100+200*crowd)*time.Millisecond))
		if err != nil {
			return fmt.Errorf("timing the scheduler: %w", err)
		}
		if crowd == 0 {
			slices.Sort(times)
			usual = stat.Quantile(0.5, stat.Empirical, times, nil)
			continue
		}
		for _, seconds := range times {
			crowds, delays = append(crowds, float64(crowd)), append(delays, max(seconds-usual, 0))
		}
	}
	c.Machine.Dispatch = predict.FitCost(crowds, delays)
	return nil
}

// ping times an empty statement, now and then, while other sessions use the CPU.
func ping(ctx context.Context, env *mysql.Env, hogs int, length time.Duration) (seconds []float64, err error) {
	end := env.Now() + length
	group, ctx := errgroup.WithContext(ctx)
	repeat := func(sql string, each func(exec func() error) error) {
		group.Go(func() error {
			conn, err := env.Connect(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			statement := own(sql)
			for done := false; err == nil && !done; done = env.Now() > end {
				err = each(func() error {
					_, err := conn.Exec(statement, nil)
					return err
				})
			}
			return err
		})
	}
	for range hogs {
		repeat("DO BENCHMARK(2000000, 1 + 1)", func(exec func() error) error { return exec() })
	}
	random := rand.New(rand.NewPCG(1, 2))
	repeat("DO 0", func(exec func() error) error {
		if err := env.SleepUntil(ctx, env.Now()+time.Duration(random.ExpFloat64()*float64(time.Millisecond))); err != nil {
			return err
		}
		began := env.Now()
		err := exec()
		seconds = append(seconds, (env.Now() - began).Seconds())
		return err
	})
	err = group.Wait()
	return seconds, err
}

// own parses a statement of this package's.
func own(sql string) *scenarios.Statement {
	s, err := scenarios.ParseStatement("calibrate", sql)
	if err != nil {
		panic(err)
	}
	return s
}
