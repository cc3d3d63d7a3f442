package calibrate

import (
	"math"
	"slices"
	"testing"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/sim/predict"
)

func TestStallsAreNoPartOfAStatementsCost(t *testing.T) {
	timings := slices.Repeat([]timing{{cpu: 1e-4, wait: 2e-4}}, 100)
	timings[10].wait, timings[20].wait = 0.4, 0.00119
	var step predict.Step
	if fit(&step, timings, predict.Machine{}); math.Abs(step.Wait.Fixed-2.1e-4) > 1e-9 {
		t.Errorf("the wait is %v s", step.Wait.Fixed)
	}
}

func TestOnlyAStallInABurstIsTheBursts(t *testing.T) {
	seconds, written := slices.Repeat([]float64{0.001}, 100), slices.Repeat([]float64{4096}, 100)
	seconds[10], seconds[20] = 0.4, 0.021
	written[20], written[30] = 4096+16<<20, 4096+4<<20
	var s stalls
	var machine predict.Machine
	s.add(seconds, written)
	if s.fit(&machine); machine.StallBytes != 20<<20 || math.Abs(machine.Stall.Fixed-0.02) > 1e-9 {
		t.Errorf("got %+v for every %v bytes", machine.Stall, machine.StallBytes)
	}
}

func TestBurstsAreWhatAWindowWritesBeyondItsSteadyRate(t *testing.T) {
	trial := results.Trial{
		Phases: []results.Phase{{Name: results.PhaseMeasured, Start: 1, End: 6}},
		Series: results.Series{results.SeriesDiskWrite: {{0, 9e9}, {1, 5e6}, {2, 25e6}, {3, 5e6}, {4, 5.5e6}, {5, 5e6}, {6, 9e9}}},
	}
	if got := bursts(trial, results.PhaseMeasured); !slices.Equal(got, []float64{20e6}) {
		t.Errorf("got %v bytes", got)
	}
}

func TestAPagesCostIsWhatItAddsToTheSameStatement(t *testing.T) {
	timings := map[string][]timing{}
	for i := range 100 {
		pages := float64(i % 3)
		timings["cheap"] = append(timings["cheap"], timing{cpu: 1e-4 + pages*3e-5, pages: pages})
		timings["dear"] = append(timings["dear"], timing{cpu: 1e-2 + (pages+5)*3e-5, pages: pages + 5})
	}
	if seconds, enough := perPage(timings); !enough || math.Abs(seconds-3e-5) > 1e-9 {
		t.Errorf("got %v s, enough: %v", seconds, enough)
	}
}
