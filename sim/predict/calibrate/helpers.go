package calibrate

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/contend-lab/contend/workload"
)

// threads is the open scheduler statistics of some of a server's threads.
type threads []*os.File

// helpers are the threads that work behind the statements, so that their CPU time
// is no statement's. Where threads have no names, as before MySQL 8.0.27 or outside
// Linux, none is found.
type helpers struct{ purge, cleaners threads }

func findHelpers(pid int) helpers {
	var h helpers
	folders, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid)) // the pattern is sound
	for _, folder := range folders {
		name, _ := os.ReadFile(filepath.Join(folder, "comm")) // a thread that has ended is no helper
		for prefix, group := range map[string]*threads{"ib_srv_purge": &h.purge, "ib_srv_wkr": &h.purge, "ib_pg_flush": &h.cleaners, "ib_io_wr": &h.cleaners} {
			if !strings.HasPrefix(string(name), prefix) {
				continue
			}
			if file, err := os.Open(filepath.Join(folder, "schedstat")); err == nil {
				*group = append(*group, file)
			}
		}
	}
	return h
}

func (h helpers) close() {
	for _, group := range []threads{h.purge, h.cleaners} {
		for _, file := range group {
			_ = file.Close() // it was only read
		}
	}
}

// cpu is the time that they have used so far.
func (t threads) cpu() (total time.Duration) {
	var line [64]byte
	for _, file := range t {
		// They last as long as the server, whose end the next statement reports.
		n, _ := file.ReadAt(line[:], 0)
		first, _, _ := bytes.Cut(line[:n], []byte(" "))
		nanoseconds, _ := strconv.ParseInt(string(first), 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// settle waits until they have been all but idle for a moment, or for at most a time.
func (t threads) settle(ctx context.Context, clock workload.Clock, most time.Duration) error {
	const moment = 100 * time.Millisecond
	for end := clock.Now() + most; clock.Now() < end; {
		before := t.cpu()
		if err := clock.SleepUntil(ctx, clock.Now()+moment); err != nil || t.cpu()-before < moment/50 {
			return err
		}
	}
	return nil
}

// diskWrites is the write operations of each of the machine's disks so far. A
// limit on IOPS counts them before the kernel merges any.
type diskWrites map[string]uint64

func readDiskWrites(ctx context.Context) diskWrites {
	writes := diskWrites{}
	counters, _ := disk.IOCountersWithContext(ctx) // without them a flush counts as one operation
	for name, c := range counters {
		writes[name] = c.WriteCount + c.MergedWriteCount
	}
	return writes
}

// since is the operations of the busiest disk, which on a quiet machine is the server's.
func (w diskWrites) since(before diskWrites) (most float64) {
	for name, count := range w {
		most = max(most, float64(count)-float64(before[name]))
	}
	return most
}
