package mysql

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// pair returns a lean connection and its peer.
func pair(t *testing.T) (ours, theirs net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if ours, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		ours, err = lean(ours)
	}
	if err == nil {
		theirs, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ours.Close(); theirs.Close() })
	return ours, theirs
}

// flood is more than the buffers of a connection hold.
const flood = 32 << 20

func TestSocketCarriesRoundTripsAndFloodsToTheEnd(t *testing.T) {
	ours, theirs := pair(t)
	const trips = 2000
	go func() {
		defer theirs.Close()
		_, _ = io.CopyN(theirs, struct{ io.Reader }{theirs}, trips)
		all := make([]byte, flood)
		_, _ = io.ReadFull(theirs, all)
		_, _ = theirs.Write(all)
	}()
	for i := range trips {
		reply := []byte{0}
		_, _ = ours.Write([]byte{byte(i)})
		if _, err := ours.Read(reply); err != nil || reply[0] != byte(i) {
			t.Fatalf("trip %d: got %v, %v", i, reply, err)
		}
	}
	sent := bytes.Repeat([]byte("seven.."), flood/7+1)[:flood]
	if n, err := ours.Write(sent); n != flood || err != nil {
		t.Fatalf("wrote %d: %v", n, err)
	}
	if got, err := io.ReadAll(ours); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes back: %v", len(got), err)
	}
}

func TestSocketStopsWaitingWhenClosedOrAtADeadline(t *testing.T) {
	for name, wait := range map[string]func(net.Conn, []byte) (int, error){"read": net.Conn.Read, "write": net.Conn.Write} {
		ours, _ := pair(t)
		time.AfterFunc(20*time.Millisecond, func() { ours.Close() })
		if _, err := wait(ours, make([]byte, flood)); err == nil {
			t.Errorf("a %s outlived its socket", name)
		}
		late, _ := pair(t)
		_ = late.SetDeadline(time.Now().Add(20 * time.Millisecond))
		if _, err := wait(late, make([]byte, flood)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a %s past its deadline gave %v", name, err)
		}
	}
}
