package workload

import (
	"math"
	"time"

	"github.com/contend-lab/contend/scenarios"
)

// curve is the scheduled rate of the traffic, in spans that follow one another
// from time zero without end.
type curve struct {
	// before is the time up to the trigger. After the day comes the day again, if it repeats, or else after.
	before, after span
	day           []span
	dayLength     float64
	repeats       bool
}

// span is a time in which the rate is rate + slope*t.
type span struct{ start, length, rate, slope float64 }

func newCurve(traffic scenarios.TrafficSpec, trigger time.Duration) curve {
	segments := traffic.Rate.Segments
	c := curve{before: span{length: trigger.Seconds(), rate: segments[0].Rate}, repeats: len(traffic.Cycle) > 0}
	if c.repeats {
		segments = nil
		for _, p := range traffic.Cycle {
			segments = append(segments, scenarios.Segment{Rate: p.Level * c.before.rate, To: new(p.End() * c.before.rate), For: p.For})
		}
	}
	start := c.before.length
	for _, s := range segments {
		if length := s.For.Get().Seconds(); length > 0 {
			c.day = append(c.day, span{start, length, s.Rate, (s.End() - s.Rate) / length})
			start += length
		}
	}
	c.dayLength = start - c.before.length
	c.after = span{start: start, length: math.Inf(1), rate: segments[len(segments)-1].End()}
	return c
}

// span returns the i'th, from 0.
func (c *curve) span(i int) span {
	switch i--; {
	case i < 0:
		return c.before
	case i >= len(c.day) && !c.repeats:
		return c.after
	}
	s := c.day[i%len(c.day)]
	s.start += float64(i/len(c.day)) * c.dayLength
	return s
}

// RateSinceTrigger is the mean scheduled rate from the trigger to a later time,
// as a multiple of the baseline's. It is 1 where the baseline has no such rate.
func RateSinceTrigger(spec scenarios.Spec, until time.Duration) float64 {
	_, trigger := Timeline(spec)
	if spec.Traffic.Rate.Closed || spec.Traffic.Rate.Segments[0].Rate == 0 || until <= trigger {
		return 1
	}
	c, requests := newCurve(spec.Traffic, trigger), 0.0
	for i, left := 1, (until - trigger).Seconds(); left > 0; i++ {
		s := c.span(i)
		length := min(s.length, left)
		requests, left = requests+(s.rate+s.slope*length/2)*length, left-length
	}
	return requests / (until - trigger).Seconds() / c.before.rate
}

// nextTrough is the first time from now at which a cycle is at or below the level.
func (c *curve) nextTrough(now time.Duration, level float64) time.Duration {
	at, limit := max(now.Seconds(), c.before.length), level*c.before.rate
	first := 1 + int((at-c.before.length)/c.dayLength)*len(c.day)
	for i := first; i < first+2*len(c.day)+1; i++ {
		s := c.span(i)
		from := max(at-s.start, 0)
		if above := s.rate + s.slope*from - limit; above > 0 {
			if s.slope >= 0 {
				continue
			}
			from -= above / s.slope
		}
		if from < s.length {
			// Rounding must not make work wait for a moment that is already here.
			if start := time.Duration((s.start + from) * 1e9); start > now+time.Microsecond {
				return start
			}
			return now
		}
	}
	return never
}
