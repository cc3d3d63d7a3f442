package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/contend-lab/contend/scenarios"
)

// contended is a server on which some keys are locked for a number of claims, and some are gone.
type contended struct {
	fakeConn
	locked map[int]int
	gone   map[int]bool
	// worked counts each key's committed writes.
	worked  map[int]int
	pending []scenarios.Value
}

func (c *contended) Connect(context.Context) (Conn, error) { return c, nil }

func (c *contended) Scan(s *scenarios.Statement, args []scenarios.Value, each func([]scenarios.Value)) ([]string, error) {
	for _, v := range args[0].([]scenarios.Value) {
		switch key := v.(int); {
		case c.gone[key]:
		case c.locked[key] == 0 || !strings.Contains(s.Text, "FOR UPDATE"):
			each([]scenarios.Value{key})
		case strings.HasSuffix(s.Text, "NOWAIT"):
			c.locked[key]--
			return nil, &ServerError{Kind: Conflict}
		default:
			c.locked[key]--
		}
	}
	return []string{"id"}, nil
}

func (c *contended) Begin(string) error { c.pending = nil; return nil }

func (c *contended) Exec(_ *scenarios.Statement, args []scenarios.Value) (Reply, error) {
	c.pending = args[0].([]scenarios.Value)
	return Reply{}, nil
}

func (c *contended) Commit() error {
	for _, key := range c.pending {
		c.worked[key.(int)]++
	}
	return nil
}

func failingFast(t *testing.T, mode string) (*contended, *Applier) {
	c := &contended{fakeConn: fakeConn{fake: &fake{origin: time.Now()}}, locked: map[int]int{}, gone: map[int]bool{}, worked: map[int]int{}}
	a, err := NewApplier(t.Context(), c, planWith(t,
		`job={find: SELECT id FROM t, steps: ["DO :keys"], fail_fast: {claim: "SELECT id FROM t WHERE id IN (:keys)", mode: `+mode+`}}`))
	if err != nil {
		t.Fatal(err)
	}
	return c, a
}

func TestEveryKeyIsWorkedOnceWhateverIsLockedGoneOrCutShort(t *testing.T) {
	for seed := range uint64(300) {
		inBubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c, a := failingFast(t, []string{scenarios.SkipLocked, scenarios.NoWait}[seed%2])
			keys := 1 + random.IntN(12)
			batch := Batch{Number: 1, Columns: []string{"id"}}
			for key := range keys {
				batch.Rows = append(batch.Rows, slices.Repeat([][]scenarios.Value{{key}}, 1+random.IntN(2))...)
				c.locked[key], c.gone[key] = max(random.IntN(12)-7, 0), random.IntN(4) == 0
			}
			// A consumer that dies before some commits leaves only its ledger behind.
			var ledger Progress
			killed := errors.New("killed")
			if seed%4 >= 2 {
				a.BeforeCommit = func(_ Conn, _ Batch, p Progress) error {
					if random.IntN(3) == 0 {
						return killed
					}
					ledger = p
					return nil
				}
			}
			reached, err := Progress{}, killed
			for errors.Is(err, killed) {
				reached, _, err = a.Resume(t.Context(), batch, ledger)
			}
			if err != nil || !reached.Done() || reached.Counts.Keys != int64(keys) || a.BeforeCommit != nil && ledger.Counts != reached.Counts {
				t.Errorf("got %+v (%v) and the ledger %+v, want %d keys", reached, err, ledger, keys)
			}
			for key := range keys {
				if n := c.worked[key]; n > 1 || c.gone[key] == (n == 1) {
					t.Errorf("key %d (gone: %v) was worked on %d times", key, c.gone[key], n)
				}
			}
		})
	}
}

func TestAKeyThatStaysLockedEndsTheJobAfterItsRetries(t *testing.T) {
	for _, mode := range []string{scenarios.SkipLocked, scenarios.NoWait} {
		inBubble(t, mode, func(t *testing.T) {
			c, a := failingFast(t, mode)
			c.locked[3] = 1000
			counts, err := a.Apply(t.Context(), Batch{Number: 1, Columns: []string{"id", "amount"}, Rows: keysUpTo(5)})
			if !Is(err, Conflict) || !strings.Contains(err.Error(), "1 of its keys, such as 3, were still locked after 21 passes") {
				t.Errorf("got %v", err)
			}
			if counts.Keys != 4 || counts.Skipped != 21 || counts.Batches != 0 || c.Now() < time.Second {
				t.Errorf("got %+v after %v", counts, c.Now())
			}
		})
	}
}

func TestAClaimOfOtherKeysIsAMistake(t *testing.T) {
	plan := planWith(t, `job={find: SELECT id FROM t, steps: [DO 1], fail_fast: {claim: "SELECT UPPER(id) FROM t WHERE id IN (:keys)"}}`)
	a, _ := NewApplier(t.Context(), &fake{found: [][]scenarios.Value{{"A"}}}, plan)
	_, err := a.Apply(t.Context(), Batch{Columns: []string{"id"}, Rows: [][]scenarios.Value{{"a"}}})
	if !strings.Contains(fmt.Sprint(err), "returned [A], which is no key of the batch") {
		t.Errorf("got %v", err)
	}
}

func TestKeysThatAClaimFindsGoneAreReportedWithoutAGuard(t *testing.T) {
	inBubble(t, "one of three", func(t *testing.T) {
		c, a := failingFast(t, scenarios.SkipLocked)
		c.gone[2] = true
		counts, err := a.Apply(t.Context(), Batch{Number: 1, Columns: []string{"id"}, Rows: keysUpTo(3)})
		if got := counts.Metrics(a.session.plan.Job)["job.rejected"]; err != nil || got != 1 {
			t.Errorf("got %v (%v), want 1", got, err)
		}
	})
}
