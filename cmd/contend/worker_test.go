package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/offload/queue"
)

// TestOffloadScripts runs the scripts that need a server and a queue already running.
func TestOffloadScripts(t *testing.T) {
	server, variables := servertest.Shared(t), servertest.Env(t)
	broker, stop, err := queue.Embed(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/offload",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, variables...), "CONTEND_DSN="+server.Direct().DSN, "QUEUE="+broker.URL, "NATS_TOKEN="+broker.Token)
			return nil
		},
	})
}
