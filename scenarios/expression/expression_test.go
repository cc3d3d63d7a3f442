package expression

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// draw evaluates an expression at the indexes 1..n.
func draw(t *testing.T, source string, n int) []Value {
	t.Helper()
	e, err := Compile(source, NewStream(source))
	if err != nil {
		t.Fatal(err)
	}
	scope, values := NewScope(1, nil), make([]Value, n)
	for i := range values {
		scope.Reset(uint64(i + 1))
		scope.Set("row", i+1)
		if values[i], err = e.Eval(scope); err != nil {
			t.Fatal(err)
		}
	}
	return values
}

func TestGeneratorsKeepTheirShares(t *testing.T) {
	zipf := func(k, n int, skew float64) float64 {
		sum := 0.0
		for i := 1; i <= n; i++ {
			sum += math.Pow(float64(i), -skew)
		}
		return math.Pow(float64(k), -skew) / sum
	}
	const n = 40_000
	for condition, want := range map[string]float64{
		"uniform(-2, 2) == -2":                  0.2,
		"uniform(-2, 2) == 2":                   0.2,
		"uniform(1, 10 / 3) == 3":               1.0 / 3,
		"uniform(0.0, 1.0) < 0.25":              0.25,
		"zipf(1, 100, 0.9) == 1":                zipf(1, 100, 0.9),
		"zipf(1, 100, 0.9) == 2":                zipf(2, 100, 0.9),
		"zipf(11, 20, 1) == 20":                 zipf(10, 10, 1),
		"zipf(1, 100, 2.5) == 3":                zipf(3, 100, 2.5),
		"zipf(1, 4, 0) == 4":                    0.25,
		"hotspot(1, 1000, 0.1, 0.8) <= 100":     0.8,
		"normal(50, 10) > 60":                   0.1587,
		"exponential(2) > 2":                    1 / math.E,
		"weighted('a', 3, 'b', 0, 'c', 1)=='c'": 0.25,
		"weighted({a: 3, b: 1}) == 'a'":         0.75,
		"choice('a', 'b', 'c') == 'b'":          1.0 / 3,
		"choice([1, 2]) == 2":                   0.5,
		"nullable(0.3, 7) == nil":               0.3,
		"chance(0.05)":                          0.05,
		"decimal(0.1, 0.4, 1) == 0.3":           0.25,
		"len(text(3, 6)) == 6":                  0.25,
		"text(12)[7:8] == 'z'":                  1.0 / 26,
		"digits(9)[8:9] == '0'":                 0.1,
		"stable(row, 1, 4) == 4":                0.25,
	} {
		hits := 0.0
		for _, v := range draw(t, condition, n) {
			if v == true {
				hits++
			}
		}
		if got := hits / n; math.Abs(got-want) > 4*math.Sqrt(want*(1-want)/n) {
			t.Errorf("%s: holds for a share of %.4f, want %.4f", condition, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	for source, want := range map[string]Value{
		"2027-01-31":                          "2027-01-31",
		`add_days("2027-01-31", 29)`:          "2027-03-01",
		`add_days("2027-01-31 08:00:00", -1)`: "2027-01-30 08:00:00",
		`add_seconds("2027-01-31", 86401.5)`:  "2027-02-01 00:00:01.5",
		"10 / 2":                              5,
		"1e6":                                 1_000_000,
		"pad(row, 4)":                         "0001",
		"1..3":                                []Value{1, 2, 3},
		"let x = row + 1; x * x":              4,
		"uuid(7) == uuid(7) && uuid(7) != uuid(8)": true,
		"len(uuid_bytes()) + len(bytes(5))":        21,
	} {
		if diff := cmp.Diff(want, draw(t, source, 1)[0]); diff != "" {
			t.Errorf("%s: %s", source, diff)
		}
	}
	for source, form := range map[string]string{
		"uuid()":            `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`,
		`pattern("é@@-##")`: `^é[a-z]{2}-\d\d$`,
		"decimal(0, 1e6)":   `^\d+(\.\d\d?)?$`,
	} {
		for _, v := range draw(t, source, 200) {
			if !regexp.MustCompile(form).MatchString(Text(v)) {
				t.Fatalf("%s gave %v", source, v)
			}
		}
	}
}

func TestPermuteVisitsEveryNumberOnce(t *testing.T) {
	for _, n := range []uint64{1, 2, 3, 17, 256, 1000} {
		seen := map[uint64]bool{}
		for i := range n {
			if p := permute(i, n, 5); p < n {
				seen[p] = true
			}
		}
		if uint64(len(seen)) != n {
			t.Errorf("%d distinct of %d", len(seen), n)
		}
	}
}

func TestRandomValuesDependOnSeedStreamAndIndexAlone(t *testing.T) {
	value := func(scope *Scope, stream Stream, index uint64) Value {
		e, _ := Compile("text(20)", stream)
		scope.Reset(index)
		v, _ := e.Eval(scope)
		return v
	}
	used := NewScope(1, nil)
	first := value(used, 1, 1)
	for _, other := range []Value{value(NewScope(2, nil), 1, 1), value(used, 2, 1), value(used, 1, 2)} {
		if other == first {
			t.Errorf("%v came twice", first)
		}
	}
	if again := value(used, 1, 1); again != first {
		t.Errorf("got %v, then %v", first, again)
	}
}

func TestVariables(t *testing.T) {
	scope := NewScope(1, map[string]Constant{"limit": {SQL: 5, Computed: 5}})
	scope.Set("text", "x")
	scope.Set("count", 2)
	scope.Set("limit", 6)
	scope.Set("price", Decimal("12345678901234567890.12"))
	for source, want := range map[string]Value{
		"len(text + text(3)) + count + limit": 12,
		"price":                               Decimal("12345678901234567890.12"),
		"price > 1e19":                        true,
	} {
		e, err := Compile(source, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := e.Eval(scope); got != want {
			t.Errorf("%s: got %v, %v, want %v", source, got, err, want)
		}
	}
	scope.Reset(0)
	if _, kept := scope.Get("price"); kept {
		t.Error("a variable outlived Reset")
	}
	if limit, _ := scope.Get("limit"); limit != 5 {
		t.Errorf("the constant is %v after Reset", limit)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		"unifrom(1, 2)":           `did you mean "uniform"`,
		"uniform(1)":              "write uniform(low, high)",
		"uniform(5, 1)":           "argument 2 is 1, want at least 5",
		"uniform(0, 1 / 2)":       "decimal(low, high, places)",
		"add_days(2027-01-31, 1)": "a date in quotes",
		"now()":                   "would make runs differ",
		"1 / 0":                   "division by zero",
		"text(-1)":                "want a number from 0",
		"weighted(1, 2, 3)":       "a weight after it",
		"{a: 1}":                  "toJSON",
	} {
		e, err := Compile(source, 0)
		if err == nil {
			_, err = e.Eval(NewScope(1, nil))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
