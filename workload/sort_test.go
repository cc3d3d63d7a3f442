package workload

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/contend-lab/contend/scenarios"
)

func TestRowsSortAsAStableSortWouldSortThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := new(scenarios.Job)
		job.KeyColumns = rapid.IntRange(1, 2).Draw(t, "columns")
		key := rapid.SampledFrom(rapid.SampledFrom([][]scenarios.Value{{-1, 0, 1 << 62}, {nil, -1, 7, uint64(1 << 63)}, {"", "a", "b"}}).Draw(t, "kind"))
		var rows [][]scenarios.Value
		for i := range rapid.IntRange(0, 40).Draw(t, "rows") {
			rows = append(rows, []scenarios.Value{key.Draw(t, "first"), key.Draw(t, "second"), i})
		}
		want := slices.Clone(rows)
		slices.SortStableFunc(want, func(a, b []scenarios.Value) int { return CompareKeys(job, a, b) })
		if sortByKey(job, rows); !reflect.DeepEqual(rows, want) {
			t.Errorf("got %v, want %v", rows, want)
		}
	})
}
