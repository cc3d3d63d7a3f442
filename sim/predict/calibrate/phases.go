package calibrate

import (
	"cmp"
	"slices"

	"github.com/contend-lab/contend/sim/predict"
)

// phases divides a procedure's locks by table, and says when each table's are
// taken. One statement may lock a whole batch of one table before a loop takes
// another's row by row, and that order decides what deadlocks.
func (in inference) phases(lists []predict.List, e *execution) (phased []predict.List) {
	in.note("Step %s is a procedure: the model takes its inner statements to last equally long, and does not see what it inserts.", e.label)
	if len(e.locks) == 0 {
		return lists
	}
	byEvent := slices.SortedStableFunc(slices.Values(e.locks), func(a, b *lock) int { return cmp.Compare(a.event, b.event) })
	first, last := byEvent[0].event, byEvent[len(byEvent)-1].event
	length := float64(last - first + 1)
	var tables []string
	events := map[string][]int64{}
	for _, l := range byEvent {
		if events[l.table.name] == nil {
			tables = append(tables, l.table.name)
		}
		events[l.table.name] = append(events[l.table.name], l.event)
	}
	for _, table := range tables {
		// A later statement may add a stray lock, so the end is judged from the first three quarters.
		own := events[table]
		from, to := own[0], min(own[0]+(own[len(own)*3/4]-own[0])*4/3, last)
		for _, whole := range lists {
			part := predict.List{Source: whole.Source, Before: float64(from-first) / length, After: float64(last-to) / length}
			locks := false
			for _, shape := range whole.Shapes {
				touches := slices.DeleteFunc(slices.Clone(shape), func(t predict.Touch) bool { return in.Indexes[t.Index].Table != table })
				part.Shapes, locks = append(part.Shapes, touches), locks || len(touches) > 0
			}
			if locks {
				phased = append(phased, part)
			}
		}
	}
	return phased
}
