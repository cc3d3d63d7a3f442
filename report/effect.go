package report

import (
	"math"
	"slices"
	"strings"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

const (
	// confidence is that of every interval in a report.
	confidence = 0.95
	// verdictMetrics is the most metrics that one verdict weighs.
	verdictMetrics = 10
)

// tone is what a figure means for the reader. Its value is a CSS class.
type tone string

const (
	better  tone = "better"
	worse   tone = "worse"
	alike   tone = "alike"
	unclear tone = "unclear"
)

// effect is how one metric of a variant differs from another variant's.
type effect struct {
	metric results.Metric
	tone   tone
	// size and interval are the change in words; interval may be empty.
	size, interval string
	change         compare.Change
	// firm means that the difference would stand out even as the most striking
	// of all the key metrics.
	firm bool
}

func (e effect) String() string {
	if e.interval == "" {
		return e.metric.Label + " " + e.size
	}
	return e.metric.Label + " " + e.size + " (" + e.interval + ")"
}

// effect compares round by round; ok is false when no round has the metric on both sides.
func (s *study) effect(base, v *variant, m results.Metric) (e effect, ok bool) {
	samples := compare.Collect(&base.Variant, &v.Variant, m.Name, true)
	if samples.Trials() == 0 {
		return effect{}, false
	}
	c := samples.Change(s.relative(m.Name), confidence)
	e = effect{metric: m, tone: unclear, size: c.Size(m.Unit), interval: c.Interval(m.Unit), change: c}
	if c.Low == 0 && c.High == 0 {
		e.size, e.interval = "no change", ""
	}
	if !c.Bounded {
		return e, true
	}
	margin := compare.DefaultMargin
	if !c.Relative {
		margin *= math.Abs(compare.Mean(samples.Base, false))
	}
	switch {
	case c.Low >= -margin && c.High <= margin:
		e.tone = alike
	case c.High < 0 || c.Low > 0:
		wide := samples.Change(c.Relative, 1-(1-confidence)/verdictMetrics)
		e.tone, e.firm = toneOf(m, c.Estimate), wide.High < 0 || wide.Low > 0
	case !c.Relative && (farBelow(samples.Base, samples.Candidate) || farBelow(samples.Candidate, samples.Base)):
		// Counts such as 9, 14 and 40 against none are too skewed for a t
		// interval on differences, and yet leave no doubt.
		e.tone = toneOf(m, c.Estimate)
		e.interval = span(samples.Candidate, m.Unit) + " against " + span(samples.Base, m.Unit)
	}
	// What was gained by turning requests away is no gain.
	if e.tone == better && v.ShedsMoreThan(&base.Variant) && m.Name != lostRequests {
		e.tone, e.firm = unclear, false
	}
	return e, true
}

func toneOf(m results.Metric, change float64) tone {
	switch {
	case m.Better == results.Neutral:
		return unclear
	case (change > 0) == (m.Better == results.HigherIsBetter):
		return better
	}
	return worse
}

// farBelow reports whether each of enough trials is under half of every trial on the other side.
func farBelow(low, high []float64) bool {
	return len(low) >= compare.MinTrials && slices.Min(high) > 0 && slices.Max(low) < slices.Min(high)/2
}

// span writes the range of some values.
func span(values []float64, unit results.Unit) string {
	low, high := unit.Format(slices.Min(values)), unit.Format(slices.Max(values))
	if low == high {
		return low
	}
	if figure, own, ok := strings.Cut(low, " "); ok && strings.HasSuffix(high, " "+own) {
		low = figure
	}
	return low + " to " + high
}

// effects sorts the effects on some metrics by tone.
func (s *study) effects(base, v *variant, metrics []results.Metric) map[tone][]effect {
	byTone := map[tone][]effect{}
	for _, m := range metrics {
		if e, ok := s.effect(base, v, m); ok {
			byTone[e.tone] = append(byTone[e.tone], e)
		}
	}
	return byTone
}
