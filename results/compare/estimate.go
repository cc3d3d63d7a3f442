// Package compare holds the statistics: how much a metric changed between two
// variants, how surely, and whether that is a regression. The trial is the unit
// throughout, because requests within a trial are not independent.
package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/contend-lab/contend/results"
)

// Samples is one measure from the valid trials of two variants.
type Samples struct {
	Base, Candidate []float64
	// Paired means that values at the same index come from the same round.
	Paired bool
}

// Collect gathers a metric. Paired samples hold only the rounds in which both
// variants measured it.
func Collect(base, candidate *results.Variant, metric string, paired bool) Samples {
	return collect(base, candidate, paired, func(t results.Trial) (float64, bool) {
		value, ok := t.Metrics[metric]
		return value, ok
	})
}

type measure func(results.Trial) (value float64, ok bool)

func collect(base, candidate *results.Variant, paired bool, of measure) Samples {
	s := Samples{Paired: paired}
	byRound := map[int]float64{}
	for _, t := range base.ValidTrials() {
		if value, ok := of(t); ok {
			byRound[t.Round] = value
			if !paired {
				s.Base = append(s.Base, value)
			}
		}
	}
	for _, t := range candidate.ValidTrials() {
		value, ok := of(t)
		partner, found := byRound[t.Round]
		if !ok || paired && !found {
			continue
		}
		s.Candidate = append(s.Candidate, value)
		if paired {
			s.Base = append(s.Base, partner)
		}
	}
	return s
}

// Trials is the size of the smaller sample.
func (s Samples) Trials() int { return min(len(s.Base), len(s.Candidate)) }

// Positive reports whether every value has a logarithm.
func (s Samples) Positive() bool { return Positive(s.Base) && Positive(s.Candidate) }

// Positive reports whether every value is above zero.
func Positive(values []float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return value <= 0 })
}

// Mean is the geometric mean of positive values if geometric is set, and else
// the arithmetic one. There must be a value.
func Mean(values []float64, geometric bool) float64 {
	if geometric {
		return stat.GeometricMean(values, nil)
	}
	return stat.Mean(values, nil)
}

func (s Samples) transform(f func(float64) float64) Samples {
	each := func(values []float64) []float64 {
		out := make([]float64, len(values))
		for i, value := range values {
			out[i] = f(value)
		}
		return out
	}
	return Samples{each(s.Base), each(s.Candidate), s.Paired}
}

// Change is the candidate against the base.
type Change struct {
	// Relative means that the figures are shares of the base, so that 0.25 is a
	// quarter more. Otherwise they are differences in the metric's unit.
	Relative bool    `json:"relative"`
	Estimate float64 `json:"estimate"`
	// Bounded is false with a single trial, which gives no interval.
	Bounded bool    `json:"bounded"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
}

// Change estimates the change, with a two-sided t interval at the given
// confidence: on the logarithms if relative, which needs Positive samples.
// Neither sample may be empty.
func (s Samples) Change(relative bool, confidence float64) Change {
	back := func(x float64) float64 { return x }
	if relative {
		// The cap keeps the widest intervals of two trials finite.
		s, back = s.transform(math.Log), func(x float64) float64 { return math.Expm1(min(x, 100)) }
	}
	shift := s.shift()
	c := Change{Relative: relative, Estimate: back(shift.mean), Bounded: s.Trials() > 1}
	c.Low, c.High = c.Estimate, c.Estimate
	if c.Bounded {
		reach := shift.reach((1 - confidence) / 2)
		c.Low, c.High = back(shift.mean-reach), back(shift.mean+reach)
	}
	return c
}

// shift is the difference of two means. Its error is the sum of independent
// parts: one for paired differences, or one a side.
type shift struct {
	mean  float64
	parts []part
}

type part struct{ variance, n float64 }

func (s Samples) shift() shift {
	of := func(values []float64) part { return part{max(stat.Variance(values, nil), 0), float64(len(values))} }
	mean := stat.Mean(s.Candidate, nil) - stat.Mean(s.Base, nil)
	if !s.Paired {
		return shift{mean, []part{of(s.Base), of(s.Candidate)}}
	}
	differences := make([]float64, len(s.Base))
	for i := range differences {
		differences[i] = s.Candidate[i] - s.Base[i]
	}
	return shift{mean, []part{of(differences)}}
}

// reach is the distance from the mean to a one-sided bound that is wrong with
// probability alpha. The degrees of freedom are Welch's, which for one part are
// n-1. Each part needs two values.
func (s shift) reach(alpha float64) float64 {
	var squared, spread float64
	for _, p := range s.parts {
		squared += p.variance / p.n
	}
	if squared == 0 {
		return 0
	}
	for _, p := range s.parts {
		share := p.variance / p.n / squared
		spread += share * share / (p.n - 1)
	}
	return distuv.StudentsT{Sigma: 1, Nu: 1 / spread}.Quantile(1-alpha) * math.Sqrt(squared)
}

// withTrials is the same shift and variances from n trials a side.
func (s shift) withTrials(n int) shift {
	parts := slices.Clone(s.parts)
	for i := range parts {
		parts[i].n = float64(n)
	}
	return shift{s.mean, parts}
}
