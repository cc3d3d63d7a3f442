package batchfile

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/scenarios"
)

func TestValuesAndColumnOrderSurviveAFile(t *testing.T) {
	columns := []string{"z key", "big", "ratio", "name", "blob", "price", "empty"}
	rows := [][]scenarios.Value{
		{math.MinInt64, 7, -0.1, "", []byte{}, scenarios.Decimal("-0.50"), nil},
		{math.MaxInt64, uint64(math.MaxUint64), 1e300, "a\x00'😀", []byte{0, 255}, scenarios.Decimal(strings.Repeat("9", 65)), nil},
		make([]scenarios.Value, 7),
	}
	for i := range 1000 {
		rows = append(rows, []scenarios.Value{i, i, 0.5, strings.Repeat("x", i), []byte{byte(i)}, nil, nil})
	}
	data, err := Encode(columns, rows)
	if err != nil {
		t.Fatal(err)
	}
	gotColumns, gotRows, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(columns, gotColumns) + cmp.Diff(rows, gotRows); diff != "" {
		t.Error(diff)
	}
}

func TestRepeatedColumnNameIsRefused(t *testing.T) {
	if _, err := Encode([]string{"id", "id"}, nil); err == nil || !strings.Contains(err.Error(), "alias") {
		t.Errorf("got %v, want advice to use an alias", err)
	}
}

func TestMissingAndCutFilesAreLost(t *testing.T) {
	store, err := Open(t.Context(), FolderURL(t.TempDir()+"/a b#?%"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	data := []byte("whole file")
	if err := errors.Join(store.Put(t.Context(), "run/whole", data), store.Put(t.Context(), "run/cut", data[:5])); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"run/whole": nil, "run/cut": ErrLost, "run/missing": ErrLost} {
		if _, err := store.Get(t.Context(), name, Sum(data)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	if err := store.Remove(t.Context(), "run/"); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Get(t.Context(), "run/whole", Sum(data)); !errors.Is(err, ErrLost) {
		t.Errorf("after Remove: got %v, want ErrLost", err)
	}
}

func BenchmarkBatchOf500(b *testing.B) {
	rows := make([][]scenarios.Value, 500)
	for i := range rows {
		rows[i] = []scenarios.Value{1000 + i, 7000 * i}
	}
	for b.Loop() {
		data, err := Encode([]string{"id", "points"}, rows)
		if err != nil {
			b.Fatal(err)
		}
		if _, _, err := Decode(data); err != nil {
			b.Fatal(err)
		}
	}
}

func TestRemoveTakesSeveralPagesOfFilesAndNoOthers(t *testing.T) {
	dir := t.TempDir()
	for i := range 2100 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("run-", i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	store, err := Open(t.Context(), FolderURL(dir))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := errors.Join(store.Put(t.Context(), "other", nil), store.Remove(t.Context(), "run-")); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("%d files are left, want 1", len(left))
	}
}
