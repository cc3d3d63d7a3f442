package workload

import (
	"testing"

	"github.com/contend-lab/contend/scenarios"
)

func TestRejectedIsAbsentWhenGuardsTouchMoreRowsThanFindGave(t *testing.T) {
	job := &scenarios.Job{Steps: []*scenarios.Step{{Guard: true}}}
	for rejected, want := range map[int64]bool{-100: false, 0: true, 7: true} {
		got, present := JobCounts{Rejected: rejected}.Metrics(job)["job.rejected"]
		if present != want || present && got != float64(rejected) {
			t.Errorf("%d rejected: got %v, present %v; want present %v", rejected, got, present, want)
		}
	}
}
