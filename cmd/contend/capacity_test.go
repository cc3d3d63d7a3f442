package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/report"
	"github.com/contend-lab/contend/results"
)

// The SLO bounds the number of evenly spaced requests in a fixed window, so
// that the answer does not depend on the machine's speed.
func TestCapacityOnARealServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var out, log bytes.Buffer
	code := execute(t.Context(), []string{
		"capacity", "cart-purge", "--variant", "inline", "--dsn", servertest.Start(t).Direct().DSN, "--out", dir, "--json",
		"--trials", "1", "--max-rate", "109", "--set", "params.users=100", "--set", "job=null", "--set", "invariants=null",
		"--set", "slo={traffic.offered: 52, traffic.p99_ms: null, job.seconds: null}", "--set", "traffic.rate=100", "--set", "traffic.arrivals=even", "--set", "traffic.connections=2",
		"--set", "traffic.warmup=0s", "--set", "traffic.baseline=100ms", "--set", "traffic.duration=500ms",
	}, nil, &out, &log)
	r, err := results.Parse(out.Bytes())
	if err != nil {
		t.Fatalf("exit code %d: %v\n%s", code, err, &log)
	}
	// A busy machine may make trials invalid, which must then be the answer.
	switch limit := r.Variants[0].Capacity.Limit; {
	case code == exitInconclusive && limit.Ending == results.Unmeasured && strings.Contains(limit.Obstacle, "generator"):
	case code != exitDone || limit.Holds == 0 || limit.Holds > 100 || limit.Breaks > 109:
		t.Errorf("exit code %d with %+v\n%s", code, limit, &log)
	}
	page, err := os.ReadFile(filepath.Join(dir, report.FileName))
	out.Reset()
	if code := execute(t.Context(), []string{"report", dir, "--out", "-"}, nil, &out, &log); err != nil || code != exitDone || !bytes.Equal(page, out.Bytes()) {
		t.Errorf("the stored result gives another page: exit code %d, %v\n%s", code, err, &log)
	}
	if !bytes.Contains(page, []byte(`id="capacity"`)) {
		t.Error("there is no capacity page")
	}
}
