package workload

import (
	"cmp"
	"slices"

	"github.com/contend-lab/contend/scenarios"
)

// sortByKey sorts the rows of a find, and keeps the order of those with one key.
// It is timed as part of the job, and the library's stable sort would take
// several times as long, the more so the more rows there are.
func sortByKey(job *scenarios.Job, rows [][]scenarios.Value) {
	// Where keys begin with an integer, most comparisons need follow no pointer.
	type entry struct{ lead, position int }
	entries, integers := make([]entry, len(rows)), true
	for i, row := range rows {
		lead, ok := row[0].(int)
		entries[i], integers = entry{lead, i}, integers && ok
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if integers && a.lead != b.lead {
			return cmp.Compare(a.lead, b.lead)
		}
		return cmp.Or(CompareKeys(job, rows[a.position], rows[b.position]), a.position-b.position)
	})
	found := slices.Clone(rows)
	for i, e := range entries {
		rows[i] = found[e.position]
	}
}
