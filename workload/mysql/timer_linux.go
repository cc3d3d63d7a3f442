package mysql

import (
	"context"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timers sleeps on timerfds through Go's network poller. The runtime's own
// timers wake about half a millisecond late, longer than a point select takes.
type timers struct {
	mu   sync.Mutex
	idle []*timer
}

type timer struct {
	file *os.File
	raw  syscall.RawConn
}

func (ts *timers) get() (*timer, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if last := len(ts.idle) - 1; last >= 0 {
		t := ts.idle[last]
		ts.idle = ts.idle[:last]
		return t, nil
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	t := &timer{file: os.NewFile(uintptr(fd), "timer")}
	t.raw, err = t.file.SyscallConn()
	return t, err
}

// sleep may return early; the caller checks the clock.
func (ts *timers) sleep(ctx context.Context, d time.Duration) error {
	t, err := ts.get()
	if err != nil {
		return err
	}
	disarm := context.AfterFunc(ctx, func() { _ = t.file.Close() })
	// Arming the timer also clears it, so it is never read: the first call arms
	// it and asks to wait, and the second is the wake-up.
	armed := false
	var failure error
	err = t.raw.Read(func(fd uintptr) bool {
		if armed {
			return true
		}
		armed = true
		failure = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
		return failure != nil
	})
	if !disarm() {
		return ctx.Err()
	}
	ts.mu.Lock()
	ts.idle = append(ts.idle, t)
	ts.mu.Unlock()
	if failure != nil {
		return os.NewSyscallError("timerfd_settime", failure)
	}
	return err
}

func (ts *timers) close() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.idle {
		_ = t.file.Close()
	}
	ts.idle = nil
}
