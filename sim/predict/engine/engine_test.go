package engine

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s: got %.5g, want %.5g within %g%%", what, got, want, 100*tolerance)
	}
}

func run(t *testing.T, e *Engine, main func()) {
	t.Helper()
	if err := e.Run(main); err != nil {
		t.Fatal(err)
	}
}

func TestCoresShareEqually(t *testing.T) {
	e := new(Engine)
	cores := NewCores(e, 2)
	var ends []time.Duration
	run(t, e, func() {
		for _, work := range []time.Duration{2 * time.Second, 4 * time.Second, 6 * time.Second} {
			e.Spawn(func() {
				cores.Use(work)
				ends = append(ends, e.Now().Round(time.Microsecond))
			})
		}
	})
	// Three on two cores run at two thirds until the first ends, and then at full speed.
	if want := []time.Duration{3 * time.Second, 5 * time.Second, 7 * time.Second}; !slices.Equal(ends, want) {
		t.Errorf("ended at %v, want %v", ends, want)
	}
	near(t, "CPU time", cores.Used().Seconds(), 12, 1e-6)
}

// Under processor sharing a job of size x takes x/(1-ρ) on average, whatever the
// distribution of sizes. First come, first served would give both sizes the same wait.
func TestProcessorSharingSlowsEverySizeAlike(t *testing.T) {
	const load, jobs = 0.6, 60_000
	e := new(Engine)
	cores, random := NewCores(e, 1), rand.New(rand.NewPCG(1, 1))
	sizes := []time.Duration{time.Millisecond, 9 * time.Millisecond}
	var took, count [2]float64
	run(t, e, func() {
		for range jobs {
			e.Pause(time.Duration(random.ExpFloat64() * float64(5*time.Millisecond) / load))
			i := random.IntN(2)
			e.Spawn(func() {
				began := e.Now()
				cores.Use(sizes[i])
				took[i] += float64(e.Now() - began)
				count[i]++
			})
		}
	})
	for i, size := range sizes {
		near(t, "slowdown at "+size.String(), took[i]/count[i]/float64(size), 1/(1-load), 0.04)
	}
}

func TestGroupServesThoseWhoArriveDuringAFlushWithOne(t *testing.T) {
	e := new(Engine)
	group := NewGroup(e)
	var flushed []Load
	var ends []time.Duration
	run(t, e, func() {
		for _, size := range []float64{1, 2, 5, 3} {
			e.Spawn(func() {
				group.Join(Load{size, size}, func(all Load) {
					flushed = append(flushed, all)
					e.Pause(10)
				})
				ends = append(ends, e.Now())
			})
			e.Pause(1)
		}
	})
	if !slices.Equal(flushed, []Load{{1, 1}, {10, 5}}) || !slices.Equal(ends, []time.Duration{10, 20, 20, 20}) {
		t.Errorf("flushed %v and ended at %v", flushed, ends)
	}
}

func TestASleepEndsWhenItsContextDoes(t *testing.T) {
	e := new(Engine)
	ctx, cancel := context.WithCancel(t.Context())
	run(t, e, func() {
		e.Spawn(func() {
			if err := e.SleepUntil(ctx, time.Hour); !errors.Is(err, context.Canceled) || e.Now() != time.Second {
				t.Errorf("woke at %v with %v", e.Now(), err)
			}
		})
		e.Pause(time.Second)
		cancel()
		e.Pause(time.Minute)
	})
}

func TestProcessesThatWaitForEachOtherAreReported(t *testing.T) {
	e := new(Engine)
	var wait func()
	if err := e.Run(func() { wait = e.Spawn(func() { wait() }) }); !errors.Is(err, ErrStalled) {
		t.Errorf("got %v", err)
	}
}

func TestCoresShareByWeightButGiveNoThreadMoreThanOne(t *testing.T) {
	// Beside two light threads a heavy one has two thirds of one core, or all of one of two.
	for count, want := range map[float64][]time.Duration{1: {6 * time.Second, 12 * time.Second, 12 * time.Second}, 2: {4 * time.Second, 6 * time.Second, 6 * time.Second}} {
		e := new(Engine)
		cores := NewCores(e, count)
		var ends []time.Duration
		run(t, e, func() {
			for _, weight := range []float64{0.25, 1, 0.25} {
				e.Spawn(func() {
					cores.UseAt(weight, 4*time.Second)
					ends = append(ends, e.Now().Round(time.Microsecond))
				})
			}
		})
		if !slices.Equal(ends, want) {
			t.Errorf("on %v cores they ended at %v, want %v", count, ends, want)
		}
	}
}
