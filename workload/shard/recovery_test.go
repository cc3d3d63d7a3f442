package shard

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/workload"
)

var errCut = &workload.ServerError{Kind: workload.Disconnected, Message: "the test cut the connection"}

// transferDespite moves a point from the first shard to the second, with a
// mishap in place of one step, and returns how that ended.
func (r *teller) transferDespite(shard int, step string, mishap func(do func() error) error) error {
	r.around = func(at int, name string, do func() error) error {
		if at == shard && name == step {
			return mishap(do)
		}
		return do()
	}
	defer func() { r.around = nil }()
	return <-r.finish(r.begin(r.connect(), r.on[0][0]), r.on[1][0])
}

func aFailedPrepareUndoesAll(t *testing.T, b *bank) {
	r := b.teller(t)
	before := r.points(r.on[1][0])
	// The branch is prepared, but the answer is lost.
	err := r.transferDespite(1, "prepare", func(do func() error) error { return errors.Join(do(), errCut) })
	if !errors.Is(err, errCut) || b.prepared(t, 1) != 1 {
		t.Fatalf("got %v, and %d prepared branches", err, b.prepared(t, 1))
	}
	r.started()
	await(t, "recovery", func() bool { return r.Metrics()["shards.recovered_transactions"] == 1 })
	if after := r.points(r.on[1][0]); after != before {
		t.Errorf("the account went from %v to %v", before, after)
	}
	b.requireWhole(t)
}

func aNewRouterFinishesWhatAnOldOneDecided(t *testing.T, b *bank) {
	old, r := b.teller(t), b.teller(t)
	before := r.points(r.on[1][0])
	must(t, old.transferDespite(1, "finish", func(func() error) error {
		// Its own recovery leaves alone what it is still at work on.
		if err := old.Recover(t.Context()); err != nil || old.Metrics()["shards.recovered_transactions"] != 0 {
			t.Errorf("recovery took a transaction that was under way, or failed: %v", err)
		}
		return errCut
	}))
	must(t, r.Recover(t.Context()))
	if after := r.points(r.on[1][0]); after != before.(int)+1 {
		t.Errorf("the account went from %v to %v", before, after)
	}
	b.requireWhole(t)
}

// crash kills a shard's server, and returns how to start it again on its files.
func (b *bank) crash(t *testing.T, shard int) (restart func(), err error) {
	server := b.servers[shard]
	p, err := process.NewProcess(int32(server.Facts().PID))
	if err != nil {
		return nil, err
	}
	args, err := p.CmdlineSlice()
	if err = errors.Join(err, p.Kill()); err != nil {
		return nil, err
	}
	<-server.Stopped()
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--init-file=") })
	return func() {
		child, err := proc.Start(exec.Command(args[0], args[1:]...), proc.Options{})
		must(t, err)
		t.Cleanup(child.Kill)
		await(t, "the server to restart", func() bool { return b.dbs[shard].PingContext(t.Context()) == nil })
	}, nil
}

func killingAShardBetweenPrepareAndCommit(t *testing.T, b *bank) {
	for _, c := range []struct {
		name, step string
		shard      int
		// moved is 1 if the decision was made before the crash.
		moved int
	}{
		{"the prepared shard, after the decision", "finish", 1, 1},
		{"the deciding shard, before the decision", "commit", 0, 0},
	} {
		r := b.teller(t)
		before := r.points(r.on[1][0])
		var restart func()
		var failure error
		err := r.transferDespite(c.shard, c.step, func(do func() error) error {
			restart, failure = b.crash(t, c.shard)
			return do()
		})
		must(t, failure)
		if (err == nil) != (c.moved == 1) {
			t.Errorf("%s: the commit ended with %v", c.name, err)
		}
		if r.Recover(t.Context()) == nil {
			t.Errorf("%s: recovery claims to be done while a shard is down", c.name)
		}
		restart()
		if n := b.prepared(t, 1); n != 1 {
			t.Errorf("%s: %d branches are prepared after the restart, want 1", c.name, n)
		}
		must(t, r.Recover(t.Context()))
		if after := r.points(r.on[1][0]); after != before.(int)+c.moved {
			t.Errorf("%s: the account went from %v to %v", c.name, before, after)
		}
		b.requireWhole(t)
	}
}
