package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Trimmed counts the folders that Trim removed and those that it left to live runs.
type Trimmed struct {
	Removed int   `json:"removed"`
	Bytes   int64 `json:"bytes"`
	InUse   int   `json:"in_use"`
}

// Trim removes folders that nobody holds, keeping the most recently used as
// far as they fit in keep bytes.
func Trim(kind Kind, keep int64) (Trimmed, error) {
	paths, err := newestFirst(kind)
	if err != nil {
		return Trimmed{}, err
	}
	var trimmed Trimmed
	var failures []error
	var kept int64
	for _, path := range paths {
		fd, err := tryLock(path+lockSuffix, unix.LOCK_EX)
		if errors.Is(err, unix.EWOULDBLOCK) {
			trimmed.InUse++
			if keep > 0 {
				kept += Size(path)
			}
			continue
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if size := Size(path); kept+size < keep {
			kept += size
		} else if err := remove(path); err != nil {
			failures = append(failures, err)
		} else {
			trimmed.Removed++
			trimmed.Bytes += size
		}
		unix.Close(fd)
	}
	return trimmed, errors.Join(failures...)
}

func newestFirst(kind Kind) ([]string, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(root, string(kind)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	used := map[string]time.Time{}
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), lockSuffix)
		if info, err := entry.Info(); err == nil && ours && strings.Trim(name, ".") != "" {
			path := filepath.Join(root, string(kind), name)
			paths, used[path] = append(paths, path), info.ModTime()
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return used[b].Compare(used[a]) })
	return paths, nil
}

// Size adds up the files under path, passing over those that vanish meanwhile.
func Size(path string) int64 {
	var total int64
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// Free is the room left on the disk that holds path.
func Free(path string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), nil
}
