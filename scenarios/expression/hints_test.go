package expression

import (
	"strings"
	"testing"
)

func TestAHintFitsTheMistake(t *testing.T) {
	for source, want := range map[string]string{
		"a = 1":                  "compare with ==: write `a == 1`",
		"a='x=1 OR :y'":          "compare with ==: write `a=='x=1 OR :y'`",
		"a >= 1 AND b <> 2":      "not equal is !=, and operators are in lower case: write `a >= 1 and b != 2`",
		"lot IS NOT NULL":        "NULL is nil here: write `lot != nil`",
		"lot = NULL":             "write `lot == nil`",
		"a IN (1, 2)":            "write `a in [1, 2]`",
		":id + 1":                "a name takes a colon only in SQL: write `id + 1`",
		"uniform(1, :customers)": "write `uniform(1, customers)`",
		"50ms":                   "a number has no unit here (only keys such as sleep take one): write `50`",
		"uniform(1, 5":           "close each bracket that it opens",
		"uniform(1 5)":           "look for a missing value, operator or comma",
		"a +":                    "look for a missing value, operator or comma",
		"in progress":            TextHint,
		"ann@example.com":        TextHint,
		"10:30":                  TextHint,
	} {
		if _, err := Compile(source, 0); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want it to end with %q", source, err, want)
		}
	}
}
