package predict

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

func TestAJobTakesTheTimeThatItsWorkNeeds(t *testing.T) {
	t.Parallel()
	model := purge(t)
	// A batch is 1 ms, 0.1 ms a key and a commit of 0.1 ms and 1 ms; the find is 100 ms.
	for set, want := range map[string]float64{
		"job.batch=100":          0.1 + 50*0.0121,
		"job.batch=20":           0.1 + 250*0.0041,
		"params.size=30000":      0.3 + 150*0.0121,
		"job.pace=1000":          0.1 + 4.9 + 0.0121,
		"server.round_trip=10ms": 0.11 + 50*0.0421,
	} {
		near(t, set, predicted(t, model, "traffic.rate=0.001", "job.workers=1", set).Metrics["job.seconds"], want, 0.03)
	}
	m := predicted(t, model, "traffic.rate=0.001", "job.workers=5", "server.cpus=5").Metrics
	near(t, "five workers on five cores", m["job.seconds"], 0.1+10*0.0121, 0.1)
}

func TestAnExcerptAgreesWithTheWholeSimulation(t *testing.T) {
	long(t)
	model := purge(t)
	plan := planOf(t, model, "params.size=600000", "traffic.rate=800")
	whole, err := model.Simulate(t.Context(), plan, 1, math.MaxInt32)
	if err != nil {
		t.Fatal(err)
	}
	part, err := model.Simulate(t.Context(), plan, 1, 60_000)
	if err != nil {
		t.Fatal(err)
	}
	if whole.Trial.Simulated != 1 || part.Trial.Simulated != 0.2 {
		t.Fatalf("simulated %v and %v", whole.Trial.Simulated, part.Trial.Simulated)
	}
	warns(t, part.Trial, "20% of the measured window was simulated")
	for metric, tolerance := range map[string]float64{
		"job.keys": 0, "job.seconds": 0.02, "db.cpu_seconds": 0.02, "traffic.offered": 0.04, "traffic.mean_ms": 0.1, "traffic.p99_ms": 0.2,
	} {
		near(t, metric, part.Trial.Metrics[metric], whole.Trial.Metrics[metric], tolerance)
	}
}

func TestAnExcerptExtrapolatesAGrowingBacklog(t *testing.T) {
	long(t)
	model := purge(t)
	plan := planOf(t, model, "params.size=100000", "traffic.rate=1000", "traffic.connections=2", "traffic.drain=1h", "traffic.warmup=0s", "traffic.baseline=100ms")
	whole, err := model.Simulate(t.Context(), plan, 1, math.MaxInt32)
	if err != nil {
		t.Fatal(err)
	}
	part, err := model.Simulate(t.Context(), plan, 1, 15_000)
	if err != nil {
		t.Fatal(err)
	}
	warns(t, part.Trial, "no steady state")
	near(t, "p99", part.Trial.Metrics["traffic.p99_ms"], whole.Trial.Metrics["traffic.p99_ms"], 0.2)
}

func TestDataThatOutgrowsMemoryIsReadFromDisk(t *testing.T) {
	t.Parallel()
	model := handmade(t, oneStatement, map[string]*Step{"one.1": {Pages: 1, Samples: []Sample{{}}}})
	model.Variants[0].Bottleneck = CPUBottleneck
	// The pool holds 4096 less 1024 of the 10,000 pages, which are all equally hot.
	small := []string{"server.settings.innodb_buffer_pool_size=64M", "traffic.duration=20s"}
	trial := predicted(t, model, small...)
	const missed = 1 - (4096-1024)/10000.0
	near(t, "pages read a request", trial.Metrics["db.disk_read_bytes"]/PageBytes/trial.Metrics["traffic.offered"], missed, 0.08)
	warns(t, trial, "outgrows the buffer pool")
	warns(t, trial, "bottleneck changes from the CPU in the calibration to the disk")
	m := predicted(t, model, append(small, "server.iops=100", "traffic.drain=100ms")...).Metrics
	near(t, "reads a second under a limit", m["db.disk_read_bytes"]/PageBytes/20, 100, 0.02)
	if m := predicted(t, model, "server.memory=1GiB", "traffic.duration=1s").Metrics; m["db.disk_read_bytes"] != 0 {
		t.Errorf("read %v bytes with room for all", m["db.disk_read_bytes"])
	}
}

func TestAJobPastItsTimeoutMakesTheTrialInvalid(t *testing.T) {
	t.Parallel()
	trial := predicted(t, purge(t), "job.timeout=300ms")
	if _, timed := trial.Metrics["job.seconds"]; timed || trial.Valid || !strings.Contains(trial.Invalid[0], "timeout of 300ms") {
		t.Errorf("got %v with job.seconds %v", trial.Invalid, timed)
	}
}

func TestASimulationEndsWithItsContext(t *testing.T) {
	t.Parallel()
	model := purge(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := model.Trial(ctx, planOf(t, model), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestQuestionsThatNeedAServerAreRefused(t *testing.T) {
	t.Parallel()
	model := purge(t)
	for _, set := range []string{
		"params.day=2", "job.isolation=read committed", "job.find=SELECT id FROM t WHERE id > 5", "setup=[DO 1]",
		"server.settings.sync_binlog=0", "job.find_on=olap", "tables.t.columns.id=row * 2",
	} {
		refused(t, model, "calibrate again", set)
	}
	if _, err := model.Setting(nil, scenarios.Choice{Set: []string{"job.batch=100"}}); err == nil {
		t.Error("the calibrated setting passed for a held-out one")
	}
}

func TestBandsWidenWithTheCalibrationsOwnMiss(t *testing.T) {
	t.Parallel()
	model := purge(t)
	width := func() float64 {
		var result results.Result
		if err := model.Predict(t.Context(), []*scenarios.Plan{planOf(t, model)}, 3, &result); err != nil {
			t.Fatal(err)
		}
		band := result.Predicted.Bands[0]
		if band.Metric != "job.seconds" || result.Variants[0].AuditsPassed() || result.Environment.Backend != results.SimulatorBackend {
			t.Fatalf("got %+v on %s", band, result.Environment.Backend)
		}
		return band.High / band.Value
	}
	// The job is bound by the CPU, so it follows the machine's drift.
	near(t, "the least band", width(), math.Exp(math.Hypot(math.Log(1.1), math.Log(leastDrift))), 0.03)
	v := model.Variants[0]
	v.Measured, v.Simulated = []results.Metrics{{"job.seconds": 2}}, []results.Metrics{{"job.seconds": 1}}
	near(t, "the band after a miss by half", width(), 2.04, 0.03)
}

func TestShortTrialsGetMoreSeeds(t *testing.T) {
	long(t)
	model := purge(t)
	for set, want := range map[string]int{"params.size=1000": 25, "traffic.baseline=20m": 5} {
		if got, err := model.enoughSeeds(t.Context(), []*scenarios.Plan{planOf(t, model, set)}); got != want || err != nil {
			t.Errorf("%s: got %d, %v, want %d", set, got, err, want)
		}
	}
}

func TestNoDeadlockInAnExcerptDoesNotRuleThemOut(t *testing.T) {
	t.Parallel()
	trial := results.Trial{Valid: true, Simulated: 0.001, Metrics: results.Metrics{"db.deadlocks": 0}}
	band := (&question{Variant: new(Variant)}).bands(&results.Variant{Trials: []results.Trial{trial}}, [2]results.Variant{})[0]
	near(t, "the top of the band", band.High, 1000, 1e-6)
}

func TestFitCostTellsFixedFromPerKey(t *testing.T) {
	t.Parallel()
	c := FitCost([]float64{10, 10, 100, 100}, []float64{1.5, 4.5, 6, 18})
	near(t, "fixed", c.Fixed, 2, 1e-9)
	near(t, "per key", c.PerKey, 0.1, 1e-9)
	near(t, "lowest multiple", float64(c.Spread[0]), 0.5, 1e-6)
	if c := FitCost([]float64{10, 100}, []float64{5, 3}); c.PerKey != 0 || c.Fixed != 4 {
		t.Errorf("a falling line gave %+v", c)
	}
}

func TestAModelFileIsReadBackOrRefusedClearly(t *testing.T) {
	t.Parallel()
	model, path := purge(t), filepath.Join(t.TempDir(), "m")
	row := Row{nil, 7, 0.5, "int 3", []byte{0}, scenarios.Decimal("1.50")}
	model.Variants[0].Steps["rows"] = &Step{Columns: make([]Column, len(row)), Samples: []Sample{{First: row}}}
	if err := model.Write(path); err != nil {
		t.Fatal(err)
	}
	read, err := ReadModel(path)
	if err != nil || !IsModel(path) {
		t.Fatal(err)
	}
	if !maps.Equal(predicted(t, read).Metrics, predicted(t, model).Metrics) || !reflect.DeepEqual(read.Variants[0].Steps["rows"].Samples[0].First, row) {
		t.Error("the model changed on its way through the file")
	}
	whole, _ := os.ReadFile(path)
	change := func(from, to string) []byte { return bytes.Replace(whole, []byte(from), []byte(to), 1) }
	for want, data := range map[string][]byte{
		"is empty":            nil,
		"cut short":           whole[:len(whole)/2],
		"not a contend model": []byte(`{"format": 1, "scenario": "x", "variants": []}`),
		"format 3 is newer":   change(`"format":2`, `"format":3`),
		"index: got 9":        change(`"index":0`, `"index":9`),
	} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadModel(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParseModel(f *testing.F) {
	model := purge(f)
	for _, step := range model.Variants[0].Steps {
		step.CPU.Spread, step.Wait.Spread = nil, nil
	}
	data, err := json.Marshal(model)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		model, err := parseModel(bytes.NewReader(data))
		if err != nil {
			return
		}
		if plans, err := model.Plans(nil, scenarios.Choice{Set: []string{"job.timeout=1s"}}); err == nil {
			_, _ = model.Trial(t.Context(), plans[0], 1)
		}
	})
}
