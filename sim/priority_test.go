package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

func TestAllWorkRunsInItsLevelsResourceGroup(t *testing.T) {
	scenario, err := scenarios.Open("testdata/groups.yaml")
	if err != nil {
		t.Fatal(err)
	}
	plans, err := scenario.Plans([]string{"all"}, scenarios.Choice{})
	if err != nil {
		t.Fatal(err)
	}
	lab := &Lab{Backend: servertest.Backend(t), Progress: Silent{}}
	for _, plan := range plans {
		trial, err := lab.Trial(t.Context(), plan, 1)
		if err != nil {
			t.Fatalf("%s: %v", plan.Variant, err)
		}
		// A user who may not set priorities must be told that they did not act.
		acts := trial.Metrics["admission.resource_groups"] == 1
		told := slices.ContainsFunc(trial.Warnings, func(w string) bool { return strings.Contains(w, "no CPU priority") })
		if t.Logf("%s: the groups act: %v", plan.Variant, acts); acts == told || acts && trial.Audit != results.AuditPass {
			t.Errorf("%s: the warnings are %q, and the invariants %+v", plan.Variant, trial.Warnings, trial.Invariants)
		}
	}
}
