package predict

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/sim/predict/engine"
	"github.com/contend-lab/contend/sim/predict/locktable"
	"github.com/contend-lab/contend/workload"
)

// world is what the servers of one trial share.
type world struct {
	*engine.Engine
	*compiler
	random *rand.Rand
	// slowness multiplies the machine's times, and is part of the two factors on CPU costs.
	slowness, trafficFactor, jobFactor float64
	// flushCPU is the CPU time of a commit's flushes, in seconds.
	flushCPU  float64
	roundTrip time.Duration
	frames    map[string]*frame
	// over ends the work in the background.
	over bool
}

func newWorld(q *question, share, slowness float64, seed uint64) *world {
	return &world{
		Engine: new(engine.Engine), compiler: compile(q, share), random: rand.New(rand.NewPCG(seed, expression.Mix(seed, 1))),
		slowness: slowness, trafficFactor: q.TrafficCPU * slowness, jobFactor: q.JobCPU * slowness,
		flushCPU: q.flushCPU(), roundTrip: q.plan.Spec.Server.RoundTrip.Get(), frames: map[string]*frame{},
	}
}

// server is the model of MySQL.
type server struct {
	*world
	// cpu may be shared with other servers.
	cpu           *engine.Cores
	reads, writes limiter
	storage
	locks *locktable.Table
	// logs are the two flushes of a durable commit: the redo log, then the binary log.
	logs [2]*engine.Group
	// replica is nil unless one follows it.
	replica  *replica
	sessions []*conn

	// active sessions have made sessionTime up to the time activeSince.
	active      int
	activeSince time.Duration
	sessionTime float64
}

// frame is the beginning and the ends of one kind of transaction.
type frame struct {
	begin, commit, release *Step
	// job means that it is the job's, and rows that it works on a batch's rows.
	job, rows bool
}

func (w *world) newServer(cpu *engine.Cores) *server {
	s := &server{world: w, cpu: cpu, reads: newLimiter(w.iops), writes: newLimiter(w.iops), storage: w.newStorage(), locks: locktable.New(w.Engine)}
	s.logs, s.locks.Undetected = [2]*engine.Group{engine.NewGroup(w.Engine), engine.NewGroup(w.Engine)}, w.undetected
	return s
}

// exchangeCPU is the part of a commit that is not the logs': about two empty statements.
func exchangeCPU(begin *Step) float64 { return 2 * begin.CPU.Fixed }

// flushCPU is what the cheapest commit costs beyond its exchange.
func (v *Variant) flushCPU() float64 {
	var costs []float64
	for label, commit := range v.Steps {
		if name, ok := strings.CutSuffix(label, Commits("")); ok && v.Steps[Begins(name)] != nil && commit.CPU.Fixed > 0 {
			costs = append(costs, max(commit.CPU.Fixed-exchangeCPU(v.Steps[Begins(name)]), 0))
		}
	}
	if len(costs) == 0 {
		return 0
	}
	return slices.Min(costs)
}

func (w *world) frame(name string) *frame {
	if name == workload.FlushName {
		name = w.flushLike
	}
	f := w.frames[name]
	if f == nil {
		// An end that calibration never saw is taken to cost as much as the beginning.
		step := func(label string, otherwise *Step) *Step {
			if known := w.Steps[label]; known != nil {
				return known
			}
			return otherwise
		}
		begin := step(Begins(name), new(Step))
		f = &frame{begin, step(Commits(name), begin), step(Releases(name), begin), isJob(name), name == "job"}
		w.frames[name] = f
	}
	return f
}

// changeActive counts sessions in and out of the server.
func (s *server) changeActive(by int) {
	s.sessionTime += float64(s.active) * float64(s.Now()-s.activeSince)
	s.active, s.activeSince = s.active+by, s.Now()
}

// dispatch is the wait of a thread that wakes and finds no free core. A kernel
// lets running threads finish their turn, which plain sharing would not.
func (s *server) dispatch() {
	if s.cpu.Full() {
		if delay := s.Machine.Dispatch.draw(s.random, s.cpu.Crowd()); delay > 0 {
			s.Pause(min(duration(delay), s.cpu.Backlog()))
		}
	}
}

// scan runs a long statement, scaled, in pieces between which it can be stopped.
func (s *server) scan(ctx context.Context, step *Step, scale, weight float64) error {
	cpu, wait := step.CPU.draw(s.random, 0)*scale*s.jobFactor, step.Wait.draw(s.random, 0)*scale
	pages := float64(step.Pages) * scale * (1 - s.cached())
	cpu += pages * s.Machine.ReadCPU * s.slowness
	pieces := min(math.Ceil((cpu+pages*s.Machine.ScanRead)/0.1)+1, 1e5)
	s.changeActive(1)
	defer s.changeActive(-1)
	for i := 0.0; i < pieces && ctx.Err() == nil; i++ {
		s.cpu.UseAt(weight, duration(cpu/pieces))
		s.pagesRead += pages / pieces
		s.Pause(max(s.reads.admit(s.Now(), pages/pieces), duration((wait+pages*s.Machine.ScanRead)/pieces)))
	}
	s.Pause(s.roundTrip)
	return context.Cause(ctx)
}
