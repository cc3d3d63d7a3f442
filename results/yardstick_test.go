package results

import (
	"math"
	"testing"
	"time"
)

// window is some requests, of which a share take 40 ms and the others their usual time.
type window struct {
	requests int
	usual    time.Duration
	slow     float64
}

func served(quiet, measured window, drain ...window) Trial {
	t := Trial{Valid: true, Metrics: Metrics{SlowRequests: 0}, Latency: map[string]*Histogram{}}
	for i, w := range append([]window{quiet, measured}, drain...) {
		name, h := []string{LatencyBaseline, LatencyMeasured, LatencyDrain}[i], NewHistogram(3)
		for n := range w.requests {
			if float64(n) < math.Round(w.slow*float64(w.requests)) {
				h.Record(40 * time.Millisecond)
			} else {
				h.Record(w.usual)
			}
		}
		t.Latency[name], t.Metrics[name+".offered"] = h, float64(w.requests)
	}
	return t
}

func TestAYardstickCountsAllVariantsAlike(t *testing.T) {
	const ms = time.Millisecond
	calm, job := window{1000, ms, 0.01}, window{1000, ms, 0.05}
	with := func(trial Trial, name string, value float64) Trial {
		trial.Metrics[name] = value
		return trial
	}
	for name, c := range map[string]struct {
		first, second []Trial
		want          [2]float64
	}{
		"its own quiet tail excuses nothing": {
			[]Trial{served(calm, job)}, []Trial{served(window{1000, ms, 0.08}, window{1000, ms, 0.09})}, [2]float64{40, 80}},
		"its own quiet p90 raises no threshold": {
			[]Trial{served(calm, job)}, []Trial{served(window{1000, 20 * ms, 0}, window{1000, 20 * ms, 0.05})}, [2]float64{40, 990}},
		"a short job does not hide a slow architecture": {
			[]Trial{served(calm, window{10_000, ms, 0.03})}, []Trial{served(window{1000, ms, 0.05}, window{100, ms, 0.1})}, [2]float64{200, 405}},
		"a short job on a sound one is credited": {
			[]Trial{served(calm, window{10_000, ms, 0.03})}, []Trial{served(calm, window{100, ms, 0.1})}, [2]float64{200, 9}},
		"one noisy quiet window is not multiplied": {
			[]Trial{served(calm, window{10_000, ms, 0.03})},
			[]Trial{served(window{1000, ms, 0.05}, window{100, ms, 0.1}), served(calm, window{100, ms, 0.1})}, [2]float64{200, 9}},
		"the drain counts": {
			[]Trial{served(calm, job, calm)}, []Trial{served(calm, job, job)}, [2]float64{40, 80}},
		"but not if a stored result lacks it": {
			[]Trial{served(calm, job)}, []Trial{served(calm, job, job)}, [2]float64{40, 40}},
		"lost requests are slow": {
			[]Trial{with(served(calm, job), "traffic.failed", 7)},
			[]Trial{with(with(served(calm, window{900, ms, 0}), "traffic.shed", 100), "traffic.offered", 1000)}, [2]float64{47, 90}},
	} {
		variants := []*Variant{{Trials: c.first}, {Trials: c.second}}
		y := NewYardstick(variants...)
		for i, v := range variants {
			if got := y.Recount(v, SlowRequests).Values(SlowRequests); len(got) != len(v.Trials) || math.Abs(got[0]-c.want[i]) > 1e-6 {
				t.Errorf("%s: variant %d has %v, want %v", name, i+1, got, c.want[i])
			}
			if stored := v.Trials[0].Metrics[SlowRequests]; stored != 0 {
				t.Errorf("%s: the stored figure became %v", name, stored)
			}
		}
	}
}

func TestVariantsThatAreAlwaysSlowHideNoHarm(t *testing.T) {
	const ms = time.Millisecond
	variants := []*Variant{{Trials: []Trial{served(window{1000, ms, 0.01}, window{1000, ms, 0.05})}}}
	for slow := 1; slow <= 3; slow++ {
		variants = append(variants, &Variant{Trials: []Trial{served(window{1000, 20 * ms, 0}, window{1000, 20 * ms, 0})}})
		y := NewYardstick(variants...)
		fast, last := y.Recount(variants[0], SlowRequests).Values(SlowRequests), y.Recount(variants[slow], SlowRequests).Values(SlowRequests)
		if math.Abs(fast[0]-40) > 1e-6 || math.Abs(last[0]-990) > 1e-6 {
			t.Errorf("beside %d slow variants: got %v and %v, want 40 and 990", slow, fast, last)
		}
	}
}

func TestATrialWithoutHistogramsIsNotRecounted(t *testing.T) {
	bare := &Variant{Trials: []Trial{{Valid: true, Metrics: Metrics{SlowRequests: 3}}}}
	if y := NewYardstick(bare); y != nil {
		t.Errorf("got the yardstick %+v", y)
	}
	whole := &Variant{Trials: []Trial{served(window{10, time.Millisecond, 0}, window{})}}
	if got := NewYardstick(bare, whole).Recount(bare, SlowRequests).Values(SlowRequests); got != nil {
		t.Errorf("got %v, which is by another yardstick", got)
	}
}
