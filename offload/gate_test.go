package offload

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/contend-lab/contend/workload"
)

// narrowGate lets three keys through at a time, and none after its last pass.
type narrowGate struct{ left, out atomic.Int64 }

var errShut = errors.New("the gate is shut")

func (g *narrowGate) Enter(_ context.Context, keys int) (workload.Pass, error) {
	if g.left.Add(-1) < 0 {
		return workload.Pass{}, errShut
	}
	g.out.Add(1)
	return workload.Pass{Keys: min(keys, 3), Leave: func() { g.out.Add(-1) }}, nil
}

func TestBatchesCutByTheGateApplyOnceUnderFaults(t *testing.T) {
	for passes, want := range map[int64]error{1000: nil, 5: errShut} {
		b, gate := newBank(t, "guarded", "job.adaptive={}", "job.workers=1"), new(narrowGate)
		gate.left.Store(passes)
		p := b.start(Config{Faults: []string{duplicateTask, reorderedTasks, killAfterCommit}, Seed: 1})
		b.trade()
		out, err := p.Run(t.Context(), gate, nil)
		if !errors.Is(err, want) || gate.out.Load() != 0 {
			t.Fatalf("got %v with %d passes still out, want %v", err, gate.out.Load(), want)
		}
		if want == nil {
			// Twelve batches of 10 keys make four parts each, and the last, of 5, makes two.
			if b.requireDone(out); out.Counts.Batches != 50 {
				t.Errorf("got %d batches, want 50", out.Counts.Batches)
			}
		}
	}
}
