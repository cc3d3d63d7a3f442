package predict

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

// tolerance is the least width of a metric's band, as a factor: what the model
// is built to achieve where nothing else is in doubt.
type tolerance struct {
	metric string
	factor float64
}

func tolerances() []tolerance {
	return []tolerance{{"job.seconds", 1.1}, {"db.cpu_seconds", 1.1}, {"traffic.mean_ms", 1.25}, {"traffic.p99_ms", 1.25}, {"db.deadlocks", 2}}
}

// leastDrift is how far a shared machine's speed moves between a calibration and a later run.
const leastDrift = 1.15

// drift is the factor by which the machine may be faster or slower than it was:
// leastDrift, and two standard deviations of the CPU time of the calibration's trials.
func (v *Variant) drift() float64 {
	_, deviation := logs(valuesOf(v.Measured, "db.cpu_seconds"), 1e-9)
	return min(math.Exp(math.Hypot(math.Log(leastDrift), 2*deviation)), 3)
}

// logs gives the mean and the standard deviation of the logarithms of shifted values.
func logs(values []float64, shift float64) (mean, deviation float64) {
	all := make([]float64, len(values))
	for i, value := range values {
		all[i] = math.Log(max(value, 0) + shift)
	}
	if mean, deviation = stat.MeanStdDev(all, nil); len(all) < 2 {
		deviation = 0
	}
	return mean, deviation
}

// bands adds up, as independent factors: a metric's tolerance; two standard
// deviations of the seeds or, for latency and deadlocks, of the calibration's
// trials if those differed more; what the machine's drift does to it; how far the
// model missed those trials; and, upwards only, the question's doubts.
func (q *question) bands(predicted *results.Variant, drifted [2]results.Variant) []results.Band {
	var bands []results.Band
	for _, t := range tolerances() {
		seeds := predicted.Values(t.metric)
		if len(seeds) == 0 {
			continue
		}
		// A count may be zero, and one more in the share that was simulated would be no surprise.
		unit, one, shift := results.Describe(t.metric).Unit, 1e-9, 1e-9
		if unit == results.UnitCount {
			one, shift = 1, 1/predicted.Trials[0].Simulated
		}
		_, spread := logs(seeds, shift)
		width := math.Log(t.factor)
		if measured, simulated := valuesOf(q.Measured, t.metric), valuesOf(q.Simulated, t.metric); len(measured) > 0 && len(simulated) > 0 {
			truth, noise := logs(measured, one)
			model, _ := logs(simulated, one)
			if width = math.Hypot(width, truth-model); unit != results.UnitSeconds {
				spread = max(spread, noise)
			}
		}
		width = math.Hypot(width, 2*spread)
		var lowest, highest float64
		for _, side := range drifted {
			if values := side.Values(t.metric); len(values) > 0 {
				moved, _ := logs(values, shift)
				usual, _ := logs(seeds[:min(len(values), len(seeds))], shift)
				lowest, highest = min(lowest, moved-usual), max(highest, moved-usual)
			}
		}
		for _, d := range q.doubts {
			factor := d.latency
			if unit == results.UnitSeconds {
				factor = d.work
			}
			highest = math.Hypot(highest, math.Log(factor))
		}
		value := compare.Mean(seeds, compare.Positive(seeds))
		bands = append(bands, results.Band{Variant: q.Name, Metric: t.metric, Value: value,
			Low:  max((value+shift)/math.Exp(math.Hypot(width, lowest))-shift, 0),
			High: (value+shift)*math.Exp(math.Hypot(width, highest)) - shift})
	}
	return bands
}
