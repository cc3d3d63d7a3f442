package owned_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
)

// BenchmarkRestore times what passes between two trials: a start on a fresh copy, and a close.
func BenchmarkRestore(b *testing.B) {
	for _, megabytes := range []int{0, 1024} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			backend := servertest.Backend(b)
			data := containers.Dataset{
				Key: b.Name(), Bytes: int64(megabytes) << 20,
				Fill: func(_ context.Context, server containers.Server) error {
					db := servertest.Open(b, server.Direct())
					defer db.Close()
					// Two rows fill a page.
					servertest.Exec(b, db, "CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, pad VARBINARY(7500))",
						"INSERT INTO t (pad) VALUES (REPEAT(RANDOM_BYTES(750), 10))")
					for rows := 1; rows < megabytes*128; rows *= 2 {
						servertest.Exec(b, db, fmt.Sprintf("INSERT INTO t SELECT id + %d, REPEAT(RANDOM_BYTES(750), 10) FROM t", rows))
					}
					return nil
				},
			}
			restore := func() {
				server, err := backend.Start(b.Context(), containers.Shape{}, data)
				if err == nil {
					err = server.Close()
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			restore()
			for b.Loop() {
				restore()
			}
		})
	}
}

// BenchmarkRoundTrip shows how near an added round trip comes to what was asked for.
func BenchmarkRoundTrip(b *testing.B) {
	server, err := servertest.Backend(b).Start(b.Context(), containers.Shape{RoundTrip: 500 * time.Microsecond}, containers.Dataset{})
	if err != nil {
		b.Fatal(err)
	}
	for name, endpoint := range map[string]containers.Endpoint{"direct": server.Direct(), "500us": server.Endpoint()} {
		b.Run(name, func(b *testing.B) {
			db := servertest.Open(b, endpoint)
			for b.Loop() {
				servertest.Exec(b, db, "DO 1")
			}
		})
	}
}
