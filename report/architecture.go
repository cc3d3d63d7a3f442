package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

// diagram is one architecture. Every job is the same loop, from the primary
// through a search, batches and workers and back, so that diagrams differ only
// where the architectures do.
type diagram struct {
	Variant *variant
	Boxes   []box
	// Feed labels the arrow from the primary to the search; it is empty without a job.
	Feed []string
	// Analytic is nil without analytical queries. Its boxes are among Boxes.
	Analytic *analyticPath
	// Differences from the baseline, whose own diagram has none.
	Differences []compare.Difference
	IsBaseline  bool
	// Plan lists differences that the architecture does not show, such as a
	// table's, where there are no others.
	Plan []string
}

type box struct {
	X, Y    int
	Title   string
	Lines   []string
	Differs bool
}

// Diagrams draws each variant whose architecture was stored.
func (s *study) Diagrams() []diagram {
	base := &s.Result.Variants[0]
	baseBoxes := boxes(base.Architecture)
	described := filter(s.Variants, func(v *variant) bool { return len(choices(v.Architecture)) > 0 })
	return each(described, func(v *variant) diagram {
		a := v.Architecture
		d := diagram{Variant: v, Boxes: boxes(a), Feed: feed(a), IsBaseline: v.Name == base.Name}
		for i := range d.Boxes {
			b := &d.Boxes[i]
			b.Differs = i >= len(baseBoxes) || b.Title != baseBoxes[i].Title || !slices.Equal(b.Lines, baseBoxes[i].Lines)
		}
		settings := compare.Differences("", base.ServerSettings, v.ServerSettings)
		if len(base.ServerSettings) == 0 || len(v.ServerSettings) == 0 {
			settings = nil // a variant that never ran has none
		}
		d.Differences = append(compare.Differences("", choices(base.Architecture), choices(a)), settings...)
		d.Boxes[1].Differs = d.Boxes[1].Differs || len(settings) > 0 || !slices.Equal(a.Setup, base.Architecture.Setup)
		if !slices.Equal(a.Steps, base.Architecture.Steps) && a.FindOn != "" {
			d.Boxes[len(d.Boxes)-1].Differs = true
			d.Differences = append(d.Differences, compare.Difference{What: "batch steps", Candidate: "other SQL"})
		}
		if d.Analytic = analyticPathOf(a); d.Analytic != nil {
			d.Analytic.markAgainst(analyticPathOf(base.Architecture))
			d.Boxes = append(d.Boxes, d.Analytic.Boxes...)
		}
		if len(d.Differences) == 0 {
			d.Plan = firstDifferences(compare.Pair{Base: base, Candidate: &v.Variant}.Differences())
		}
		return d
	})
}

// ViewBox is the SVG's frame around the boxes.
func (d diagram) ViewBox() string {
	tops := each(d.Boxes, func(b box) int { return b.Y })
	return fmt.Sprint(0, slices.Min(tops)-1, 350, slices.Max(tops)-slices.Min(tops)+60)
}

const leftColumn, rightColumn = 1, 205

func boxAt(x, row int, title string, lines ...string) box {
	lines = filter(lines, func(line string) bool { return line != "" })
	return box{X: x, Y: 1 + 84*row, Title: clip(title, 18), Lines: each(lines, func(line string) string { return clip(line, 23) })}
}

func boxes(a results.Architecture) []box {
	all := []box{
		boxAt(leftColumn, 0, "Live traffic", a.Rate, count(a.Connections, "connection")),
		boxAt(leftColumn, 1, "Primary", server(a), count(len(a.Setup), "setup statement")),
	}
	if a.FindOn == "" {
		return all
	}
	search := boxAt(rightColumn, 1, "Find the keys", "on the "+a.FindOn)
	if a.FindOn == "olap" {
		search = boxAt(rightColumn, 1, "Find the keys", "in the OLAP store", a.Engine)
	}
	carrier := "kept in memory"
	switch {
	case a.Store != "" || a.Queue != "":
		carrier = strings.Trim(a.Store+" → "+a.Queue, " →")
	case a.FindOn == "olap":
		carrier = "files → queue"
	case a.Staged:
		carrier = "staged in tables"
	}
	return append(all, search,
		boxAt(rightColumn, 2, "Batches", batching(a), carrier),
		boxAt(leftColumn, 2, cmp.Or(count(a.Workers, "worker"), "Workers"), style(a), cmp.Or(a.Yield, strings.ToLower(a.Isolation))))
}

func feed(a results.Architecture) []string {
	switch a.FindOn {
	case "":
		return nil
	case "olap":
		return []string{"snapshot", clip(cmp.Or(a.Sync, "delta"), 10)}
	case "replica":
		return []string{"binlog", ""}
	}
	return []string{"reads", ""}
}

// choices puts an architecture in words, by the name of each choice.
func choices(a results.Architecture) map[string]string {
	all := map[string]string{
		"traffic":       a.Rate,
		"connections":   count(a.Connections, ""),
		"transactions":  strings.Join(a.Transactions, ", "),
		"finds keys on": a.FindOn,
		"batches":       batching(a),
		"workers":       count(a.Workers, ""),
		"isolation":     a.Isolation,
		"yields":        a.Yield,
		"setup":         strings.Join(a.Setup, "; "),
		"offload path":  strings.Join(filter([]string{a.Sync, a.Engine, a.Store, a.Queue}, func(part string) bool { return part != "" }), " → "),
		"server":        server(a),
	}
	if a.FindOn != "" {
		all["works"] = style(a)
		all["staging tables"] = map[bool]string{true: "yes", false: "no"}[a.Staged]
	}
	maps.Copy(all, analyticChoices(a))
	for name, value := range all {
		if value == "" {
			delete(all, name)
		}
	}
	return all
}

// count writes a number of things, or nothing when it was not stored.
func count(n int, thing string) string {
	switch {
	case n == 0:
		return ""
	case thing == "":
		return strconv.Itoa(n)
	}
	return english.Plural(n, thing, "")
}

func server(a results.Architecture) string {
	if a.ServerMemoryBytes == 0 {
		return count(a.ServerCPUs, "CPU")
	}
	return strings.TrimPrefix(count(a.ServerCPUs, "CPU")+", "+results.UnitBytes.Format(float64(a.ServerMemoryBytes)), ", ")
}

func batching(a results.Architecture) string {
	if a.BatchSize == 0 {
		return a.Batching
	}
	return strings.TrimPrefix(fmt.Sprintf("%s, %s keys", a.Batching, results.Number(float64(a.BatchSize))), ", ")
}

func style(a results.Architecture) string {
	if a.RowByRow {
		return "row by row"
	}
	return "set-based"
}
