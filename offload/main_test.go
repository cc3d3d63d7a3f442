package offload

import (
	"database/sql"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/scenarios"
)

func TestMain(m *testing.M) {
	RunIfChild()
	// The race detector would otherwise keep every child waiting a second at its end.
	os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	m.Run()
}

var seeds = flag.Uint64("seeds", 4, "how many seeds the faults are tried with")

// bank is a database for testdata/fees.yaml: 240 accounts, of which the even ones are due a fee.
type bank struct {
	t        *testing.T
	plan     *scenarios.Plan
	endpoint containers.Endpoint
	db       *sql.DB
}

func plan(t testing.TB, file, variant string, set ...string) *scenarios.Plan {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	scenario, err := scenarios.Parse(file, text)
	check(t, err)
	plans, err := scenario.Plans([]string{variant}, scenarios.Choice{Set: set})
	check(t, err)
	return plans[0]
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBank(t *testing.T, variant string, set ...string) *bank {
	t.Helper()
	return newBankOn(t, servertest.Shared(t).Direct(), variant, set...)
}

func newBankOn(t *testing.T, endpoint containers.Endpoint, variant string, set ...string) *bank {
	t.Helper()
	b := &bank{t: t, plan: plan(t, "testdata/fees.yaml", variant, set...), endpoint: endpoint, db: servertest.Open(t, endpoint)}
	for _, table := range b.plan.Spec.Tables {
		b.exec(table.Value.DDL)
	}
	b.exec(b.plan.Spec.Setup...)
	return b
}

func (b *bank) exec(statements ...string) {
	b.t.Helper()
	servertest.Exec(b.t, b.db, statements...)
}

// start returns a pipeline that has its snapshot.
func (b *bank) start(config Config) *Pipeline {
	b.t.Helper()
	config.Plan, config.Source, config.Target, config.Dir = b.plan, b.endpoint, b.endpoint, b.t.TempDir()
	p, err := Start(b.t.Context(), config)
	check(b.t, err)
	b.t.Cleanup(func() { check(b.t, p.Close()) })
	_, err = p.Snapshot(b.t.Context())
	check(b.t, err)
	return p
}

// trade is the traffic between the snapshot and the job. It makes 10 accounts
// due and exempts 5, which leaves 125.
func (b *bank) trade() {
	b.exec("UPDATE accounts SET due_on = '2027-01-01' WHERE id % 2 = 1 AND id < 20",
		"UPDATE accounts SET due_on = NULL WHERE id % 2 = 0 AND id > 230")
}

const dueAfterTrade = 125

// try takes the job through a trial's steps.
func (b *bank) try(config Config) (Outcome, error) {
	b.t.Helper()
	p := b.start(config)
	check(b.t, p.Attach(b.t.Context(), b.endpoint, b.endpoint))
	b.trade()
	return p.Run(b.t.Context(), nil, nil)
}

func (b *bank) run(config Config) Outcome {
	b.t.Helper()
	out, err := b.try(config)
	check(b.t, err)
	return out
}

// broken names the first invariant that does not hold.
func (b *bank) broken() string {
	for _, invariant := range b.plan.Spec.Invariants {
		if servertest.Value[bool](b.t, b.db, "SELECT EXISTS ("+invariant.Value+")") {
			return invariant.Name
		}
	}
	return ""
}

// requireDone checks the audit, and that each due account was charged.
func (b *bank) requireDone(out Outcome) {
	b.t.Helper()
	if name := b.broken(); name != "" {
		b.t.Errorf("invariant %s failed; outcome %+v", name, out)
	}
	if charged := out.Counts.Keys - out.Counts.Rejected; charged != dueAfterTrade {
		b.t.Errorf("counted %d accounts charged, want %d; outcome %+v", charged, dueAfterTrade, out)
	}
}

// commandLines lists those of the pipeline's processes that contain the text.
func commandLines(p *Pipeline, text string) (lines []string) {
	for _, pid := range family(p.engine.process.PID()) {
		if line, _ := (&process.Process{Pid: int32(pid)}).Cmdline(); strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until", what)
		}
	}
}

// requireEnd waits for the processes to end.
func requireEnd(t *testing.T, pids []int) {
	t.Helper()
	eventually(t, fmt.Sprint("the processes end: ", pids), func() bool {
		return !slices.ContainsFunc(pids, func(pid int) bool {
			status, err := (&process.Process{Pid: int32(pid)}).Status()
			return err == nil && !slices.Contains(status, process.Zombie)
		})
	})
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func listens(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	return err == nil && conn.Close() == nil
}
