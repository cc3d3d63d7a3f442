package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/internal/variables"
)

// position is a place in the source's binary log.
type position struct {
	file   string
	offset int64
}

func newPosition(file, offset string) position {
	n, _ := strconv.ParseInt(offset, 10, 64) // the server's own number, or empty for none
	return position{file, n}
}

func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(len(p.file), len(q.file)), cmp.Compare(p.file, q.file), cmp.Compare(p.offset, q.offset)) < 0
}

// written is the end of the source's binary log.
func (r *Replica) written(ctx context.Context) (p position, err error) {
	err = variables.Rows(ctx, r.source, r.sourceStatus, func(row []string) { p = newPosition(row[0], row[1]) })
	if err == nil && p.file == "" {
		err = containers.ShapeError{Reason: "a replica needs the binary log; remove the setting that turns log_bin off"}
	}
	return p, err
}

// applied is the end of what the replica has committed. It fails if replication has.
func (r *Replica) applied(ctx context.Context) (position, error) {
	status, err := variables.Record(ctx, r.db, "SHOW REPLICA STATUS")
	if err != nil {
		return position{}, errors.Join(r.Err(), err)
	}
	if failure := cmp.Or(status["last_sql_error"], status["last_io_error"]); failure != "" {
		return position{}, fmt.Errorf("replication stopped: %s", failure)
	}
	if r.Facts().MariaDB {
		return newPosition(status["relay_master_log_file"], status["exec_master_log_pos"]), nil
	}
	// With several appliers the status moves only at checkpoints, 300 ms apart.
	// They commit in the source's order, so the furthest of them is the truth.
	p := newPosition(status["relay_source_log_file"], status["exec_source_log_pos"])
	err = variables.Rows(ctx, r.db, "SELECT Master_log_name, Master_log_pos FROM mysql.slave_worker_info", func(row []string) {
		if q := newPosition(row[0], row[1]); p.before(q) {
			p = q
		}
	})
	return p, err
}
