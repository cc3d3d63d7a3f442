// Package replica makes one server follow another, and measures how far behind it is.
package replica

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/contend-lab/contend/containers"
)

// Replica is a server that applies its source's binary log.
type Replica struct {
	containers.Server
	source, db *sql.DB
	// sourceStatus is the statement that gives the source's position.
	sourceStatus string
}

// Start starts a replica of a source whose Shape had Source set, and which still
// holds exactly the data. It has the source's shape, but runs on the lab's cores.
func Start(ctx context.Context, backend containers.Backend, source containers.Server, shape containers.Shape, data containers.Dataset) (*Replica, error) {
	if source.Facts().Port == 0 {
		return nil, containers.ShapeError{Reason: "a replica needs two servers that contend starts on this machine's own kernel; leave out --dsn, or use --backend local"}
	}
	// Source stays set: a container without a port has no network, and could not reach its source.
	shape.Source, shape.Beside, shape.Settings = true, true, maps.Clone(shape.Settings)
	if shape.Settings == nil {
		shape.Settings = map[string]string{}
	}
	shape.Settings["server_id"] = "4000000000"
	server, err := backend.Start(ctx, shape, data)
	if err != nil {
		return nil, err
	}
	return Follow(ctx, server, source)
}

// Follow makes a running server the replica of a source. If it cannot, it closes the server.
func Follow(ctx context.Context, server, source containers.Server) (*Replica, error) {
	r := &Replica{Server: server}
	if err := r.follow(ctx, source); err != nil {
		return nil, errors.Join(fmt.Errorf("start replication: %w", err), r.Close())
	}
	return r, nil
}

func (r *Replica) follow(ctx context.Context, source containers.Server) (err error) {
	if r.source, err = source.Direct().Open(); err != nil {
		return err
	}
	if r.db, err = r.Direct().Open(); err != nil {
		return err
	}
	// A password of the replication's own may have 32 characters, and this has 26.
	password, mariaDB := rand.Text(), source.Facts().MariaDB
	for _, statement := range []string{"CREATE USER replica@'127.0.0.1' IDENTIFIED BY '" + password + "'", "GRANT REPLICATION SLAVE ON *.* TO replica@'127.0.0.1'"} {
		if _, err := r.source.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	r.sourceStatus = "SHOW BINARY LOG STATUS"
	if version := source.Facts().Version; mariaDB || version[:3] == "8.0" {
		r.sourceStatus = "SHOW MASTER STATUS"
	}
	from, err := r.written(ctx)
	if err != nil {
		return err
	}
	change := `CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1, SOURCE_SSL = 0, SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d,
		SOURCE_USER = 'replica', SOURCE_PASSWORD = '%s', SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d`
	if mariaDB {
		change = `CHANGE MASTER TO MASTER_USE_GTID = no, MASTER_HOST = '127.0.0.1', MASTER_PORT = %d,
			MASTER_USER = 'replica', MASTER_PASSWORD = '%s', MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %d`
	}
	for _, statement := range []string{fmt.Sprintf(change, source.Facts().Port, password, from.file, from.offset), "START REPLICA"} {
		if _, err := r.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	// One change must make the whole way before the replica counts as following.
	if _, err := r.source.ExecContext(ctx, "DROP USER IF EXISTS nobody@nowhere"); err != nil {
		return err
	}
	return r.CatchUp(ctx)
}

// CatchUp returns once the replica has applied all that the source has now.
func (r *Replica) CatchUp(ctx context.Context) error {
	goal, err := r.written(ctx)
	for pause := time.Millisecond; err == nil; pause = min(2*pause, 20*time.Millisecond) {
		var at position
		if at, err = r.applied(ctx); err != nil || !at.before(goal) {
			break
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	return err
}

// Close stops the replica, and leaves the source running.
func (r *Replica) Close() error {
	for _, db := range []*sql.DB{r.source, r.db} {
		if db != nil {
			db.Close()
		}
	}
	return r.Server.Close()
}
