package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/contend-lab/contend/containers/conda"
)

// PinnedVersion is the MySQL that is installed when the machine has none.
const PinnedVersion = "8.4.2"

// Install returns the path of that version's mysqld, from conda-forge.
func Install(ctx context.Context, version string, log func(string)) (string, error) {
	prefix, err := conda.InstallLogged(ctx, log, "mysql-"+version, "mysql-server="+version)
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "bin", "mysqld"), nil
}

// FindMySQL returns the first mysqld on PATH that is MySQL and not MariaDB.
func FindMySQL(ctx context.Context) (string, error) { return find(ctx, false, "mysqld") }

// FindMariaDB returns the first MariaDB server on PATH, under either of its names.
func FindMariaDB(ctx context.Context) (string, error) { return find(ctx, true, "mariadbd", "mysqld") }

// find also looks in /usr/sbin, where distributions put servers and which an
// ordinary user's PATH often lacks.
func find(ctx context.Context, mariaDB bool, names ...string) (string, error) {
	reason := errors.New("none on PATH")
	for _, folder := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin") {
		for _, name := range names {
			path, err := exec.LookPath(filepath.Join(folder, name))
			if err != nil || !filepath.IsAbs(folder) {
				continue
			}
			program, err := identify(ctx, path)
			switch {
			case err != nil:
				reason = err
			case program.MariaDB == mariaDB:
				return path, nil
			default:
				reason = fmt.Errorf("%s is %s", path, program)
			}
		}
	}
	return "", reason
}
