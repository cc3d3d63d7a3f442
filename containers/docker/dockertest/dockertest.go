// Package dockertest gives tests a Docker engine.
package dockertest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/contend-lab/contend/containers/internal/ownedtest"
	"github.com/contend-lab/contend/containers/proc"
)

// Engine makes sure that an engine answers. Unless DOCKER_HOST names one or the
// system's is up, it runs one of its own until the test ends.
func Engine(t *testing.T) {
	if exec.Command("docker", "version").Run() == nil {
		return
	}
	// Two engines would fight over the bridge, so packages take turns.
	turn := flock.New(filepath.Join(os.TempDir(), "contend-engine.lock"))
	if err := turn.Lock(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = turn.Unlock() })
	// Not t.TempDir: the engine's sockets need short paths, and its files are root's.
	folder, err := os.MkdirTemp("/tmp", "contend-engine-")
	if err != nil {
		t.Fatal(err)
	}
	asRoot := func(args ...string) *exec.Cmd {
		if os.Geteuid() != 0 {
			args = append([]string{"sudo", "--non-interactive"}, args...)
		}
		return exec.Command(args[0], args[1:]...)
	}
	log, err := os.Create(filepath.Join(folder, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	host := "unix://" + folder + "/docker.sock"
	path, _ := exec.LookPath("dockerd")
	cmd := asRoot(cmp.Or(path, "/usr/sbin/dockerd"), "--host", host, "--group", strconv.Itoa(os.Getegid()),
		"--data-root", folder+"/data", "--exec-root", folder+"/run", "--pidfile", folder+"/pid",
		// The machine's firewall and routing stay as they are.
		"--iptables=false", "--ip-forward=false", "--ip-masq=false")
	cmd.Stdout, cmd.Stderr = log, log
	daemon, err := proc.Start(cmd, proc.Options{})
	if err != nil {
		t.Fatalf("%v; `make test` installs a Docker engine", err)
	}
	t.Cleanup(func() {
		_ = daemon.Signal(syscall.SIGTERM)
		_ = daemon.Wait()
		_ = asRoot("umount", folder+"/run/netns/default").Run() // The engine leaves it mounted.
		if output, err := asRoot("rm", "-rf", folder).CombinedOutput(); err != nil {
			t.Logf("%v: %s", err, output)
		}
	})
	t.Setenv("DOCKER_HOST", host)
	ownedtest.Eventually(t, "the engine answers", func() bool {
		select {
		case <-daemon.Done():
			said, _ := os.ReadFile(log.Name())
			t.Fatalf("dockerd: %v\n%s", daemon.Wait(), said)
		default:
		}
		return exec.Command("docker", "version").Run() == nil
	})
}
