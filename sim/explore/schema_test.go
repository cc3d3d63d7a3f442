package explore

import (
	"slices"
	"testing"
)

func TestTextColumnsAreNotSearchedForBytes(t *testing.T) {
	literals := []string{"7", "'W1'", "_utf8mb4 x'5c'", "x'13c7'"}
	for dataType, want := range map[string][]string{
		"varchar": literals[1:3], "enum": literals[1:3], "binary": literals[1:], "int": literals[:1],
	} {
		if got := (column{dataType: dataType}).fitting(literals); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", dataType, got, want)
		}
	}
}
