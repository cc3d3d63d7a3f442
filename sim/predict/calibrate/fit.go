package calibrate

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/contend-lab/contend/sim/predict"
)

// fit turns a step's timings into its costs, less what it spent on pages.
//
// A few executions wait far longer than the rest, and not for their own sake: as
// part of the spread they would come back with every hundredth execution, at any
// size. They met a burst of writes, which is modelled, or the machine itself
// stood still, which the error bands must cover.
func fit(step *predict.Step, timings []timing, machine predict.Machine) {
	if len(timings) > 2 {
		timings = timings[1:] // the first prepared the statement and opened its tables
	}
	var sizes, cpu, wait []float64
	for _, t := range timings {
		sizes = append(sizes, t.size)
		cpu = append(cpu, max(t.cpu-t.pages*machine.ReadCPU, t.cpu/4))
		wait = append(wait, max(t.wait-t.pages*machine.Read.Mean(0), 0))
	}
	for i, typical := range outliers(sizes, wait, stallSeconds) {
		wait[i] = typical
	}
	step.CPU, step.Wait = predict.FitCost(sizes, cpu), predict.FitCost(sizes, wait)
}

// stallSeconds is the least that counts as a stall.
const stallSeconds = 0.004

// outliers gives, by position, the typical value in place of each that is twice,
// and some margin, above nine in ten of its size.
func outliers(sizes, values []float64, margin float64) map[int]float64 {
	const factor = 2
	middle, sides := stat.Mean(sizes, nil), map[bool][]int{}
	for i, size := range sizes {
		sides[size > middle] = append(sides[size > middle], i)
	}
	found := map[int]float64{}
	for _, side := range sides {
		sorted := make([]float64, len(side))
		for j, i := range side {
			sorted[j] = values[i]
		}
		slices.Sort(sorted)
		typical, high := sorted[(len(sorted)-1)/2], sorted[(len(sorted)-1)*9/10]
		for _, i := range side {
			if values[i] > max(factor*high, high+margin) {
				found[i] = typical
			}
		}
	}
	return found
}
