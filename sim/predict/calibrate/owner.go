package calibrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim/predict/locktable"
)

// supremum is the lock data of the gap at the end of a page.
const supremum = "supremum pseudo-record"

// onRow reports whether a lock covers a row, and not only a gap.
func (l *lock) onRow() bool { return l.data != supremum && !strings.Contains(l.mode, ",GAP") }

// onGap reports whether a lock covers the gap before its row.
func (l *lock) onGap() bool { return !strings.Contains(l.mode, "REC_NOT_GAP") }

func (l *lock) rowMode() locktable.Mode {
	if strings.HasPrefix(l.mode, "S") {
		return locktable.Shared
	}
	return locktable.Exclusive
}

// describeRows fills in the cells of every lock on a table.
func (r reader) describeRows(t *table, locks []*lock) error {
	keys := map[string]scenarios.Value{}
	for _, l := range locks {
		l.cells = t.cells(l.index, l.data)
		var key []scenarios.Value
		for _, column := range t.indexes[primary] {
			key = append(key, value(l.cells[column]))
		}
		if l.data != supremum && len(key) > 0 {
			keys[t.identity(l.cells)] = key
		}
	}
	if len(t.leading) < 2 {
		return nil
	}
	rows, err := r.lookUp(t, t.indexes[primary], slices.Collect(maps.Values(keys)))
	known := map[string]map[string]string{}
	for _, row := range rows {
		known[t.identity(row)] = row
	}
	for _, l := range locks {
		if row := known[t.identity(l.cells)]; row != nil {
			l.cells = row
		}
	}
	return err
}

// chooseOwner picks the leading column in which the statements' variables
// explain most of a table's locks. Every statement has the same say.
func chooseOwner(t *table, executions []*execution) {
	scores, runs := map[string]float64{}, map[string]float64{}
	for _, e := range executions {
		runs[e.label]++
	}
	for _, e := range executions {
		locks := slices.DeleteFunc(slices.Clone(e.locks), func(l *lock) bool { return l.table != t || !l.onRow() })
		worth := map[string]float64{}
		for _, v := range e.variables {
			for _, text := range v.values {
				if worth[text] = max(worth[text], 0.5); !v.derived {
					worth[text] = 1
				}
			}
		}
		for _, l := range locks {
			for _, column := range t.leading {
				scores[column] += worth[l.cells[column]] / float64(len(locks)) / runs[e.label]
			}
		}
	}
	for _, column := range t.leading {
		// The margin keeps rounding from deciding a tie against the primary key.
		if t.owner == "" || scores[column] > scores[t.owner]+1e-6 {
			t.owner = column
		}
	}
}

// ranks places rows among those of the same owner, in the primary key's order.
type ranks struct {
	of    map[string]int
	sizes map[string]int
}

// rank looks up the rows that share an owner with a locked one. It finds none
// where each owner has one row.
func (r reader) rank(t *table, locks []*lock) (ranks, error) {
	found := ranks{map[string]int{}, map[string]int{}}
	if key := t.indexes[primary]; len(key) == 0 || slices.Equal(key, []string{t.owner}) {
		return found, nil
	}
	owners := map[string]scenarios.Value{}
	for _, l := range locks {
		if owner, ok := l.cells[t.owner]; ok && l.data != supremum {
			owners[owner] = value(owner)
		}
	}
	rows, err := r.lookUp(t, []string{t.owner}, slices.Collect(maps.Values(owners)))
	for _, row := range rows {
		found.of[t.identity(row)] = found.sizes[row[t.owner]]
		found.sizes[row[t.owner]]++
	}
	return found, err
}
