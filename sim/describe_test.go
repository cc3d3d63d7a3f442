package sim

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

func pointsExpiry(t *testing.T, variant string, set ...string) *scenarios.Plan {
	t.Helper()
	s, err := scenarios.Open("points-expiry")
	if err != nil {
		t.Fatal(err)
	}
	plan, err := s.Plan(variant, scenarios.Choice{Set: set})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestEachCureIsDescribed(t *testing.T) {
	base := architecture(pointsExpiry(t, "inline-tuned"))
	for variant, want := range map[string]results.Cure{
		"adaptive": results.CureAdaptive, "prioritized": results.CureAdmission, "off-peak": results.CureOffPeak, "replica": results.CureReplica,
		"scaled-up": results.CureScale, "fail-fast": results.CureFailFast, "procedure": results.CureProcedure, "write-behind": results.CureWriteBehind,
	} {
		a := architecture(pointsExpiry(t, variant))
		if len(a.Cures) != 1 || len(a.Cures[want]) == 0 || len(base.Cures) > 0 {
			t.Errorf("%s: got %v, want only %s", variant, a.Cures, want)
		}
		if same := maps.Equal(a.Requests, base.Requests) && a.Cycle == ""; same == (variant == "off-peak" || variant == "write-behind") {
			t.Errorf("%s: has the baseline's traffic: %v", variant, same)
		}
	}
	if a := architecture(pointsExpiry(t, "inline-tuned", "params.skew=0")); maps.Equal(a.Requests, base.Requests) {
		t.Error("a param that the requests read does not show")
	}
}

func TestEveryMetricHasALabel(t *testing.T) {
	names := metricNames(pointsExpiry(t, "prioritized"))
	if unlabelled := slices.DeleteFunc(names, func(name string) bool { return results.Describe(name).Label != name }); len(unlabelled) > 0 {
		t.Error(strings.Join(unlabelled, " "))
	}
}

func TestAWriteBehindMarkIsNoOtherTraffic(t *testing.T) {
	const steps = `traffic.transactions.purchase.steps=[{steps: [{sql: "UPDATE customers SET balance = balance + :amount WHERE id = :customer"`
	plain := architecture(pointsExpiry(t, "inline-tuned", steps+"}]}]"))
	plan := pointsExpiry(t, "write-behind", steps+", behind: {key: customer, sum: amount}}]}]")
	if marked := architecture(plan); !maps.Equal(marked.Requests, plain.Requests) {
		t.Errorf("got %v, want %v", marked.Requests, plain.Requests)
	}
	if again, _ := NewVariant(plan); !strings.Contains(string(again.Plan), `"behind"`) {
		t.Error("describing the plan removed its mark")
	}
}
