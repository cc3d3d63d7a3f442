// Package local runs MySQL or MariaDB as a child process.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/internal/owned"
	"github.com/contend-lab/contend/containers/proc"
)

// Open returns a backend that runs the mysqld or mariadbd at path. It fails if
// that server cannot make a data folder in the cache, as under the AppArmor
// profile of Ubuntu's package.
func Open(ctx context.Context, path string) (containers.Backend, error) {
	program, err := identify(ctx, path)
	if err != nil {
		return nil, err
	}
	info := containers.Info{Name: "local", Origin: fmt.Sprintf("%s at %s", program, path)}
	backend := owned.New(info, program, launcher{path, program})
	if err := backend.Prepare(ctx); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return backend, nil
}

func identify(ctx context.Context, path string) (owned.Program, error) {
	output, err := proc.Run(ctx, exec.Command(path, "--no-defaults", "--version"))
	if err != nil {
		return owned.Program{}, err
	}
	program, err := owned.ParseProgram(output)
	if err != nil {
		return owned.Program{}, fmt.Errorf("%s: %w", path, err)
	}
	return program, nil
}

type launcher struct {
	path    string
	program owned.Program
}

func (l launcher) Close() error { return nil }

func (l launcher) Initialize(ctx context.Context, spec owned.Spec) error {
	path := l.path
	if l.program.MariaDB {
		var err error
		if path, err = l.mariaDBInstaller(); err != nil {
			return err
		}
	}
	_, err := proc.Run(ctx, exec.Command(path, spec.Args...))
	return err
}

// mariaDBInstaller prefers the script that was installed with the server.
func (l launcher) mariaDBInstaller() (string, error) {
	const name = "mariadb-install-db"
	for _, folder := range []string{"../bin", "../scripts"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(l.path), folder, name)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(name)
}

func (l launcher) Launch(_ context.Context, spec owned.Spec) (owned.Process, error) {
	log, err := os.OpenFile(filepath.Join(spec.Folder, owned.ErrorLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(l.path, spec.Args...)
	cmd.Stdout, cmd.Stderr = log, log
	options := proc.Options{Cores: spec.Cores}
	if spec.Humble {
		options.Nice = 10
	}
	child, err := proc.Start(cmd, options)
	if err != nil {
		return nil, err
	}
	p := &process{child: child, spec: spec}
	// At once, because memory that it already has is not charged to a new group.
	if spec.MemoryBytes > 0 {
		p.memoryErr = p.groups.limitMemory(child.PID(), spec.MemoryBytes)
	}
	return p, nil
}

type process struct {
	child     *proc.Process
	spec      owned.Spec
	groups    controlGroups
	memoryErr error
}

func (p *process) PID() int                         { return p.child.PID() }
func (p *process) Wait() error                      { return p.child.Wait() }
func (p *process) Usage() (containers.Usage, error) { return proc.Usage(p.PID()) }

func (p *process) Ready() (unenforced []string) {
	if p.memoryErr != nil {
		unenforced = append(unenforced, fmt.Sprintf("memory sizes the buffer pool but is not limited: %v", p.memoryErr))
	}
	if p.spec.Confined && proc.CanPin {
		if err := p.groups.limitCores(p.PID(), p.spec.Cores); err != nil {
			unenforced = append(unenforced, fmt.Sprintf("%s: %v", containers.Unconfined, err))
		}
	}
	if p.spec.IOPS > 0 {
		if err := p.groups.limitIOPS(p.PID(), p.spec.Folder, p.spec.IOPS); err != nil {
			unenforced = append(unenforced, fmt.Sprintf("IOPS are not limited: %v", err))
		}
	}
	return unenforced
}

func (p *process) Kill() {
	p.groups.lift()
	p.child.Kill()
	p.groups.remove()
}
