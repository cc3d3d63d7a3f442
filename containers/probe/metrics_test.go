package probe

import (
	"math"
	"testing"

	"github.com/contend-lab/contend/results"
)

// cpuTicks is a server that uses rates[i] cores in the ith quarter of a second.
func cpuTicks(rates ...float64) []sample {
	ticks := []sample{{cpuSeconds: {0, 7, true}}}
	for i, rate := range rates {
		ticks = append(ticks, sample{cpuSeconds: {float64(i+1) / 4, ticks[i][cpuSeconds].total + rate/4, true}})
	}
	return ticks
}

func TestPeakIsTheHighestOneSecondMean(t *testing.T) {
	for _, c := range []struct {
		name       string
		rates      []float64
		from, to   int
		mean, peak float64
	}{
		{"a burst across a whole second's boundary", []float64{0, 0, 2, 2, 2, 2, 0, 0}, 0, 8, 1, 2},
		{"a short spike is averaged", []float64{0, 0, 0, 4, 0, 0, 0, 0}, 0, 8, 0.5, 1},
		{"a window under a second", []float64{9, 1, 3, 9}, 1, 3, 2, 2},
		{"nothing outside the window counts", []float64{9, 9, 1, 1, 1, 1, 1, 9}, 2, 7, 1, 1},
	} {
		ticks := cpuTicks(c.rates...)
		got := window(ticks[c.from], ticks[c.to], ticks)
		if math.Abs(got["db.cpu_mean"]-c.mean) > 1e-9 || math.Abs(got["db.cpu_peak"]-c.peak) > 1e-9 {
			t.Errorf("%s: got %v, want mean %v and peak %v", c.name, got, c.mean, c.peak)
		}
		if len(got) != 3 {
			t.Errorf("%s: got %v, want the counters that were never read to be absent", c.name, got)
		}
	}
}

func TestAnHourOfTicksGivesABoundedSeriesThatLosesNoDeadlock(t *testing.T) {
	ticks := make([]sample, 4*3600+2)
	for i := range ticks {
		ticks[i][deadlocks] = reading{float64(i) / 4, float64(i), true}
	}
	all := series(ticks)
	sum := 0.0
	for _, point := range all[results.SeriesDeadlocks] {
		sum += point[1]
	}
	if n := len(all[results.SeriesDeadlocks]); n > maxPoints || sum != float64(len(ticks)-1) || len(all) != 1 {
		t.Errorf("got %d series, and %d points that add up to %v", len(all), n, sum)
	}
}
