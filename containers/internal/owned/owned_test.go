package owned_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/internal/owned"
	"github.com/contend-lab/contend/containers/servertest"
)

func TestAFullDiskIsNamed(t *testing.T) {
	t.Parallel()
	backend := servertest.Backend(t)
	_, err := backend.Start(t.Context(), containers.Shape{}, containers.Dataset{
		Key: "a petabyte", Bytes: 1 << 50,
		Fill: func(context.Context, containers.Server) error { return errors.New("filled") },
	})
	if err == nil || !strings.Contains(err.Error(), "not enough disk") {
		t.Errorf("got %v, want a refusal before filling", err)
	}

	owned.CallEveryDiskFull(backend)
	server, err := backend.Start(t.Context(), containers.Shape{}, containers.Dataset{})
	if err == nil {
		<-server.Stopped()
		err = server.Err()
	}
	if err == nil || !strings.Contains(err.Error(), "is full") {
		t.Errorf("got %v, want a full disk", err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, version := range []string{servertest.Default, "mariadb"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			backend := servertest.BackendVersion(t, version)
			for name, value := range map[string]string{
				"innodb_bufer_pool_size":         "1G",
				"innodb_flush_log_at_trx_commit": "7",
				"innodb_deadlock_detect":         "perhaps",
				"transaction_isolation":          "lax",
				"sort_buffer_size":               "lots",
				"log_bin":                        "/elsewhere",
				"bind-address":                   "0.0.0.0",
				"loose_skip_grant_tables":        "ON",
				"datadir":                        "/elsewhere",
				"general_log_file":               "/elsewhere",
				"a=b":                            "c",
			} {
				_, err := backend.Start(t.Context(), containers.Shape{Settings: map[string]string{name: value}}, containers.Dataset{})
				if _, ok := errors.AsType[containers.ShapeError](err); !ok || !strings.Contains(err.Error(), name) {
					t.Errorf("%s = %s: got %v, want a ShapeError that names it", name, value, err)
				}
			}
		})
	}
}

func TestParseProgram(t *testing.T) {
	for output, want := range map[string]string{
		"/usr/sbin/mysqld  Ver 8.4.2 for Linux on x86_64 (MySQL Community Server - GPL)": "MySQL 8.4.2",
		"mysqld  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu on x86_64":          "MariaDB 10.11.19",
		"mysqld  Ver 5.7.44 for Linux on x86_64":                                         "too old",
		"true (GNU coreutils) 9.1":                                                       "not a MySQL",
	} {
		program, err := owned.ParseProgram(output)
		got := program.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", output, got, want)
		}
	}
}
