package results

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func trialOf(round int, length time.Duration) Trial {
	random := rand.New(rand.NewPCG(1, uint64(round)))
	latency := NewHistogram(3)
	t := Trial{Round: round, Audit: AuditPass, Valid: true, Metrics: Metrics{"job.seconds": random.Float64()}, Series: Series{}}
	for at := 0.125; at < length.Seconds(); at += 0.25 {
		d := time.Duration(random.ExpFloat64() * 1e6)
		latency.Record(d)
		for _, name := range []string{SeriesP50, SeriesP99, SeriesMax} {
			t.Series[name] = append(t.Series[name], Point{at, Milliseconds(d)})
		}
	}
	t.Latency = map[string]*Histogram{"traffic": latency}
	return t
}

func twoVariants() *Result {
	return &Result{Format: Format, Scenario: "s", Variants: []Variant{{Name: "a", Trials: []Trial{}}, {Name: `b"]}`, Trials: []Trial{}}}}
}

// requireStored compares a folder's file, and what Read makes of it, with the library's own encoding.
func requireStored(t *testing.T, dir string, want *Result) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, FileName))
	if err != nil {
		t.Fatal(err)
	}
	read, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	tree := func(v any) (tree any) {
		text, err := json.Marshal(v)
		if err != nil || json.Unmarshal(text, &tree) != nil {
			t.Fatal(err)
		}
		return tree
	}
	if diff := cmp.Diff(tree(want), tree(json.RawMessage(text))) + cmp.Diff(tree(want), tree(read)); diff != "" {
		t.Fatal(diff)
	}
	var printed bytes.Buffer
	if err := want.Encode(&printed); err != nil || !bytes.Equal(printed.Bytes(), text) {
		t.Fatalf("Encode differs from the file: %v", err)
	}
}

func TestEverySaveLeavesTheWholeResult(t *testing.T) {
	dir, r := t.TempDir(), twoVariants()
	path := filepath.Join(dir, FileName)
	store := NewStore(dir)
	defer store.Close()
	for i, between := range []func() error{
		func() error { return nil },
		func() error { r.Warnings = []string{"moves every trial"}; return nil },
		func() error { r.Variants[0].Architecture.Engine = "duckdb"; return nil },
		func() error { return os.Remove(path) },
		func() error { return os.WriteFile(path, bytes.Repeat([]byte("edited in place"), 1000), 0o600) },
		func() error { r.Stopped = "interrupted"; return nil },
	} {
		if err := between(); err != nil {
			t.Fatal(err)
		}
		v := &r.Variants[(i+1)%2]
		v.Trials = append(v.Trials, trialOf(len(v.Trials)+1, time.Second))
		if err := store.Save(r); err != nil {
			t.Fatal(err)
		}
		requireStored(t, dir, r)
	}
}

func TestAFailedSaveKeepsTheLastFileAndTheNextOneWorks(t *testing.T) {
	dir, r := t.TempDir(), twoVariants()
	store := NewStore(dir)
	defer store.Close()
	v := &r.Variants[1]
	v.Trials = append(v.Trials, trialOf(1, time.Second))
	if err := store.Save(r); err != nil {
		t.Fatal(err)
	}
	v.Trials = append(v.Trials, Trial{Metrics: Metrics{"job.seconds": math.NaN()}})
	if err := store.Save(r); err == nil {
		t.Fatal("NaN was saved")
	}
	v.Trials = v.Trials[:1]
	requireStored(t, dir, r)
	r.Stopped = "saving failed"
	if err := store.Save(r); err != nil {
		t.Fatal(err)
	}
	requireStored(t, dir, r)
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestReadFiguresLeavesOutOnlyTheTimelines(t *testing.T) {
	dir, r := t.TempDir(), twoVariants()
	want := trialOf(1, time.Minute)
	r.Variants[0].Trials = []Trial{want}
	if err := r.Write(dir); err != nil {
		t.Fatal(err)
	}
	r, err := ReadFigures(dir)
	if err != nil {
		t.Fatal(err)
	}
	want.Series = nil
	// One histogram is packed and the other is not.
	same := cmp.Comparer(func(a, b *Histogram) bool {
		pooled := NewHistogram(3)
		pooled.Merge(b)
		return a.Count() == b.Count() && a.Quantile(0.99) == b.Quantile(0.99) && a.Quantile(0.5) == pooled.Quantile(0.5) &&
			a.CountAbove(a.Quantile(0.9)) == b.Count()/10
	})
	if diff := cmp.Diff(want, r.Variants[0].Trials[0], same); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkHourLongTrials(b *testing.B) {
	dir, trial := b.TempDir(), trialOf(0, time.Hour)
	b.Run("save 20 in turn", func(b *testing.B) {
		for b.Loop() {
			r, store := twoVariants(), NewStore(dir)
			for i := range 20 {
				r.Variants[i%2].Trials = append(r.Variants[i%2].Trials, trial)
				if err := store.Save(r); err != nil {
					b.Fatal(err)
				}
			}
			store.Close()
		}
	})
	b.Run("read 20", func(b *testing.B) {
		r := twoVariants()
		for range 20 {
			r.Variants[0].Trials = append(r.Variants[0].Trials, trial)
		}
		if err := r.Write(dir); err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			if _, err := Read(dir); err != nil {
				b.Fatal(err)
			}
		}
	})
}
