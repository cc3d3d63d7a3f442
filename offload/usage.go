package offload

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/results"
)

// usage is what this process, its children that have ended, and the others
// have used. On Linux a process's disk bytes already include its ended children's.
func usage(others []int) containers.Usage {
	total, _ := proc.Usage(os.Getpid()) // a failure leaves it marked absent
	var ended syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_CHILDREN, &ended) == nil {
		total.CPU += time.Duration(ended.Utime.Nano() + ended.Stime.Nano())
	}
	for _, pid := range others {
		if u, err := proc.Usage(pid); err == nil {
			total.CPU += u.CPU
			total.DiskReadBytes += u.DiskReadBytes
			total.DiskWriteBytes += u.DiskWriteBytes
		}
	}
	return total
}

// family lists a process and its descendants.
func family(pid int) []int {
	pids := []int{pid}
	children, _ := (&process.Process{Pid: int32(pid)}).Children() // it fails when there are none
	for _, c := range children {
		pids = append(pids, family(int(c.Pid))...)
	}
	return pids
}

// recordUsage stores the use between two readings under a prefix such as "olap.".
func recordUsage(metrics results.Metrics, prefix string, before, after containers.Usage) {
	if before.HasCPU && after.HasCPU {
		metrics[prefix+"cpu_seconds"] = (after.CPU - before.CPU).Seconds()
	}
	if before.HasDisk && after.HasDisk {
		metrics[prefix+"disk_read_bytes"] = float64(after.DiskReadBytes - before.DiskReadBytes)
		metrics[prefix+"disk_write_bytes"] = float64(after.DiskWriteBytes - before.DiskWriteBytes)
	}
	// Getrusage would count the parent's peak too, which a child inherits.
	status, _ := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(peak, &kib); err == nil {
		metrics[prefix+"memory_peak_bytes"] = kib * 1024
	}
}
