package offload

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/offload/duckdb"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// A variant that only moves its find must get the very batches that it had on the primary.
func TestBatchesAreThoseOfPartition(t *testing.T) {
	ctx := t.Context()
	db, err := duckdb.Open(ctx, filepath.Join(t.TempDir(), "db"), 1, 128<<20)
	check(t, err)
	defer db.Close()
	for name, key := range map[string]string{
		"integers": "i * 37 % 101 - 50",
		"text":     "(['a', 'A', 'é', 'E', NULL][1 + i % 5] || i % 7) COLLATE NOCASE.NOACCENT",
		"decimals": "((i * 37 % 101 - 50) / 4)::DECIMAL(6, 2)",
	} {
		check(t, db.Keep(ctx, name, "(SELECT "+key+" AS k, i % 2 AS j, i FROM range(300) t(i))"))
		for _, job := range []*scenarios.Job{
			{Batching: scenarios.ByRange, Batch: 7, KeyColumns: 1}, {Batching: scenarios.ByRange, Batch: 7, KeyColumns: 2},
			{Batching: scenarios.ByModulo, Batch: 7, KeyColumns: 1}, {Batching: scenarios.ByModulo, Batch: 3, KeyColumns: 2},
		} {
			rows, err := db.Kept(ctx, name)
			check(t, err)
			var all [][]scenarios.Value
			for row, err := range rows.All {
				check(t, err)
				all = append(all, row)
			}
			rows.Close()

			var f found
			f.Keyed, err = db.Keyed(ctx, name, job.KeyColumns)
			check(t, err)
			f.rows, f.keys, err = f.Count(ctx)
			check(t, err)
			var got []workload.Batch
			const severalPasses = 200
			check(t, f.eachBatch(ctx, job, rows.Columns, severalPasses, func(b workload.Batch) error {
				got = append(got, b)
				return nil
			}))
			if diff := cmp.Diff(workload.Partition(job, rows.Columns, all), got); diff != "" {
				t.Errorf("%s, %+v:\n%s", name, job, diff)
			}
		}
	}
}
