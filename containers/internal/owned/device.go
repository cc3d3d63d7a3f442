package owned

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Disk is a whole block device, which is what the kernel can throttle.
type Disk struct {
	// Number is "major:minor" and Path is under /dev.
	Number, Path string
}

// DiskOf finds the disk that holds a folder.
func DiskOf(folder string) (Disk, error) {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil {
		return Disk{}, err
	}
	id := uint64(stat.Dev) //nolint:unconvert // It is narrower on macOS.
	device, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(id), unix.Minor(id)))
	if err != nil {
		return Disk{}, fmt.Errorf("%s is not on a single block device", folder)
	}
	if _, err := os.Stat(filepath.Join(device, "partition")); err == nil {
		device = filepath.Dir(device)
	}
	number, err := os.ReadFile(filepath.Join(device, "dev"))
	return Disk{Number: strings.TrimSpace(string(number)), Path: "/dev/" + filepath.Base(device)}, err
}
