// Package conda installs programs from conda-forge into contend's cache.
package conda

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/contend-lab/contend/containers/cache"
	"github.com/contend-lab/contend/containers/proc"
)

// ErrNoInstaller means that a package is not in the cache and nothing can fetch it.
var ErrNoInstaller = errors.New("none of micromamba, mamba and conda is on PATH")

// Install returns a prefix that holds the packages, installing them unless the
// cache has them. Programs are in its bin folder. A spec is like
// "mysql-server=8.4.2"; "--no-deps" may be among them. Concurrent calls, from
// any process, install once. The prefix stays until this process ends.
func Install(ctx context.Context, name string, specs ...string) (prefix string, err error) {
	return InstallLogged(ctx, func(string) {}, name, specs...)
}

// InstallLogged is Install, and tells log before it starts a download.
func InstallLogged(ctx context.Context, log func(string), name string, specs ...string) (prefix string, err error) {
	folder, err := cache.Hold(ctx, cache.Tools, name+"-"+cache.Name(specs...)[:8])
	if err != nil {
		return "", err
	}
	// A prefix has its own path written into it, so it is built in place.
	prefix = filepath.Join(folder.Path, "env")
	err = folder.Once(ctx, func() error {
		installer, err := findInstaller()
		if err != nil {
			return err
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		log(fmt.Sprintf("installing %s from conda-forge into %s", name, folder.Path))
		args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		_, err = proc.Run(ctx, exec.Command(installer, append(args, specs...)...))
		return err
	})
	if err != nil {
		folder.Release()
		return "", fmt.Errorf("install %s from conda-forge: %w", name, err)
	}
	return prefix, nil
}

func findInstaller() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoInstaller
}
