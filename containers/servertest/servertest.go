// Package servertest gives tests real servers. Under -short, a test that asks
// for one is skipped.
//
// A version is "8.0", "8.4", "9" or "mariadb". MySQL is installed from
// conda-forge into the cache if need be; MariaDB must be installed already.
package servertest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/cache"
	"github.com/contend-lab/contend/containers/local"
	"github.com/contend-lab/contend/containers/proc"
)

// Default is the version of the pinned server.
const Default = "8.4"

// Versions lists every version.
func Versions() []string { return []string{"8.0", Default, "9", "mariadb"} }

// Mysqld returns the path of that version's server program.
func Mysqld(t testing.TB, version string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real server")
	}
	if version == "mariadb" {
		path, err := local.FindMariaDB(t.Context())
		if err != nil {
			t.Fatalf("no MariaDB (%v); `make test` installs it", err)
		}
		return path
	}
	release, ok := map[string]string{"8.0": "8.0.33", Default: local.PinnedVersion, "9": "9.6.0"}[version]
	if !ok {
		t.Fatalf("version %q: want one of %v", version, Versions())
	}
	path, err := local.Install(t.Context(), release, func(line string) { t.Log(line) })
	must(t, err)
	return path
}

// Env returns the NAME=VALUE pairs with which a contend command, even one
// without a home folder, uses the pinned server and the tests' cache.
func Env(t testing.TB) []string {
	t.Helper()
	root, err := cache.Root()
	must(t, err)
	return []string{"CONTEND_CACHE=" + root, "CONTEND_MYSQLD=" + Mysqld(t, Default)}
}

// Backend returns a local backend of the pinned MySQL, closed with the test.
func Backend(t testing.TB) containers.Backend {
	t.Helper()
	return BackendVersion(t, Default)
}

// BackendVersion is Backend for any version.
func BackendVersion(t testing.TB, version string) containers.Backend {
	t.Helper()
	backend, err := local.Open(t.Context(), Mysqld(t, version))
	must(t, err)
	t.Cleanup(func() { must(t, backend.Close()) })
	return backend
}

// Start returns the pinned MySQL with an empty database, for this test alone.
func Start(t testing.TB) containers.Server {
	t.Helper()
	return StartVersion(t, Default)
}

// StartVersion is Start for any version.
func StartVersion(t testing.TB, version string) containers.Server {
	t.Helper()
	server, err := BackendVersion(t, version).Start(t.Context(), containers.Shape{}, containers.Dataset{})
	must(t, err)
	return server
}

// Shared returns a new empty database, dropped with the test, on one pinned
// MySQL that the package's tests share. That server ends with the test binary,
// so no TestMain is needed. Its counters and global settings are shared too.
func Shared(t testing.TB) containers.Server {
	t.Helper()
	return SharedVersion(t, Default)
}

// shared maps a server program's path to a func() (containers.Server, error).
var shared sync.Map

// SharedVersion is Shared for any version.
func SharedVersion(t testing.TB, version string) containers.Server {
	t.Helper()
	path := Mysqld(t, version)
	start, _ := shared.LoadOrStore(path, sync.OnceValues(func() (containers.Server, error) {
		backend, err := local.Open(context.Background(), path)
		if err != nil {
			return nil, err
		}
		return backend.Start(context.Background(), containers.Shape{CPUs: len(proc.Cores())}, containers.Dataset{})
	}))
	server, err := start.(func() (containers.Server, error))()
	must(t, err)

	name := "test_" + strings.ToLower(rand.Text()[:10])
	admin := Open(t, server.Direct())
	Exec(t, admin, "CREATE DATABASE "+name)
	t.Cleanup(func() {
		// A transaction that a failed test left open must not hang the cleanup.
		if conn, err := admin.Conn(context.Background()); err == nil {
			defer conn.Close()
			_, _ = conn.ExecContext(context.Background(), "SET lock_wait_timeout = 1")
			_, _ = conn.ExecContext(context.Background(), "DROP DATABASE "+name)
		}
	})
	endpoint, err := server.Direct().With(func(config *mysql.Config) { config.DBName = name })
	must(t, err)
	return database{server, endpoint}
}

// database is one test's part of a shared server.
type database struct {
	containers.Server
	endpoint containers.Endpoint
}

func (d database) Endpoint() containers.Endpoint { return d.endpoint }
func (d database) Direct() containers.Endpoint   { return d.endpoint }
func (d database) Close() error                  { return nil }

// Open returns a pool of connections that is closed with the test.
func Open(t testing.TB, endpoint containers.Endpoint) *sql.DB {
	t.Helper()
	db, err := endpoint.Open()
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// Exec runs the statements and fails the test at the first error.
func Exec(t testing.TB, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Value returns the one value that a query selects.
func Value[T any](t testing.TB, db *sql.DB, query string) T {
	t.Helper()
	var value T
	if err := db.QueryRowContext(t.Context(), query).Scan(&value); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
