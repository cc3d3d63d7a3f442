package mysql

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a connection that costs a third less CPU a round trip than the net
// package's. Its reads and writes cannot block, so it does not announce them to
// the scheduler, which would wake its monitor thread for each.
type socket struct {
	net.Conn
	raw           syscall.RawConn
	reads, writes *transfer
}

// transfer is one direction's system call. Its callback is made once, to spare
// an allocation each time.
type transfer struct {
	data    []byte
	moved   int
	failure syscall.Errno
	try     func(fd uintptr) (done bool)
}

func newTransfer(call uintptr) *transfer {
	t := new(transfer)
	t.try = func(fd uintptr) bool {
		n, _, failure := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)))
		t.moved, t.failure = int(n), failure
		return failure != unix.EAGAIN
	}
	return t
}

// lean takes over a TCP or Unix connection, or closes it and fails.
func lean(conn net.Conn) (net.Conn, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &socket{conn, raw, newTransfer(unix.SYS_READ), newTransfer(unix.SYS_WRITE)}, nil
}

func (s *socket) Read(into []byte) (int, error) {
	t := s.reads
	t.data = into
	switch err := s.raw.Read(t.try); {
	case err != nil:
		return 0, err
	case t.failure != 0:
		return 0, os.NewSyscallError("read", t.failure)
	case t.moved == 0 && len(into) > 0:
		return 0, io.EOF
	}
	return t.moved, nil
}

func (s *socket) Write(data []byte) (sent int, err error) {
	for t := s.writes; sent < len(data); sent += t.moved {
		t.data = data[sent:]
		if err := s.raw.Write(t.try); err != nil {
			return sent, err
		}
		if t.failure != 0 {
			return sent, os.NewSyscallError("write", t.failure)
		}
	}
	return sent, nil
}
