// Package owned is the backend for servers that contend starts: their
// settings, cached datasets and restores. A Launcher supplies the one thing
// that differs between a child process and a container, which is how mysqld runs.
package owned

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/containers"
)

// Launcher runs one build of the server.
type Launcher interface {
	// Initialize makes the system tables in the spec's folder, given options
	// for the program's own way of doing so.
	Initialize(ctx context.Context, spec Spec) error
	// Launch starts mysqld. It must not outlive this process.
	Launch(ctx context.Context, spec Spec) (Process, error)
	Close() error
}

// Spec is one run of mysqld.
type Spec struct {
	// Folder holds all its files. Args call that folder Alias.
	Folder, Alias string
	Args          []string
	// Port is the loopback port that Args make it listen on, or 0.
	Port        int
	Cores       []int
	MemoryBytes int64
	IOPS        int
	// Humble means that it gives way to the lab on the cores that they share.
	Humble bool
	// Confined means that it must not be able to leave its cores.
	Confined bool
}

// Process is a running mysqld.
type Process interface {
	// PID is its id as seen from here, or 0. It is asked once the server answers.
	PID() int
	// Ready is called once the server answers. It applies the limits that would
	// only have slowed the start, and lists those that could not be applied.
	Ready() (unenforced []string)
	Usage() (containers.Usage, error)
	// Wait waits for its end and says how it ended. Any number of callers may wait.
	Wait() error
	// Kill ends it at once and waits for that.
	Kill()
}

// Program is a build of the server.
type Program struct {
	Version string
	MariaDB bool
	// Remote means that it runs under another kernel, as in Docker Desktop's
	// virtual machine: no socket reaches it, and its cores are not ours.
	Remote bool
}

var versionLine = regexp.MustCompile(`Ver (\d+)\.\d+\.\d+`)

// ParseProgram reads the output of mysqld --version.
func ParseProgram(output string) (Program, error) {
	match := versionLine.FindStringSubmatch(output)
	if match == nil {
		return Program{}, fmt.Errorf("not a MySQL or MariaDB server: its version is %q", strings.TrimSpace(output))
	}
	program := Program{Version: strings.TrimPrefix(match[0], "Ver "), MariaDB: strings.Contains(output, "MariaDB")}
	if major, _ := strconv.Atoi(match[1]); major < 8 {
		return Program{}, fmt.Errorf("%s is too old: want MySQL 8.0 or MariaDB 10.11, or later", program)
	}
	return program, nil
}

func (p Program) String() string {
	if p.MariaDB {
		return "MariaDB " + p.Version
	}
	return "MySQL " + p.Version
}

func (p Program) flavor() string {
	if p.MariaDB {
		return "mariadb"
	}
	return "mysql"
}
