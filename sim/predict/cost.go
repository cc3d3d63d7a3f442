package predict

import (
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// Cost is a distribution of times whose mean grows with a size, such as the
// number of rows in a batch. Times are in seconds.
type Cost struct {
	Fixed  float64 `json:"fixed,omitempty"`
	PerKey float64 `json:"per_key,omitempty"`
	// Spread holds equally likely multiples of the mean. Without it the time is constant.
	Spread []float32 `json:"spread,omitempty"`
}

// maxSpread keeps enough of a distribution for its 99th percentile.
const maxSpread = 400

// FitCost finds the line, with no negative part, through times measured at
// sizes, and their spread around it.
func FitCost(sizes, seconds []float64) Cost {
	size, mean := stat.Mean(sizes, nil), stat.Mean(seconds, nil)
	if !(mean > 0) {
		return Cost{}
	}
	var c Cost
	switch {
	case size == 0:
	case slices.Min(sizes) == slices.Max(sizes):
		c.PerKey = mean / size
	default:
		_, slope := stat.LinearRegression(sizes, seconds, nil, false)
		c.PerKey = min(max(slope, 0), mean/size)
	}
	c.Fixed = max(mean-c.PerKey*size, 0)
	return c.spreadOver(sizes, seconds)
}

func (c Cost) spreadOver(sizes, seconds []float64) Cost {
	ratios := make([]float64, 0, len(seconds))
	for i, s := range seconds {
		if expected := c.Mean(sizes[i]); expected > 0 {
			ratios = append(ratios, s/expected)
		}
	}
	slices.Sort(ratios)
	bins, scale := min(len(ratios), maxSpread), stat.Mean(ratios, nil)
	for i := 0; i < bins && scale > 0; i++ {
		c.Spread = append(c.Spread, float32(stat.Mean(ratios[i*len(ratios)/bins:(i+1)*len(ratios)/bins], nil)/scale))
	}
	return c
}

// Mean is the expected time at a size.
func (c *Cost) Mean(size float64) float64 { return c.Fixed + c.PerKey*size }

// luck draws a multiple of the mean.
func (c *Cost) luck(random *rand.Rand) float64 {
	if len(c.Spread) == 0 {
		return 1
	}
	return float64(c.Spread[uint64(random.Uint32())*uint64(len(c.Spread))>>32])
}

func (c *Cost) draw(random *rand.Rand, size float64) float64 { return c.Mean(size) * c.luck(random) }

// maxSeconds is beyond anything that a calibration can have timed.
const maxSeconds = 1e5

func between(x, low, high float64) bool { return x >= low && x <= high }

// duration is bounded, so that no product of a model's figures overflows the clock.
func duration(seconds float64) time.Duration { return time.Duration(min(seconds, 1e6) * 1e9) }
