package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

// connections is the size of both sides' closed loops.
const connections = 8

func (b *bench) pointSelect(ctx context.Context) error {
	return b.closedLoop(ctx, "point-select", "oltp_point_select", 1)
}

func (b *bench) readWrite(ctx context.Context) error {
	return b.closedLoop(ctx, "read-write", "oltp_read_write", 20)
}

// loop is what a closed loop achieved.
type loop struct {
	perSecond float64
	// microseconds is the client's CPU time for each statement.
	microseconds float64
}

// closedLoop runs a variant and sysbench's script of the same statements, on
// data that fits the buffer pool. The server has half of the cores and the
// client the rest.
func (b *bench) closedLoop(ctx context.Context, variant, script string, roundTrips float64) error {
	s, err := b.start(ctx, 0)
	if err != nil {
		return err
	}
	defer s.close()
	size := b.size / 10
	// counted checks a side's requests against the statements that the server got.
	counted := func(side string, run func() (requests float64, err error)) error {
		before, err := s.questions(ctx)
		if err != nil {
			return err
		}
		requests, err := run()
		if err != nil {
			return err
		}
		after, err := s.questions(ctx)
		// Loading, rehearsing and the probes add about a thousand.
		if sent, want := after-before, requests*roundTrips; err == nil && (sent < want || sent > 1.02*want+1500) {
			err = fmt.Errorf("the two sides did not do the same work: %s sent %.0f statements for %.0f requests of %v", side, sent, requests, roundTrips)
		}
		return err
	}
	var ours, theirs loop
	contend := func() error {
		return counted("contend", func() (float64, error) {
			m, _, err := b.trial(ctx, s.clients, variant, size, fmt.Sprint("traffic.duration=", b.window), fmt.Sprint("traffic.connections=", connections))
			ours = loop{m["traffic.per_second"], 1e6 * m["lab.cpu_seconds"] / (m["traffic.committed"] * roundTrips)}
			return m["traffic.committed"] + m["baseline.traffic.committed"], err
		})
	}
	sysbench := func() error {
		database, _, err := s.load(ctx, "idle", size)
		if err != nil {
			return err
		}
		err = counted("sysbench", func() (float64, error) {
			done, err := s.sysbench(ctx, database, size, fmt.Sprint("--threads=", connections), fmt.Sprint("--time=", b.window.Seconds()), script, "run")
			if err != nil {
				return 0, err
			}
			requests, perSecond, err := transactions(done.output)
			theirs = loop{perSecond, 1e6 * done.cpu / (requests * roundTrips)}
			return requests, err
		})
		if err != nil {
			return err
		}
		return s.drop(ctx, database)
	}
	rate := b.sheet.add(figure{name: variant + " against sysbench", unit: "/s", must: 0.9, goal: 1.1})
	cpu := b.sheet.add(figure{name: variant + ", client CPU a statement", unit: "µs", must: 1.3, goal: 1})
	return b.turns(func() {
		rate.compare(ours.perSecond, theirs.perSecond)
		cpu.compare(ours.microseconds, theirs.microseconds)
	}, contend, sysbench)
}

var transactionsLine = regexp.MustCompile(`transactions: +(\d+) +\((\d+\.\d+) per sec`)

// transactions reads sysbench's report.
func transactions(report string) (count, perSecond float64, err error) {
	match := transactionsLine.FindStringSubmatch(report)
	if match == nil {
		return 0, 0, fmt.Errorf("sysbench reported no transactions:\n%s", report)
	}
	count, _ = strconv.ParseFloat(match[1], 64)
	perSecond, _ = strconv.ParseFloat(match[2], 64)
	return count, perSecond, nil
}

// lag sends 10,000 point selects a second to a server of contend's own, which
// leaves the generator cores to itself.
func (b *bench) lag(ctx context.Context) error {
	p50 := b.sheet.add(figure{name: "lag at 10,000 requests/s, median", unit: "µs", must: 50, goal: 20})
	p99 := b.sheet.add(figure{name: "lag at 10,000 requests/s, p99", unit: "µs", must: 1000, goal: 200})
	for range b.repeats {
		m, _, err := b.trial(ctx, place{}, "paced", b.size/10, fmt.Sprint("traffic.duration=", b.window))
		if err != nil {
			return err
		}
		if sent := m["traffic.per_second"]; math.Abs(sent/10_000-1) > 0.05 {
			return fmt.Errorf("%.0f requests a second committed, want 10,000", sent)
		}
		p50.record(1000 * m["traffic.lag_p50_ms"])
		p99.record(1000 * m["traffic.lag_p99_ms"])
	}
	return nil
}

// memory runs a closed loop for a short and a long time. The server is given
// by --dsn, since the peak of a child would count as contend's own.
func (b *bench) memory(ctx context.Context) error {
	s, err := b.start(ctx, 0)
	if err != nil {
		return err
	}
	defer s.close()
	for _, length := range []time.Duration{b.window / 2, 5 * b.window} {
		_, done, err := b.trial(ctx, s.clients, "point-select", b.size/10, fmt.Sprint("traffic.duration=", length))
		if err != nil {
			return err
		}
		b.sheet.add(figure{name: fmt.Sprint("peak memory, closed loop of ", length), unit: "MB", must: 200, goal: 100}).record(done.megabytes)
	}
	return nil
}
