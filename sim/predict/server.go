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

// server is the model of MySQL, and the workload.Env that reaches it.
type server struct {
	*engine.Engine
	*compiler
	random *rand.Rand
	cpu    *engine.Cores
	locks  *locktable.Table
	// logs are the two flushes of a durable commit: the redo log, then the binary log.
	logs [2]*engine.Group
	// flushCPU is the CPU time of those flushes, in seconds.
	flushCPU      float64
	reads, writes limiter
	roundTrip     time.Duration
	// pool is nil when all the data is in memory.
	pool                 *bufferPool
	keySpan, pagesPerKey float64
	// batches holds what each of the job's workers took last. A statement may
	// lock a batch's rows through a staging table, without naming them.
	batches map[*engine.Process]*workload.Batch
	frames  map[string]*frame

	pagesRead float64
	// active sessions have made sessionTime up to the time activeSince.
	active      int
	activeSince time.Duration
	sessionTime float64
}

// frame is the beginning and the ends of one kind of transaction.
type frame struct{ begin, commit, release *Step }

func newServer(q *question, share float64, seed uint64) *server {
	e := new(engine.Engine)
	s := &server{
		Engine: e, compiler: compile(q, share), random: rand.New(rand.NewPCG(seed, expression.Mix(seed, 1))),
		cpu: engine.NewCores(e, q.cores), locks: locktable.New(e), logs: [2]*engine.Group{engine.NewGroup(e), engine.NewGroup(e)},
		roundTrip: q.plan.Spec.Server.RoundTrip.Get(), batches: map[*engine.Process]*workload.Batch{}, frames: map[string]*frame{},
	}
	s.locks.Undetected, s.flushCPU = q.undetected, q.flushCPU()
	if iops := q.plan.Spec.Server.IOPS; iops > 0 {
		s.reads.gap = time.Second / time.Duration(iops)
		s.writes.gap = s.reads.gap
	}
	if q.cached() < 1 {
		pages := q.dataBytes() / PageBytes
		s.pool, s.keySpan = newBufferPool(int64(pages*q.cached())), max(float64(q.KeySpan)*q.growth, 1)
		s.pagesPerKey = pages / float64(s.streams) / s.keySpan
	}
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

// Connect opens a connection that breaks when the context ends.
func (s *server) Connect(ctx context.Context) (workload.Conn, error) {
	return newConn(ctx, s), ctx.Err()
}

func (s *server) frame(name string) *frame {
	f := s.frames[name]
	if f == nil {
		// An end that calibration never saw is taken to cost as much as the beginning.
		step := func(label string, otherwise *Step) *Step {
			if known := s.Steps[label]; known != nil {
				return known
			}
			return otherwise
		}
		begin := step(Begins(name), new(Step))
		f = &frame{begin, step(Commits(name), begin), step(Releases(name), begin)}
		s.frames[name] = f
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
	if crowd := s.cpu.Crowd(); crowd >= 1 {
		s.Pause(min(duration(s.Machine.Dispatch.draw(s.random, crowd)), s.cpu.Backlog()))
	}
}

// trafficFactor multiplies the CPU time of the traffic's statements. On a busy
// server they fare as the job's do.
func (s *server) trafficFactor() float64 {
	warm := min(s.TrafficCPU, s.JobCPU)
	return warm + (s.TrafficCPU-warm)*s.cpu.Idleness()
}

// fetch reads those of a statement's pages for a key that are not in memory, and counts them.
func (s *server) fetch(st *statement, key int64) (missed int) {
	page := int64(float64(uint64(key)%uint64(s.keySpan)) * s.pagesPerKey)
	for i := range st.Pages {
		if !s.pool.holds(page*int64(s.streams) + int64(st.firstStream+i)) {
			missed++
			s.pagesRead++
			s.Pause(s.reads.admit(s.Now(), 1) + duration(s.Machine.Read.draw(s.random, 0)))
			s.dispatch()
		}
	}
	return missed
}

// scan runs a long statement, scaled, in pieces between which it can be stopped.
func (s *server) scan(ctx context.Context, step *Step, scale float64) error {
	cpu, wait := step.CPU.draw(s.random, 0)*scale*s.JobCPU, step.Wait.draw(s.random, 0)*scale
	pages := float64(step.Pages) * scale * (1 - s.cached())
	pieces := min(math.Ceil((cpu+pages*s.Machine.ScanRead)/0.1)+1, 1e5)
	s.changeActive(1)
	defer s.changeActive(-1)
	for i := 0.0; i < pieces && ctx.Err() == nil; i++ {
		s.cpu.Use(duration(cpu / pieces))
		s.pagesRead += pages / pieces
		s.Pause(max(s.reads.admit(s.Now(), pages/pieces), duration((wait+pages*s.Machine.ScanRead)/pieces)))
	}
	s.Pause(s.roundTrip)
	return context.Cause(ctx)
}
