package results

import (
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
		if _, err := Parse([]byte(smallest[:n])); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("after %d bytes: %v", n, err)
		}
	}
}

func TestAnOversizedFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.json")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, maxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Fatal(err)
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
