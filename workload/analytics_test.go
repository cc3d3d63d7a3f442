package workload_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/workload"
)

// loneClock is virtual time for a single stream.
type loneClock struct {
	workload.Env
	now time.Duration
}

func (c *loneClock) Now() time.Duration { return c.now }

func (c *loneClock) SleepUntil(ctx context.Context, t time.Duration) error {
	if ctx.Err() == nil {
		c.now = t
	}
	return ctx.Err()
}

func (c *loneClock) Spawn(f func()) func() { return f }

// askQueries runs n queries that alternate between 100 ms and 300 ms, on data a
// second older than that. The last is cut.
func askQueries(t *testing.T, n int, think string) (m results.Metrics, arguments []scenarios.Value) {
	t.Helper()
	scenario, err := scenarios.Parse("t.yaml", []byte(`{format: 1, name: t, tables: {t: {ddl: CREATE TABLE t (id INT)}},
 traffic: {rate: 1, transactions: {read: {steps: [SELECT 1]}}},
 analytics: {think: `+think+`, queries: {quick: {sql: SELECT 1}, slow: {let: {x: "uniform(1, 1000000)"}, sql: "SELECT :x"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	plans, err := scenario.Plans(nil, scenarios.Choice{})
	if err != nil {
		t.Fatal(err)
	}
	clock := new(loneClock)
	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	a := workload.NewAnalytics(clock, plans[0], 1)
	err = a.Run(ctx, ctx, []workload.Source{func(q *scenarios.Query, scope *expression.Scope) (workload.Answer, error) {
		took := 100 * time.Millisecond
		if x, ok := scope.Get("x"); ok {
			took, arguments = 3*took, append(arguments, x)
		}
		if clock.now, n = clock.now+took, n-1; n == 0 {
			cut()
			return workload.Answer{}, errors.New(q.Name + " was cut")
		}
		return workload.Answer{Age: time.Second + took}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	m = results.Metrics{}
	a.Report(m)
	return m, arguments
}

func TestAnalyticsAccountForEveryQuery(t *testing.T) {
	m, _ := askQueries(t, 5, "0s")
	for name, want := range map[string]float64{
		"queries": 5, "unfinished": 1, "per_second": 4 / 0.9, "mean_ms": 180, "p50_ms": 100, "p99_ms": 300,
		"quick.queries": 3, "quick.unfinished": 1, "slow.queries": 2, "slow.mean_ms": 300,
		"freshness_seconds": 1.2, "freshness_max_seconds": 1.3,
	} {
		if got := m["analytics."+name]; got < 0.998*want || got > 1.002*want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestThinkingSlowsTheStreamAndChangesNothingElse(t *testing.T) {
	_, hasty := askQueries(t, 2000, "0s")
	m, pensive := askQueries(t, 2000, "800ms")
	if rate, mean := m["analytics.per_second"], m["analytics.mean_ms"]; rate < 0.93 || rate > 1.07 || mean < 199 || mean > 201 {
		t.Errorf("got %v answers a second in %v ms each, want 1 in 200 ms", rate, mean)
	}
	if hasty[7] != pensive[7] || hasty[7] == hasty[8] {
		t.Errorf("arguments were %v and %v, want the same varied ones", hasty[7:9], pensive[7:9])
	}
}
