package scenarios

import (
	"strings"
	"testing"
)

func TestMistakesInYieldingAreNamed(t *testing.T) {
	scenario, err := Open("points-expiry")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ variant, set, want string }{
		{"inline", "job.off_peak=0.5", "job.off_peak: the traffic has no troughs"},
		{"off-peak", "job.off_peak=0.2", "never stays at or below the level 0.2"},
		{"off-peak", "job.off_peak=200", "never rises above the level 200"},
		{"prioritized", "admission.levels.bulk.concurrency=17", "there are only 16 slots"},
		{"off-peak", "traffic.rate=max", "a cycle multiplies one rate"},
		{"off-peak", "traffic.rate=900000", "its peak is 1575000"},
		{"inline", "traffic.cycle=[{level: 0, for: 1s}]", "every level is 0"},
		{"prioritized", "admission.levels.bulk=null", "no level serves job"},
		{"prioritized", "admission.levels.live.workloads=[balance, purchase]", "no level serves redemption"},
		{"prioritized", "admission.levels.live.workloads=[traffik]", `did you mean "traffic"`},
		{"prioritized", "admission.levels.bulk.workloads=[job, traffic]", "traffic is served by the level live already"},
		{"prioritized", "admission.levels.bulk.type=interactive", "job cannot be shed"},
		{"prioritized", "admission.levels.rare={workloads: balance};traffic.transactions.balance.weight=1e-9", "less than one request in 10000"},
		{"adaptive", "job.adaptive.factor=0.5", "want at least 1"},
	} {
		if _, err := scenario.Plan(c.variant, Choice{Set: strings.Split(c.set, ";")}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.variant, c.set, err, c.want)
		}
	}
}
