package mysql

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// pair returns a lean connection and its peer.
func pair(t *testing.T, network string) (ours net.Conn, ask func(), theirs net.Conn) {
	t.Helper()
	listener, err := net.Listen(network, map[string]string{"tcp": "127.0.0.1:0", "unix": "@contend-" + rand.Text()}[network])
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if ours, err = net.Dial(network, listener.Addr().String()); err == nil {
		ours, ask, err = lean(ours)
	}
	if err == nil {
		theirs, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ours.Close(); theirs.Close() })
	return ours, ask, theirs
}

func eachNetwork(t *testing.T, test func(t *testing.T, network string)) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) { test(t, network) })
	}
}

// flood is more than the buffers of a connection hold.
const flood = 32 << 20

func TestSocketCarriesRoundTripsAndFloodsToTheEnd(t *testing.T) {
	eachNetwork(t, func(t *testing.T, network string) {
		ours, ask, theirs := pair(t, network)
		const trips = 2000
		go func() {
			defer theirs.Close()
			_, _ = io.CopyN(theirs, struct{ io.Reader }{theirs}, trips)
			all := make([]byte, flood)
			_, _ = io.ReadFull(theirs, all)
			_, _ = theirs.Write(all)
		}()
		for i := range trips {
			data := []byte{byte(i)}
			if i%3 > 0 {
				ask()
			}
			_, _ = ours.Write(data)
			data[0]++ // The driver has one buffer for both directions.
			if _, err := ours.Read(data); err != nil || data[0] != byte(i) {
				t.Fatalf("trip %d: got %v, %v", i, data, err)
			}
		}
		sent := bytes.Repeat([]byte("seven.."), flood/7+1)[:flood]
		ask()
		for _, part := range [][]byte{sent[:5], sent[5:]} {
			if n, err := ours.Write(part); n != len(part) || err != nil {
				t.Fatalf("wrote %d: %v", n, err)
			}
		}
		if got, err := io.ReadAll(ours); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("got %d bytes back: %v", len(got), err)
		}
	})
}

func TestSocketNoticesAPeerThatLeftWhileItWasIdle(t *testing.T) {
	// A proxy passes on the end of the server's side, and goes on reading.
	likeAProxy := func(c net.Conn) error {
		go func() { _, _ = io.Copy(io.Discard, c) }()
		return c.(interface{ CloseWrite() error }).CloseWrite()
	}
	eachNetwork(t, func(t *testing.T, network string) {
		for name, leave := range map[string]func(net.Conn) error{"closed": net.Conn.Close, "half closed": likeAProxy} {
			ours, ask, theirs := pair(t, network)
			if err := leave(theirs); err != nil {
				t.Fatal(err)
			}
			time.Sleep(20 * time.Millisecond) // The poller takes the event.
			_ = ours.SetDeadline(time.Now().Add(10 * time.Second))
			ask()
			_, err := ours.Write([]byte{1})
			if err == nil {
				_, err = ours.Read([]byte{0})
			}
			if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestSocketStopsWaitingWhenClosedOrAtADeadline(t *testing.T) {
	for name, wait := range map[string]func(net.Conn, []byte) (int, error){"read": net.Conn.Read, "write": net.Conn.Write} {
		ours, _, _ := pair(t, "tcp")
		time.AfterFunc(20*time.Millisecond, func() { ours.Close() })
		if _, err := wait(ours, make([]byte, flood)); err == nil {
			t.Errorf("a %s outlived its socket", name)
		}
		late, _, _ := pair(t, "tcp")
		_ = late.SetDeadline(time.Now().Add(20 * time.Millisecond))
		if _, err := wait(late, make([]byte, flood)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a %s past its deadline gave %v", name, err)
		}
	}
}
