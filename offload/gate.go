package offload

import (
	"context"
	"sync"

	"github.com/contend-lab/contend/workload"
)

// A job's gate watches the traffic, so it stays in the lab's process. The engine
// asks it for each pass through the pipes.

// gateCall asks for a pass for some keys, or gives it back.
type gateCall struct {
	Pass  uint64
	Keys  int
	Leave bool
}

// gateKeeper is the lab's end.
type gateKeeper struct {
	gate   workload.Gate
	engine *client
	fail   context.CancelCauseFunc

	asking sync.WaitGroup
	// out holds the Leave of each pass that has not come back.
	out sync.Map
}

// hear does not block.
func (k *gateKeeper) hear(ctx context.Context, call gateCall) {
	if call.Leave {
		k.leave(call.Pass)
		return
	}
	k.asking.Go(func() {
		pass, err := k.gate.Enter(ctx, call.Keys)
		if err != nil {
			k.fail(err)
			return
		}
		k.out.Store(call.Pass, pass.Leave)
		// If the engine is dead, the run's own call says so.
		_ = k.engine.out.send(request{Op: opPass, Gate: gateCall{Pass: call.Pass, Keys: pass.Keys}})
	})
}

func (k *gateKeeper) leave(pass uint64) {
	if leave, ok := k.out.LoadAndDelete(pass); ok {
		leave.(func())()
	}
}

// close gives back the passes of a run that ended early.
func (k *gateKeeper) close() {
	k.fail(nil)
	k.asking.Wait()
	for pass := range k.out.Range {
		k.leave(pass.(uint64))
	}
}

// remoteGate is the engine's end. One goroutine at a time may enter.
type remoteGate struct {
	tell    func(gateCall)
	last    uint64
	granted chan int
}

func (g *remoteGate) Enter(ctx context.Context, keys int) (workload.Pass, error) {
	g.last++
	pass := g.last
	g.tell(gateCall{Pass: pass, Keys: keys})
	select {
	case keys := <-g.granted:
		return workload.Pass{Keys: keys, Leave: func() { g.tell(gateCall{Pass: pass, Leave: true}) }}, nil
	case <-ctx.Done():
		return workload.Pass{}, context.Cause(ctx)
	}
}
