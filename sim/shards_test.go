package sim

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// smallShards leaves out the setup, so that one load serves several tests.
func smallShards(t *testing.T, set ...string) *scenarios.Plan {
	t.Helper()
	return smallExpiry(t, "partitioned", append([]string{"setup=[]", "traffic.connections=8", "traffic.drain=2s"}, set...)...)
}

func TestShardsWithCopiesFindTheirKeysInOLAPStores(t *testing.T) {
	// Rows that the job does not touch, on both shards, are locked in both orders.
	const crossing = `traffic.transactions.crossing={weight: 4, retry: {times: 0}, let: {a: "uniform(1, 4)", b: 5 - a}, steps: [
		"REPLACE INTO expiry_batch_items VALUES (0, :a)", {sleep: 100ms}, "REPLACE INTO expiry_batch_items VALUES (0, :b)"]}`
	plan := smallShards(t, "shards.copies=2", "job.find_on=olap", "job.before=[{sleep: 1s}]", "traffic.transactions.transfer.weight=10", strings.ReplaceAll(crossing, "\n\t\t", ""))
	trial := audited(t, servertest.Backend(t), plan,
		"shards.global_deadlocks", "shards.two_phase_commits", "shards.one_phase_commits", "shards.copied_commits", "shards.data_skew", "db.cpu_seconds", "db.load_peak", "olap.delta_rows")
	// Some of the 600 who were due may have spent those points.
	if m := trial.Metrics; m["shards.count"] != 2 || m["snapshot.rows"] != 8000 || m["job.keys"] < 550 || m["job.keys"] > 600 {
		t.Errorf("%v shards gave a snapshot of %v rows, and %v keys", m["shards.count"], m["snapshot.rows"], m["job.keys"])
	}
	listed := 0.0
	for _, group := range trial.Locks.Deadlocks {
		if strings.HasPrefix(group.Signature, "across shards: crossing.3") {
			listed += float64(group.Count)
		}
	}
	if m := trial.Metrics; listed == 0 || m["db.deadlocks"] < m["shards.global_deadlocks"] {
		t.Errorf("the detector broke %v deadlocks, %v are listed, and db.deadlocks is %v", m["shards.global_deadlocks"], listed, m["db.deadlocks"])
	}
}

func TestShardsRunAProcedureOnKeysFromTheirReplicas(t *testing.T) {
	plan := smallExpiry(t, "procedure", "traffic.connections=8", "traffic.drain=2s", "job.find_on=replica", "job.workers=1", "job.batch=100",
		"shards={count: 2, partition: {customers: id, lots: customer_id, expiry_ledger: customer_id, expiry_batch_items: customer_id}, replicate: tiers, by_batch: expiry_batches}")
	trial := audited(t, servertest.Backend(t), plan, "job.calls", "replica.cpu_seconds", "shards.pruned_statements")
	if m := trial.Metrics; m["job.calls"] < 6 || m["job.keys"] < 550 {
		t.Errorf("%v calls worked on %v keys", m["job.calls"], m["job.keys"])
	}
}

func TestTheAuditSeesAcrossShards(t *testing.T) {
	plan := smallShards(t, "shards.copies=2")
	server, err := (&Lab{Backend: servertest.Backend(t), Progress: Silent{}}).launch(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	c := server.(*cluster)
	defer c.Close()
	first, second := servertest.Open(t, c.servers[0].Direct()), servertest.Open(t, c.servers[1].Direct())

	const pool = "SELECT @@innodb_buffer_pool_size"
	if sum := servertest.Value[int](t, first, pool) + servertest.Value[int](t, second, pool); sum != 256<<20 || c.Facts().CPUs != c.servers[0].Facts().CPUs {
		t.Errorf("the shards have a pool of %d and %d cores together, want what one server has", sum, c.Facts().CPUs)
	}
	one, two := servertest.Value[int](t, first, "SELECT MIN(id) FROM customers"), servertest.Value[int](t, second, "SELECT MIN(id) FROM customers")
	newLot := "INSERT INTO lots (customer_id, earned, remaining, expires_on, receipt) VALUES (%d, 0, 0, '2030-01-01', '')"
	expiry := "INSERT INTO expiry_ledger (id, lot_id, customer_id, points, expired_on) VALUES (%d, %d, %d, 0, '2027-01-31')"
	servertest.Exec(t, first, fmt.Sprintf(newLot, one), fmt.Sprintf(expiry, 1, 999_999, one), fmt.Sprintf(expiry, 3, 999_001, one))
	second.SetMaxOpenConns(1)
	servertest.Exec(t, second,
		fmt.Sprintf(newLot, two), // no fault: its id is new on both
		fmt.Sprintf(expiry, 2, 999_999, two),
		fmt.Sprintf(expiry, 3, 999_002, two),
		fmt.Sprintf(expiry, 4, 999_003, one),
		"UPDATE tiers SET name = 'tin' WHERE id = 1",
		"SET sql_log_bin = 0",
		"UPDATE "+copyDatabase+".customers SET name = 'nobody' LIMIT 1")

	trial := results.Trial{Metrics: results.Metrics{}}
	if err := c.audit(t.Context(), &trial); err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, check := range trial.Invariants {
		if check.Violations > 0 {
			got[check.Name] = check.Violations
		}
	}
	// No job has run, so all that were due are left.
	want := map[string]int64{"nothing-due-is-left": 600, "nothing-expires-twice": 1, "shards.keys-are-unique": 1, "shards.rows-lie-on-their-shard": 1, "shards.copies-agree": 2}
	if trial.Audit != results.AuditFail || !maps.Equal(got, want) {
		t.Errorf("the audit is %q with %v, want %v", trial.Audit, got, want)
	}
}

func TestShardsAreRefusedWhereThereIsOneServer(t *testing.T) {
	plan, external := smallShards(t), newAnalyticsCase(t, "points-expiry", "inline").lab
	_, _, onYours := external.Rehearse(t.Context(), plan)
	_, explored := StartServer(t.Context(), external.Backend, plan, Silent{})
	_, loaded := external.Backend.Start(t.Context(), Shape(plan), Dataset(plan, Silent{}))
	for _, err := range []error{onYours, explored, loaded} {
		if _, mistake := errors.AsType[*scenarios.Error](err); !mistake || !strings.Contains(err.Error(), "a variant without them") {
			t.Errorf("got %v, want a mistake in the scenario", err)
		}
	}
}
