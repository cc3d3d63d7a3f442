package sim

import (
	"context"
	"fmt"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/replica"
	"github.com/contend-lab/contend/workload/mysql"
	"github.com/contend-lab/contend/workload/shard"
)

// copyDatabase holds, on each server, the copy of the shard before it.
const copyDatabase = "contend_copy"

// copyOf is a server as seen through its copy's database.
type copyOf struct{ containers.Server }

func copyOn(server containers.Server) containers.Server { return copyOf{server} }

func (c copyOf) Direct() containers.Endpoint {
	endpoint, _ := c.Server.Direct().With(func(config *mysqldriver.Config) { config.DBName = copyDatabase }) // the backend made the DSN
	return endpoint
}

func fillCopy(ctx context.Context, server containers.Server, data containers.Dataset) error {
	if data.Parent == nil {
		if err := execute(ctx, server.Direct(), "CREATE DATABASE "+copyDatabase+" CHARACTER SET utf8mb4", "USE "+copyDatabase, shard.CreateLog); err != nil {
			return err
		}
	}
	return data.Fill(ctx, copyOn(server))
}

// startCopies joins the servers in a ring, in which each applies the binary log
// of the one before. A commit then returns only when the next server has it.
func (c *cluster) startCopies(ctx context.Context) error {
	if c.servers[0].Facts().Port == 0 {
		return c.plan.Errorf([]string{"shards", "copies"}, "copies need servers on this machine's own kernel; use --backend local")
	}
	config, err := c.servers[0].Direct().Config()
	if err != nil {
		return err
	}
	for i, source := range c.servers {
		next := c.servers[(i+1)%len(c.servers)]
		err := execute(ctx, next.Direct(),
			"INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'", "INSTALL PLUGIN rpl_semi_sync_replica SONAME 'semisync_replica.so'",
			"SET GLOBAL rpl_semi_sync_replica_enabled = ON",
			fmt.Sprintf("CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = ((%s, %s))", mysql.QuoteName(config.DBName), copyDatabase))
		if err != nil {
			return err
		}
		copied, err := replica.Follow(ctx, next, source)
		if err != nil {
			return err
		}
		c.copies = append(c.copies, copied)
	}
	// After its timeout a source would go on without the copy, in silence.
	return eachOf(ctx, len(c.servers), func(ctx context.Context, i int) error {
		return execute(ctx, c.servers[i].Direct(), "SET GLOBAL rpl_semi_sync_source_timeout = 86400000, GLOBAL rpl_semi_sync_source_enabled = ON")
	})
}
