package backends

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/local"
	"github.com/contend-lab/contend/containers/servertest"
)

func TestAutoTakesTheFirstServerThatCanBeHad(t *testing.T) {
	mysql80, pinned, mariaDB := servertest.Mysqld(t, "8.0"), servertest.Mysqld(t, servertest.Default), servertest.Mysqld(t, "mariadb")
	// If the machine has an engine, this image is not to be had from it.
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	disguised := t.TempDir()
	if err := os.Symlink(mariaDB, filepath.Join(disguised, "mysqld")); err != nil {
		t.Fatal(err)
	}
	expect := func(path, want, passedOver string) {
		t.Helper()
		t.Setenv("PATH", path)
		var said string
		backend, err := Open(t.Context(), Options{
			Image: registry.Listener.Addr().String() + "/missing", Log: func(line string) { said += line },
		})
		if err != nil {
			t.Fatal(err)
		}
		defer backend.Close()
		if got := backend.Info().Origin; !strings.HasSuffix(got, want) || !strings.Contains(said, passedOver) {
			t.Errorf("with PATH=%s: took %s and said %q; want %s and %q", path, got, said, want, passedOver)
		}
	}
	expect(disguised+":"+filepath.Dir(mysql80), mysql80, "Docker")
	expect(disguised, "MySQL "+local.PinnedVersion+" at "+pinned, "is MariaDB")
	t.Setenv("CONTEND_CACHE", t.TempDir())
	expect(disguised+":"+shellTools(t), filepath.Join(disguised, "mysqld"), "micromamba")
}

// shellTools is a folder of what MariaDB's installer needs, so that PATH can do without /usr/bin.
func shellTools(t *testing.T) string {
	folder := t.TempDir()
	for name := range strings.FieldsSeq("mariadb-install-db cat chmod chown cut dirname expr grep hostname id ls mkdir sed tr uname") {
		if err := os.Symlink(filepath.Join("/usr/bin", name), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestWithNoServerItSaysHowToGetOne(t *testing.T) {
	var said string
	_, err := firstOf(t.Context(), []source{
		{"Docker", func() (containers.Backend, error) { return nil, errors.New("no engine") }},
	}, func(line string) { said = line })
	if !errors.Is(err, ErrNoServer) || said != "passed over Docker (no engine)" {
		t.Errorf("got %v after %q", err, said)
	}
}
