package conda

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The real installer runs in every test that starts MySQL. This one fails halfway the first time.
const flakyInstaller = `#!/bin/sh
PATH=/bin:/usr/bin
mkdir "$5" || exit 9
echo "$@" >"$5/arguments"
[ -e "$0.tried" ] || { touch "$0.tried"; echo "connection reset"; exit 1; }
`

func TestAnInterruptedInstallIsDoneAgainAndAFinishedOneIsNot(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("CONTEND_CACHE", t.TempDir())
	t.Setenv("PATH", bin)
	if _, err := Install(t.Context(), "tool", "tool=1"); !errors.Is(err, ErrNoInstaller) {
		t.Fatalf("got %v, want ErrNoInstaller", err)
	}
	if err := os.WriteFile(filepath.Join(bin, "mamba"), []byte(flakyInstaller), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Install(t.Context(), "tool", "tool=1"); err == nil || !strings.Contains(err.Error(), "connection reset") {
		t.Fatalf("got %v, want the installer's words", err)
	}
	prefix, err := Install(t.Context(), "tool", "tool=1")
	arguments, _ := os.ReadFile(filepath.Join(prefix, "arguments"))
	if err != nil || !strings.HasSuffix(string(arguments), "--override-channels --channel conda-forge tool=1\n") {
		t.Fatalf("got %s, %v", arguments, err)
	}
	t.Setenv("PATH", "")
	if again, err := Install(t.Context(), "tool", "tool=1"); again != prefix || err != nil {
		t.Errorf("got %s, %v; want the cached %s", again, err, prefix)
	}
}
