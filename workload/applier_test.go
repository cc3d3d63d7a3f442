package workload

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/contend-lab/contend/scenarios"
)

// touching answers the statements in turn, each with a number of rows, which is also its first column.
func touching(rows ...int) func(*fake, *scenarios.Statement, []scenarios.Value) (time.Duration, Reply, error) {
	return func(_ *fake, s *scenarios.Statement, _ []scenarios.Value) (time.Duration, Reply, error) {
		n := rows[0]
		rows = rows[1:]
		if s.Calls() {
			return 0, Reply{Columns: []string{"n"}, First: []scenarios.Value{n}, Rows: 1}, nil
		}
		return 0, Reply{Rows: int64(n)}, nil
	}
}

func TestRejectedIsRightOrAbsent(t *testing.T) {
	const absent = -1
	const guard = "{sql: DO 1, guard: true}"
	twoRowsAKey := [][]scenarios.Value{{1, "a"}, {1, "b"}, {2, "a"}, {2, "b"}}
	for name, c := range map[string]struct {
		found   [][]scenarios.Value
		job     string
		touched []int
		want    float64
	}{
		"a row for each row":             {keysUpTo(4), "steps: [" + guard + "]", []int{3}, 1},
		"a row for each of a key's rows": {twoRowsAKey, "steps: [" + guard + "]", []int{3}, 1},
		"perhaps a row for each key":     {twoRowsAKey, "steps: [" + guard + "]", []int{2}, absent},
		"said to be a row for each key":  {twoRowsAKey, "steps: [{sql: DO 1, rejected: len(keys) - affected}]", []int{1}, 1},
		"too many in one batch of two":   {keysUpTo(4), "batch: 2, steps: [" + guard + "]", []int{3, 0}, absent},
		"many rows for each row":         {keysUpTo(3), "steps: [{each: [" + guard + "]}]", []int{5, 0, 2}, 1},
		"two guards for each row":        {keysUpTo(2), "steps: [{each: [" + guard + ", " + guard + "]}]", []int{1, 1, 0, 0}, 1},
		"a procedure's count":            {keysUpTo(9), "steps: [{sql: CALL p(), guard: true}]", []int{7}, 2},
	} {
		inBubble(t, name, func(t *testing.T) {
			counts, _, err := runJob(t, &fake{found: c.found, serve: touching(c.touched...)}, "{"+c.job+"}")
			got, present := counts.Metrics(planWith(t, "job={find: SELECT 1, "+c.job+"}").Job)["job.rejected"]
			if err != nil || present != (c.want != absent) || present && got != c.want {
				t.Errorf("got %v (present: %v, error: %v), want %v", got, present, err, c.want)
			}
		})
	}
}

func TestAProcedureThatHoldsItsTransactionTakesOneRoundTrip(t *testing.T) {
	const call = `"CALL p(JSON_ARRAY(:keys), :own_transaction)"`
	for steps, want := range map[string][]string{
		call:            {"job.1[[1 2] true]"},
		call + ", DO 1": {"begin", "job.1[[1 2] false]", "job.2[]", "commit"},
	} {
		inBubble(t, steps, func(t *testing.T) {
			f := &fake{found: keysUpTo(2)}
			if counts, _, err := runJob(t, f, "{steps: ["+steps+"]}"); err != nil || counts.Calls != 1 || !slices.Equal(f.log, want) {
				t.Errorf("sent %q and counted %+v (%v)", f.log, counts, err)
			}
		})
	}
	_, _, err := runJob(t, &fake{found: keysUpTo(2)}, "{steps: [{sql: CALL p(), guard: true}]}")
	if !strings.Contains(fmt.Sprint(err), "end p with a SELECT of that number") {
		t.Errorf("a guard that returns nothing gave %v", err)
	}
}
