package main

import (
	"bytes"
	"database/sql"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/containers/servertest"
)

// tiny is a job in two variants that is over at once.
func tiny(more ...string) []string {
	return append([]string{"cart-purge", "--set", "params.users=500", "--set", "traffic.rate=100", "--set", "traffic.connections=4",
		"--set", "snapshot.age=100ms", "--set", "traffic.drain=200ms"}, more...)
}

// The pinned version runs in every other test.
func TestRunStartsEveryVersion(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{"8.0": "8.0.", "9": "9.", "mariadb": "MariaDB"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			r := startLabRun(t, tiny("--variant", "offloaded", "--mysqld", servertest.Mysqld(t, version))...)
			r.wait(exitDone, "report.html")
			result := r.result()
			if didTheJob(t, result); !strings.Contains(result.Environment.ServerVersion, want) || result.Variants[0].Architecture.Sync != "binlog" {
				t.Errorf("got version %s and sync %s", result.Environment.ServerVersion, result.Variants[0].Architecture.Sync)
			}
		})
	}
}

// serverState is every global setting, every database and table, and the rows that are not ours.
func serverState(t *testing.T, db *sql.DB) map[string]string {
	t.Helper()
	state := map[string]string{}
	for _, query := range []string{
		// These follow the binary log; they are not settings.
		"SHOW GLOBAL VARIABLES WHERE variable_name NOT IN ('gtid_executed', 'gtid_binlog_pos', 'gtid_binlog_state', 'gtid_current_pos')",
		"SELECT schema_name, default_collation_name FROM information_schema.schemata",
		"SELECT CONCAT(table_schema, '.', table_name), table_type FROM information_schema.tables WHERE table_schema LIKE 'contend%'",
		"CHECKSUM TABLE contend.carts, contend_abcdefghij.carts",
	} {
		rows, err := db.QueryContext(t.Context(), query)
		for err == nil && rows.Next() {
			var name, value sql.NullString
			err = rows.Scan(&name, &value)
			state[name.String] = value.String
		}
		if err != nil || rows.Err() != nil {
			t.Fatal(query, err)
		}
	}
	return state
}

// underTraffic waits until a pool of n connections is at work in a database of
// contend's own. No rehearsal has that many.
func (r *labRun) underTraffic(db *sql.DB, n int) {
	r.until("traffic flows", func() bool {
		return servertest.Value[int](r.t, db, `SELECT COUNT(*) FROM information_schema.processlist WHERE db LIKE 'contend\_%'`) >= n
	})
}

func TestRunAsATenantLeavesTheServerAsItWas(t *testing.T) {
	t.Parallel()
	const password = "s3cret-0f-ours"
	for _, version := range servertest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := servertest.StartVersion(t, version)
			admin := servertest.Open(t, server.Direct())
			// One has the scenario's table and is named in the DSN. The other only looks like ours.
			servertest.Exec(t, admin, "CREATE TABLE carts (id INT, ends_on DATE)", "INSERT INTO carts VALUES (1, '2001-01-01')",
				"CREATE DATABASE contend_abcdefghij", "CREATE TABLE contend_abcdefghij.carts SELECT * FROM carts",
				"CREATE USER tenant@localhost IDENTIFIED BY '"+password+"'", "GRANT ALL ON `contend\\_%`.* TO tenant@localhost")
			tenant, err := server.Direct().With(func(c *mysql.Config) { c.User, c.Passwd, c.DBName = "tenant", password, "contend_abcdefghij" })
			if err != nil {
				t.Fatal(err)
			}
			before := serverState(t, admin)

			r := startLabRun(t, tiny("--dsn", tenant.DSN)...)
			r.wait(exitDone, "REPLICATION SLAVE")
			if got := didTheJob(t, r.result()); len(got) != 2 {
				t.Errorf("got the variants %q", got)
			}
			if diff := cmp.Diff(before, serverState(t, admin)); diff != "" {
				t.Error("after run:", diff)
			}
			files, _ := filepath.Glob(filepath.Join(r.dir, "*"))
			for _, file := range files {
				text, _ := os.ReadFile(file)
				r.output.Write(text)
			}

			// The killed run has every right, so only its own restraint keeps the rest as it was.
			killed := startLabRun(t, tiny("--dsn", server.Direct().DSN, "--variant", "inline", "--set", "traffic.connections=12", "--set", "traffic.baseline=1h")...)
			killed.underTraffic(admin, 12)
			if err := killed.cmd.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			killed.wait(-1, "")
			if cmp.Equal(before, serverState(t, admin)) {
				t.Fatal("the killed run left nothing to clean")
			}
			killed.until("clean has dropped the killed run's database", func() bool {
				clean := exec.CommandContext(t.Context(), "contend", "clean", "--dsn", tenant.DSN)
				clean.Env, clean.Stdout, clean.Stderr = append(os.Environ(), "CONTEND_CACHE="+t.TempDir(), "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none")), &r.output, &r.output
				if err := clean.Run(); err != nil {
					t.Fatalf("%v\n%s", err, &r.output)
				}
				return servertest.Value[int](t, admin, `SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name LIKE 'contend\_%'`) <= 1
			})
			if diff := cmp.Diff(before, serverState(t, admin)); diff != "" {
				t.Error("after kill -9 and clean:", diff)
			}
			if len(files) < 2 || bytes.Contains(r.output.Bytes(), []byte(password)) {
				t.Errorf("the password is in the output or in one of %q", files)
			}
		})
	}
}

func TestRunGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	mysqld := servertest.Mysqld(t, servertest.Default)
	// A test's own folder may have a name too long for a socket.
	dir, err := os.MkdirTemp("", "restart")
	self, _ := user.Current()
	if err != nil || self == nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	args := []string{"--no-defaults", "--user=" + self.Username, "--datadir=" + dir + "/data", "--socket=" + dir + "/s",
		"--skip-networking", "--mysqlx=0", "--innodb-redo-log-capacity=8M"}
	if _, err := proc.Run(t.Context(), exec.Command(mysqld, append(args, "--initialize-insecure")...)); err != nil {
		t.Fatal(err)
	}
	endpoint := containers.Endpoint{DSN: "root@unix(" + dir + "/s)/"}
	admin := servertest.Open(t, endpoint)
	start := func() (stop func()) {
		server := exec.Command(mysqld, args...)
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		stop = func() {
			_ = server.Process.Kill()
			_ = server.Wait()
		}
		t.Cleanup(stop)
		(&labRun{t: t}).until("the server answers", func() bool { return admin.Ping() == nil })
		return stop
	}

	stop := start()
	r := startLabRun(t, tiny("--dsn", endpoint.DSN, "--variant", "inline", "--trials", "2", "--set", "traffic.connections=12", "--set", "traffic.baseline=3s")...)
	r.underTraffic(admin, 12)
	stop()
	start()
	r.wait(exitInconclusive, "report.html")
	result := r.result()
	didTheJob(t, result)
	if trials := result.Variants[0].Trials; len(trials) != 2 || trials[0].Valid || !strings.Contains(strings.Join(trials[0].Invalid, " "), "restart") {
		t.Errorf("got %d trials, the first invalid for %q", len(trials), trials[0].Invalid)
	}
	if left := servertest.Value[int](t, admin, `SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name LIKE 'contend\_%'`); left != 0 {
		t.Errorf("%d databases are left", left)
	}
}
