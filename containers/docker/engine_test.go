package docker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/contend-lab/contend/containers/internal/ownedtest"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/containers/servertest"
)

const testImage = "contend-test-mysql:local"

func TestMain(m *testing.M) {
	if image := os.Getenv(ownedtest.OwnerVariable); image != "" {
		ownedtest.Own(Open(context.Background(), image, func(string) {}))
		return
	}
	m.Run()
}

// useEngine makes sure that an engine answers and has the test image. Unless
// DOCKER_HOST names one or the system's is up, it runs one of its own.
func useEngine(t *testing.T) {
	mysqld := servertest.Mysqld(t, servertest.Default)
	if exec.Command("docker", "version").Run() != nil {
		startEngine(t)
	}
	// An image made on the spot needs no registry.
	if _, err := proc.Run(t.Context(), exec.Command("sh", "testdata/import-image.sh", mysqld, testImage)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", testImage).Run() })
}

func startEngine(t *testing.T) {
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

// leftOver lists the containers of the test image, running or not.
func leftOver(t *testing.T) []string {
	ids, err := exec.Command("docker", "ps", "--all", "--quiet", "--filter", fmt.Sprint("ancestor=", testImage)).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(ids))
}
