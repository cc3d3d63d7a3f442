// Package child runs a process that we talk to over its standard input and output.
package child

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/contend-lab/contend/containers/proc"
)

// Process is a child as an io.ReadWriteCloser. Like any of package proc's, it
// cannot outlive us.
type Process struct {
	*proc.Process
	in, out *os.File
}

// Start starts cmd, with what it prints to standard error in the file log.
func Start(cmd *exec.Cmd, options proc.Options, log string) (*Process, error) {
	stdin, in, inErr := os.Pipe()
	out, stdout, outErr := os.Pipe()
	stderr, logErr := os.Create(log)
	defer stdin.Close()
	defer stdout.Close()
	defer stderr.Close()
	p, err := &Process{in: in, out: out}, errors.Join(inErr, outErr, logErr)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		p.Process, err = proc.Start(cmd, options)
	}
	if err != nil {
		in.Close()
		out.Close()
		return nil, err
	}
	return p, nil
}

func (p *Process) Read(b []byte) (int, error)  { return p.out.Read(b) }
func (p *Process) Write(b []byte) (int, error) { return p.in.Write(b) }

// Stop ends the child's input, and reports whether it then ends by itself in time.
func (p *Process) Stop(patience time.Duration) bool {
	p.in.Close()
	select {
	case <-p.Done():
		return true
	case <-time.After(patience):
		return false
	}
}

// Close kills the child and all that it started.
func (p *Process) Close() error {
	p.Kill()
	p.in.Close()
	return p.out.Close()
}

// Tail returns what a log says of why its writer ended: a Go program's panic,
// or else the last lines.
func Tail(log string) string {
	const lines = 8
	data, _ := os.ReadFile(log) // without a log there is nothing to add
	all := strings.Split(strings.TrimSpace(string(data)), "\n")
	from := max(0, len(all)-lines)
	for i, line := range all {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			from = i
			break
		}
	}
	return strings.Join(all[from:min(len(all), from+lines)], "\n")
}
