package report

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/contend-lab/contend/results"
)

// said is the terminal's text on one line.
func said(t *testing.T, r *results.Result) string { return oneLine(written(t, Terminal, r)) }

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if unwanted, ok := strings.CutPrefix(want, "!"); ok == strings.Contains(text, unwanted) {
			t.Errorf("want %q in:\n%s", want, clip(text, 3000))
		}
	}
}

func TestVerdictOnOffloading(t *testing.T) {
	like := func(p profile, name string, job, p99, cpu float64) profile {
		p.name, p.job, p.p99, p.cpu = name, job, p99, cpu
		return p
	}
	for name, c := range map[string]struct {
		profiles []profile
		want     []string
	}{
		"no difference": {[]profile{legacy, tuned, offloaded}, []string{
			"keep the SLO and the deadline; alpha does not.", "The cheap fix is as good as offloading", "gamma against beta, which writes in the same way",
			"Tuning alone also beats the baseline in job time", "The moved work takes 0.12 s", "Missed: p99 latency of at most 50 ms. By alpha in 5 of 5",
		}},
		"credit for the difference alone": {[]profile{legacy, tuned, like(offloaded, "gamma", 6, 20, 2.5)}, []string{
			"Offloading beats the cheap fix.", "same way. Gains: extra DB CPU time −5", "Tuning alone also beats the baseline in job time, p99 latency",
		}},
		"offloading loses":          {[]profile{legacy, tuned, like(offloaded, "gamma", 12, 20, 5)}, []string{"Offloading loses to the cheap fix.", "Costs: job time +"}},
		"a trade":                   {[]profile{legacy, tuned, like(offloaded, "gamma", 12, 10, 5)}, []string{"both gains and costs"}},
		"only inline keeps the SLO": {[]profile{legacy, tuned, like(offloaded, "gamma", 6, 70, 5)}, []string{"Offloading loses", "only beta keeps the SLO"}},
		"no tuned job to judge by":  {[]profile{legacy, offloaded}, []string{"cannot be credited to offloading", "an index or a better lock order", "!cheap fix"}},
		"the baseline is the twin":  {[]profile{tuned, like(offloaded, "gamma", 3, 20, 5)}, []string{"Offloading beats the inline job."}},
		"another tuning matches it": {[]profile{legacy, tuned, like(tuned, "delta", 6, 40, 2.5), like(offloaded, "gamma", 6, 20, 2.5)}, []string{
			"!Offloading beats", "another inline variant may match: extra DB CPU time −",
		}},
		"a matched gain still offsets a cost": {[]profile{legacy, tuned, like(tuned, "delta", 30, 10, 5), like(offloaded, "gamma", 18, 10, 5)}, []string{"both gains and costs"}},
		"names mean nothing": {[]profile{legacy, like(tuned, "offloaded", 3, 20, 5), like(offloaded, "inline-tuned", 6, 20, 5)}, []string{
			"Offloading loses to the cheap fix. This sets inline-tuned against offloaded",
		}},
		"nothing is offloaded": {[]profile{legacy, tuned}, []string{"!ffloading", "beta against alpha. Gains: job time −9", "deadlocks −33 (0 against 3 to 75)"}},
	} {
		t.Run(name, func(t *testing.T) { contains(t, said(t, synthetic(5, c.profiles...)), c.want...) })
	}
}

func TestNoiseRarelyNamesAWinner(t *testing.T) {
	const runs = 300
	random, winners := rand.New(rand.NewPCG(5, 5)), 0
	for range runs {
		lead := newStudy(noisySynthetic(random, 0.15, 3, legacy, tuned, offloaded)).offloading()[0].Lead
		if strings.HasPrefix(lead, "Offloading beats") || strings.HasPrefix(lead, "Offloading loses") {
			winners++
		}
	}
	if t.Logf("a winner in %d of %d runs", winners, runs); winners > runs/20 {
		t.Error("want at most 1 in 20")
	}
}

func TestAFailedAuditWithholdsTheFigures(t *testing.T) {
	cheat := offloaded
	cheat.job = 0.777
	r := noisySynthetic(rand.New(rand.NewPCG(1, 1)), 0, 3, legacy, tuned, cheat)
	r.Variants[2].Trials[1].Audit = results.AuditFail
	r.Variants[2].Trials[1].Invariants = []results.Invariant{{Name: "none-left", Violations: 3, Sample: []string{"id=7"}}}
	contains(t, said(t, r), "gamma fails its audit", "the audit failed on none-left", "!0.777", "!gamma against")
	contains(t, written(t, Bench, r), "variant=beta", "!gamma")
	contains(t, written(t, JSON, r), "!0.777")
	contains(t, written(t, HTML, r), "id=7")
}

func TestInvalidTrialsAreLeftOutAndNamed(t *testing.T) {
	r := noisySynthetic(rand.New(rand.NewPCG(1, 1)), 0, 4, tuned)
	outlier := &r.Variants[0].Trials[0]
	outlier.Valid, outlier.Invalid, outlier.Metrics["traffic.p99_ms"] = false, []string{"the generator lagged"}, 5000
	contains(t, said(t, r), "beta keeps the SLO", " 20 ms ", "1 of 4 trials left out as invalid (the generator lagged)")
}

func TestDoubtsReachTheFirstScreen(t *testing.T) {
	r := synthetic(2, tuned, offloaded)
	r.Stopped, r.Warnings, r.Environment.Unenforced = "interrupted", []string{"The disk is shared."}, []string{"own cores"}
	r.Variants[0].Trials[0].Metrics["job.seconds"] = 60
	r.Variants[0].Trials[1].Warnings = []string{"purge did not settle"}
	r.Variants[1].Trials[1].Audit = results.AuditSkipped
	r.Variants[1].Trials[1].Metrics["baseline.traffic.p99_ms"] = 51
	contains(t, said(t, r), "stopped early: interrupted", "fewer than 3 valid trials", "The disk is shared.", "own cores",
		"beta: job time varies more than 3-fold", "beta: purge did not settle", "gamma: not audited", "gamma: p99 latency was over its bound even in the quiet window")
}

func TestOneTrialClaimsNothing(t *testing.T) {
	contains(t, said(t, synthetic(1, legacy, tuned, offloaded)), "Too few trials to judge offloading", "with no interval: job time −90%", "!Gains")
}

func TestWithoutAnSLOTheHeadlineWeighsAgainstTheBaseline(t *testing.T) {
	r := synthetic(3, tuned, legacy)
	r.Variants[0].SLO, r.Variants[1].SLO = nil, nil
	contains(t, said(t, r), "alpha shows only costs against beta.")
}

func TestHigherThroughputIsAGain(t *testing.T) {
	r := synthetic(3, tuned, legacy)
	for i, v := range r.Variants {
		for _, trial := range v.Trials {
			delete(trial.Metrics, "job.seconds")
			trial.Metrics["traffic.per_second"] = 100 * float64(1+i)
		}
	}
	contains(t, said(t, r), "Gains: throughput +100")
}
