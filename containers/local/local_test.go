package local_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/cache"
	"github.com/contend-lab/contend/containers/internal/ownedtest"
	"github.com/contend-lab/contend/containers/local"
	"github.com/contend-lab/contend/containers/servertest"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(ownedtest.OwnerVariable); path != "" {
		ownedtest.Own(local.Open(context.Background(), path))
		return
	}
	m.Run()
}

func TestRestoresUnderAnAwkwardPath(t *testing.T) {
	programs := map[string]string{"mysql": servertest.Mysqld(t, servertest.Default), "mariadb": servertest.Mysqld(t, "mariadb")}
	t.Setenv("CONTEND_CACHE", filepath.Join(t.TempDir(), "my caché [1]", strings.Repeat("long", 30)))
	var group sync.WaitGroup
	for name, path := range programs {
		group.Go(func() {
			t.Run(name, func(t *testing.T) {
				backend, err := local.Open(t.Context(), path)
				if err != nil {
					t.Fatal(err)
				}
				defer backend.Close()
				ownedtest.Restores(t, backend)
			})
		})
	}
	group.Wait()
}

func TestShapesAct(t *testing.T) {
	t.Parallel()
	ownedtest.Shapes(t, servertest.Backend(t))
}

func TestAFailedFillIsNotCached(t *testing.T) {
	t.Parallel()
	backend, failure := servertest.BackendVersion(t, "mariadb"), errors.New("no")
	for range 2 {
		_, err := backend.Start(t.Context(), containers.Shape{}, containers.Dataset{
			Key: "never filled", Fill: func(context.Context, containers.Server) error { return failure },
		})
		if !errors.Is(err, failure) {
			t.Fatalf("got %v, want the fill's error", err)
		}
	}
}

// Root hands the job to nobody, who can reach a distribution's MariaDB but not root's cache.
func TestAnOrdinaryUsersServerDiesWithItsOwnerAndLeavesAStray(t *testing.T) {
	mysqld := servertest.Mysqld(t, "mariadb")
	folder, err := os.MkdirTemp("", "contend test ")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(folder)
	self, err := os.ReadFile(os.Args[0])
	program := filepath.Join(folder, "owner")
	if err := errors.Join(err, os.WriteFile(program, self, 0o755), os.Chmod(folder, 0o777)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CONTEND_CACHE", filepath.Join(folder, "cache"))
	owner := exec.Command(program)
	owner.Dir, owner.Env = folder, append(os.Environ(), ownedtest.OwnerVariable+"="+mysqld)
	if os.Geteuid() == 0 {
		owner.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	ownedtest.DiesWithOwner(t, owner)
	if strays, err := cache.Trim(cache.Runs, 0); err != nil || strays.Removed != 1 || strays.Bytes == 0 {
		t.Errorf("got %+v, %v; want the dead run's folder removed", strays, err)
	}
}
