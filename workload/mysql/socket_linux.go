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

	// asking means that the next Write is a request, and a Read of its reply will follow.
	asking bool
	// request is what that Write has left to the Read.
	request  []byte
	exchange func(fd uintptr) (done bool)
}

// longestRequest is the most that is worth a copy.
const longestRequest = 4096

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

// lean takes over a TCP or Unix connection, or closes it and fails. Calling ask
// before a request that will be answered spares a system call.
func lean(conn net.Conn) (_ net.Conn, ask func(), err error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	s := &socket{Conn: conn, raw: raw, reads: newTransfer(unix.SYS_READ), writes: newTransfer(unix.SYS_WRITE)}
	s.exchange = s.sendOrReceive
	// A Unix socket wakes us when its peer takes the request. Over TCP, a peer
	// that had half closed the connection earlier would never wake us.
	_, wakes := conn.(*net.UnixConn)
	return s, func() { s.asking = wakes }, nil
}

// sendOrReceive sends the request from within the Read. The poller then cannot
// miss the reply, so there is no need to try for it before waiting.
func (s *socket) sendOrReceive(fd uintptr) (done bool) {
	if len(s.request) == 0 {
		return s.reads.try(fd)
	}
	t := s.writes
	t.data = s.request
	if t.try(fd); t.failure == 0 {
		s.request = s.request[:copy(s.request, s.request[t.moved:])]
	}
	return len(s.request) > 0
}

func (s *socket) Read(into []byte) (int, error) {
	t := s.reads
	t.data = into
	switch err := s.raw.Read(s.exchange); {
	case err != nil:
		return 0, err
	case len(s.request) > 0:
		if _, err := s.Write(nil); err != nil {
			return 0, err
		}
		return s.Read(into)
	case t.failure != 0:
		return 0, os.NewSyscallError("read", t.failure)
	case t.moved == 0 && len(into) > 0:
		return 0, io.EOF
	}
	return t.moved, nil
}

func (s *socket) Write(data []byte) (int, error) {
	holds := s.asking && len(data) <= longestRequest
	_, err := s.send(s.request)
	s.asking, s.request = false, s.request[:0]
	switch {
	case err != nil:
		return 0, err
	case holds:
		s.request = append(s.request, data...)
		return len(data), nil
	}
	return s.send(data)
}

func (s *socket) send(data []byte) (sent int, err error) {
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
