package report

import (
	"encoding/json"
	"testing"

	"github.com/contend-lab/contend/results"
)

// searched is a search of three variants. At 500/s the first needs four cores
// and a pace, and the others hold 1,000/s and 2,000/s on one.
func searched() *results.Result {
	r := synthetic(1, legacy, tuned, offloaded)
	own := results.Setting{Rate: 500, Batch: 500, Workers: 2}
	for i, holds := range []float64{250, 1000, 2000} {
		c := &results.Capacity{Own: own, Confirm: 3, Limit: results.Limit{
			Ending: results.Settled, Holds: holds, Breaks: 1.1 * holds, Cause: results.Cause{Resource: results.ResourceCPU, Evidence: "the server used 97% of its CPU"},
		}}
		try := func(s results.Setting, trials int, p99, seconds float64) *results.Setting {
			for range trials {
				probe := results.Probe{Setting: s, Trial: results.Trial{Valid: true, Audit: results.AuditPass, Order: len(c.Probes) + 1, Metrics: results.Metrics{
					"traffic.p99_ms": p99, "job.seconds": seconds, "job.keys": 60_000, "db.cpu_mean": 0.8, "snapshot.seconds": 60,
				}}}
				if p99 > 50 {
					probe.Standing, probe.Reason = results.Missed, "p99 latency over its bound"
				}
				c.Probes = append(c.Probes, probe)
			}
			return &s
		}
		try(own, 1, 45*500/holds, 6)
		try(own.WithRate(holds), 3, 45, 8)
		try(own.WithRate(1.1*holds), 3, 80, 9)
		paced, server := own, own
		paced.Pace, server.CPUs, server.MemoryBytes = 4000, []int{4, 1, 1}[i], 2<<30
		c.Tuning = &results.Tuning{Ending: results.Settled, Best: &own}
		c.Hardware = &results.Hardware{Ending: results.Settled, Largest: server, Smallest: try(server, 3, 30, 5)}
		c.Cost = &results.Cost{Prices: results.Prices{Currency: "EUR", CoreMonth: 50, GiBMonth: 5, OffloadMonth: 30}, Server: 50*float64(server.CPUs) + 10}
		switch i {
		case 0:
			c.Tuning.Best = try(paced, 3, 40, 15)
			server.CPUs = 2
			try(server, 3, 70, 6)
		case 2:
			c.Cost.Offload, c.Cost.OffloadHours = 30, 0.5
		}
		r.Variants[i].Capacity = c
	}
	return r
}

func reread(t *testing.T, r *results.Result) *results.Result {
	t.Helper()
	data, err := json.Marshal(r)
	if err == nil {
		r, err = results.Parse(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAStoredSearchGivesTheCapacityPage(t *testing.T) {
	r := reread(t, searched())
	for _, write := range []writer{HTML, Markdown, Terminal} {
		contains(t, oneLine(written(t, write, r)), "At 500/s, go for beta and gamma; no-go for alpha.", "36 measured trials",
			"Keeps the SLO at 1,000/s and misses it at 1,100/s.", "What ran out: CPU", "0.5×",
			"--set job.pace=4000", "beta: nothing tried was clearly faster", "alpha: with fewer cores (2 cores and 2.0 GiB) it missed",
			"210 EUR", "all month (beta) costs 30 EUR a month less than offloading for the peak (gamma)", "!redicted")
	}
	contains(t, written(t, HTML, r), "p99 latency (ms, log scale) against the rate", "Job throughput (keys/s, log scale) against the rate")
	contains(t, written(t, Markdown, r), "4× (under 4.4×)", "kept in 3 of 3 trials")
	contains(t, written(t, JSON, r), "no-go for alpha")
}

func TestTheCapacityPageClaimsOnlyWhatWasFound(t *testing.T) {
	for want, change := range map[string]func(*results.Capacity){
		"each rate is its peak":              func(c *results.Capacity) { c.Profile = true },
		"≥ 250/s":                            func(c *results.Capacity) { c.Limit.Breaks = 0 },
		"Misses the SLO even at 275/s":       func(c *results.Capacity) { c.Limit.Holds = 0 },
		"Nothing is claimed for a larger":    func(c *results.Capacity) { c.Hardware.Smallest = nil },
		"that holds: alpha":                  func(c *results.Capacity) { c.Cost = nil },
		"The audit failed, at 275/s":         func(c *results.Capacity) { c.Probes[4].Audit = results.AuditFail },
		"missed the SLO in 1 of 3 trials at": func(c *results.Capacity) { c.Probes[1].Standing = results.Missed },
		"not the server's: at 275/s it ran late": func(c *results.Capacity) {
			c.Limit.Ending, c.Limit.Obstacle = results.Unmeasured, "at 275/s it ran late"
		},
		"before it had found a server": func(c *results.Capacity) { c.Hardware.Smallest, c.Hardware.Ending = nil, results.Unsettled },
		"so little headroom":           func(c *results.Capacity) { c.Own.Rate = 250 },
		"No trial judged the SLO":      func(c *results.Capacity) { *c = results.Capacity{Own: c.Own, Confirm: 3} },
	} {
		r := searched()
		change(r.Variants[0].Capacity)
		contains(t, oneLine(written(t, Terminal, r)), want)
		if page := written(t, HTML, r); notANumber.MatchString(page) {
			t.Errorf("%s: %s", want, notANumber.FindString(page))
		}
	}
}

func TestASearchOnAModelIsMarkedAsPredicted(t *testing.T) {
	r := searched()
	r.Predicted = &results.Prediction{}
	for _, write := range []writer{HTML, Markdown, Terminal} {
		contains(t, oneLine(written(t, write, r)), "Predicted, not measured: At 500/s", "36 predicted trials", "was predicted to hold", "!was measured")
	}
}

func TestTheFrontierLeavesOutWhatMissedOrIsBeaten(t *testing.T) {
	line := frontierOf(newStudy(searched()).Capacity().Sound[0]).line
	if len(line) != 2 || line[0].X != 500 || line[0].Y != 4000 || line[1].X != 250 || line[1].Y != 7500 {
		t.Errorf("got %v", line)
	}
}

func TestUsersTextStaysTextOnTheCapacityPage(t *testing.T) {
	r := searched()
	r.Variants[0].Name, r.Variants[0].Capacity.Cost.Prices.Currency, r.Variants[0].Capacity.Probes[0].Reason = hostile, hostile, hostile
	contains(t, written(t, HTML, r), "!<script")
	contains(t, written(t, Markdown, r), "!<", "!\n# ")
	contains(t, written(t, Terminal, r), "!\x1b")
}
