package workload

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// Arrivals is an open-loop schedule. It never reads a clock, so a slow server
// cannot reduce the load it is offered.
type Arrivals struct {
	// random is nil for evenly spaced arrivals.
	random *rand.Rand
	curve  curve
	// at is the last arrival, in seconds from the start of the curve's index'th span, which is current.
	at      float64
	index   int
	current span
}

// NewArrivals returns the traffic's schedule. A profile of rates starts at the trigger.
func NewArrivals(traffic scenarios.TrafficSpec, trigger time.Duration, seed uint64) *Arrivals {
	a := &Arrivals{curve: newCurve(traffic, trigger)}
	if a.current = a.curve.span(0); traffic.Arrivals == "poisson" {
		a.random = rand.New(rand.NewPCG(seed, expression.Mix(seed, 0)))
	}
	return a
}

// never is a time that no trial reaches.
const never = time.Duration(math.MaxInt64 / 2)

// Next returns when the next request is due, from the start of the trial.
func (a *Arrivals) Next() time.Duration {
	// The next arrival is where the area under the rate has grown by this much.
	area := 1.0
	if a.random != nil {
		area = a.random.ExpFloat64()
	}
	for {
		s := a.current
		rate := s.rate + s.slope*a.at
		// The root of rate*t + slope*t²/2 = area; NaN if a falling rate never gets there.
		t := 2 * area / (rate + math.Sqrt(rate*rate+2*s.slope*area))
		left := s.length - a.at
		if t <= left {
			a.at += t
			return time.Duration(min((s.start+a.at)*1e9, float64(never)))
		}
		area = max(area-(rate+s.slope*left/2)*left, math.SmallestNonzeroFloat64)
		a.index++
		a.current, a.at = a.curve.span(a.index), 0
	}
}
