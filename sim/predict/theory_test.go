package predict

import (
	"encoding/json"
	"fmt"
	"testing"
)

// These run the workload's own arrivals, pool and retries on the whole model.

const oneStatement = `
traffic:
	rate: 600
	duration: 80s
	connections: 200
	transactions:
		one: {let: {id: "uniform(1, size)"}, steps: ["UPDATE t SET id = id WHERE id = :id"]}
`

// erlangC is the chance of waiting for one of c servers under an offered load a.
func erlangC(c int, a float64) float64 {
	blocked := 1.0
	for n := 1; n <= c; n++ {
		blocked = a * blocked / (float64(n) + a*blocked)
	}
	return blocked / (1 - a/float64(c)*(1-blocked))
}

func TestThePoolQueuesAsErlangCSays(t *testing.T) {
	long(t)
	const service, offered, c = 4.0, 2.4, 4
	m := predicted(t, handmade(t, oneStatement, map[string]*Step{"one.1": locking(exponentially(service))}), "traffic.connections=4").Metrics
	near(t, "mean latency", m["traffic.mean_ms"], service+erlangC(c, offered)*service/(c-offered), 0.03)
}

func TestCoresQueueAsErlangCSays(t *testing.T) {
	long(t)
	const service, offered, c = 4.0, 2.4, 4
	m := predicted(t, handmade(t, oneStatement, map[string]*Step{"one.1": {CPU: exponentially(service), Samples: []Sample{{}}}}), "server.cpus=4").Metrics
	near(t, "mean latency", m["traffic.mean_ms"], service+erlangC(c, offered)*service/(c-offered), 0.03)
	near(t, "busy cores", m["db.cpu_mean"], offered, 0.02)
}

func TestOneCoreIsProcessorSharingAndKeepsLittlesLaw(t *testing.T) {
	long(t)
	m := predicted(t, handmade(t, oneStatement, map[string]*Step{"one.1": {CPU: constantly(1), Samples: []Sample{{}}}})).Metrics
	// First come, first served would give 1.75 ms.
	near(t, "mean latency", m["traffic.mean_ms"], 1/(1-0.6), 0.04)
	near(t, "sessions in the server", m["db.load_mean"], m["traffic.per_second"]*m["traffic.mean_ms"]/1000, 0.001)
}

func TestOneHotRowIsAQueueWithOneServer(t *testing.T) {
	long(t)
	model := handmade(t, `
traffic:
	rate: 600
	duration: 80s
	connections: 200
	transactions:
		one: {steps: ["UPDATE t SET id = id WHERE id = 1", sleep: 1ms]}
`, map[string]*Step{"one.1": locking(Cost{}, "")})
	m := predicted(t, model).Metrics
	// Pollaczek and Khinchine, for a constant service of 1 ms.
	const load, wait = 0.6, 0.6 / (2 * (1 - 0.6))
	near(t, "mean latency", m["traffic.mean_ms"], 1+wait, 0.03)
	near(t, "share that waits", m["db.lock_waits"]/m["traffic.offered"], load, 0.02)
	near(t, "mean lock wait", 1000*m["db.lock_wait_seconds"]/m["traffic.offered"], wait, 0.05)
	m = predicted(t, model, "traffic.rate=max", "traffic.connections=16", "traffic.duration=2s").Metrics
	near(t, "highest throughput", m["traffic.per_second"], 1000, 0.002)
}

func transfers(t *testing.T, first, second string) *Model {
	return handmade(t, fmt.Sprintf(`
traffic:
	rate: 100
	duration: 300s
	connections: 50
	retry: {times: 0}
	transactions:
		move:
			let: {x: "uniform(1, hot)", y: "uniform(1, hot)", a: %q, b: %q}
			steps: ["UPDATE t SET id = id WHERE id = :a", sleep: 4ms, "UPDATE t SET id = id WHERE id = :b"]
`, first, second), map[string]*Step{"move.1": locking(Cost{}, "a"), "move.3": locking(Cost{}, "b")})
}

func TestOneLockOrderNeverDeadlocks(t *testing.T) {
	t.Parallel()
	m := predicted(t, transfers(t, "min(x, y)", "max(x, y)"), "params.hot=6", "traffic.rate=300", "traffic.duration=30s").Metrics
	if m["db.deadlocks"] != 0 || m["db.lock_timeouts"] != 0 || m["db.lock_waits"] < 2000 {
		t.Errorf("%v deadlocks and %v timeouts in %v waits", m["db.deadlocks"], m["db.lock_timeouts"], m["db.lock_waits"])
	}
}

// Two transfers deadlock if the second starts within the first's hold and takes
// its rows the other way round: rate² × hold × (n-1)/n³ times a second, at low load.
func TestDeadlocksGrowWithTheSquareOfTheRate(t *testing.T) {
	long(t)
	const rows, hold, requests = 3.0, 0.004, 60_000.0
	for _, rate := range []float64{10, 20} {
		seconds := requests / rate
		m := predicted(t, transfers(t, "x", "y"), "params.hot=3", fmt.Sprint("traffic.rate=", rate), fmt.Sprintf("traffic.duration=%vs", seconds)).Metrics
		near(t, fmt.Sprintf("deadlocks a second at %v/s", rate), m["db.deadlocks"]/seconds, rate*rate*hold*(rows-1)/(rows*rows*rows), 0.2)
		if m["traffic.failed"] != m["db.deadlocks"] {
			t.Errorf("%v deadlocks had %v victims", m["db.deadlocks"], m["traffic.failed"])
		}
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	t.Parallel()
	model := purge(t)
	text := func(round int) string {
		trial, err := model.Trial(t.Context(), planOf(t, model), round)
		if err != nil {
			t.Fatal(err)
		}
		trial.Round = 0
		data, err := json.Marshal(trial)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	if first := text(1); text(1) != first || text(2) == first {
		t.Error("a result is not decided by its round alone")
	}
}
