package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"flag"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"
	"pgregory.net/rapid"

	"github.com/contend-lab/contend/results"
)

const hostile = "=1+1|</text></svg><script>alert(1)</script>\x1b[2J\n# *[x](y)* @all"

// hostileResult has markup in every place that holds a user's text.
func hostileResult() *results.Result {
	a, b := legacy, offloaded
	a.name, a.steps, b.name = hostile, hostile, "<b>|"
	r := detailed(synthetic(3, a, b), hostile, "<i>")
	r.Scenario, r.Description, r.Size, r.Warnings, r.Command = hostile, hostile, hostile, []string{hostile}, []string{hostile}
	r.Variants[1].Architecture.Engine, r.Variants[1].Architecture.Setup = "<script>", []string{hostile}
	r.Variants[1].SLO[hostile] = 1
	r.Variants[1].Trials[0].Metrics[hostile] = -2
	return r
}

// stored is a real run of points-expiry in format 1. It is never regenerated:
// whatever an earlier contend wrote must keep opening.
func stored(t *testing.T) *results.Result {
	t.Helper()
	r, err := results.Read("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAStoredResultOfFormatOneAlwaysOpens(t *testing.T) {
	r := stored(t)
	for name, write := range writers {
		if out := written(t, write, r); !strings.Contains(out, "offloaded") || notANumber.MatchString(out) {
			t.Errorf("%s: %s", name, clip(out, 500))
		}
	}
	contains(t, written(t, HTML, r),
		"inline-tuned and offloaded keep the SLO and the deadline; inline does not.",
		"1,039 ms", "Architecture of offloaded", "folder → NATS", "(was row by row)", "Timelines of inline",
		"Latency of purchase (ms, log scale) by percentile", "against job time", "24 deadlocks: Insert into a locked gap",
		"Deadlock reports captured: 43 of 43.", "33.8 s", "nothing-due-is-left", "sync_binlog", "contend run points-expiry")
}

func TestUnknownMetricsAreListed(t *testing.T) {
	r := synthetic(1, tuned)
	r.Variants[0].Trials[0].Metrics["shard.skew_seconds"] = 1.25
	contains(t, written(t, HTML, r), "shard.skew_seconds", "1.25 s")
}

func TestUsersTextStaysText(t *testing.T) {
	r := hostileResult()
	contains(t, written(t, HTML, r, r), "!<script", "!<i>", "&lt;script&gt;alert(1)", "&lt;b&gt;|</text>")
	contains(t, written(t, Terminal, r), "!\x1b", "<script>alert(1)</script>")

	markdown := written(t, Markdown, r)
	contains(t, markdown, "!<", "!\n# ", "!@all", `=1+1\|&lt;/text&gt;`, `\*\[x\](y)\*`)
	for line := range strings.Lines(markdown) {
		if columns := strings.Count(line, "|") - strings.Count(line, `\|`) - 1; line[0] == '|' && columns != len(newStudy(r).Scoreboard().Head) {
			t.Errorf("%d columns in %s", columns, line)
		}
	}

	rows, err := csv.NewReader(strings.NewReader(written(t, CSV, r))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	column := slices.Index(rows[0], "'"+hostile)
	if column < 0 || rows[1][0] != "'"+hostile || rows[1][3] != "'"+hostile || rows[1][column] != "" || rows[4][column] != "-2" {
		t.Errorf("got %q", rows)
	}
}

func TestBenchstatReadsTheBenchFormat(t *testing.T) {
	r := hostileResult()
	r.Variants[0].Name, r.Variants[1].Name = "shards-2", "shards-4"
	reader := benchfmt.NewReader(strings.NewReader(written(t, Bench, r)), "bench")
	var got []float64
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			if _, parts := record.Name.Parts(); len(parts) == 2 && string(parts[1]) == "/variant=shards_4" {
				seconds, _ := record.Value("job.seconds")
				got = append(got, seconds)
			}
		}
	}
	if want := r.Variants[1].Values("job.seconds"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestJUnitCountsWhatWasMissedOrNotMeasured(t *testing.T) {
	var out bytes.Buffer
	r := hostileResult()
	r.Variants[1].SLO["db.net_bytes"] = 1
	if err := JUnit(&out, r); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal(out.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	failed := filter(got.Suite.Cases, func(c junitCase) bool { return c.Failure != nil })
	if got.Suite.Failures != 1 || got.Suite.Errors != 2 || len(failed) != 1 || failed[0].Name != "slo traffic.p99_ms" {
		t.Errorf("got %s", &out)
	}
}

func TestATrendRunsFromOldestToLatest(t *testing.T) {
	old, latest := synthetic(3, tuned, legacy), synthetic(3, legacy, tuned)
	latest.Started, latest.Scenario, latest.Environment.ServerVersion = old.Started.AddDate(0, 0, 1), "latest", "9.6.0"
	contains(t, written(t, Markdown, latest, old), "### latest:", "| 1 (2027-01-01 09:00 UTC) | beta | kept |", "Run 2, server version: 8.4.2 → 9.6.0")
	contains(t, written(t, HTML, latest, old), "Trend over 2 runs", "by run")
	if h := newHistory([]*results.Result{old, latest}); named(h[0].Variants, "beta").Look.colour != named(h[1].Variants, "beta").Look.colour {
		t.Error("a variant changes colour between runs")
	}
}

func TestAChangedPlanIsShown(t *testing.T) {
	planned := func(ddl ...string) *results.Result {
		twin := tuned
		twin.name = "twin"
		r := synthetic(3, tuned, twin)
		for i := range r.Variants {
			r.Variants[i].Plan = json.RawMessage(`{"ddl": "` + ddl[i] + `"}`)
		}
		return r
	}
	contains(t, written(t, HTML, planned("indexed", "bare")), "plan.ddl: indexed → bare")
	trend := written(t, Markdown, planned("old", "old"), planned("new", "new"))
	if strings.Count(trend, "Run 2, plan.ddl: old → new") != 1 {
		t.Errorf("want the change once in:\n%s", trend)
	}
}

func TestThinningKeepsSpikesAndStalls(t *testing.T) {
	series := make([]results.Point, 10000)
	for i := range series {
		series[i] = results.Point{float64(i), 5}
	}
	series[4001][1], series[4002][1] = 99, 0
	points := shownTrial{Trial: results.Trial{Series: results.Series{"s": series}}}.points("s")
	values := make([]float64, len(points))
	for i, p := range points {
		values[i] = p.Y
	}
	if len(points) > maxPoints || slices.Max(values) != 99 || slices.Min(values) != 0 {
		t.Errorf("%d points from %v to %v", len(points), slices.Min(values), slices.Max(values))
	}
}

func TestTenVariantsOfTenTrialsStayUnderThreeMegabytes(t *testing.T) {
	page := written(t, HTML, crowded(10, 10))
	if t.Log(len(page), "bytes"); len(page) > 3e6 {
		t.Error("too large")
	}
	contains(t, page, "10. ")
}

func BenchmarkReadAndRender(b *testing.B) {
	dir := b.TempDir()
	if err := crowded(10, 10).Write(dir); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		r, err := results.Read(dir)
		if err == nil {
			err = HTML(io.Discard, r)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

var notANumber = regexp.MustCompile(`NaN|\bInf\b|%!|ZgotmplZ`)

// Any mixture of absent, zero, negative and extreme metrics, in any number of trials.
func TestEveryFormatCopesWithSparseResults(t *testing.T) {
	names := append(results.MetricNames(synthetic(1, offloaded)), "traffic.per_second", "later.metric")
	value := rapid.SampledFrom([]float64{0, 0, -3, 1e-12, 0.001, 1, 1, 7, 1e9, 1e30})
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		r := synthetic(3, []profile{legacy, tuned, offloaded}[:rapid.IntRange(1, 3).Draw(rt, "variants")]...)
		present := rapid.SliceOfN(rapid.SampledFrom(names), 0, 6).Draw(rt, "metrics")
		for i := range r.Variants {
			v := &r.Variants[i]
			v.Trials = v.Trials[:3-rapid.IntRange(0, 3).Draw(rt, "missing")]
			for j := range v.Trials {
				fate := rapid.IntRange(0, 12).Draw(rt, "fate")
				v.Trials[j] = results.Trial{Audit: results.AuditPass, Valid: fate != 11, Metrics: results.Metrics{}}
				if fate == 12 {
					v.Trials[j].Audit = results.AuditFail
				}
				for _, name := range present[min(fate/10, len(present)):] {
					v.Trials[j].Metrics[name] = value.Draw(rt, name)
				}
			}
		}
		for name, write := range writers {
			var out strings.Builder
			if err := write(&out, r, r); err != nil || notANumber.MatchString(out.String()) {
				rt.Fatalf("%s: %v %s", name, err, notANumber.FindString(out.String()))
			}
		}
	})
}

func FuzzAnyReadableResultHasAReport(f *testing.F) {
	seed, err := json.Marshal(synthetic(2, legacy, offloaded))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte(`{"format":1,"scenario":"s","variants":[{"name":"v","trials":[{"audit":"pass","valid":true,"latency":{"traffic":null},
		"series":{"traffic.p99_ms":[[1,0]],"db.cpu":[[1e30,-1e30]]},"phases":[{"name":"find","start":2,"end":1}],"locks":{"deadlocks":[{}]}}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := results.Parse(data); err == nil {
			for _, write := range writers {
				written(t, write, r)
			}
		}
	})
}
