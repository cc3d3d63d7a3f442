package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/contend-lab/contend/containers"
)

// CanPin says whether this system can confine a process to cores.
const CanPin = true

// startingCores is read once, because PinSelf changes what the kernel answers.
var startingCores = sync.OnceValue(func() unix.CPUSet {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // It cannot fail for the caller itself.
	return set
})

// Cores lists the cores that this process could use before any PinSelf.
func Cores() []int {
	set := startingCores()
	var cores []int
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

func coreSet(cores []int) *unix.CPUSet {
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(core)
	}
	return &set
}

// PinSelf confines every thread of this process, and the children that it
// starts without Cores, to the cores. With no cores it does nothing. Undo gives
// back all of Cores.
func PinSelf(cores []int) (undo func(), err error) {
	if len(cores) == 0 {
		return func() {}, nil
	}
	all := Cores()
	// Left alone, the runtime would shrink GOMAXPROCS a moment later, in the
	// middle of a measurement, and a busy goroutine could then hold up the pacer.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	undo = func() { _ = Pin(os.Getpid(), all) }
	if err := Pin(os.Getpid(), cores); err != nil {
		undo()
		return func() {}, err
	}
	return undo, nil
}

// Pin confines every thread of a process to the cores.
func Pin(pid int, cores []int) error {
	// A thread not yet pinned may start another, so repeat until none is new.
	pinned := map[int]bool{}
	for before := -1; before != len(pinned); {
		before = len(pinned)
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return err
		}
		for _, thread := range threads {
			tid, _ := strconv.Atoi(thread.Name())
			if err := unix.SchedSetaffinity(tid, coreSet(cores)); err != nil && !errors.Is(err, unix.ESRCH) {
				return fmt.Errorf("pin to cores %v: %w", cores, err)
			}
			pinned[tid] = true
		}
	}
	return nil
}

// startPlaced forks from a thread that has the priority and cores already, so
// the child has them from its first instruction. A priority cannot be raised
// again, so the thread stays locked and ends with its goroutine.
func startPlaced(cmd *exec.Cmd, options Options) error {
	if options.Nice == 0 && len(options.Cores) == 0 {
		return cmd.Start()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread never ends. Holding it sends the next try elsewhere.
			defer runtime.UnlockOSThread()
			result <- startPlaced(cmd, options)
			return
		}
		if options.Nice != 0 {
			// It is refused only if we run at a lower priority already.
			_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), options.Nice)
		}
		if len(options.Cores) > 0 {
			if err := unix.SchedSetaffinity(0, coreSet(options.Cores)); err != nil {
				result <- fmt.Errorf("pin to cores %v: %w", options.Cores, err)
				return
			}
		}
		result <- cmd.Start()
	}()
	return <-result
}

// Usage is the CPU time of all a process's threads, past and present, and the
// bytes that it has moved to and from storage.
func Usage(pid int) (containers.Usage, error) {
	// The process's CPU clock, as clock_getcpuclockid makes it. It counts
	// nanoseconds where /proc counts ticks of 10 ms.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return containers.Usage{}, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	usage := containers.Usage{CPU: time.Duration(cpu.Nano()), HasCPU: true}
	if text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid)); err == nil {
		var other int64
		_, err := fmt.Sscanf(string(text), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d\nread_bytes: %d\nwrite_bytes: %d",
			&other, &other, &other, &other, &usage.DiskReadBytes, &usage.DiskWriteBytes)
		usage.HasDisk = err == nil
	}
	return usage, nil
}
