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
	"github.com/contend-lab/contend/containers/probe"
	"github.com/contend-lab/contend/containers/probe/locks"
	"github.com/contend-lab/contend/sim/predict"
	"github.com/contend-lab/contend/workload/mysql"
)

// timeMachine measures what the server uses at rest, and how long the kernel
// keeps a short statement from a core while long ones run.
func (c *calibration) timeMachine(ctx context.Context, server containers.Server, env *mysql.Env) error {
	if err := c.timeRest(ctx, server, env); err != nil {
		return err
	}
	if mysql.UsesResourceGroups(c.plan) {
		obstacle, err := mysql.ResourceGroups(ctx, server, c.plan)
		if c.Machine.NoPriorities = obstacle != ""; err != nil {
			return err
		}
	}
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

// timeRest measures the server under the probes that watch every trial.
func (c *calibration) timeRest(ctx context.Context, server containers.Server, env *mysql.Env) error {
	counters, err := probe.Start(ctx, server, env.Origin)
	if err != nil {
		return err
	}
	defer counters.Stop()
	watch, err := locks.Start(ctx, server)
	if err != nil {
		return err
	}
	defer watch.Close()
	watch.Begin()
	before, err := server.Usage()
	if err != nil {
		return err
	}
	rest := c.span(time.Second)
	if err := env.SleepUntil(ctx, env.Now()+rest); err != nil {
		return err
	}
	after, err := server.Usage()
	c.Machine.IdleCPU = min((after.CPU-before.CPU).Seconds()/rest.Seconds(), float64(c.Machine.Cores)/2)
	return err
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
