package predict

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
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
		variant.Architecture.ServerCPUs, variant.Architecture.ServerMemoryBytes = q.cores, int64(plan.Spec.Server.Memory)
		result.Variants = append(result.Variants, variant)
	}
	return nil
}

// Seeds is the usual number of seeds for a plan.
const Seeds = 5

// Predict fills a result with some seeds of every plan, and their error bands.
func (m *Model) Predict(ctx context.Context, plans []*scenarios.Plan, seeds int, result *results.Result) error {
	if err := m.Prepare(ctx, plans, result); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, plan := range plans {
		trials := make([]results.Trial, seeds)
		result.Variants[i].Trials = trials
		for j := range trials {
			group.Go(func() (err error) {
				if trials[j], err = m.Trial(ctx, plan, j+1); err != nil {
					return fmt.Errorf("simulating %s: %w", plan.Variant, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i := range plans {
		result.Predicted.Bands = append(result.Predicted.Bands, m.variant(plans[i].Variant).bands(&result.Variants[i])...)
	}
	return nil
}

// tolerance is the least width of a metric's band, as a factor: what the model
// is built to achieve where nothing else is in doubt.
type tolerance struct {
	metric string
	factor float64
}

func tolerances() []tolerance {
	return []tolerance{{"job.seconds", 1.1}, {"db.cpu_seconds", 1.1}, {"traffic.mean_ms", 1.25}, {"traffic.p99_ms", 1.25}, {"db.deadlocks", 2}}
}

// bands adds up, as independent factors, a metric's tolerance, two standard
// deviations of the seeds and of the calibration's real trials, and how far the
// model missed those trials.
func (v *Variant) bands(predicted *results.Variant) []results.Band {
	var bands []results.Band
	for _, t := range tolerances() {
		seeds := predicted.Values(t.metric)
		if len(seeds) == 0 {
			continue
		}
		// A count may be zero, and one more in the share that was simulated would be no surprise.
		one, shift := 1e-9, 1e-9
		if results.Describe(t.metric).Unit == results.UnitCount {
			one, shift = 1, 1/predicted.Trials[0].Simulated
		}
		logs := func(values []float64, shift float64) (mean, deviation float64) {
			all := make([]float64, len(values))
			for i, value := range values {
				all[i] = math.Log(value + shift)
			}
			if mean, deviation = stat.MeanStdDev(all, nil); len(all) < 2 {
				deviation = 0
			}
			return mean, deviation
		}
		_, spread := logs(seeds, shift)
		width := math.Hypot(math.Log(t.factor), 2*spread)
		if measured, simulated := valuesOf(v.Measured, t.metric), valuesOf(v.Simulated, t.metric); len(measured) > 0 && len(simulated) > 0 {
			truth, noise := logs(measured, one)
			model, _ := logs(simulated, one)
			width = math.Hypot(width, math.Hypot(2*noise, truth-model))
		}
		value := compare.Mean(seeds, compare.Positive(seeds))
		bands = append(bands, results.Band{Variant: v.Name, Metric: t.metric, Value: value,
			Low: max((value+shift)/math.Exp(width)-shift, 0), High: (value+shift)*math.Exp(width) - shift})
	}
	return bands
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
