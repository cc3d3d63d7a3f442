package predict

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim"
)

// Prepare describes the calibrated machine and the variants in a result, and
// marks it as predicted. It is the twin of sim.Lab.Prepare.
func (m *Model) Prepare(_ context.Context, plans []*scenarios.Plan, result *results.Result) error {
	first, version := plans[0].Spec, result.Environment.ContendVersion
	result.Format, result.Scenario, result.Description, result.Seed = results.Format, first.Name, first.Description, first.Seed
	result.Environment, result.Predicted = m.Environment, &results.Prediction{Calibrated: m.Calibrated}
	result.Environment.Backend, result.Environment.ContendVersion = results.SimulatorBackend, version
	for _, plan := range plans {
		q, err := m.ask(plan)
		if err != nil {
			return err
		}
		variant, err := sim.NewVariant(plan)
		if err != nil {
			return err
		}
		variant.Architecture.ServerCPUs, variant.Architecture.ServerMemoryBytes = q.allCores(), int64(plan.Spec.Server.Memory)*int64(max(plan.Spec.Server.Scale, 1)*q.allCores()/q.cores)
		result.Variants = append(result.Variants, variant)
	}
	return nil
}

// enoughSeeds gives more seeds to short trials, whose p99 turns on whether one stall falls in the window.
func (m *Model) enoughSeeds(ctx context.Context, plans []*scenarios.Plan) (int, error) {
	const fewest, most, affordableEvents = 5, 25, 3_000_000
	seeds := int64(most)
	for _, plan := range plans {
		outcome, err := m.Simulate(ctx, plan, 1, Effort)
		if err != nil {
			return 0, fmt.Errorf("simulating %s: %w", plan.Variant, err)
		}
		if seeds = min(seeds, affordableEvents/max(outcome.Events, 1)); seeds <= fewest {
			return fewest, nil
		}
	}
	return int(seeds), nil
}

// Predict fills a result with some seeds of every plan, and their error bands.
// Given 0 seeds, it chooses their number.
func (m *Model) Predict(ctx context.Context, plans []*scenarios.Plan, seeds int, result *results.Result) error {
	err := m.Prepare(ctx, plans, result)
	if err == nil && seeds == 0 {
		seeds, err = m.enoughSeeds(ctx, plans)
	}
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	simulate := func(plan *scenarios.Plan, trials []results.Trial, slowness float64) {
		for j := range trials {
			group.Go(func() error {
				outcome, err := m.simulate(ctx, plan, j+1, Effort, slowness)
				if trials[j] = outcome.Trial; err != nil {
					return fmt.Errorf("simulating %s: %w", plan.Variant, err)
				}
				return nil
			})
		}
	}
	// Beside the prediction, its first seeds run on a faster and on a slower machine.
	drifted := make([][2]results.Variant, len(plans))
	for i, plan := range plans {
		result.Variants[i].Trials = make([]results.Trial, seeds)
		simulate(plan, result.Variants[i].Trials, 1)
		drift := m.variant(plan.Variant).drift()
		for side, slowness := range []float64{1 / drift, drift} {
			drifted[i][side].Trials = make([]results.Trial, min(seeds, 2))
			simulate(plan, drifted[i][side].Trials, slowness)
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, plan := range plans {
		q, err := m.ask(plan)
		if err != nil {
			return err
		}
		result.Predicted.Bands = append(result.Predicted.Bands, q.bands(&result.Variants[i], drifted[i])...)
	}
	return nil
}

func valuesOf(trials []results.Metrics, metric string) []float64 {
	var values []float64
	for _, metrics := range trials {
		if value, ok := metrics[metric]; ok {
			values = append(values, value)
		}
	}
	return values
}

// MeanOf is a metric's mean over the trials that have it, and NaN if none has.
func MeanOf(trials []results.Metrics, metric string) float64 {
	return stat.Mean(valuesOf(trials, metric), nil)
}
