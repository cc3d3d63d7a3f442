package owned

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/cache"
)

// fullDisk is the free space below which a server is stopped. Left to run out,
// MySQL does not fail but waits for room, and the trial would hang.
const fullDisk = 32 << 20

// errStopped is the cause of a stop that we chose.
var errStopped = errors.New("the server was closed")

type server struct {
	backend          *Backend
	folder           *cache.Folder
	process          Process
	direct, endpoint containers.Endpoint
	facts            containers.Facts

	// life ends, with the cause, when the server does.
	life   context.Context
	end    context.CancelCauseFunc
	remove func() error
}

func newServer(b *Backend, folder *cache.Folder, process Process, direct containers.Endpoint) *server {
	s := &server{
		backend: b, folder: folder, process: process, direct: direct, endpoint: direct,
		remove: sync.OnceValue(folder.Remove),
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	go func() { s.end(s.explain(process.Wait())) }()
	go s.watchDisk()
	return s
}

func (s *server) Endpoint() containers.Endpoint    { return s.endpoint }
func (s *server) Direct() containers.Endpoint      { return s.direct }
func (s *server) Facts() containers.Facts          { return s.facts }
func (s *server) Usage() (containers.Usage, error) { return s.process.Usage() }
func (s *server) Stopped() <-chan struct{}         { return s.life.Done() }
func (s *server) errorLog() string                 { return filepath.Join(s.folder.Path, ErrorLog) }

func (s *server) Err() error {
	if cause := context.Cause(s.life); !errors.Is(cause, errStopped) {
		return cause
	}
	return nil
}

// Close kills the server: nothing of a trial's data is worth a clean shutdown.
func (s *server) Close() error {
	s.stop(errStopped)
	return s.remove()
}

// stop ends the server and leaves its files.
func (s *server) stop(cause error) {
	s.end(cause)
	s.process.Kill()
	s.backend.forget(s)
}

// shutDown stops the server with every page flushed and all history purged,
// so that a copy of its files starts with no recovery and no work left over.
func (s *server) shutDown(ctx context.Context, redoOff bool) error {
	db, err := s.direct.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	statements := []string{"ALTER INSTANCE ENABLE INNODB REDO_LOG", "SET GLOBAL innodb_fast_shutdown = 0", "SHUTDOWN"}
	if !redoOff {
		statements = statements[1:]
	}
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return errors.Join(s.Err(), fmt.Errorf("%s: %w", statement, err))
		}
	}
	db.Close()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.Stopped():
	}
	if s.process.Wait() != nil {
		return context.Cause(s.life)
	}
	return nil
}

func (s *server) watchDisk() {
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-s.Stopped():
			return
		case <-tick.C:
			if err := s.diskFull(); err != nil {
				s.end(err)
				s.process.Kill()
			}
		}
	}
}

func (s *server) diskFull() error {
	if free, err := cache.Free(s.folder.Path); err == nil && free < s.backend.fullDisk {
		return fmt.Errorf("the server stopped because the disk that holds %s is full; "+
			"run `contend clean`, or set CONTEND_CACHE to a folder on a larger disk", s.folder.Path)
	}
	return nil
}

// explain puts into words why the process ended.
func (s *server) explain(exit error) error {
	if err := s.diskFull(); err != nil {
		return err
	}
	if exit == nil {
		return errors.New("the server was shut down from outside contend")
	}
	if text := exit.Error(); strings.Contains(text, "killed") || strings.HasSuffix(text, "status 137") {
		return fmt.Errorf("%w, by someone else or by the kernel for want of memory; "+
			"if it has a memory limit, raise that or shrink its buffer pool", containers.ErrKilled)
	}
	var complaints []string
	lines := logTail(s.errorLog())
	for _, line := range lines {
		if strings.Contains(line, "[ERROR]") && len(complaints) < 3 {
			complaints = append(complaints, logMessage(line))
		}
	}
	if complaints == nil {
		complaints = lines[max(0, len(lines)-3):]
	}
	return fmt.Errorf("the server stopped (%w): %s", exit, strings.Join(complaints, "; "))
}

// logTail returns the last lines of a log, or none if it cannot be read.
func logTail(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-64<<10, io.SeekEnd) // A shorter file is read from its start.
	text, _ := io.ReadAll(file)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

var logPrefix = regexp.MustCompile(`^[^\[]*(\[[\w-]+\] )+`)

// logMessage strips a log line of its time and tags.
func logMessage(line string) string {
	return strings.TrimSuffix(logPrefix.ReplaceAllString(line, ""), ".")
}
