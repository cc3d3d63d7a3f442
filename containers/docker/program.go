package docker

import (
	"context"
	"errors"
	"io"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/contend-lab/contend/containers/internal/owned"
)

// Command is a program other than a server, to be run in a container without a
// network and at a low priority. It must end when its input does, which is what
// keeps it from outliving us.
type Command struct {
	Image string
	Args  []string
	// Folder is ours, and is its working folder at the same path.
	Folder string
	// Mounts maps other paths in the container to paths here.
	Mounts map[string]string
	Cores  []int
	Stderr io.Writer
}

// Program is a running Command: writes go to its input, and reads come from its output.
type Program struct {
	io.Reader
	io.Writer
	// PID is its first process as seen from here, or 0.
	PID int
	// Kill removes the container. It may be called more than once.
	Kill func()
}

// Run starts the command, pulling its image if need be.
func Run(ctx context.Context, c Command) (*Program, error) {
	e, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.ensureImage(ctx, c.Image, func(string) {}); err != nil {
		return nil, errors.Join(err, e.provider.Close())
	}
	l := launcher{engine: e, program: owned.Program{Remote: e.remote()}}
	request := testcontainers.ContainerRequest{
		Image: c.Image, Entrypoint: c.Args[:1], Cmd: c.Args[1:], Labels: map[string]string{folderLabel: c.Folder},
		ConfigModifier: func(config *container.Config) {
			e.ours(config)
			config.WorkingDir, config.Hostname = c.Folder, "localhost"
		},
		HostConfigModifier: func(host *container.HostConfig) {
			host.AutoRemove, host.NetworkMode, host.CPUShares = true, "none", 100
			l.limit(owned.Spec{Cores: c.Cores}, &host.Resources)
			host.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: c.Folder, Target: c.Folder}}
			for target, source := range c.Mounts {
				host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: source, Target: target})
			}
		},
	}
	output, stdout := io.Pipe()
	r := &running{engine: e, done: make(chan struct{})}
	if err := r.start(ctx, request, stdout, c.Stderr); err != nil {
		return nil, errors.Join(err, e.provider.Close())
	}
	go func() {
		stdout.CloseWithError(r.Wait())
		_ = e.provider.Close() // Nothing is left to ask of it.
	}()
	p := &Program{Reader: output, Writer: r.attached.Conn, Kill: func() {
		output.Close()
		r.Kill()
	}}
	if inspected, err := e.client.ContainerInspect(ctx, r.id, client.ContainerInspectOptions{}); err == nil && !l.program.Remote {
		p.PID = inspected.Container.State.Pid
	}
	return p, nil
}
