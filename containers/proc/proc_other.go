//go:build !linux

package proc

import (
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/contend-lab/contend/containers"
)

// CanPin says whether this system can confine a process to cores.
const CanPin = false

// Cores lists this machine's cores.
func Cores() []int {
	cores := make([]int, runtime.NumCPU())
	for i := range cores {
		cores[i] = i
	}
	return cores
}

// PinSelf does nothing on this system.
func PinSelf([]int) (undo func(), err error) { return func() {}, nil }

// Pin does nothing on this system.
func Pin(int, []int) error { return nil }

func startPlaced(cmd *exec.Cmd, options Options) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	if options.Nice != 0 {
		// It is refused only if we run at a lower priority already.
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, cmd.Process.Pid, options.Nice)
	}
	return nil
}

// Usage is the CPU time that a process has used. Disk bytes are absent.
func Usage(pid int) (containers.Usage, error) {
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	if err != nil {
		return containers.Usage{}, err
	}
	return containers.Usage{CPU: time.Duration((times.User + times.System) * float64(time.Second)), HasCPU: true}, nil
}
