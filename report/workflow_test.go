package report

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/contend-lab/contend/containers/conda"
)

func TestActionlintAcceptsTheExampleWorkflow(t *testing.T) {
	if testing.Short() {
		t.Skip("installs actionlint")
	}
	prefix, err := conda.Install(t.Context(), "actionlint", "actionlint")
	if err != nil {
		t.Fatal(err)
	}
	lint := exec.CommandContext(t.Context(), filepath.Join(prefix, "bin", "actionlint"), "../docs/examples/github-actions.yml")
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
