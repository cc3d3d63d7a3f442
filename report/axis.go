package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot"

	"github.com/contend-lab/contend/results"
)

// axis is a range and its ticks, in a metric's own unit.
type axis struct {
	label    string
	min, max float64
	log      bool
	ticks    []plot.Tick
}

// tiniest keeps a range of next to nothing from vanishing in the arithmetic.
const tiniest = 1e-6

// linearAxis covers zero and the values.
func linearAxis(label string, unit results.Unit, values []float64) axis {
	values = append(slices.Clip(values), 0)
	low, high := slices.Min(values), slices.Max(values)
	if high-low < tiniest {
		high = low + 1
	}
	step := roundUp((high - low) / 4)
	if unit == results.UnitCount {
		step = max(step, 1)
	}
	// Ticks in bytes take one prefix, which the label names.
	scale, name := 1.0, string(unit)
	for _, prefix := range []string{"k", "M", "G", "T"} {
		if unit == results.UnitBytes && max(high, -low) >= 1000*scale {
			scale, name = 1000*scale, prefix+string(unit)
		}
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	a := axis{label: withUnit(label, name), min: first * step, max: last * step}
	for i := first; i <= last; i++ {
		a.ticks = append(a.ticks, plot.Tick{Value: i * step, Label: results.Number(i * step / scale)})
	}
	return a
}

// logAxis covers the values, or is linear when one of them has no logarithm.
func logAxis(label string, unit results.Unit, values []float64) axis {
	if len(values) == 0 || slices.Min(values) < tiniest || unit == results.UnitBytes {
		return linearAxis(label, unit, values)
	}
	low, high := slices.Min(values)/1.1, slices.Max(values)*1.1
	steps := []float64{1, 2, 5}
	if high/low > 300 {
		steps = steps[:1]
	} else if high/low > 15 {
		steps = []float64{1, 3}
	}
	name := "log scale"
	if unit != results.UnitCount {
		name = string(unit) + ", " + name
	}
	a := axis{label: withUnit(label, name), log: true}
	for power := int(math.Floor(math.Log10(low))); a.max < high; power++ {
		for _, step := range steps {
			value := step * math.Pow10(power)
			if value <= low {
				a.ticks = nil
			}
			if a.max < high {
				a.ticks, a.max = append(a.ticks, plot.Tick{Value: value, Label: results.Number(value)}), value
			}
		}
	}
	a.min = a.ticks[0].Value
	// A round end far from the values would waste the room.
	if len(a.ticks) > 3 && a.max > 1.5*high {
		a.ticks, a.max = a.ticks[:len(a.ticks)-1], high*1.1
	}
	if len(a.ticks) > 3 && a.min < low/1.5 {
		a.ticks, a.min = a.ticks[1:], low/1.1
	}
	return a
}

// roundUp returns the next of 1, 2 and 5 times a power of ten.
func roundUp(value float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(value))))
	for _, step := range []float64{1, 2, 5} {
		if value <= step*power {
			return step * power
		}
	}
	return 10 * power
}

func withUnit(label, unit string) string {
	if unit == "" {
		return heading(label)
	}
	return heading(label) + " (" + unit + ")"
}

func (a axis) contains(value float64) bool { return value >= a.min && value <= a.max }

func (a axis) apply(to *plot.Axis) {
	to.Min, to.Max = a.min, a.max
	to.Tick.Marker = plot.ConstantTicks(a.ticks)
	if a.log {
		to.Scale = plot.LogScale{}
	}
	to.Tick.Label.Font, to.Tick.Label.Color = typeface, muted
	to.Label.TextStyle.Font, to.Label.TextStyle.Color, to.Label.Padding = typeface, muted, 4
	to.Tick.Length, to.Width, to.Padding = 0, 0, 3
}
