package offload

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/containers/docker/dockertest"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/offload/spark"
	"github.com/contend-lab/contend/workload"
)

// quickJVMs trades Java's peak speed, of no use on 240 rows, for a quicker start.
const quickJVMs = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none"

func TestSparkOnAStandaloneCluster(t *testing.T) {
	t.Setenv("JAVA_TOOL_OPTIONS", quickJVMs)
	const everything = "SELECT id, code, tier, due_on, fee, changed_at, big, bytes, ratio FROM accounts WHERE fee > ? AND tier = ? AND bytes = ? ORDER BY id"
	b := newBank(t, "composite", "offload.engine=spark")
	b.exec("ALTER TABLE accounts ADD big BIGINT UNSIGNED, ADD bytes VARBINARY(4), ADD ratio DOUBLE",
		"UPDATE accounts SET big = IF(id % 2, ~id, id), bytes = x'00ff', ratio = id / 7e0")
	inSpark := b.start(Config{Queries: []string{everything}})
	duck := *b
	duck.plan = plan(t, "testdata/fees.yaml", "composite")
	inDuckDB := duck.start(Config{Queries: []string{everything}})

	if workers := commandLines(inSpark, "deploy.worker.Worker"); len(workers) != 2 {
		t.Errorf("got %d Spark workers, want 2", len(workers))
	}
	if executors := commandLines(inSpark, "CoarseGrainedExecutorBackend"); len(executors) != 2 {
		t.Errorf("got %d Spark executors, want 2", len(executors))
	}
	check(t, inSpark.Verify(t.Context()))
	b.trade()
	b.exec("DELETE FROM accounts WHERE id = 33", "UPDATE accounts SET id = 1001 WHERE id = 39")
	var tables [2]workload.Answer
	for i, p := range []*Pipeline{inDuckDB, inSpark} {
		_, err := p.Sync(t.Context())
		check(t, err)
		tables[i], err = p.Query(t.Context(), everything, 0.755, "GOLD", []byte{0, 0xff})
		check(t, err)
	}
	if diff := cmp.Diff(tables[0].Rows, tables[1].Rows); diff != "" || len(tables[0].Rows) != 78 {
		t.Errorf("%d rows, want 78; -DuckDB +Spark:\n%s", len(tables[0].Rows), diff)
	}
	if _, err := inSpark.Query(t.Context(), "SELECT nothing FROM accounts"); err == nil || !strings.Contains(err.Error(), "nothing") {
		t.Errorf("got %v, want the column named", err)
	}

	out, err := inSpark.Run(t.Context(), nil, nil)
	check(t, err)
	b.requireDone(out)
	t.Log(out.Metrics)
	if out.Metrics["olap.startup_seconds"] <= 0 || out.Metrics["olap.query_seconds"] <= 0 || out.Metrics["olap.cpu_seconds"] <= 0 {
		t.Errorf("got %v", out.Metrics)
	}

	// A killed engine has no chance to clean up, yet the cluster must end.
	all := family(inSpark.engine.process.PID())
	check(t, inSpark.engine.process.Signal(os.Kill))
	requireEnd(t, all)
}

func TestSparkInAContainer(t *testing.T) {
	const image = "contend-test-spark:local"
	b := newBank(t, "guarded", "offload.engine=spark", "offload.spark={cluster: docker, workers: 1, image: '"+image+"'}")
	dockertest.Engine(t)
	i, err := spark.Install(t.Context())
	check(t, err)
	_, err = proc.Run(t.Context(), exec.Command("sh", "testdata/spark-image.sh", i.Home, i.Java, i.Python, image))
	check(t, err)
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", image).Run() })

	p := b.start(Config{})
	b.trade()
	out, err := p.Run(t.Context(), nil, nil)
	check(t, err)
	b.requireDone(out)
	t.Log(out.Metrics)

	p.engine.process.Kill()
	eventually(t, "the container ends with the killed engine", func() bool {
		left, err := exec.Command("docker", "ps", "--all", "--quiet", "--filter", "ancestor="+image).Output()
		check(t, err)
		return len(left) == 0
	})
}

func TestSparkOnTheUsersCluster(t *testing.T) {
	port, shared := freePort(t), t.TempDir()
	master := fmt.Sprint("spark://127.0.0.1:", port)
	b := newBank(t, "guarded", "offload.engine=spark", "offload.spark.cluster="+master, "offload.spark.folder="+shared)
	i, err := spark.Install(t.Context())
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "spark-defaults.conf"), []byte("spark.master.rest.enabled false\nspark.sql.shuffle.partitions 1\n"), 0o600))
	for name, value := range map[string]string{
		"JAVA_TOOL_OPTIONS": quickJVMs, "SPARK_HOME": i.Home, "SPARK_CONF_DIR": dir, "SPARK_LOCAL_DIRS": dir, "SPARK_LOCAL_IP": "127.0.0.1",
		"PATH": filepath.Dir(i.Java) + string(os.PathListSeparator) + os.Getenv("PATH"),
	} {
		t.Setenv(name, value)
	}
	daemon := func(class string, args ...string) {
		args = append([]string{"org.apache.spark.deploy." + class, "--host", "127.0.0.1", "--webui-port", "0"}, args...)
		p, err := proc.Start(exec.Command(filepath.Join(i.Home, "bin", "spark-class"), args...), proc.Options{})
		check(t, err)
		t.Cleanup(p.Kill)
	}
	daemon("master.Master", "--port", fmt.Sprint(port))
	eventually(t, "the master listens", func() bool { return listens(port) })
	daemon("worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", dir, master)

	p := b.start(Config{})
	b.trade()
	out, err := p.Run(t.Context(), nil, nil)
	check(t, err)
	b.requireDone(out)
	if _, charged := out.Metrics["olap.cpu_seconds"]; charged || len(out.Warnings) != 1 {
		t.Errorf("got %v and %q; the cluster's CPU cannot be known, and a warning should say so", out.Metrics, out.Warnings)
	}
	check(t, p.Close())
	if left, _ := os.ReadDir(shared); len(left) > 0 {
		t.Errorf("%v is left in the shared folder", left)
	}
}
