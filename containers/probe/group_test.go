package probe

import (
	"math"
	"testing"
)

func TestAGroupsPeakIsThatOfTheSum(t *testing.T) {
	// Each server uses a whole core for one second, but not the same second; and
	// their readings are not taken at the same moments.
	server := func(offset, busyFrom float64) (*Probe, Mark, Mark) {
		at := func(seconds float64) (s sample) {
			s[cpuSeconds] = reading{seconds, min(max(seconds-busyFrom, 0), 1), true}
			s[deadlocks] = reading{seconds, math.Floor(seconds), offset == 0}
			return s
		}
		p := new(Probe)
		for seconds := offset; seconds < 6; seconds += 0.25 {
			p.ticks = append(p.ticks, at(seconds))
		}
		return p, Mark{sample: at(0.5)}, Mark{sample: at(5.5)}
	}
	for busyFrom, want := range map[float64]float64{3.1: 1, 1.1: 1.9} {
		first, from1, to1 := server(0, 1)
		second, from2, to2 := server(0.1, busyFrom)
		m := Group{first, second}.Metrics(Marks{each: []Mark{from1, from2}}, Marks{each: []Mark{to1, to2}})
		if m["db.cpu_seconds"] != 2 || m["db.cpu_mean"] != 0.4 || math.Abs(m["db.cpu_peak"]-want) > 1e-9 {
			t.Errorf("the second is busy from %v: got %v, want 2 s and a peak of %v", busyFrom, m, want)
		}
		if _, ok := m["db.deadlocks"]; ok {
			t.Errorf("only one server counts deadlocks, yet the sum is %v", m["db.deadlocks"])
		}
	}
}
