package spark

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/contend-lab/contend/containers/docker"
	"github.com/contend-lab/contend/containers/proc"
)

// startInContainer runs the driver, and so the cluster that it starts, in one
// container that has no network.
func (d *driver) startInContainer(ctx context.Context, image, script, shared string) error {
	home := filepath.Dir(script)
	// The container runs as our user, and Hadoop's file code refuses a user without a name.
	passwd := filepath.Join(home, "passwd")
	users := fmt.Sprintf("contend:x:%d:%d::%s:/bin/sh\nroot:x:0:0::%[3]s:/bin/sh\n", os.Geteuid(), os.Getegid(), home)
	if err := os.WriteFile(passwd, []byte(users), 0o600); err != nil {
		return err
	}
	log, err := os.Create(d.log)
	if err != nil {
		return err
	}
	p, err := docker.Run(ctx, docker.Command{
		Image: image, Args: []string{"python3", script}, Folder: home,
		Mounts: map[string]string{shared: shared, "/etc/passwd": passwd}, Cores: proc.Cores(), Stderr: log,
	})
	if err != nil {
		log.Close()
		return err
	}
	d.requests, d.replies, d.pid = p, p, p.PID
	d.stop = func() {
		p.Kill()
		log.Close()
	}
	return nil
}
