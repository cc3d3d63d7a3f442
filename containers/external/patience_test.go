package external_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/external"
	"github.com/contend-lab/contend/containers/internal/ownedtest"
	"github.com/contend-lab/contend/containers/servertest"
)

func TestCleanUpWaitsForASlowServerAndNotForAFrozenOne(t *testing.T) {
	t.Parallel()
	const patience = 2 * time.Second
	actual := servertest.StartVersion(t, "mariadb")
	var said string
	start := func() (containers.Backend, containers.Server) {
		backend, err := external.Open(t.Context(), actual.Direct(), func(line string) { said += line })
		if err != nil {
			t.Fatal(err)
		}
		server := ownedtest.Start(t, backend, containers.Shape{}, oneRow())
		external.SetPatience(backend, patience)
		return backend, server
	}

	slow, server := start()
	holder, err := servertest.Open(t, server.Direct()).Begin()
	if err == nil {
		_, err = holder.Exec("DELETE FROM t")
	}
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(patience*3/2, func() { _ = holder.Rollback() })
	if err := slow.Close(); err != nil || said != "" {
		t.Errorf("a slow drop: got %v and %q, want it waited for", err, said)
	}

	frozen, server := start()
	config, err := server.Direct().Config()
	if err := errors.Join(err, syscall.Kill(actual.Facts().PID, syscall.SIGSTOP)); err != nil {
		t.Fatal(err)
	}
	defer syscall.Kill(actual.Facts().PID, syscall.SIGCONT) //nolint:errcheck // The server is killed next.
	// The signal takes a moment to reach every thread.
	ownedtest.Eventually(t, "the server is frozen", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		return servertest.Open(t, actual.Direct()).PingContext(ctx) != nil
	})
	err = errors.Join(server.Close(), frozen.Close())
	want := config.DBName + " was left on the server: the server does not answer; `contend clean --dsn` removes it"
	if err == nil || !strings.Contains(said, want) {
		t.Errorf("got %v and %q, want %q", err, said, want)
	}
}
