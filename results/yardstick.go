package results

import (
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// SlowRequests is the metric that a trial stores by its own quiet window. It
// cannot be compared between variants: one that is always slow has few. A
// Yardstick counts them again for that.
const SlowRequests = "harm.slow_requests"

// The keys of Trial.Latency for the windows before, during and after the job.
const (
	LatencyBaseline = "baseline.traffic"
	LatencyMeasured = "traffic"
	LatencyDrain    = "drain.traffic"
)

// SlowAbove is the latency beyond which a request is slow, given a quiet window's.
// A short window's p99 doubles with one flush more or less, and with it as the
// threshold, variants would be ranked by their luck.
func SlowAbove(quiet *Histogram) time.Duration { return 3 * quiet.Quantile(0.9) }

// Yardstick counts the slow requests of several variants in one way: by one
// threshold, over one number of requests, less one usual share. So a variant
// that serves requests worse than another at every moment never has fewer.
type Yardstick struct {
	// Threshold and Usual, the share of slow requests when quiet, are those of the median
	// variant among the ones that are about the fastest when quiet.
	Threshold time.Duration
	Usual     float64
	// span is the requests of the longest trial.
	span float64
	// drains is false if some trial did not store that window.
	drains bool
}

// aboutAsFast is the factor by which the quiet windows of like variants may differ.
const aboutAsFast = 1.5

// NewYardstick returns the one for some variants, or nil if none has a valid
// trial with SlowRequests and its histograms.
func NewYardstick(variants ...*Variant) *Yardstick {
	y := &Yardstick{drains: true}
	var sides [][]Trial
	for _, v := range variants {
		if trials := countable(v); len(trials) > 0 {
			sides = append(sides, trials)
		}
	}
	if len(sides) == 0 {
		return nil
	}
	all := slices.Concat(sides...)
	own := func(t Trial) float64 { return float64(SlowAbove(t.Latency[LatencyBaseline])) }
	fastest := math.Inf(1)
	for _, trials := range sides {
		fastest = min(fastest, median(figures(trials, own)))
	}
	// However many variants are always slow, they must not raise the threshold over the harm to a fast one.
	sides = slices.DeleteFunc(sides, func(trials []Trial) bool { return median(figures(trials, own)) > aboutAsFast*fastest })
	// Of two variants it takes the better, so that neither sets its own standard low.
	ofMedianVariant := func(centre func([]float64) float64, figure func(Trial) float64) float64 {
		centres := make([]float64, len(sides))
		for i, trials := range sides {
			centres[i] = centre(figures(trials, figure))
		}
		slices.Sort(centres)
		return centres[(len(centres)-1)/2]
	}
	y.Threshold = time.Duration(ofMedianVariant(median, own))
	y.Usual = ofMedianVariant(func(shares []float64) float64 { return stat.Mean(shares, nil) }, y.quietShare)
	y.drains = !slices.ContainsFunc(all, func(t Trial) bool { return t.Latency[LatencyDrain] == nil })
	y.span = slices.Max(figures(all, y.requests))
	return y
}

// Recount returns a copy of one of the variants, whose valid trials have their
// extra slow requests under a name, if they can be counted.
func (y *Yardstick) Recount(v *Variant, name string) *Variant {
	// After its own trial ends, a variant serves the rest of the span as it does when
	// quiet. Only what all its quiet windows agree on is held against it, or for it:
	// a long span would multiply their noise.
	rest := y.Usual
	if shares := figures(countable(v), y.quietShare); len(shares) > 0 {
		rest = min(max(rest, slices.Min(shares)), slices.Max(shares))
	}
	out := *v
	out.Trials = slices.Clone(v.Trials)
	for i, t := range out.Trials {
		m := Metrics{}
		maps.Copy(m, t.Metrics)
		if delete(m, name); t.countable() {
			slow := y.slow(t, LatencyMeasured)
			if y.drains {
				slow += float64(t.Latency[LatencyDrain].CountAbove(y.Threshold))
			}
			m[name] = slow + rest*(y.span-y.requests(t)) - y.Usual*y.span
		}
		out.Trials[i].Metrics = m
	}
	return &out
}

func (t Trial) countable() bool {
	_, ok := t.Metrics[SlowRequests]
	quiet := t.Latency[LatencyBaseline]
	return ok && t.Valid && t.Latency[LatencyMeasured] != nil && quiet != nil && quiet.Count() > 0
}

func countable(v *Variant) []Trial {
	return slices.DeleteFunc(slices.Clone(v.Trials), func(t Trial) bool { return !t.countable() })
}

func figures(trials []Trial, figure func(Trial) float64) []float64 {
	all := make([]float64, len(trials))
	for i, t := range trials {
		all[i] = figure(t)
	}
	return all
}

// requests is how many were due from the trigger on.
func (y *Yardstick) requests(t Trial) float64 {
	n := t.Metrics[LatencyMeasured+".offered"]
	if y.drains {
		n += float64(t.Latency[LatencyDrain].Count())
	}
	return n
}

func (y *Yardstick) quietShare(t Trial) float64 {
	return y.slow(t, LatencyBaseline) / max(t.Metrics[LatencyBaseline+".offered"], 1)
}

// slow counts a window's requests that were lost or over the threshold. The histogram has
// the unfinished ones with their long waits; one that failed and was late too counts twice.
func (y *Yardstick) slow(t Trial, window string) float64 {
	lost, _ := t.Metrics.Sum(window+".shed", window+".failed", window+".unknown")
	return min(float64(t.Latency[window].CountAbove(y.Threshold))+lost, t.Metrics[window+".offered"])
}
