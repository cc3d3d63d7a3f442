package workload

import (
	"maps"
	"slices"
	"time"

	"github.com/contend-lab/contend/results"
)

// interval is the resolution of the traffic's timelines.
const interval = 250 * time.Millisecond

// timeline follows latency over time. An interval keeps a histogram only while
// some request that was due in it is still out.
type timeline struct {
	open map[int]*openInterval
	// newest is the latest interval in which no further request can become due.
	newest int
	closed []closedInterval
	// commits counts by the time of completion.
	commits []int64
	spare   []*results.Histogram
}

type openInterval struct {
	out     int
	lost    int64
	latency *results.Histogram
}

type closedInterval struct {
	index             int
	lost              int64
	timed             bool
	p50, p99, longest time.Duration
}

// expect notes a request that will be recorded. Requests come in the order in
// which they are due or, in a closed loop, are due no earlier than now.
func (t *timeline) expect(due, now time.Duration) {
	if t.open == nil {
		t.open = map[int]*openInterval{}
	}
	i := int(due / interval)
	if t.open[i] == nil {
		t.open[i] = &openInterval{}
	}
	t.open[i].out++
	if past := int(min(due, now) / interval); past > t.newest {
		t.newest = past
		for j, o := range t.open {
			if j < past && o.out == 0 {
				t.close(j)
			}
		}
	}
}

func (t *timeline) record(s *sample) {
	o := t.open[int(s.due/interval)]
	o.out--
	if s.outcome == committed {
		done := int(s.finished / interval)
		for len(t.commits) <= done {
			t.commits = append(t.commits, 0)
		}
		t.commits[done]++
	} else {
		o.lost++
	}
	if s.outcome == shed {
		return
	}
	if last := len(t.spare) - 1; o.latency == nil && last >= 0 {
		o.latency, t.spare = t.spare[last], t.spare[:last]
	} else if o.latency == nil {
		o.latency = results.NewHistogram(2)
	}
	o.latency.Record(max(s.finished-s.due, 0))
}

func (t *timeline) close(i int) {
	o := t.open[i]
	delete(t.open, i)
	c := closedInterval{index: i, lost: o.lost}
	if h := o.latency; h != nil {
		c.timed, c.p50, c.p99, c.longest = true, h.Quantile(0.5), h.Quantile(0.99), h.Quantile(1)
		h.Reset()
		t.spare = append(t.spare, h)
	}
	t.closed = append(t.closed, c)
}

func (t *timeline) flush() {
	for _, i := range slices.Sorted(maps.Keys(t.open)) {
		t.close(i)
	}
	slices.SortFunc(t.closed, func(a, b closedInterval) int { return a.index - b.index })
}

// report gives rates only for whole intervals before the end.
func (t *timeline) report(series results.Series, end time.Duration) {
	add := func(name string, i int, value float64) {
		series[name] = append(series[name], results.Point{(float64(i) + 0.5) * interval.Seconds(), value})
	}
	whole := int(end / interval)
	lost := make([]int64, whole)
	for _, c := range t.closed {
		if c.timed {
			add(results.SeriesP50, c.index, results.Milliseconds(c.p50))
			add(results.SeriesP99, c.index, results.Milliseconds(c.p99))
			add(results.SeriesMax, c.index, results.Milliseconds(c.longest))
		}
		if c.index < whole {
			lost[c.index] = c.lost
		}
	}
	commits := append(t.commits, make([]int64, whole)...)
	for i := range whole {
		add(results.SeriesCommitted, i, float64(commits[i])/interval.Seconds())
		add(results.SeriesLost, i, float64(lost[i])/interval.Seconds())
	}
}
