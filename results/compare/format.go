package compare

import (
	"math"
	"strconv"

	"github.com/contend-lab/contend/results"
)

// Format writes the change with its interval, as in "+25% (+19% to +31%)".
func (c Change) Format(unit results.Unit) string {
	if !c.Bounded {
		return c.Size(unit)
	}
	return c.Size(unit) + " (" + c.Interval(unit) + ")"
}

// Size writes the estimate alone.
func (c Change) Size(unit results.Unit) string { return c.signed(c.Estimate, unit) }

// Interval writes the interval alone, or nothing when there is none.
func (c Change) Interval(unit results.Unit) string {
	if !c.Bounded {
		return ""
	}
	return c.signed(c.Low, unit) + " to " + c.signed(c.High, unit)
}

func (c Change) signed(value float64, unit results.Unit) string {
	size, sign := math.Abs(value), "+"
	if value < 0 {
		sign = "−"
	}
	switch {
	case !c.Relative && size == 0:
		return "0"
	case !c.Relative:
		return sign + unit.Format(size)
	case value > 999:
		return "over 1,000×"
	case c.Estimate >= 2 || value >= 9:
		return results.Number(1+value) + "×"
	case size < 0.0005:
		return "0%"
	case value < -0.99: // a fall that stops short of zero must not round to −100%
		return sign + strconv.FormatFloat(min(100*size, 99.9), 'f', 1, 64) + "%"
	case size < 0.0995 || c.Bounded && c.High-c.Low < 0.02:
		return sign + strconv.FormatFloat(100*size, 'f', 1, 64) + "%"
	}
	return sign + strconv.FormatFloat(100*size, 'f', 0, 64) + "%"
}
