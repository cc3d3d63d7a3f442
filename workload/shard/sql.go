package shard

import (
	"context"
	"fmt"
	"strconv"

	"github.com/contend-lab/contend/results/deadlock"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/workload"
)

const (
	// LogTable is the decision log, of which each shard has one.
	LogTable = "_contend_decisions"
	// CreateLog makes it.
	CreateLog = "CREATE TABLE " + LogTable + " (id VARBINARY(64) PRIMARY KEY)"
	// xidFormat tells the router's XA transactions from any other's.
	xidFormat = 0xC0DE
)

// MySQL is a shard that is reached through an environment of its own.
func MySQL(env workload.Env) Server { return sqlServer{env} }

type sqlServer struct{ env workload.Env }

// sqlSession speaks XA on a plain connection.
type sqlSession struct {
	workload.Conn
	id int
	// name is the kind of its last transaction, by which lock forensics know a holder.
	name string
	// active means that a branch has been joined and has not been ended.
	active bool
}

func (s sqlServer) Open(ctx context.Context) (Session, error) {
	conn, err := s.env.Connect(ctx)
	if err != nil {
		return nil, err
	}
	session := &sqlSession{Conn: conn, name: "shards"}
	if err := session.send("connect", "SELECT CONNECTION_ID()", func(row []scenarios.Value) { session.id, _ = row[0].(int) }); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return session, nil
}

// send runs a statement as text. Each :name takes the next argument.
func (s *sqlSession) send(label, sql string, each func([]scenarios.Value), args ...scenarios.Value) error {
	statement, err := scenarios.ParseStatement(label, sql)
	if err == nil {
		_, err = s.Scan(statement, args, each)
	}
	return err
}

func (s *sqlSession) xa(step, verb string, b Branch, option string) error {
	return s.send(s.name+"."+step, fmt.Sprintf("XA %s :transaction, :branch, %d %s", verb, xidFormat, option), nil, b.Transaction, fmt.Sprint(b.Decider, " ", b.Shard))
}

func (s *sqlSession) ID() int { return s.id }

func (s *sqlSession) Begin(name string) error {
	s.name = name
	return s.Conn.Begin(name)
}

func (s *sqlSession) Join(name string, b Branch) error {
	s.name = name
	err := s.xa("begin", "START", b, "")
	s.active = err == nil
	return err
}

func (s *sqlSession) Prepare(b Branch) error {
	s.active = false
	if err := s.xa("prepare", "END", b, ""); err != nil {
		return err
	}
	return s.xa("prepare", "PREPARE", b, "")
}

func (s *sqlSession) Finish(b Branch, commit bool) error {
	option := ""
	if s.active {
		s.active, option = false, "ONE PHASE"
		// After a deadlock XA END fails, and XA ROLLBACK is still needed.
		if err := s.xa("finish", "END", b, ""); err != nil && commit {
			return err
		}
	}
	if commit {
		return s.xa("finish", "COMMIT", b, option)
	}
	return s.xa("finish", "ROLLBACK", b, "")
}

func (s *sqlSession) Decide(transaction string) error {
	return s.send(s.name+".decide", "INSERT INTO "+LogTable+" VALUES (:id)", nil, transaction)
}

func (s *sqlSession) Decided(transaction string) (found bool, err error) {
	err = s.send("shards.recover", "SELECT 1 FROM "+LogTable+" WHERE id = :id FOR SHARE", func([]scenarios.Value) { found = true }, transaction)
	return found, err
}

func (s *sqlSession) Forget(transactions []string) error {
	// At a stricter level it would lock the gaps that new decisions go into.
	if err := s.SetIsolation("read committed"); err != nil {
		return err
	}
	ids := make([]scenarios.Value, len(transactions))
	for i, id := range transactions {
		ids[i] = id
	}
	return s.send("shards.forget", "DELETE FROM "+LogTable+" WHERE id IN (:ids)", nil, ids)
}

func (s *sqlSession) Prepared() (branches []Branch, err error) {
	const format, transactionLength, data = 0, 1, 3
	err = s.send("shards.recover", "XA RECOVER", func(row []scenarios.Value) {
		length, _ := row[transactionLength].(int)
		xid := text(row[data])
		if row[format] != xidFormat || length > len(xid) {
			return
		}
		b := Branch{Transaction: xid[:length]}
		if _, err := fmt.Sscan(xid[length:], &b.Decider, &b.Shard); err == nil {
			branches = append(branches, b)
		}
	})
	return branches, err
}

func text(v scenarios.Value) string {
	if data, ok := v.([]byte); ok {
		return string(data)
	}
	return expression.Text(v)
}

// Waits goes by transactions. The thread that data_lock_waits gives for a lock
// is the one that made it explicit or moved it, which may be a waiter's. Only
// the status output says, and at once, whose a transaction is.
func (s *sqlSession) Waits() ([]Wait, error) {
	var edges [][2]string
	err := s.send("shards.detect", "SELECT requesting_engine_transaction_id, blocking_engine_transaction_id FROM performance_schema.data_lock_waits",
		func(row []scenarios.Value) { edges = append(edges, [2]string{text(row[0]), text(row[1])}) })
	if err != nil || edges == nil {
		return nil, err
	}
	sessions := map[string]int{}
	err = s.send("shards.detect", deadlock.Status, func(row []scenarios.Value) {
		for _, t := range deadlock.Active(text(row[len(row)-1])) {
			sessions[t.ID] = int(t.Thread)
		}
	})
	var waits []Wait
	for _, edge := range edges {
		if wait := (Wait{sessions[edge[0]], sessions[edge[1]]}); wait.Waiter != 0 && wait.Holder != 0 {
			waits = append(waits, wait)
		}
	}
	return waits, err
}

func (s *sqlSession) Cancel(session int) error {
	return s.send("shards.cancel", "KILL QUERY "+strconv.Itoa(session), nil)
}
