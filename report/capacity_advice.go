package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/contend-lab/contend/results"
)

// advice is the answer to one of a search's further questions.
type advice struct {
	Title             string
	Table             table
	Text, Assumptions []string
}

// Advice holds the answers to the questions that were asked.
func (p *capacityPage) Advice() []advice {
	return filter([]advice{p.tuning(), p.hardware(), p.costs()}, func(a advice) bool { return len(a.Table.Rows) > 0 })
}

func meanCell(c *results.Capacity, s results.Setting, metric string) cell {
	if mean, ok := c.Mean(s, metric); ok {
		return plain(describe(metric).Unit.Format(mean))
	}
	return plain(absent)
}

// cards makes a table that a narrow screen shows one variant at a time.
func cards(head ...cell) table {
	return table{Groups: []group{{"", 1 + len(head)}}, Head: append(heads("Variant"), head...)}
}

// add appends a variant's row; the cells left out are absent.
func (t *table) add(v *variant, cells ...cell) {
	t.Rows = append(t.Rows, slices.Concat([]cell{v.cell()}, cells, slices.Repeat(heads(absent), len(t.Head)-1-len(cells))))
}

func (p *capacityPage) tuning() advice {
	a := advice{
		Title: "The fastest job inside the SLO, at " + p.OwnRate(),
		Table: cards(number("Batch"), number("Workers"), number("Pace"), number("Job time"), number("p99 latency"), number("Job time now")),
	}
	for _, v := range filter(p.Sound, func(v *variant) bool { return v.Capacity.Tuning != nil }) {
		c := v.Capacity
		if c.Tuning.Best == nil {
			a.Table.add(v)
			a.Text = append(a.Text, v.Name+": no batch size, number of workers or pace that was tried kept the SLO in repeated trials.")
			continue
		}
		best, pace, now := *c.Tuning.Best, "none", meanCell(c, c.Own, "job.seconds")
		if best.Pace > 0 {
			pace = results.Number(best.Pace) + " keys/s"
		}
		if c.Tally(c.Own)[results.Missed] > 0 {
			now.Note = "missing the SLO"
		}
		a.Table.add(v, plain(results.Number(float64(best.Batch))), plain(strconv.Itoa(best.Workers)), plain(pace),
			meanCell(c, best, "job.seconds"), meanCell(c, best, "traffic.p99_ms"), now)
		if best == c.Own {
			a.Text = append(a.Text, v.Name+": nothing tried was clearly faster than the job as it stands.")
		} else {
			a.Text = append(a.Text, v.Name+": --set "+strings.Join(best.Overrides(c.Own), " --set "))
		}
	}
	return a
}

func memory(s results.Setting) string {
	if s.MemoryBytes <= 0 {
		return "not limited"
	}
	return humanize.IBytes(uint64(s.MemoryBytes))
}

func shape(s results.Setting) string {
	if s.MemoryBytes <= 0 {
		return count(s.CPUs, "core")
	}
	return count(s.CPUs, "core") + " and " + memory(s)
}

func (p *capacityPage) hardware() advice {
	a := advice{
		Title: "The smallest hardware that holds " + p.OwnRate(),
		Table: cards(number("Cores"), number("Memory"), number("p99 latency"), number("Job time"), number("Mean DB CPU")),
	}
	for _, v := range filter(p.Sound, func(v *variant) bool { return v.Capacity.Hardware != nil }) {
		c, found := v.Capacity, v.Capacity.Hardware
		if found.Smallest == nil {
			text := "no server up to " + shape(found.Largest) + " kept the SLO in repeated trials. Nothing is claimed for a larger one."
			if found.Ending != results.Settled {
				text = "the search ended before it had found a server that holds."
			}
			a.Table.add(v)
			a.Text = append(a.Text, v.Name+": "+text)
			continue
		}
		s := *found.Smallest
		a.Table.add(v, plain(strconv.Itoa(s.CPUs)), plain(memory(s)), meanCell(c, s, "traffic.p99_ms"), meanCell(c, s, "job.seconds"), meanCell(c, s, "db.cpu_mean"))
		for _, smaller := range []struct {
			what string
			is   func(results.Setting) bool
		}{
			{"fewer cores", func(t results.Setting) bool { return t.CPUs < s.CPUs && t.MemoryBytes == found.Largest.MemoryBytes }},
			{"less memory", func(t results.Setting) bool { return t.CPUs == s.CPUs && t.MemoryBytes < s.MemoryBytes }},
		} {
			misses := filter(c.Probes, func(probe results.Probe) bool {
				t := probe.Setting
				return probe.Standing == results.Missed && smaller.is(t) && t.CPUs > 0 && t.Rate == s.Rate && t.Batch == s.Batch && t.Workers == s.Workers && t.Pace == s.Pace
			})
			if len(misses) > 0 {
				nearest := slices.MaxFunc(misses, func(a, b results.Probe) int {
					return cmp.Or(cmp.Compare(a.Setting.CPUs, b.Setting.CPUs), cmp.Compare(a.Setting.MemoryBytes, b.Setting.MemoryBytes))
				})
				tally := c.Tally(nearest.Setting)
				a.Text = append(a.Text, fmt.Sprintf("%s: with %s (%s) it missed %s: %s.", v.Name, smaller.what, shape(nearest.Setting),
					results.InTrials(tally[results.Missed], tally.Valid()), nearest.Reason))
			}
		}
	}
	a.Text = append(a.Text, "These are the fewest cores, and with those the least memory, in steps of two. They leave no headroom beyond what the step happens to give.")
	return a
}

func money(amount float64, prices results.Prices) string {
	return sentences(results.Number(amount), prices.Currency)
}

func (p *capacityPage) costs() advice {
	a := advice{Title: "A month's cost", Table: cards(plain("On"), number("Server"), number("Offload path"), number("Total"))}
	priced := filter(p.Sound, func(v *variant) bool {
		return v.Capacity.Cost != nil && v.Capacity.Hardware != nil && v.Capacity.Hardware.Smallest != nil
	})
	if len(priced) == 0 {
		return a
	}
	assume := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(a.Assumptions, text) {
			a.Assumptions = append(a.Assumptions, text)
		}
	}
	assume("Each variant keeps, all month, the smallest server that was %s to hold; a bought core is taken to equal one of those.", p.basis())
	for _, v := range priced {
		cost, server := v.Capacity.Cost, *v.Capacity.Hardware.Smallest
		prices, offload := cost.Prices, plain(absent)
		assume("A core costs %s a month and a GiB %s.", money(prices.CoreMonth, prices), money(prices.GiBMonth, prices))
		if server.MemoryBytes == 0 {
			assume("%s sets its buffer pool and no memory limit, so its memory is not priced.", v.Name)
		}
		if v.offloads() {
			offload = cell{Text: money(cost.Offload, prices), Note: results.Number(cost.OffloadHours) + " hours of work"}
			work := "30 snapshots and one job"
			if _, ok := v.Capacity.Mean(server, "snapshot.seconds"); !ok {
				work = "one job, but no snapshots, whose time is not known"
			}
			assume("The offload path costs %s a month, and %s an hour, by the second, for %s.", money(prices.OffloadMonth, prices), money(prices.OffloadHour, prices), work)
		}
		a.Table.add(v, plain(shape(server)), plain(money(cost.Server, prices)), offload, plain(money(cost.Total(), prices)))
	}
	assume("Storage, I/O and the work of building a variant are not priced; a replica counts as a second server.")
	a.Text = []string{scaleOrOffload(priced)}
	if unpriced := filter(p.Searched, func(v *variant) bool { return !slices.Contains(priced, v) }); len(unpriced) > 0 {
		a.Text = append(a.Text, "Not priced, for want of hardware that holds: "+list(unpriced, nameOf)+".")
	}
	return a
}

// scaleOrOffload sets the cheapest variant that stays on the primary against the cheapest that offloads.
func scaleOrOffload(priced []*variant) string {
	inline, offloaded := filter(priced, func(v *variant) bool { return !v.offloads() }), filter(priced, (*variant).offloads)
	if len(inline) == 0 || len(offloaded) == 0 {
		return "Scaling up can be set against offloading only when a variant of each kind has a price."
	}
	byCost := func(a, b *variant) int { return cmp.Compare(a.Capacity.Cost.Total(), b.Capacity.Cost.Total()) }
	stay, move := slices.MinFunc(inline, byCost), slices.MinFunc(offloaded, byCost)
	prices, saving := stay.Capacity.Cost.Prices, stay.Capacity.Cost.Total()-move.Capacity.Cost.Total()
	staying, moving := "sizing the primary for the peak all month ("+stay.Name+")", "offloading for the peak ("+move.Name+")"
	switch {
	case prices.Currency != move.Capacity.Cost.Prices.Currency:
		return "The variants are priced in different currencies, and so are not compared."
	case saving > 0:
		return fmt.Sprintf("%s costs %s a month less than %s.", heading(moving), money(saving, prices), staying)
	case saving < 0:
		return fmt.Sprintf("%s costs %s a month less than %s.", heading(staying), money(-saving, prices), moving)
	}
	return fmt.Sprintf("%s costs the same as %s.", heading(moving), staying)
}
