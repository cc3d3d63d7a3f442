package predict

import (
	"context"
	"errors"
	"slices"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim/predict/engine"
	"github.com/contend-lab/contend/sim/predict/locktable"
	"github.com/contend-lab/contend/workload"
)

// conn is a session of the modelled server.
type conn struct {
	*server
	life context.Context
	held locktable.Transaction
	// variables holds the latest value of each argument, by slot.
	variables []scenarios.Value
	first     []scenarios.Value
	transaction
}

// transaction is the state that ends with a commit or a rollback.
type transaction struct {
	// kind is nil between transactions.
	kind  *frame
	inJob bool
	batch *workload.Batch
	// key says which pages its statements need, once keyed.
	key   int64
	keyed bool
	// undo is the CPU time that its changes took, and missed the pages that it read from disk.
	undo   float64
	missed int
}

func newConn(life context.Context, s *server) *conn {
	return &conn{server: s, life: life, variables: make([]scenarios.Value, len(s.slots))}
}

func (c *conn) broken() error {
	if c.life.Err() == nil {
		return nil
	}
	return &workload.ServerError{Kind: workload.Disconnected, Message: "still running when the lab stopped waiting"}
}

// SetIsolation does nothing: the locks were calibrated under the plan's levels.
func (c *conn) SetIsolation(scenarios.Isolation) error { return nil }

func (c *conn) Scan(*scenarios.Statement, []scenarios.Value, func([]scenarios.Value)) ([]string, error) {
	return nil, errors.New("the model holds no rows to scan")
}

func (c *conn) Close() error {
	c.end()
	return nil
}

func (c *conn) end() {
	c.locks.Release(&c.held)
	c.transaction = transaction{}
}

func (c *conn) size() float64 {
	if c.batch == nil {
		return 0
	}
	return float64(len(c.batch.Rows))
}

func (c *conn) factor() float64 {
	if c.inJob {
		return c.JobCPU
	}
	return c.trafficFactor()
}

// arrive and leave enclose the time that an exchange spends in the server.
func (c *conn) arrive() {
	c.changeActive(1)
	c.dispatch()
}

func (c *conn) leave(wait float64) {
	c.changeActive(-1)
	c.Pause(duration(wait) + c.roundTrip)
}

func (c *conn) Begin(name string) error {
	c.kind = c.frame(name)
	if !slices.ContainsFunc(c.plan.Transactions, func(t *scenarios.Transaction) bool { return t.Name == name }) {
		c.inJob = true
		if name == "job" || name == "job.stage" {
			c.batch = c.batches[c.Current()]
		}
	}
	c.arrive()
	c.cpu.Use(duration(c.kind.begin.CPU.draw(c.random, 0) * c.factor()))
	c.leave(c.kind.begin.Wait.draw(c.random, 0))
	return c.broken()
}

func (c *conn) Commit() error {
	if err := c.broken(); err != nil {
		return err
	}
	c.arrive()
	wait := c.kind.begin.Wait.draw(c.random, 0)
	if c.held.Changed > 0 {
		c.flush()
	} else {
		c.cpu.Use(duration(c.kind.release.CPU.draw(c.random, c.size()) * c.factor()))
	}
	c.end()
	c.leave(wait)
	return nil
}

// flush makes the changes durable. A group pays once for flushing each log, and
// its leader writes every member's rows, so a large commit holds up small ones.
func (c *conn) flush() {
	begin, commit := c.kind.begin, c.kind.commit
	factor, stages := c.factor()*commit.CPU.luck(c.random), float64(len(c.logs))
	exchange := min(exchangeCPU(begin), commit.CPU.Fixed)
	c.cpu.Use(duration(exchange * factor))
	luck := commit.Wait.luck(c.random)
	load := engine.Load{
		Work: max(commit.CPU.Mean(c.size())-exchange-c.flushCPU, 0) * factor / stages,
		Wait: max(commit.Wait.Mean(c.size())-begin.Wait.Fixed, 0) / stages,
	}
	for _, log := range c.logs {
		log.Join(load, func(all engine.Load) {
			c.cpu.Use(duration(all.Work + c.flushCPU*factor/stages))
			c.Pause(c.writes.admit(c.Now(), 1) + duration(all.Wait*luck))
			c.dispatch()
		})
	}
	// A page that came from disk and was changed goes back, through the doublewrite buffer.
	c.writes.admit(c.Now(), 2*float64(c.missed))
}

func (c *conn) Rollback() error {
	if c.kind != nil {
		c.arrive()
		c.cpu.Use(duration(c.kind.begin.CPU.Fixed + c.undo))
		wait := c.kind.begin.Wait.draw(c.random, 0)
		c.end()
		c.leave(wait)
	}
	return c.broken()
}

func (c *conn) Exec(sql *scenarios.Statement, args []scenarios.Value) (workload.Reply, error) {
	if err := c.broken(); err != nil {
		return workload.Reply{}, err
	}
	s := c.statements[sql]
	if s.unseen {
		c.warn("Step %s never ran in the calibration, so here it costs nothing and locks nothing.", sql.Label)
	}
	for i, slot := range s.slots {
		c.variables[slot] = args[i]
	}
	if s.key >= 0 && (!c.keyed || s.loops) {
		c.key, c.keyed = Ordinal(args[s.key]), true
	}
	pick, size := c.random.IntN(len(s.Samples)), 0.0
	rows := s.Samples[pick].Rows
	if s.Batched {
		size = c.size()
		rows *= size
	}
	reply := workload.Reply{Columns: s.columns, First: c.firstRow(s, pick, args), Rows: int64(rows + 0.5)}

	autocommit := c.kind == nil
	cpu := s.CPU.draw(c.random, size) * s.scale * c.factor()
	c.arrive()
	err := c.work(s, s.samples[pick], cpu)
	if err == nil && s.writes && (reply.Rows > 0 || sql.ReturnsRows()) {
		c.held.Changed += max(reply.Rows, 1)
		c.undo += cpu
	}
	if autocommit {
		if c.held.Changed > 0 {
			c.kind = c.frame(s.unit)
			c.flush()
		}
		c.end()
	} else if errors.Is(err, errDeadlock) {
		c.cpu.Use(duration(c.undo))
		c.undo = 0
		c.locks.Release(&c.held)
	}
	c.leave(s.Wait.draw(c.random, size) * s.scale)
	return reply, err
}

// firstRow is a sampled row, with identifiers that follow from the statement's key.
func (c *conn) firstRow(s *statement, pick int, args []scenarios.Value) []scenarios.Value {
	sampled := s.Samples[pick].First
	if sampled == nil {
		return nil
	}
	c.first = append(c.first[:0], sampled...)
	for i, column := range s.Columns {
		if column.Span > 0 && sampled[i] != nil {
			cause := c.random.Int64()
			if s.key >= 0 {
				cause = Ordinal(args[s.key])
			}
			c.first[i] = column.spread(cause, c.growth)
		}
	}
	return c.first
}
