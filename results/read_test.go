package results

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const smallest = `{"format": 1, "scenario": "cart-purge",
 "environment": {"backend": "local", "server_version": "8.4.2"},
 "variants": [{"name": "inline", "trials": [{"audit": "pass", "valid": true, "metrics": {"job.seconds": 4.2}}]}]}`

func readText(t *testing.T, text string) (*Result, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(dir)
}

func TestReadGivesTheSameResultHoweverTheFileWasSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(smallest)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":          smallest,
		"BOM":            "\ufeff" + smallest,
		"CRLF":           strings.ReplaceAll(smallest, "\n", "\r\n"),
		"UTF-16":         wide,
		"a null metric":  strings.Replace(smallest, `4.2}`, `4.2, "db.deadlocks": null}`, 1),
		"format last":    strings.Replace(strings.Replace(smallest, `"format": 1,`, "", 1), "]}]}", `]}], "format": 1}`, 1),
		"unknown fields": strings.Replace(smallest, `"format": 1`, `"format": 1, "later": [1]`, 1),
	} {
		r, err := readText(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(Metrics{"job.seconds": 4.2}, r.Variants[0].Trials[0].Metrics); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	changed := func(from, to string) string { return strings.Replace(smallest, from, to, 1) }
	for _, c := range []struct{ text, want string }{
		{"", "is empty"},
		{"<!DOCTYPE html>", "not a contend result"},
		{`[1]`, "not a contend result"},
		{`{"name": "left-pad"}`, "not a contend result"},
		{`{"format": "pdf"}`, "not a contend result"},
		{`{"format": 1}`, "not a contend result"},
		{`{"format": 2, "variants": {"other": "shape"}}`, "format 2 is newer"},
		{`{"variants": {"other": "shape"}, "format": 2}`, "format 2 is newer"},
		{`{"format": 1, "variants": {}}`, "variants: want a JSON array"},
		{changed(`[{"name"`, `[7, {"name"`), "variants[0]: want a JSON object"},
		{changed(`"valid": true`, "\n\n\"valid\": yes"), "line 5"},
		{changed(`"environment":`, `"environment"`), "line 2"},
		{smallest + smallest, "line 3"},
		{changed(`"local",`, `"local",,`), "line 2"},
		{changed(`4.2}`, `"4.2"}`), "metrics: got a JSON string"},
		{changed(`"valid"`, `"series": {"db.cpu": [[1, -1e308]]}, "valid"`), "series.db.cpu"},
		{changed(`4.2}`, `1e300}`), "cannot be a measurement"},
		{changed(`"pass"`, `"FAILED"`), `trials[0].audit: got "FAILED"`},
		{changed(`"valid"`, `"latency": {"traffic": "AAAA"}, "valid"`), "damaged histogram"},
		{changed(`[{"name"`, `[{"name": "inline"}, {"name"`), "variants[1].name"},
		{changed(`[{"audit"`, `[{"audit": "pass", "round": 2}, {"audit"`), "got 2 twice"},
	} {
		if _, err := readText(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), FileName+": ") {
			t.Errorf("%s\ngot %v, want the file's name and %q", c.text, err, c.want)
		}
	}
}

func TestAFileCutAnywhereIsCalledCut(t *testing.T) {
	for n := 1; n < len(smallest); n++ {
		for _, end := range []string{"", "\r\n"} {
			if _, err := Parse([]byte(smallest[:n] + end)); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Fatalf("after %d bytes and %q: %v", n, end, err)
			}
		}
	}
}

// blanks is an endless run of spaces.
type blanks struct{}

func (blanks) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte(" "), len(p))), nil }

func TestOnlyAFileThatNamesItsFormatMayBeHuge(t *testing.T) {
	padded := func(before string) io.Reader {
		head, tail, _ := strings.Cut(smallest, before)
		return io.MultiReader(strings.NewReader(head+`"later": [`), io.LimitReader(blanks{}, 2*maxUnknownBytes), strings.NewReader("], "+before+tail))
	}
	if r, err := decode(padded(`"audit"`), true); err != nil || r.Variants[0].Trials[0].Metrics["job.seconds"] != 4.2 {
		t.Errorf("got %v, %v", r, err)
	}
	if _, err := decode(padded(`"format"`), true); err == nil || !strings.Contains(err.Error(), "first 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestMetricsAreWrittenWithTheirUnits(t *testing.T) {
	for _, c := range []struct {
		name  string
		value float64
		want  string
	}{
		{"traffic.buy.p999_ms", 0.012345, "p99.9 latency of buy 0.0123 ms"},
		{"baseline.traffic.per_second", 1234.5, "throughput in the quiet window 1,235/s"},
		{"olap.disk_read_bytes", 1.5e9, "OLAP disk reads 1.5 GB"},
		{"harm.disk_bytes", -2500, "extra DB disk I/O -2.5 kB"},
		{"db.deadlocks", 0, "deadlocks 0"},
		{"proxy.lag_seconds", 99.99, "proxy.lag_seconds 100 s"},
	} {
		if m := Describe(c.name); m.Label+" "+m.Unit.Format(c.value) != c.want {
			t.Errorf("got %s %s, want %s", m.Label, m.Unit.Format(c.value), c.want)
		}
	}
}

func FuzzParseAgreesWithTheLibrary(f *testing.F) {
	f.Add([]byte(smallest))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Parse(data)
		if valid := json.Valid(data); err == nil && !valid || err != nil && valid && strings.Contains(err.Error(), "cut short after") {
			t.Fatalf("valid JSON: %v; got %v", valid, err)
		}
		if err != nil {
			return
		}
		var text bytes.Buffer
		if err := r.Encode(&text); err != nil {
			t.Fatal(err)
		}
		if _, err := Parse(text.Bytes()); err != nil {
			t.Fatalf("what was written does not open: %v", err)
		}
	})
}
