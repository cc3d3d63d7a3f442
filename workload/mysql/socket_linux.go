package mysql

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a connection that costs a third less CPU a round trip than the net
// package's, for two reasons. Its reads and writes cannot block, so they do not
// go through the scheduler, which would wake its monitor thread for each. And
// the runtime's poller watches it through an epoll of its own that asks only for
// replies: directly, it would also wake whenever the server took a request.
type socket struct {
	// Conn is closed, and gives only the addresses.
	net.Conn
	// fd is used only inside raw's callbacks, for which closing replies waits.
	fd      int
	replies *os.File
	raw     syscall.RawConn
	close   func() error

	writeDeadline time.Time
	// A read in progress. Its callback is made once, to spare an allocation each time.
	into    []byte
	got     int
	failure syscall.Errno
	tryRead func(uintptr) bool
}

// lean takes over a TCP or Unix connection, or closes it and fails.
func lean(conn net.Conn) (net.Conn, error) {
	defer conn.Close()
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn}
	if failure := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); failure != nil || err != nil {
		return nil, errors.Join(failure, err)
	}
	if s.replies, err = watchReplies(s.fd); err == nil {
		s.raw, err = s.replies.SyscallConn()
	}
	if err != nil {
		unix.Close(s.fd)
		return nil, err
	}
	s.tryRead = func(uintptr) bool {
		s.got, s.failure = s.transfer(unix.SYS_READ, s.into)
		return s.failure != unix.EAGAIN
	}
	s.close = sync.OnceValue(func() error {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR) // It ends a write that waits; the peer may have gone already.
		return errors.Join(s.replies.Close(), unix.Close(s.fd))
	})
	return s, nil
}

// watchReplies returns a file that is readable whenever the socket is.
func watchReplies(socket int) (*os.File, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := errors.Join(unix.SetNonblock(fd, true), unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN})); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	return os.NewFile(uintptr(fd), "replies"), nil
}

func (s *socket) transfer(call uintptr, data []byte) (int, syscall.Errno) {
	n, _, failure := unix.RawSyscall(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	return int(n), failure
}

func (s *socket) Read(into []byte) (int, error) {
	s.into = into
	switch err := s.raw.Read(s.tryRead); {
	case err != nil:
		return 0, err
	case s.failure != 0:
		return 0, os.NewSyscallError("read", s.failure)
	case s.got == 0 && len(into) > 0:
		return 0, io.EOF
	}
	return s.got, nil
}

func (s *socket) Write(data []byte) (sent int, err error) {
	if closed := s.raw.Control(func(uintptr) {
		for sent < len(data) && err == nil {
			switch n, failure := s.transfer(unix.SYS_WRITE, data[sent:]); failure {
			case 0:
				sent += n
			case unix.EAGAIN:
				err = s.awaitRoom()
			default:
				err = os.NewSyscallError("write", failure)
			}
		}
	}); closed != nil {
		return 0, closed
	}
	return sent, err
}

// awaitRoom holds a thread, but only statements larger than the socket's buffer come here.
func (s *socket) awaitRoom() error {
	patience := -1
	if !s.writeDeadline.IsZero() {
		patience = int(max(0, time.Until(s.writeDeadline).Milliseconds()))
	}
	switch ready, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}, patience); {
	case ready == 0:
		return os.ErrDeadlineExceeded
	case err != nil && !errors.Is(err, unix.EINTR):
		return os.NewSyscallError("poll", err)
	}
	return nil
}

func (s *socket) Close() error { return s.close() }

func (s *socket) SetReadDeadline(t time.Time) error { return s.replies.SetReadDeadline(t) }

// SetWriteDeadline applies from the next write, and like writes is for one goroutine at a time.
func (s *socket) SetWriteDeadline(t time.Time) error {
	s.writeDeadline = t
	return nil
}

func (s *socket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}
