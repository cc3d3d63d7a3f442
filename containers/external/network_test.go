package external_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/external"
	"github.com/contend-lab/contend/containers/internal/ownedtest"
	"github.com/contend-lab/contend/containers/probe"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/containers/servertest"
)

func TestTLSAndCachingSHA2(t *testing.T) {
	t.Parallel()
	server := ownedtest.Start(t, servertest.Backend(t), containers.Shape{TCP: true}, containers.Dataset{})
	admin := servertest.Open(t, server.Direct())
	const password = "s3cret/@:?#"
	servertest.Exec(t, admin,
		"CREATE USER plain IDENTIFIED WITH caching_sha2_password BY '"+password+"'",
		"CREATE USER certified IDENTIFIED WITH caching_sha2_password BY '"+password+"' REQUIRE X509",
		"GRANT ALL ON `contend\\_%`.* TO plain, certified")
	config, err := server.Direct().Config()
	if err != nil {
		t.Fatal(err)
	}
	// MySQL makes a CA and certificates for itself, which name no host.
	data := servertest.Value[string](t, admin, "SELECT @@datadir")
	client := fmt.Sprintf("ssl-cert=%sclient-cert.pem&ssl-key=%[1]sclient-key.pem", data)
	ca := "ssl-ca=" + data + "ca.pem&"
	for _, c := range []struct{ user, parameters, failure string }{
		{"plain", "", ""},
		{"certified", ca + client + "&ssl-mode=VERIFY_CA", ""},
		{"certified", ca + "ssl-mode=VERIFY_CA", "Access denied"},
		{"certified", ca + client, "x509"},
		{"certified", client + "&ssl-mode=VERIFY_CA", "unknown authority"},
	} {
		for _, dsn := range []string{
			fmt.Sprintf("%s:%s@tcp(%s)/?%s", c.user, password, config.Addr, c.parameters),
			fmt.Sprintf("mysql://%s@%s?%s", url.UserPassword(c.user, password), config.Addr, c.parameters),
		} {
			backend, err := external.Open(t.Context(), containers.Endpoint{DSN: dsn}, nil)
			if c.failure != "" || err != nil {
				if said := fmt.Sprint(err); c.failure == "" || !strings.Contains(said, c.failure) || strings.Contains(said, "s3cret") {
					t.Errorf("%s: got %v, want %q", dsn, err, c.failure)
				}
				continue
			}
			// The text of the DSN is all that a child process gets.
			text := ownedtest.Start(t, backend, containers.Shape{}, oneRow()).Endpoint().DSN
			servertest.Exec(t, servertest.Open(t, containers.Endpoint{DSN: text}), "DELETE FROM t")
			if err := backend.Close(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestARunGoesOnAfterTheServerRestarts(t *testing.T) {
	t.Parallel()
	actual := servertest.StartVersion(t, "mariadb")
	// The same server, on the same files, started as a service manager would.
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", actual.Facts().PID))
	if err != nil {
		t.Fatal(err)
	}
	args := slices.DeleteFunc(strings.Split(strings.TrimRight(string(command), "\x00"), "\x00"),
		func(arg string) bool { return strings.HasPrefix(arg, "--init-file") })

	restarted := make(chan *proc.Process, 1)
	backend, err := external.Open(t.Context(), actual.Direct(), func(string) {
		// It has said that it is waiting.
		again, err := proc.Start(exec.Command(args[0], args[1:]...), proc.Options{})
		if err != nil {
			t.Fatal(err)
		}
		restarted <- again
	})
	if err != nil {
		t.Fatal(err)
	}
	server := ownedtest.Start(t, backend, containers.Shape{}, oneRow())
	p, err := probe.Start(t.Context(), server, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop()

	servertest.Exec(t, servertest.Open(t, actual.Direct()), "SHUTDOWN")
	<-actual.Stopped()
	if _, err := p.Mark(); !errors.Is(err, probe.ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	if err := server.Close(); err != nil {
		t.Error(err)
	}
	next := ownedtest.Start(t, backend, containers.Shape{}, oneRow())
	defer (<-restarted).Kill()
	servertest.Exec(t, servertest.Open(t, next.Endpoint()), "DELETE FROM t")
	if err := backend.Close(); err != nil {
		t.Error(err)
	}
	if cleaned, err := external.Clean(t.Context(), actual.Direct()); err != nil || len(cleaned.Dropped)+len(cleaned.InUse) > 0 {
		t.Errorf("got %+v, %v; want nothing left to clean", cleaned, err)
	}
}
