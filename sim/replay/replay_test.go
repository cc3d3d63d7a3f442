package replay_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/results/deadlock"
	"github.com/contend-lab/contend/results/transcript"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/sim/replay"
)

func player(t *testing.T, server containers.Server) *replay.Player {
	t.Helper()
	p, err := replay.NewPlayer(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func parse(t *testing.T, text string) *replay.Case {
	t.Helper()
	c, err := replay.Parse("case.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func play(t *testing.T, p *replay.Player, c *replay.Case) *transcript.Replay {
	t.Helper()
	r, err := p.Play(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func catalogue(t testing.TB) []*replay.Case {
	t.Helper()
	cases, err := replay.Catalogue()
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func TestCatalogueHoldsOnEveryServer(t *testing.T) {
	patterns := map[string]deadlock.Pattern{
		"duplicate-key-three-sessions": deadlock.DuplicateKey,
		"expiry-sweep-vs-renewal":      deadlock.SecondaryVsPrimary,
		"gap-check-then-insert":        deadlock.GapInsert,
		"insert-select-vs-sale":        deadlock.InsertSelect,
		"opposite-row-order":           deadlock.OppositeRowOrder,
		"shared-to-exclusive":          deadlock.LockUpgrade,
		"unindexed-purge-scan":         deadlock.LockingScan,
	}
	for _, version := range servertest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := player(t, servertest.StartVersion(t, version))
			for _, c := range catalogue(t) {
				r := play(t, p, c)
				if !r.Checked || len(r.Unmet) > 0 {
					t.Errorf("%s: %q", c.Name, r.Unmet)
				}
				if want, ok := patterns[c.Name]; ok && (r.Report == nil || r.Report.Pattern != want) {
					t.Errorf("%s: report %+v, want the pattern %s", c.Name, r.Report, want)
				}
				if c.Kind == "metadata-lock" && r.Report != nil {
					t.Errorf("%s was given an earlier case's report", c.Name)
				}
			}
		})
	}
}

func TestEveryFailureStandsBesideItsCure(t *testing.T) {
	cases := catalogue(t)
	for i, c := range cases {
		cured := c.Cure != "" && i+1 < len(cases) && cases[i+1].Name == c.Cure
		if c.Kind != "near-miss" && !cured {
			t.Errorf("%s is not followed by its cure %q", c.Name, c.Cure)
		}
		if again := parse(t, string(c.JSON())); !cmp.Equal(again.Script, c.Script) {
			t.Errorf("%s changes when written and read: %s", c.Name, cmp.Diff(c.Script, again.Script))
		}
	}
}

const table = `
setup:
  - CREATE TABLE t (id INT PRIMARY KEY, v INT)
  - INSERT INTO t VALUES (1, 0)
`

func TestBlockingIsAskedOfTheServer(t *testing.T) {
	server := servertest.Shared(t)
	p := player(t, server)

	t.Run("a slow step is not blocked", func(t *testing.T) {
		r := play(t, p, parse(t, `
steps: [{session: a, sql: SELECT SLEEP(0.3)}]
expect: {outcome: deadlock, blocked_steps: [0]}`))
		if diff := cmp.Diff([]string{"outcome: got none, want deadlock", "blocked_steps: got [], want [0]"}, r.Unmet); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("the inserter is the blocker", func(t *testing.T) {
		r := play(t, p, parse(t, table+`
steps:
  - {session: a, sql: BEGIN}
  - {session: a, sql: "INSERT INTO t VALUES (2, 0)"}
  - {session: b, sql: "INSERT INTO t VALUES (2, 0)", error: 1062}
  - {session: a, sql: COMMIT}
expect: {outcome: none, blocked_steps: []}`))
		if !slices.Equal(r.Events[2].Blockers, []string{"a"}) || !slices.Equal(r.Unmet, []string{"blocked_steps: got [2], want []"}) {
			t.Errorf("blockers %q, unmet %q", r.Events[2].Blockers, r.Unmet)
		}
	})
	t.Run("a cycle that the detector leaves standing", func(t *testing.T) {
		r := play(t, p, parse(t, table+`
steps:
  - {session: c, sql: BEGIN}
  - {session: a, sql: BEGIN}
  - {session: b, sql: BEGIN}
  - {session: c, sql: SELECT v FROM t WHERE id = 1 FOR SHARE}
  - {session: a, sql: SELECT v FROM t WHERE id = 1 FOR SHARE}
  - {session: b, sql: SELECT v FROM t WHERE id = 1 FOR SHARE}
  - {session: a, sql: UPDATE t SET v = 1 WHERE id = 1}
  - {session: b, sql: UPDATE t SET v = 2 WHERE id = 1}
  - {session: c, sql: COMMIT}`))
		if r.Outcome != transcript.Deadlock {
			t.Errorf("outcome %s, blocked %v", r.Outcome, r.BlockedSteps)
		}
	})
	t.Run("a mistyped statement fails the case", func(t *testing.T) {
		_, err := p.Play(t.Context(), parse(t, table+"steps:\n  - {session: a, sql: UPDATE nowhere SET v = 1}"))
		if _, ok := errors.AsType[*document.Error](err); !ok || !strings.HasPrefix(err.Error(), "case.yaml:6: steps[0]: Table") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a cancelled case leaves nothing running", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := p.Play(ctx, parse(t, table+"steps: [{session: a, sql: UPDATE t SET v = SLEEP(600)}]"))
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		// The table cannot be dropped while the update runs.
		servertest.Exec(t, servertest.Open(t, server.Direct()), "DROP TABLE IF EXISTS t")
	})
}

func TestMistakesNameTheirPlace(t *testing.T) {
	const steps = "steps:\n  - {session: a, sql: BEGIN}\n"
	for text, want := range map[string]string{
		"":                                  `the key "steps" is missing`,
		"steps: []":                         "case.yaml:1: steps: got none",
		"steps:\n  - {sesion: a, sql: x}":   `case.yaml:2: unknown key "sesion" in steps.1; did you mean "session"?`,
		"steps:\n  - {session: a, sql: ''}": "case.yaml:2: steps[0]: session and sql must not be empty",
		steps + "isolation: snapshot":       "case.yaml:3: isolation: got \"snapshot\", want one of",
		steps + "expect: {outcome: deadlock, victim: b}":      "case.yaml:3: expect.victim: got \"b\", want one of the sessions a",
		steps + "expect: {outcome: none, victim: a}":          "has no victim",
		steps + "expect: {outcome: none, blocked_steps: [1]}": "got 1, want 0 to 0",
	} {
		if _, err := replay.Parse("case.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range catalogue(f)[:4] {
		f.Add(c.JSON())
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := replay.Parse("case.json", text)
		if _, placed := errors.AsType[*document.Error](err); err != nil && !placed || err == nil && len(c.Steps) == 0 {
			t.Fatalf("got %+v, %v", c, err)
		}
	})
}
