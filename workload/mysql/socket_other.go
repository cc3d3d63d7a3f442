//go:build !linux

package mysql

import "net"

// lean has nothing to save on this system.
func lean(conn net.Conn) (net.Conn, error) { return conn, nil }
