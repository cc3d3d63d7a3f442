package offload

import (
	"testing"

	"github.com/contend-lab/contend/containers/servertest"
)

func TestPartsOfABatchAreAppliedOnceUnderAllFaults(t *testing.T) {
	t.Parallel()
	b := newBank(t, "guarded", "job.fail_fast.claim=SELECT id FROM accounts FORCE INDEX (PRIMARY) WHERE id IN (:keys)", "job.retry.times=10000", "job.retry.max_backoff=20ms", "job.workers=16")
	p := b.start(Config{Faults: []string{killBeforeCommit, killAfterCommit, brokenConnection, duplicateTask}})
	check(t, p.Attach(t.Context(), b.endpoint, b.endpoint))
	b.trade()
	// Nearly every batch has a locked key, so the faults strike between its parts.
	holder, err := b.db.Begin()
	check(t, err)
	for id := 20; id <= 220; id += 20 {
		_, err = holder.Exec("UPDATE accounts SET tier = tier WHERE id = ?", id)
		check(t, err)
	}
	var out Outcome
	done := make(chan error)
	go func() {
		out, err = p.Run(t.Context(), nil, nil)
		done <- err
	}()
	eventually(t, "half of the accounts are charged", func() bool {
		return servertest.Value[int](t, b.db, "SELECT COUNT(*) FROM accounts WHERE charged > 0") > dueAfterTrade/2
	})
	check(t, holder.Rollback())
	check(t, <-done)
	if b.requireDone(out); out.Counts.Parts <= out.Counts.Batches || out.Metrics["faults.injected"] != 4 {
		t.Errorf("no batch was committed in parts, or a fault is missing: %+v", out)
	}
}
