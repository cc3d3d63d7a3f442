package sim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
)

// smallExpiry is points-expiry with 600 customers due, and short windows.
func smallExpiry(t *testing.T, variant string, set ...string) *scenarios.Plan {
	t.Helper()
	small := []string{"params.customers=2000", "params.rate=100", "traffic.warmup=0s", "traffic.baseline=500ms", "snapshot.age=0s"}
	return pointsExpiry(t, variant, append(small, set...)...)
}

// audited runs a trial that must pass its audit and give the metrics a value above zero.
func audited(t *testing.T, backend containers.Backend, plan *scenarios.Plan, evidence ...string) results.Trial {
	t.Helper()
	trial, err := (&Lab{Backend: backend, Progress: Silent{}}).Trial(t.Context(), plan, 1)
	if err != nil || trial.Audit != results.AuditPass {
		t.Fatalf("the audit is %q (%+v), and the error %v", trial.Audit, trial.Invariants, err)
	}
	for _, name := range evidence {
		if trial.Metrics[name] <= 0 {
			t.Errorf("%s is %v", name, trial.Metrics[name])
		}
	}
	return trial
}

func TestTheJobFindsItsKeysOnAReplica(t *testing.T) {
	for _, version := range []string{servertest.Default, "mariadb"} {
		backend := servertest.BackendVersion(t, version)
		trial := audited(t, backend, smallExpiry(t, "replica", "job.steps=[{sleep: 60ms}]", "invariants=null", "invariants={none: SELECT 1 FROM tiers WHERE 0}"),
			"replica.cpu_seconds", "replica.sync_seconds", "replica.catch_up_seconds", "job.keys")
		// The search reads all 8,000 lots wherever it runs.
		if _, ok := trial.Metrics["replica.lag_seconds"]; !ok || trial.Metrics["db.rows_read"] > 4000 {
			t.Errorf("%s: the primary read %v rows; the lag is present: %v", version, trial.Metrics["db.rows_read"], ok)
		}
	}
}

func TestAReplicaIsRefusedWhereThereCanBeNone(t *testing.T) {
	external := newAnalyticsCase(t, "points-expiry", "inline").lab
	for want, try := range map[string]func() error{
		"job.find_on: a replica needs two servers": func() error {
			_, _, err := external.Rehearse(t.Context(), smallExpiry(t, "replica"))
			return err
		},
		"a replica needs the binary log": func() error {
			_, _, err := (&Lab{Backend: servertest.Backend(t), Progress: Silent{}}).Rehearse(t.Context(), smallExpiry(t, "replica", "server.settings.log_bin=OFF"))
			return err
		},
	} {
		err := try()
		if _, mistake := errors.AsType[*scenarios.Error](err); !mistake || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mistake in the scenario that says %q", err, want)
		}
	}
}

func TestTheWaysOfYieldingCombineWithOffloading(t *testing.T) {
	plan := smallExpiry(t, "offloaded", "job={adaptive: {p99: 1s}, pace: 1000, max_replica_lag: 1m, off_peak: 0.5}",
		"traffic.cycle=[{level: 1, for: 200ms}, {level: 0.5, for: 1m}]",
		"admission.levels={live: {workloads: traffic}, bulk: {workloads: job, type: batch, shares: 250}}")
	m := audited(t, servertest.Backend(t), plan, "job.throttled_seconds", "admission.bulk.service_seconds", "replica.cpu_seconds").Metrics
	// The controller begins with batches of 10, where the 3 of 200 keys would do.
	if m["job.batches"] < 10 || m["admission.bulk.admitted"] != m["job.batches"]+1 || m["job.seconds"] < 0.2+(m["job.keys"]-200)/1000 {
		t.Errorf("%v keys in %v batches took %v s, and %v were admitted", m["job.keys"], m["job.batches"], m["job.seconds"], m["admission.bulk.admitted"])
	}
}

func TestAThreadInAResourceGroupStaysOnTheServersCores(t *testing.T) {
	plan := smallExpiry(t, "prioritized")
	server, err := StartServer(t.Context(), servertest.Backend(t), plan, Silent{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := mysql.ResourceGroups(t.Context(), server, plan); err != nil {
		t.Fatal(err)
	}
	conn, err := mysql.NewEnv(server.Direct()).Connect(workload.ForJob(t.Context(), plan))
	if err == nil {
		defer conn.Close()
		_, _, err = workload.FindRows(conn, plan)
	}
	if err != nil {
		t.Fatal(err)
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", server.Facts().PID))
	allowed := map[string]int{}
	for _, thread := range threads {
		if status, err := os.ReadFile(thread); err == nil {
			allowed[string(regexp.MustCompile(`Cpus_allowed_list:.*`).Find(status))]++
		}
	}
	if proc.CanPin && len(allowed) != 1 {
		t.Errorf("the server's threads have %v", allowed)
	}
}

func TestScaleMultipliesTheServer(t *testing.T) {
	backend := servertest.Backend(t)
	for set, pool := range map[string]string{"server.cpus=1": "536870912", "server={cpus: 1, settings: {innodb_buffer_pool_size: 32M}}": "67108864"} {
		server, err := StartServer(t.Context(), backend, smallExpiry(t, "scaled-up", set), Silent{})
		if err != nil {
			t.Fatal(err)
		}
		facts := server.Facts()
		short := strings.Contains(strings.Join(facts.Unenforced, " "), "not 2")
		if got := facts.Settings["innodb_buffer_pool_size"]; got != pool || facts.CPUs != 2 && !short {
			t.Errorf("%s: got %d cores and a pool of %s, want 2 and %s", set, facts.CPUs, got, pool)
		}
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}
}
