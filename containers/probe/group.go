package probe

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
)

// Group watches servers that share one workload, and gives their sums. Its
// methods are Probe's.
type Group []*Probe

// Marks is a Mark of each server in a Group.
type Marks struct {
	At   time.Time
	each []Mark
}

// StartGroup begins to watch the servers.
func StartGroup(ctx context.Context, servers []containers.Server, origin time.Time) (Group, error) {
	g, errs := make(Group, len(servers)), make([]error, len(servers))
	_ = g.together(func(i int) error {
		g[i], errs[i] = Start(ctx, servers[i], origin)
		return nil
	})
	if err := errors.Join(errs...); err != nil {
		slices.DeleteFunc(g, func(p *Probe) bool { return p == nil }).Stop()
		return nil, err
	}
	return g, nil
}

func (g Group) together(f func(i int) error) error {
	var all errgroup.Group
	for i := range g {
		all.Go(func() error { return f(i) })
	}
	return all.Wait()
}

// Stop ends the watch.
func (g Group) Stop() {
	for _, p := range g {
		p.Stop()
	}
}

// Unmeasured says what can be measured only roughly. The servers are all of one build.
func (g Group) Unmeasured() []string { return g[0].Unmeasured() }

// Mark reads all servers at once.
func (g Group) Mark() (Marks, error) {
	marks := Marks{At: time.Now(), each: make([]Mark, len(g))}
	return marks, g.together(func(i int) (err error) {
		marks.each[i], err = g[i].Mark()
		return err
	})
}

// WaitSettled reports whether every server has settled within the limit.
func (g Group) WaitSettled(ctx context.Context, trigger Marks, limit time.Duration) (bool, error) {
	settled := make([]bool, len(g))
	err := g.together(func(i int) (err error) {
		settled[i], err = g[i].WaitSettled(ctx, trigger.each[i], limit)
		return err
	})
	return !slices.Contains(settled, false), err
}

// Metrics adds up the servers' own, and leaves out what any of them lacks. A
// peak is that of the sum, since the servers need not peak in the same second.
func (g Group) Metrics(from, to Marks) results.Metrics {
	metrics := g[0].Metrics(from.each[0], to.each[0])
	if len(g) == 1 {
		return metrics
	}
	peaks := window(from.sum(), to.sum(), g.recorded())
	for i := 1; i < len(g); i++ {
		more := g[i].Metrics(from.each[i], to.each[i])
		for name := range metrics {
			value, ok := more[name]
			switch {
			case !ok:
				delete(metrics, name)
			case strings.HasSuffix(name, "_peak"):
				metrics[name] = peaks[name]
			default:
				metrics[name] += value
			}
		}
	}
	// The servers' windows differ by a moment, which must not put a short window's peak below its mean.
	for name, value := range metrics {
		if stem, isPeak := strings.CutSuffix(name, "_peak"); isPeak {
			metrics[name] = max(value, metrics[stem+"_mean"])
		}
	}
	return metrics
}

func (m Marks) sum() sample {
	sum := m.each[0].sample
	for i, mark := range m.each[1:] {
		for c, r := range mark.sample {
			sum[c] = reading{sum[c].at + (r.at-sum[c].at)/float64(i+2), sum[c].total + r.total, sum[c].ok && r.ok}
		}
	}
	return sum
}

// Series gives the timelines of the sums.
func (g Group) Series() results.Series { return series(g.recorded()) }

// recorded adds to the first server's readings what the others had reached by then.
func (g Group) recorded() []sample {
	sums := slices.Clone(g[0].recorded())
	for _, p := range g[1:] {
		addTicks(sums, p.recorded())
	}
	return sums
}

func addTicks(sums, ticks []sample) {
	for i := range sums {
		for c := range sums[i] {
			sum := &sums[i][c]
			next := sort.Search(len(ticks), func(j int) bool { return ticks[j][c].at >= sum.at })
			a, b := ticks[max(next-1, 0)][c], ticks[min(next, len(ticks)-1)][c]
			sum.ok, sum.total = sum.ok && a.ok && b.ok, sum.total+a.total
			// Deadlocks are drawn as events, of which there is no fraction.
			if b.at > a.at && counter(c) != deadlocks {
				sum.total += (b.total - a.total) * (sum.at - a.at) / (b.at - a.at)
			}
		}
	}
}
