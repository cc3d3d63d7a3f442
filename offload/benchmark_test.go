package offload

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/contend-lab/contend/containers/servertest"
)

var millions = flag.Int("millions", 4, "millions of rows in BenchmarkPipeline")

// BenchmarkPipeline takes generated rows from snapshot to last commit.
func BenchmarkPipeline(b *testing.B) {
	for _, batching := range []string{"range", "modulo"} {
		b.Run(batching, func(b *testing.B) {
			endpoint := servertest.Shared(b).Direct()
			db, plan := servertest.Open(b, endpoint), plan(b, "testdata/wide.yaml", batching)
			servertest.Exec(b, db, plan.Spec.Tables[0].Value.DDL, plan.Spec.Setup[0], fmt.Sprintf(`CREATE VIEW lots AS
				SELECT n AS id, n * 7919 %% 100000007 AS customer_id, 1 + n * 31 %% 499 AS remaining,
				       DATE '2027-01-31' + INTERVAL IF(n %% 40 < 3, 0, 1 + n %% 365) DAY AS expires_on
				FROM (SELECT a.d * 1000000 + b.d * 1000 + c.d AS n FROM digits a, digits b, digits c WHERE a.d < %d) numbers`, *millions))
			for b.Loop() {
				p, err := Start(b.Context(), Config{Plan: plan, Source: endpoint, Target: endpoint, Dir: b.TempDir()})
				check(b, err)
				snapshot, err := p.Snapshot(b.Context())
				check(b, err)
				check(b, p.Attach(b.Context(), endpoint, endpoint))
				began, firstBatch := time.Now(), time.Duration(0)
				out, err := p.Run(b.Context(), nil, func(string) { firstBatch = time.Since(began) })
				check(b, err)
				b.ReportMetric(time.Since(began).Seconds(), "job-s")
				check(b, p.Close())
				if want := int64(*millions) * 75_000; out.Counts.Keys != want {
					b.Fatalf("%d keys were applied, want %d", out.Counts.Keys, want)
				}
				b.ReportMetric(snapshot.Metrics["snapshot.rows"]/snapshot.Metrics["snapshot.seconds"], "snapshot-rows/s")
				b.ReportMetric(firstBatch.Seconds(), "first-batch-s")
				b.ReportMetric(out.Metrics["olap.cpu_seconds"], "job-cpu-s")
				b.ReportMetric(out.Metrics["olap.memory_peak_bytes"]/1e6, "peak-MB")
			}
		})
	}
}
