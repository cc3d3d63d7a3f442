package scenarios

import (
	"slices"
	"strings"

	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/scenarios/routing"
)

// The ways in which shards get their hardware.
const (
	HardwareShared = "shared"
	HardwareEach   = "each"
)

// ShardsSpec spreads the tables over several servers.
type ShardsSpec struct {
	Count     int           `json:"count" required:"true" min:"1" max:"64" doc:"How many servers."`
	Partition Named[string] `json:"partition" required:"true" doc:"The column by which each table is divided. Rows with equal values share a shard, whatever their table."`
	Replicate []string      `json:"replicate,omitempty" doc:"The tables of which every shard holds all rows."`
	Copies    int           `json:"copies" default:"1" min:"1" max:"2" doc:"With 2, the next server also keeps a semi-synchronous copy of each shard."`
	Detector  bool          `json:"detector" default:"true" doc:"Whether deadlocks across shards are broken, or left to the lock timeout."`
	Hardware  string        `json:"hardware" default:"shared" enum:"shared,each" doc:"Whether the shards share the cores, memory and IOPS of 'server', or each gets as much."`
}

// Shards is the compiled ShardsSpec.
type Shards struct {
	Count    int
	Detector bool
	// Partition holds the column of each table that is not replicated.
	Partition map[string]string

	schema *routing.Schema
	routes map[*Statement]*routing.Route
}

// Of is the shard, from 0, of the rows whose partition column has that value.
func (s *Shards) Of(key Value) (int, error) {
	hash, err := s.schema.Hash(key)
	return routing.Place(hash, s.Count), err
}

// Route says where a statement runs. It is nil unless the statement is the job's find or in a step.
func (s *Shards) Route(statement *Statement) *routing.Route { return s.routes[statement] }

// OfShard returns a plan for a single server, which loads only that shard's rows.
func (p *Plan) OfShard(shard int) *Plan {
	part := *p
	part.Shards, part.Spec.Shards, part.Tables = nil, nil, slices.Clone(p.Tables)
	for i, whole := range p.Tables {
		column, partitioned := p.Shards.Partition[whole.Name]
		if !partitioned {
			continue
		}
		table, place := *whole, whole.place(column)
		table.Keep = func(n int64, row []Value) (bool, error) {
			// An AUTO_INCREMENT column that is left out gets the row's number.
			key := Value(int(n))
			if place >= 0 {
				key = row[place]
			}
			home, err := p.Shards.Of(key)
			if err != nil {
				return false, p.Errorf([]string{"tables", table.Name, "columns", column}, "in row %d: %v", n, err)
			}
			return home == shard, nil
		}
		part.Tables[i] = &table
	}
	return &part
}

// place is where a column stands in a generated row, or -1.
func (t *Table) place(column string) int {
	return slices.IndexFunc(t.Columns, func(name string) bool { return strings.EqualFold(name, column) })
}

// compileShards comes last, when every statement has its final text.
func (c *compiler) compileShards(spec ShardsSpec) *Shards {
	s := &Shards{Count: spec.Count, Detector: spec.Detector, Partition: map[string]string{}, schema: new(routing.Schema), routes: map[*Statement]*routing.Route{}}
	c.shardChoices(spec)
	if c.shardTables(s, spec); c.err != nil {
		return s
	}
	c.shardSetup(s)
	for _, t := range c.plan.Transactions {
		c.route(s, t.Steps, nil)
	}
	if c.plan.Job != nil {
		c.shardJob(s, c.plan.Job)
	}
	return s
}

// shardChoices refuses the choices that reach one server only.
func (c *compiler) shardChoices(spec ShardsSpec) {
	if spec.Copies > spec.Count {
		c.fail([]string{"shards", "copies"}, "a copy lies on another shard's server; raise shards.count to 2, or keep one copy")
	}
	if job := c.plan.Job; job != nil && job.FindOn != OnPrimary {
		c.fail([]string{"job", "find_on"}, "%s follows one server, and there are shards; set find_on to primary, or remove shards", job.FindOn)
	}
	if c.plan.HasReplica() {
		c.fail([]string{"job", "max_replica_lag"}, "a replica follows one server, and there are shards; remove either")
	}
	if c.plan.Analytics != nil {
		c.fail([]string{"analytics"}, "analytical queries do not run on shards; remove either")
	}
}

func (c *compiler) shardTables(s *Shards, spec ShardsSpec) {
	names := c.plan.Spec.Tables.Names()
	for _, entry := range spec.Partition {
		if s.Partition[entry.Name] = entry.Value; !slices.Contains(names, entry.Name) {
			c.fail([]string{"shards", "partition", entry.Name}, "there is no such table; %s", document.Suggest(entry.Name, names))
		} else if entry.Value == "" {
			c.fail([]string{"shards", "partition", entry.Name}, "want the name of a column")
		}
	}
	if len(spec.Partition) == 0 {
		c.fail([]string{"shards", "partition"}, "want at least one table and its column, as in `customers: id`")
	}
	for _, name := range spec.Replicate {
		if _, both := s.Partition[name]; both {
			c.fail([]string{"shards", "replicate"}, "%s is under partition too; keep it in one of them", name)
		} else if !slices.Contains(names, name) {
			c.fail([]string{"shards", "replicate"}, "there is no table %q; %s", name, document.Suggest(name, names))
		}
	}
	for _, t := range c.plan.Tables {
		column, partitioned := s.Partition[t.Name]
		path := []string{"shards", "partition", t.Name}
		if !partitioned && !slices.Contains(spec.Replicate, t.Name) {
			c.fail([]string{"shards"}, "the table %s has no place; give its column under partition, or list it under replicate", t.Name)
		}
		if c.err != nil {
			return
		}
		// A param can stand in a ddl only where a number could.
		if err := s.schema.Add(t.Name, strings.Join(t.DDL.Parts, "1"), column); err != nil {
			c.fail(path, "%s: %v", t.Name, err)
		} else if partitioned && t.Rows > 0 && t.place(column) < 0 && !s.schema.Counts(t.Name) {
			c.fail(path, "the loader must know each row's shard; give %s an expression under tables.%s.columns", column, t.Name)
		}
	}
	for _, t := range c.plan.Tables {
		if c.err == nil {
			if err := s.schema.CheckReferences(t.Name); err != nil {
				c.fail(t.DDL.Path, "%v", err)
			}
		}
	}
}

// shardSetup checks the statements that change rows: every shard runs all of setup.
func (c *compiler) shardSetup(s *Shards) {
	for _, statement := range c.plan.Setup {
		if !slices.Contains([]string{"INSERT", "REPLACE", "UPDATE", "DELETE"}, statement.Verb) {
			continue
		}
		if route, err := s.schema.Route(statement.sql(), nil); err != nil {
			c.refuseRoute(statement, err)
		} else if route.Obstacle != "" {
			c.fail(statement.Path, "every shard runs the setup, where %s; generate such rows under tables", route.Obstacle)
		}
	}
}

func (c *compiler) shardJob(s *Shards, job *Job) {
	find, batch, err := s.schema.Find(job.Find.sql(), VarKeys, VarKey)
	if s.routes[job.Find] = find; err != nil {
		c.refuseRoute(job.Find, err)
		return
	}
	if job.Workers *= s.Count; batch.Local {
		job.Group = func(key Value) int {
			shard, _ := s.Of(key) // a stored key has been placed before
			return shard
		}
	}
	for _, steps := range [][]*Step{job.Stage, job.Steps} {
		for step := range Walk(steps) {
			for _, b := range step.Let {
				batch.Redefine(b.Name)
			}
			if step.SQL != nil && step.SQL.Reads() {
				batch.Redefine(s.schema.Columns(step.SQL.sql(), batch)...)
			}
		}
	}
	c.route(s, slices.Concat(job.Stage, job.Steps), batch)
	c.route(s, slices.Concat(job.Before, job.After), nil)
}

func (c *compiler) route(s *Shards, steps []*Step, batch *routing.Batch) {
	for step := range Walk(steps) {
		statements := []*Statement{step.SQL}
		for _, statement := range statements {
			var err error
			switch {
			case statement == nil:
			case statement.Verb == "CALL":
				s.routes[statement], err = batch.Call()
			default:
				s.routes[statement], err = s.schema.Route(statement.sql(), batch)
			}
			if err != nil {
				c.refuseRoute(statement, err)
			}
		}
	}
}

func (c *compiler) refuseRoute(statement *Statement, err error) {
	c.fail(statement.Path, "cannot run on shards: %v", err)
}

func (s *Statement) sql() routing.SQL { return routing.SQL{Parts: s.Parts, Names: s.Names} }
