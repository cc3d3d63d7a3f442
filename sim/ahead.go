package sim

import (
	"context"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/cache"
	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/scenarios"
)

// ahead starts the next server while the last one is audited or rehearsed on,
// when nothing is timed. Whoever takes that server has closed the last one
// first, so no trial shares the machine with another.
type ahead struct {
	// next, if set, is the plan that will need a server after the current one.
	next    *scenarios.Plan
	started *earlyStart
}

// earlyStart is a server on its way.
type earlyStart struct {
	plan   *scenarios.Plan
	cancel context.CancelFunc
	// server receives nil if the start failed.
	server chan containers.Server
}

// start gives a server with the plan's shape and fresh data.
func (l *Lab) start(ctx context.Context, plan *scenarios.Plan) (containers.Server, error) {
	if early := l.ahead.started; early != nil && early.plan == plan {
		l.ahead.started = nil
		// A failure may have come from sharing the machine. Any other will recur.
		if server := <-early.server; server != nil {
			return server, nil
		}
	}
	return l.launch(ctx, plan)
}

// overlap says that nothing more will be timed on the server. It lets that
// server use every core, and starts the next.
func (l *Lab) overlap(ctx context.Context, server containers.Server) {
	if !server.Facts().Owned {
		return
	}
	for _, member := range members(server) {
		if pid := member.Facts().PID; pid != 0 {
			_ = proc.Pin(pid, proc.Cores()) // It only saves time, and a container may forbid it.
		}
	}
	plan := l.ahead.next
	if plan == nil || l.ahead.started != nil || !roomForTwo(plan) {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	early := &earlyStart{plan, cancel, make(chan containers.Server, 1)}
	l.ahead = ahead{started: early}
	go func() {
		server, err := l.launch(ctx, plan)
		if err != nil {
			server = nil
		}
		early.server <- server
	}()
}

// roomForTwo reports whether the disk can take the plan's data, and a load of
// it, and still leave the running server room for its temporary tables.
func roomForTwo(plan *scenarios.Plan) bool {
	root, err := cache.Root()
	if err != nil {
		return false
	}
	free, err := cache.Free(root)
	return err == nil && (free-2<<30)/3 > estimateBytes(plan)
}

// abandon stops a server that was started early and is no longer wanted.
func (a *ahead) abandon() {
	if early := a.started; early != nil {
		early.cancel()
		if server := <-early.server; server != nil {
			_ = server.Close() // The backend's own Close reports what is left.
		}
	}
	*a = ahead{}
}
