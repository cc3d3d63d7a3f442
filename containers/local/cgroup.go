package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/contend-lab/contend/containers/internal/owned"
	"github.com/contend-lab/contend/containers/proc"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "contend-mysqld-"
)

// controlGroups are the Linux control groups made for one server.
type controlGroups struct {
	mu      sync.Mutex
	folders []string
	// unlimit are the writes that take the IOPS limit off again.
	unlimit []limit
}

type limit struct{ file, value string }

func (g *controlGroups) limitMemory(pid int, bytes int64) error {
	folder, unified, err := g.join("memory", pid)
	if err != nil {
		return err
	}
	file := "memory.limit_in_bytes"
	if unified {
		file = "memory.max"
	}
	return limit{filepath.Join(folder, file), strconv.FormatInt(bytes, 10)}.write()
}

func (g *controlGroups) limitCores(pid int, cores []int) error {
	folder, unified, err := g.create("cpuset", pid)
	if err != nil {
		return err
	}
	limits := []limit{{filepath.Join(folder, "cpuset.cpus"), proc.CoreList(cores)}}
	if !unified {
		// In version 1 a group takes no process until it has memory nodes too.
		nodes, err := os.ReadFile(filepath.Join(filepath.Dir(folder), "cpuset.mems"))
		if err != nil {
			return err
		}
		limits = append(limits, limit{filepath.Join(folder, "cpuset.mems"), string(nodes)})
	}
	for _, limit := range append(limits, membership(folder, pid)) {
		if err := limit.write(); err != nil {
			return err
		}
	}
	return nil
}

// limitIOPS limits reads and writes each, as the kernel has no joint limit.
func (g *controlGroups) limitIOPS(pid int, data string, iops int) error {
	disk, err := owned.DiskOf(data)
	if err != nil {
		return err
	}
	folder, unified, err := g.join("blkio", pid)
	if err != nil {
		return err
	}
	limits := func(value string) []limit {
		if unified {
			return []limit{{filepath.Join(folder, "io.max"), fmt.Sprintf("%s riops=%s wiops=%[2]s", disk.Number, value)}}
		}
		return []limit{
			{filepath.Join(folder, "blkio.throttle.read_iops_device"), disk.Number + " " + value},
			{filepath.Join(folder, "blkio.throttle.write_iops_device"), disk.Number + " " + value},
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unlimit = limits("1000000000")
	for _, limit := range limits(strconv.Itoa(iops)) {
		if err := limit.write(); err != nil {
			return err
		}
	}
	return nil
}

// lift lets queued I/O finish, without which a killed process cannot end.
func (g *controlGroups) lift() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, limit := range g.unlimit {
		_ = limit.write() // At worst the process takes longer to end.
	}
}

func (g *controlGroups) remove() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, folder := range g.folders {
		_ = os.Remove(folder) // A later run removes what is left.
	}
}

// join moves the process into a group of its own under the controller.
func (g *controlGroups) join(controller string, pid int) (folder string, unified bool, err error) {
	if folder, unified, err = g.create(controller, pid); err == nil {
		err = membership(folder, pid).write()
	}
	return folder, unified, err
}

func membership(folder string, pid int) limit {
	return limit{filepath.Join(folder, "cgroup.procs"), strconv.Itoa(pid)}
}

func (g *controlGroups) create(controller string, pid int) (folder string, unified bool, err error) {
	parent, unified, err := parentGroup(controller)
	if err != nil {
		return "", false, err
	}
	removeStrayGroups(parent)
	folder = filepath.Join(parent, cgroupPrefix+strconv.Itoa(pid))
	if err := os.Mkdir(folder, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return "", false, fmt.Errorf("this user cannot make a control group (%w); try --backend docker", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.folders = append(g.folders, folder)
	return folder, unified, nil
}

// parentGroup is where a new group goes: inside ours in version 1, and beside
// ours in version 2, where a group with processes can have no limited children.
func parentGroup(controller string) (folder string, unified bool, err error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", false, errors.New("this system has no control groups")
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		if slices.Contains(strings.Split(fields[1], ","), controller) {
			return filepath.Join(cgroupRoot, controller, fields[2]), false, nil
		}
		if fields[0] == "0" {
			folder = filepath.Join(cgroupRoot, filepath.Dir(fields[2]))
		}
	}
	if folder == "" {
		return "", false, fmt.Errorf("this system has no %s control group", controller)
	}
	return folder, true, nil
}

// removeStrayGroups removes the empty groups of servers that died with their run.
func removeStrayGroups(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(entry.Name(), cgroupPrefix)
		if pid, err := strconv.Atoi(suffix); ours && err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = os.Remove(filepath.Join(parent, entry.Name()))
		}
	}
}

// write never creates the file: a missing one means that the controller is off.
func (l limit) write() error {
	file, err := os.OpenFile(l.file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(l.value)
	return err
}
