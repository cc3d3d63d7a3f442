// Package cache keeps contend's files: installed programs, data snapshots and
// the scratch folders of runs.
//
// Every folder has a lock file beside it, on which its users hold a shared
// lock. The kernel drops the lock when a process dies, however it dies, so a
// folder whose lock can be taken is in nobody's use. A folder without such a
// file is not ours and is never removed.
package cache

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Kind is a part of the cache.
type Kind string

// The parts of the cache.
const (
	Tools    Kind = "tools"
	Datasets Kind = "datasets"
	Runs     Kind = "runs"
)

const lockSuffix = ".contend-lock"

// Root is CONTEND_CACHE, or else a folder in the user's cache.
func Root() (string, error) {
	if root := os.Getenv("CONTEND_CACHE"); root != "" {
		return filepath.Abs(root)
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set CONTEND_CACHE", err)
	}
	return filepath.Join(base, "contend"), nil
}

// Name is a folder's name for content that the parts identify.
func Name(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:10])
}

// Folder is a folder that nothing removes until it is released or this process ends.
type Folder struct {
	Path    string
	release func()
}

// Hold creates the named folder if need be and keeps it in use.
func Hold(ctx context.Context, kind Kind, name string) (*Folder, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(root, string(kind), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("%w; set CONTEND_CACHE to a folder that you can write to", err)
	}
	fd, err := waitLock(ctx, path+lockSuffix, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	folder := &Folder{Path: path, release: sync.OnceFunc(func() { unix.Close(fd) })}
	// The lock file's time records the last use, for Trim.
	if err := errors.Join(os.MkdirAll(path, 0o700), os.Chtimes(path+lockSuffix, time.Time{}, time.Now())); err != nil {
		folder.Release()
		return nil, err
	}
	return folder, nil
}

// Scratch returns a new private folder, after removing those of dead runs.
func Scratch() (*Folder, error) {
	// A stray that cannot be removed must not stop this run; `contend clean` reports it.
	_, _ = Trim(Runs, 0)
	return Hold(context.Background(), Runs, strings.ToLower(rand.Text()[:12]))
}

// Release leaves the folder in the cache, where Trim may remove it.
func (f *Folder) Release() { f.release() }

// Remove deletes a scratch folder.
func (f *Folder) Remove() error {
	defer f.Release()
	return remove(f.Path)
}

// Short returns a path to a scratch folder that leaves room for a socket's
// name, which the kernel limits to about 100 bytes in all, and that has no
// character with a meaning in a DSN, a list of folders or a shell script.
func (f *Folder) Short() (string, error) {
	if plainPath.MatchString(f.Path) {
		return f.Path, nil
	}
	link := shortLink(f.Path)
	if target, _ := os.Readlink(link); target == f.Path {
		return link, nil
	}
	return link, os.Symlink(f.Path, link)
}

var plainPath = regexp.MustCompile(`^[\w./-]{1,80}$`)

// shortLink is not under TMPDIR, which may be as long as the cache's path.
func shortLink(path string) string { return "/tmp/contend-" + filepath.Base(path) }

// Once calls build unless some process has completed it for this folder.
// Others wait meanwhile. After a failure or a crash, the next caller builds again.
func (f *Folder) Once(ctx context.Context, build func() error) error {
	done := filepath.Join(f.Path, completeFile)
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	fd, err := waitLock(ctx, filepath.Join(f.Path, "building"), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	if err := build(); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o600)
}

const completeFile = "complete"

func remove(path string) error {
	if target, _ := os.Readlink(shortLink(path)); target == path {
		_ = os.Remove(shortLink(path))
	}
	// First, so that a removal that is cut short leaves nothing that looks whole.
	_ = os.Remove(filepath.Join(path, completeFile))
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.RemoveAll(path + lockSuffix)
}

func waitLock(ctx context.Context, path string, how int) (int, error) {
	for {
		fd, err := tryLock(path, how)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return fd, err
		}
		select {
		case <-ctx.Done():
			return -1, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// tryLock returns a bare descriptor: an os.File would drop the lock when collected.
func tryLock(path string, how int) (int, error) {
	fd, err := unix.Open(path, unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	err = unix.Flock(fd, how|unix.LOCK_NB)
	var held, named unix.Stat_t
	if err == nil && (unix.Fstat(fd, &held) != nil || unix.Stat(path, &named) != nil || held.Ino != named.Ino) {
		// The file was removed between the open and the lock.
		err = unix.EWOULDBLOCK
	}
	if err != nil {
		unix.Close(fd)
		return -1, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return fd, nil
}
