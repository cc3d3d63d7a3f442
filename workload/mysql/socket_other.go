//go:build !linux

package mysql

import "net"

// lean has nothing to save on this system.
func lean(conn net.Conn) (_ net.Conn, ask func(), err error) { return conn, func() {}, nil }
