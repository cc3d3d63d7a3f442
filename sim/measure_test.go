package sim

import (
	"testing"

	"github.com/contend-lab/contend/results"
)

func TestLargestBurstLooksOnlyInsideTheWindow(t *testing.T) {
	timeline := []results.Point{{0.25, 900}, {0.5, 4}, {0.75, 44}, {1, 4}, {1.25, 900}}
	if got := largestBurst(timeline, 0.4, 1.1); got != 10 {
		t.Errorf("got %v, want a quarter of a second at 40 above the usual", got)
	}
}
