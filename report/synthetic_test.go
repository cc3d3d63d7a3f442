package report

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
)

// profile is the truth from which a synthetic variant's trials are drawn.
type profile struct {
	name, findOn, steps      string
	job, p99, cpu, deadlocks float64
}

// The names say nothing, as the verdict must not read them.
var (
	legacy    = profile{"alpha", "primary", "row by row", 60, 120, 55, 12}
	tuned     = profile{"beta", "primary", "set-based", 6, 20, 5, 0}
	offloaded = profile{"gamma", "olap", "set-based", 6, 20, 5, 0}
)

// synthetic makes a result with metrics alone, with 2% of noise.
func synthetic(trials int, profiles ...profile) *results.Result {
	return noisySynthetic(rand.New(rand.NewPCG(1, 2)), 0.02, trials, profiles...)
}

func noisySynthetic(random *rand.Rand, noise float64, trials int, profiles ...profile) *results.Result {
	noisy := func(value float64) float64 { return value * math.Exp(noise*random.NormFloat64()) }
	r := &results.Result{
		Format: 1, Scenario: "synthetic", Started: time.Date(2027, 1, 1, 9, 0, 0, 0, time.UTC),
		Command:     []string{"contend", "run", "my scenario.yaml"},
		Environment: results.Environment{Backend: "local", ServerVersion: "8.4.2", Cores: 2},
	}
	for _, p := range profiles {
		v := results.Variant{
			Name: p.name, SLO: map[string]float64{"traffic.p99_ms": 50, "job.seconds": 600},
			ServerSettings: map[string]string{"sync_binlog": "1"},
			Architecture: results.Architecture{
				Connections: 32, Rate: "500/s", FindOn: p.findOn, Batching: "range", BatchSize: 500, Workers: 2,
				Steps: []string{p.steps}, RowByRow: p.steps == legacy.steps, ServerCPUs: 1,
			},
		}
		for round := 1; round <= trials; round++ {
			m := results.Metrics{
				"job.seconds": noisy(p.job), "traffic.p99_ms": noisy(p.p99), "traffic.p50_ms": noisy(1),
				"traffic.offered": math.Round(500 * p.job), "traffic.failed": 0, "db.load_mean": noisy(2), "db.load_peak": noisy(p.p99 / 5),
				"db.cpu_seconds": noisy(1.2 * p.cpu), "harm.cpu_seconds": noisy(p.cpu), "harm.disk_bytes": noisy(p.cpu * 2e7),
				"harm.slow_requests": math.Round(noisy(p.p99 * p.job)), "db.deadlocks": math.Round(p.deadlocks * float64(round*round) / 4),
			}
			m[slowRequests] = m[results.SlowRequests] // as if recounted: there are no histograms to do it from
			if p.findOn == "olap" {
				m["snapshot.cpu_seconds"], m["olap.cpu_seconds"] = 0.1, 0.02
			}
			v.Trials = append(v.Trials, results.Trial{Round: round, Audit: results.AuditPass, Valid: true, Metrics: m})
		}
		r.Variants = append(r.Variants, v)
	}
	return r
}

// detailed adds histograms, series, phases and lock findings to every trial.
func detailed(r *results.Result, transactions ...string) *results.Result {
	random := rand.New(rand.NewPCG(3, 4))
	for _, v := range r.Variants {
		for i := range v.Trials {
			t := &v.Trials[i]
			end, p99 := 8+t.Metrics["job.seconds"], t.Metrics["traffic.p99_ms"]
			t.Phases = []results.Phase{
				{Name: results.PhaseWarmup, End: 2}, {Name: results.PhaseMeasured, Start: 8, End: end},
				{Name: results.PhaseFind, Start: 8, End: 10}, {Name: results.PhaseApply, Start: 10, End: end},
			}
			t.Latency = map[string]*results.Histogram{"traffic": results.NewHistogram(3)}
			for _, name := range transactions {
				h := results.NewHistogram(3)
				for range 1000 {
					h.Record(time.Duration(math.Pow(p99, random.NormFloat64()/2.33) * float64(time.Millisecond)))
				}
				t.Latency["traffic."+name] = h
				t.Latency["traffic"].Merge(h)
			}
			t.Series = results.Series{}
			for _, tr := range tracks {
				for at := 0.125; at < end+4; at += 0.25 {
					level := 1 + random.Float64()
					if at > 8 && at < end {
						level *= p99 / 2
					}
					t.Series[tr.main] = append(t.Series[tr.main], results.Point{at, level})
					if tr.faded != "" {
						t.Series[tr.faded] = append(t.Series[tr.faded], results.Point{at, level / 4})
					}
				}
			}
			if n := int(t.Metrics["db.deadlocks"]); n > 0 {
				t.Series[results.SeriesDeadlocks] = []results.Point{{9, 0}, {12, float64(n)}}
				t.Locks = &results.Locks{
					Captured: n, Counted: n, BlamedSeconds: 2, WaitedSeconds: 2.2,
					Blame: []results.Blame{{Blocking: "job.1", Blocked: "buy.2", Table: "lots", Index: "PRIMARY", Seconds: 2}},
					Deadlocks: []results.DeadlockGroup{{Signature: "s", Count: n, Pattern: "opposite order", Cures: []string{"Lock in one order."}, Cycle: []results.Party{
						{Step: "buy.2", SQL: v.Architecture.Steps[0], Wants: "an exclusive row lock", Table: "lots", Index: "PRIMARY", Victim: n},
						{Step: "job.1", SQL: "UPDATE customers SET balance = 0", Wants: "an exclusive row lock", Table: "customers"},
					}}},
				}
			}
		}
	}
	return r
}

// crowded is a result of many variants, each slower than the one before.
func crowded(variants, trials int) *results.Result {
	profiles := []profile{legacy}
	for i := 1; i < variants; i++ {
		p := []profile{offloaded, tuned}[i%2]
		p.name, p.job, p.p99 = fmt.Sprintf("%s-%d", p.name, i), 6*float64(i), 80/float64(i)
		profiles = append(profiles, p)
	}
	return detailed(synthetic(trials, profiles...), "buy", "redeem", "look")
}

type writer func(io.Writer, ...*results.Result) error

var writers = map[string]writer{"html": HTML, "markdown": Markdown, "terminal": Terminal, "csv": CSV, "bench": Bench, "json": JSON}

func written(t testing.TB, write writer, rs ...*results.Result) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out, rs...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
