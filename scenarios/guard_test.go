package scenarios

import (
	"strings"
	"testing"
)

func TestGuardsThatCannotCountAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		`job.steps=[{each: [{sql: "CALL settle(:key)", guard: true}]}]`: "job.steps.1.each.1.guard: a CALL does not say",
		`job.stage=[{sql: "DELETE FROM t", guard: true}]`:               "job.stage.1.guard: a guard under stage",
	} {
		_, err := resolve(billing(t), Choice{Set: []string{setting}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}
