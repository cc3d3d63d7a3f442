package mysql

import (
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// Inspect is the workload.Inspector for this package's connections.
func Inspect(on workload.Conn, s *scenarios.Statement, args []scenarios.Value) error {
	return inspect(on, s, args)
}
