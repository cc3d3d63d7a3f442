package results

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// SimulatorBackend is the backend of every predicted result.
const SimulatorBackend = "simulator"

// Prediction marks a result whose trials are seeds of the simulator.
type Prediction struct {
	// Calibrated is when the model's costs were measured.
	Calibrated time.Time `json:"calibrated,omitzero"`
	Bands      []Band    `json:"bands,omitempty"`
}

// Band is a predicted figure, and the range in which a measurement is expected.
type Band struct {
	Variant string  `json:"variant"`
	Metric  string  `json:"metric"`
	Value   float64 `json:"value"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
}

// Validation sets predictions against real trials that calibration did not see.
type Validation struct {
	Scenario string `json:"scenario"`
	// Stopped says why it ended before its last setting.
	Stopped  string            `json:"stopped,omitempty"`
	Points   []ValidationPoint `json:"points"`
	Warnings []string          `json:"warnings,omitempty"`
}

// ValidationPoint is one metric of one variant at one setting.
type ValidationPoint struct {
	Setting string `json:"setting"`
	Band
	// Linear is the calibration's own trials, scaled in proportion to rate and size.
	Linear float64 `json:"linear"`
	// Measured holds a value for each valid trial.
	Measured []float64 `json:"measured"`
}

// Truth is the mean of the real trials.
func (p ValidationPoint) Truth() float64 { return centre(p.Measured) }

// centre is the mean that reports and predictions take: the geometric, unless a value is zero.
func centre(values []float64) float64 {
	if len(values) > 0 && slices.Min(values) > 0 {
		return stat.GeometricMean(values, nil)
	}
	return stat.Mean(values, nil)
}

// Miss is how far an estimate lies from the truth: as a share of it, or for a
// count of events as a factor, with one added to both so that none against none is 1.
func Miss(metric string, estimate, truth float64) float64 {
	if Describe(metric).Unit == UnitCount {
		return (max(estimate, truth) + 1) / (min(estimate, truth) + 1)
	}
	return math.Abs(estimate-truth) / truth
}

// Noise is the median Miss of one real trial taken as an estimate of the
// others, and NaN when there are none.
func (p ValidationPoint) Noise() float64 {
	if len(p.Measured) < 2 {
		return math.NaN()
	}
	misses := make([]float64, len(p.Measured))
	for i, value := range p.Measured {
		misses[i] = Miss(p.Metric, value, centre(slices.Delete(slices.Clone(p.Measured), i, i+1)))
	}
	return median(misses)
}

// Accuracy sums up one metric of a validation, in medians of Miss.
type Accuracy struct {
	Metric               string
	Points, InBand       int
	Model, Worst, Linear float64
	// Noise is NaN when every setting has one trial.
	Noise float64
	// Pairs counts the pairs of variants at one setting that the real trials tell
	// apart, with no overlap, and Ranked those that the model orders in the same way.
	Pairs, Ranked int
}

// Accuracies sums up each metric, in the order of the points.
func (v *Validation) Accuracies() []Accuracy {
	var all []Accuracy
	for _, p := range v.Points {
		if !slices.ContainsFunc(all, func(a Accuracy) bool { return a.Metric == p.Metric }) {
			all = append(all, v.accuracy(p.Metric))
		}
	}
	return all
}

func (v *Validation) accuracy(metric string) Accuracy {
	points := slices.DeleteFunc(slices.Clone(v.Points), func(p ValidationPoint) bool { return p.Metric != metric })
	a := Accuracy{Metric: metric, Points: len(points)}
	var model, linear, noise []float64
	for _, p := range points {
		truth := p.Truth()
		model, linear = append(model, Miss(metric, p.Value, truth)), append(linear, Miss(metric, p.Linear, truth))
		if n := p.Noise(); !math.IsNaN(n) {
			noise = append(noise, n)
		}
		if truth >= p.Low && truth <= p.High {
			a.InBand++
		}
		for _, higher := range points {
			if higher.Setting == p.Setting && slices.Min(higher.Measured) > slices.Max(p.Measured) {
				if a.Pairs++; higher.Value > p.Value {
					a.Ranked++
				}
			}
		}
	}
	a.Model, a.Worst, a.Linear, a.Noise = median(model), slices.Max(model), median(linear), median(noise)
	return a
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
