package workload

import (
	"cmp"
	"maps"
	"slices"

	"github.com/contend-lab/contend/scenarios"
)

// found collects the rows of the job's find, and forms batches of them.
type found struct {
	job  *scenarios.Job
	rows packedRows
	// width is the number of values in every row.
	width int
	// groups holds a single one, unless the job's keys fall into several.
	groups map[int][]rowAt
}

// packedBatch is a batch that has not been taken yet.
type packedBatch struct {
	number int
	rows   []rowAt
}

func newFound(job *scenarios.Job) *found { return &found{job: job, groups: map[int][]rowAt{}} }

func (f *found) add(row []scenarios.Value) {
	f.width = len(row)
	group := 0
	if f.job.Group != nil {
		group = f.job.Group(row[0])
	}
	f.groups[group] = append(f.groups[group], f.rows.add(row))
}

func (f *found) compareKeys(a, b rowAt) int { return f.rows.compare(a, b, f.job.KeyColumns) }

// batches sorts the rows by key and forms the job's batches. Rows with the same
// key stay together. Where keys fall into groups, the groups take turns.
func (f *found) batches(columns []string) Batches {
	var all []packedBatch
	for _, group := range slices.Sorted(maps.Keys(f.groups)) {
		rows := f.groups[group]
		delete(f.groups, group)
		if f.sort(rows); f.job.Batching == scenarios.ByRange {
			all = append(all, f.byRange(rows)...)
		} else {
			all = append(all, f.byModulo(rows)...)
		}
	}
	if f.job.Group != nil {
		slices.SortStableFunc(all, func(a, b packedBatch) int { return a.number - b.number })
		for i := range all {
			all[i].number = i + 1
		}
	}
	return Batches{len(all), func(i int) Batch { return f.unpack(all[i], columns) }}
}

// sort keeps the order of the rows with one key. It is timed as part of the
// job, and the library's stable sort would take several times as long.
func (f *found) sort(rows []rowAt) {
	if slices.IsSortedFunc(rows, f.compareKeys) {
		return
	}
	// Where all keys begin with one kind of value, most comparisons need not look at the rows.
	type entry struct {
		lead uint64
		at   rowAt
	}
	entries, alike := make([]entry, len(rows)), true
	first, _ := f.rows.lead(rows[0])
	for i, at := range rows {
		kind, lead := f.rows.lead(at)
		entries[i], alike = entry{lead, at}, alike && kind == first
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if alike && a.lead != b.lead {
			return cmp.Compare(a.lead, b.lead)
		}
		return cmp.Or(f.compareKeys(a.at, b.at), a.at.compare(b.at))
	})
	for i, e := range entries {
		rows[i] = e.at
	}
}

func (f *found) byRange(rows []rowAt) (batches []packedBatch) {
	for run := range runs(slices.Values(rows), f.job.Batch, f.compareKeys) {
		batches, rows = append(batches, packedBatch{len(batches) + 1, rows[:len(run)]}), rows[len(run):]
	}
	return batches
}

func (f *found) byModulo(rows []rowAt) []packedBatch {
	keys := 1
	for i := 1; i < len(rows); i++ {
		if f.compareKeys(rows[i-1], rows[i]) != 0 {
			keys++
		}
	}
	batches, key := make([]packedBatch, Modulus(f.job, keys)), make([]scenarios.Value, f.job.KeyColumns)
	for _, at := range rows {
		i := Residue(f.job, f.rows.unpack(at, key), len(batches))
		batches[i] = packedBatch{i + 1, append(batches[i].rows, at)}
	}
	return slices.DeleteFunc(batches, func(b packedBatch) bool { return len(b.rows) == 0 })
}

func (f *found) unpack(packed packedBatch, columns []string) Batch {
	batch := Batch{Number: packed.number, Columns: columns, Rows: make([][]scenarios.Value, len(packed.rows))}
	values := make([]scenarios.Value, len(packed.rows)*f.width)
	for i, at := range packed.rows {
		batch.Rows[i], values = f.rows.unpack(at, values[:f.width:f.width]), values[f.width:]
	}
	return batch
}
