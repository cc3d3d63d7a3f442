// Package ownedtest holds the tests that every backend with servers of its own must pass.
package ownedtest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
)

// Start starts a server or fails the test.
func Start(t *testing.T, backend containers.Backend, shape containers.Shape, data containers.Dataset) containers.Server {
	t.Helper()
	server, err := backend.Start(t.Context(), shape, data)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// Restores checks that every server starts from the dataset, which is filled
// once, and is private and durable. The backend's cache must start empty.
func Restores(t *testing.T, backend containers.Backend) {
	var fills atomic.Int32
	fill := func(statements ...string) func(context.Context, containers.Server) error {
		return func(_ context.Context, server containers.Server) error {
			fills.Add(1)
			db := servertest.Open(t, server.Direct())
			defer db.Close()
			servertest.Exec(t, db, statements...)
			return nil
		}
	}
	parent := containers.Dataset{Key: "parent", Fill: fill("CREATE TABLE t (n INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")}
	child := containers.Dataset{Key: "child", Parent: &parent, Fill: fill("INSERT INTO t VALUES (4)")}

	var pair [2]containers.Server
	var group sync.WaitGroup
	for i := range pair {
		group.Go(func() {
			var err error
			if pair[i], err = backend.Start(t.Context(), containers.Shape{}, child); err != nil {
				t.Error(err)
			}
		})
	}
	if group.Wait(); t.Failed() {
		t.FailNow()
	}
	for _, server := range pair {
		db := servertest.Open(t, server.Endpoint())
		const state = "SELECT CONCAT_WS(' ', SUM(n), @@time_zone, @@character_set_client, " +
			"@@collation_database = @@collation_server, @@log_bin + 0, @@sync_binlog, @@innodb_flush_log_at_trx_commit) FROM t"
		if got, want := servertest.Value[string](t, db, state), "7 +00:00 utf8mb4 1 1 1 1"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		servertest.Exec(t, db, "DELETE FROM t")
		checkPrivate(t, server)
		if err := server.Close(); err != nil || server.Err() != nil {
			t.Errorf("Close: %v, then Err: %v", err, server.Err())
		}
		if _, err := os.Stat(server.Facts().ErrorLog); err == nil {
			t.Error("a closed server's files remain")
		}
	}
	db := servertest.Open(t, Start(t, backend, containers.Shape{}, parent).Endpoint())
	if got := servertest.Value[int](t, db, "SELECT SUM(n) FROM t"); got != 3 || fills.Load() != 2 {
		t.Errorf("the parent adds up to %d after %d fills, want 3 after 2", got, fills.Load())
	}
}

func checkPrivate(t *testing.T, server containers.Server) {
	guessed, err := server.Direct().With(func(config *mysql.Config) { config.Passwd = "" })
	if err != nil {
		t.Fatal(err)
	}
	if servertest.Open(t, guessed).Ping() == nil {
		t.Error("the server lets root in without a password")
	}
	if usage, err := server.Usage(); err != nil || !usage.HasCPU || usage.CPU <= 0 {
		t.Errorf("got usage %+v, %v", usage, err)
	}
}

// Shapes checks that each part of a shape acts, or is listed as unenforced.
func Shapes(t *testing.T, backend containers.Backend) {
	const iops, roundTrip = 400, 30 * time.Millisecond
	server := Start(t, backend, containers.Shape{
		CPUs: 1, MemoryBytes: 1 << 30, IOPS: iops, RoundTrip: roundTrip, TCP: true,
		Settings: map[string]string{"log_bin": "false", "innodb-lock-wait-timeout": "7"},
	}, containers.Dataset{})
	facts := server.Facts()
	for name, want := range map[string]string{"log_bin": "OFF", "innodb_lock_wait_timeout": "7", "innodb_buffer_pool_size": "402653184"} {
		if got := facts.Settings[name]; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	direct := servertest.Open(t, server.Direct())
	if got := servertest.Value[string](t, direct, "SELECT @@bind_address"); got != "127.0.0.1" {
		t.Errorf("the server listens on %s", got)
	}
	enforced := func(part string) bool {
		listed := slices.ContainsFunc(facts.Unenforced, func(line string) bool { return strings.Contains(line, part) })
		if listed {
			t.Logf("not enforced here: %v", facts.Unenforced)
		}
		return !listed
	}
	// A busy machine only makes things slower, so these lower bounds cannot flake.
	atLeast := func(want time.Duration, what string, work func()) {
		began := time.Now()
		if work(); time.Since(began) < want {
			t.Errorf("%s took %s, want at least %s", what, time.Since(began), want)
		}
	}
	far := servertest.Open(t, server.Endpoint())
	servertest.Exec(t, far, "CREATE TABLE t (n INT)")
	atLeast(3*roundTrip, "three statements", func() { servertest.Exec(t, far, "DO 1", "DO 2", "DO 3") })
	if enforced("IOPS") {
		atLeast(time.Second*3/4, "a second's worth of commits", func() {
			servertest.Exec(t, direct, slices.Repeat([]string{"INSERT INTO t VALUES (1)"}, iops)...)
		})
	}
	if enforced("cores") {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", facts.PID))
		_, allowed, _ := strings.Cut(string(status), "Cpus_allowed_list:")
		if err != nil || len(facts.LabCores) == 0 || strings.ContainsAny(strings.Fields(allowed)[0], ",-") {
			t.Errorf("the server may use cores %.8q and leaves %v (%v)", allowed, facts.LabCores, err)
		}
	}
	if enforced("memory") {
		if got := memoryLimit(facts.PID); got != "1073741824" {
			t.Errorf("the kernel limits the server to %q bytes", got)
		}
	}
}

// memoryLimit asks the kernel, under either version of control groups.
func memoryLimit(pid int) string {
	groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.FieldsSeq(string(groups)) {
		group := strings.SplitN(line, ":", 3)
		for _, file := range []string{"memory.limit_in_bytes", "memory.max"} {
			if limit, err := os.ReadFile(filepath.Join("/sys/fs/cgroup", group[1], group[2], file)); err == nil {
				return strings.TrimSpace(string(limit))
			}
		}
	}
	return ""
}

// Own is what a test binary does when OwnerVariable is set: it starts a server,
// prints its process id and waits to be killed.
func Own(backend containers.Backend, err error) {
	var server containers.Server
	if err == nil {
		server, err = backend.Start(context.Background(), containers.Shape{}, containers.Dataset{})
	}
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(server.Facts().PID)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// OwnerVariable holds the server program or image that Own's caller should use.
const OwnerVariable = "CONTEND_TEST_OWNER"

// KillOwner runs owner, a command that calls Own, in a process group of its own
// as a shell would. Once it has a server, KillOwner calls inspect with the
// server's process id, and then sends the owner kill -9.
func KillOwner(t *testing.T, owner *exec.Cmd, inspect func(pid int)) {
	if owner.SysProcAttr == nil {
		owner.SysProcAttr = &syscall.SysProcAttr{}
	}
	owner.SysProcAttr.Setpgid = true
	_, err := owner.StdinPipe()
	output, outputErr := owner.StdoutPipe()
	if err := errors.Join(err, outputErr, owner.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = owner.Process.Kill()
		_ = owner.Wait()
	}()
	line, _ := bufio.NewReader(output).ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		t.Fatalf("the owner said %q", line)
	}
	inspect(pid)
}

// DiesWithOwner checks that the owner's server is out of reach of the
// terminal's Ctrl-C but does not survive kill -9.
func DiesWithOwner(t *testing.T, owner *exec.Cmd) {
	var pid int
	KillOwner(t, owner, func(server int) {
		pid = server
		if group, err := syscall.Getpgid(pid); err != nil || pid == 0 || group == owner.Process.Pid {
			t.Fatalf("process %d is in group %d (%v); want a server outside its owner's group", pid, group, err)
		}
	})
	Eventually(t, "the server ends with its owner", func() bool {
		status, err := (&process.Process{Pid: int32(pid)}).Status()
		return err != nil || status[0] == process.Zombie
	})
}

// Eventually waits for something that must happen.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute in vain: %s", what)
		}
	}
}
