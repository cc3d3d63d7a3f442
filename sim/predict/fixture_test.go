package predict

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim/predict/locktable"
)

// handmade is a model whose costs are given and not measured, so that theory can say what must come of it.
func handmade(t testing.TB, scenario string, steps map[string]*Step) *Model {
	t.Helper()
	source := []byte("format: 1\nname: theory\nparams: {size: 10000, hot: 300, day: 1}\n" +
		"tables: {t: {ddl: 'CREATE TABLE t (id INT PRIMARY KEY, v INT)', rows: size, columns: {id: row + 0 * day}}}\n" + strings.ReplaceAll(scenario, "\t", "  "))
	parsed, err := scenarios.Parse("theory.yaml", source)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := parsed.Plan(scenarios.OnlyVariant, scenarios.Choice{})
	if err != nil {
		t.Fatal(err)
	}
	v := &Variant{
		Name: plan.Variant, Steps: steps, KeySpan: 10000, TrafficCPU: 1, JobCPU: 1, Indexes: []Index{{"t", "PRIMARY", "id"}},
		Machine: Machine{Cores: 1, DataBytes: 10000 * PageBytes, Read: Cost{Fixed: 0.001}, Settings: map[string]string{settingPool: "1000000G", settingTimeout: "50"}},
	}
	if v.Plan, err = json.Marshal(plan.Spec); err != nil {
		t.Fatal(err)
	}
	for _, kind := range plan.Transactions {
		if steps[Begins(kind.Name)] == nil {
			steps[Begins(kind.Name)] = new(Step)
		}
	}
	if plan.Job != nil {
		v.Found = &Found{Keys: 5000, Rows: 5000, Table: "t", Dense: true, Columns: []Column{{Name: "id"}}, Sample: []Row{{1}, {10000}}}
	}
	return &Model{Kind: Kind, Format: Format, Scenario: "theory", Source: source, SizeParams: []string{"size"}, Variants: []*Variant{v}}
}

// constantly and exponentially are costs with a mean in milliseconds.
func constantly(ms float64) Cost { return Cost{Fixed: ms / 1000} }

func exponentially(ms float64) Cost {
	const n = 20_000
	seconds := make([]float64, n)
	for i := range seconds {
		seconds[i] = -math.Log((float64(i)+0.5)/n) * ms / 1000
	}
	return FitCost(make([]float64, n), seconds)
}

// locking is a step that changes the rows which some variables name.
func locking(wait Cost, sources ...string) *Step {
	sample := Sample{Rows: 1}
	for _, source := range sources {
		sample.Touches = append(sample.Touches, Touch{Mode: locktable.Exclusive, Rows: locktable.AllRows, Source: source})
	}
	return &Step{Wait: wait, Samples: []Sample{sample}}
}

func planOf(t testing.TB, m *Model, set ...string) *scenarios.Plan {
	t.Helper()
	plans, err := m.Plans(nil, scenarios.Choice{Set: set})
	if err != nil {
		t.Fatal(err)
	}
	return plans[0]
}

func predicted(t testing.TB, m *Model, set ...string) results.Trial {
	t.Helper()
	trial, err := m.Trial(t.Context(), planOf(t, m, set...), 1)
	if err != nil {
		t.Fatal(err)
	}
	return trial
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s: got %.5g, want %.5g within %g%%", what, got, want, 100*tolerance)
	}
}

func warns(t *testing.T, trial results.Trial, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(trial.Warnings), words) {
		t.Errorf("no warning says %q: %q", words, trial.Warnings)
	}
}

// purge is a job that locks its keys against a traffic which locks them too.
func purge(t testing.TB) *Model { return purgeWith(t, "") }

// purgeWith begins the job with further keys.
func purgeWith(t testing.TB, keys string) *Model {
	update := locking(constantly(0.05), "id")
	update.CPU, update.Pages = exponentially(0.3), 1
	commit := &Step{CPU: constantly(0.1), Wait: exponentially(1)}
	return handmade(t, `
traffic:
	rate: 200
	transactions:
		one: {let: {id: "uniform(1, size)"}, steps: ["UPDATE t SET id = id WHERE id = :id"]}
job: {`+keys+`find: SELECT id FROM t, batch: 100, workers: 2, steps: ["DELETE FROM t WHERE id IN (:keys)"]}
`, map[string]*Step{
		"one.1": update, Commits("one"): commit, Commits("job"): commit, "job.find": {CPU: constantly(100)},
		"job.1": {CPU: Cost{Fixed: 0.001, PerKey: 0.0001}, Batched: true, Pages: 1, Samples: []Sample{{Rows: 1}},
			Lists: []List{{Source: BatchColumn("id"), Shapes: [][]Touch{{{Mode: locktable.Exclusive, Rows: locktable.AllRows}}}}}},
	})
}

// long marks a test of many events on one thread, which the race detector's
// short pass would only slow down.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates many requests")
	}
	t.Parallel()
}
