package capacity

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim"
)

// server is a bench whose truth is known. A core serves 2,000 requests a second
// or 20,000 keys, and p99 is 10 ms over the idle share, so that with the SLO's
// 50 ms the server holds up to 80% of its CPU.
type server struct {
	noise  float64
	random *rand.Rand
	// needs is the memory below which a request costs three times as much.
	needs int64
	// alter has the last word on a trial.
	alter func(plan *scenarios.Plan, trial *results.Trial) error
	plans []*scenarios.Plan
}

const jobKeys = 100_000

func (s *server) Prepare(_ context.Context, plans []*scenarios.Plan, result *results.Result) error {
	result.Format, result.Scenario = results.Format, plans[0].Spec.Name
	for _, plan := range plans {
		v, err := sim.NewVariant(plan)
		if err != nil {
			return err
		}
		v.Architecture.ServerCPUs = cmp.Or(plan.Spec.Server.CPUs, 1)
		result.Variants = append(result.Variants, v)
	}
	return nil
}

func (s *server) Trial(_ context.Context, plan *scenarios.Plan, round int) (results.Trial, error) {
	s.plans = append(s.plans, plan)
	spec, rate := plan.Spec, plan.Spec.Traffic.Rate.Peak()
	// A worker does 2,000 keys a second in large batches, and half of that in batches of 500.
	speed := 2000 * float64(spec.Job.Workers) * float64(spec.Job.Batch) / float64(spec.Job.Batch+500)
	speed = min(speed, cmp.Or(spec.Job.Pace, speed))
	cpu, cores := rate/2000, float64(cmp.Or(spec.Server.CPUs, 1))
	if memory := int64(spec.Server.Memory); memory > 0 && memory < s.needs {
		cpu *= 3
	}
	if spec.Job.FindOn != scenarios.OnOLAP {
		cpu += speed / 20_000
	}
	cpu *= math.Exp(s.noise * s.random.NormFloat64())
	trial := results.Trial{Round: round, Valid: true, Audit: results.AuditPass, Metrics: results.Metrics{
		"traffic.offered": 1000, "traffic.p99_ms": 10 / max(1-cpu/cores, 0.001), "job.keys": jobKeys, "job.seconds": jobKeys / speed,
		"db.cpu_mean": min(cpu, cores), "db.cpu_peak": min(1.1*cpu, cores), "db.load_mean": 2, "snapshot.seconds": 120,
	}}
	if s.alter != nil {
		err := s.alter(plan, &trial)
		return trial, err
	}
	return trial, nil
}

// newSearch searches variants of cart-purge, whose rate is 500 and whose job takes a tenth of a core here.
func newSearch(t *testing.T, bench *server, variants []string, set ...string) *Search {
	t.Helper()
	bench.random = rand.New(rand.NewPCG(1, 2))
	scenario, err := scenarios.Open("cart-purge")
	if err != nil {
		t.Fatal(err)
	}
	plans, err := scenario.Plans(variants, scenarios.Choice{Set: set})
	if err != nil {
		t.Fatal(err)
	}
	return &Search{
		Bench: bench, Plans: plans, Confirm: 3, Budget: 48, Progress: sim.Silent{},
		Replan: func(variant string, more []string) (*scenarios.Plan, error) {
			return scenario.Plan(variant, scenarios.Choice{Set: append(set[:len(set):len(set)], more...)})
		},
		Save: func(*results.Result) error { return nil },
	}
}

func run(t *testing.T, s *Search) *results.Result {
	t.Helper()
	var result results.Result
	if err := s.Run(t.Context(), &result); err != nil {
		t.Fatal(err)
	}
	return &result
}
