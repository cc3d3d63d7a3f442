package timer

import (
	"context"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Pool sleeps on timerfds through Go's network poller. The runtime's own
// timers wake about half a millisecond late, longer than a point select takes.
type Pool struct {
	mu   sync.Mutex
	idle []*timer
}

type timer struct {
	file *os.File
	raw  syscall.RawConn
}

func (p *Pool) get() (*timer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		t := p.idle[last]
		p.idle = p.idle[:last]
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
func (p *Pool) sleep(ctx context.Context, d time.Duration) error {
	t, err := p.get()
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
	p.mu.Lock()
	p.idle = append(p.idle, t)
	p.mu.Unlock()
	if failure != nil {
		return os.NewSyscallError("timerfd_settime", failure)
	}
	return err
}

// Close frees the timers that are not in use.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.idle {
		_ = t.file.Close()
	}
	p.idle = nil
}
