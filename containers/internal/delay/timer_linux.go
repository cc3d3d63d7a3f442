package delay

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// timer sleeps on a timerfd. time.Sleep wakes up to a millisecond late, which
// is more than a data centre's whole round trip.
type timer struct {
	fd   int
	file *os.File
}

func newTimer() (timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return timer{}, err
	}
	return timer{fd, os.NewFile(uintptr(fd), "timer")}, nil
}

func (t timer) sleepUntil(due time.Time) error {
	wait := time.Until(due)
	if wait <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := t.file.Read(expirations[:])
	return err
}

func (t timer) close() { t.file.Close() }
