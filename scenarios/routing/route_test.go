package routing

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/contend-lab/contend/scenarios/expression"
)

func testSchema(t testing.TB) (*Schema, *Batch) {
	t.Helper()
	s := new(Schema)
	for _, table := range [][3]string{
		{"tiers", "(id INT AUTO_INCREMENT PRIMARY KEY, name TEXT)", ""},
		{"customers", "(id INT PRIMARY KEY, tier INT, balance INT)", "id"},
		{"lots", "(id INT AUTO_INCREMENT, customer_id INT, points INT, note VARCHAR(9), PRIMARY KEY (id))", "customer_id"},
		{"ledger", "(id INT AUTO_INCREMENT PRIMARY KEY, customer_id INT, lot_id INT)", "customer_id"},
	} {
		if err := s.Add(table[0], "CREATE TABLE "+table[0]+table[1], table[2]); err != nil {
			t.Fatal(err)
		}
	}
	_, batch, err := s.Find(cut("SELECT customer_id, id AS lot, points FROM lots"), "keys")
	if err != nil || !batch.Local {
		t.Fatalf("find: %+v, %v", batch, err)
	}
	return s, batch
}

var placeholder = regexp.MustCompile(`:[a-z]+`)

func cut(text string) SQL {
	sql := SQL{Parts: placeholder.Split(text, -1)}
	for _, name := range placeholder.FindAllString(text, -1) {
		sql.Names = append(sql.Names, name[1:])
	}
	return sql
}

// cases gives each statement of the file with what is expected of it.
func cases(t testing.TB) [][]string {
	t.Helper()
	text, err := os.ReadFile("testdata/routes.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	return slices.Collect(slices.Chunk(lines, 2))
}

func describe(r *Route) string {
	text := []string{"keyed", "scattered", "anywhere", "leader", "everywhere"}[r.Reach]
	for _, key := range r.Keys {
		switch {
		case key.Batch:
			text += " batch"
		case key.Name != "":
			text += " " + key.Name
		default:
			text += fmt.Sprint(" ", key.Constant)
		}
	}
	for i, holds := range []bool{r.Writes, r.Locks && !r.Writes, r.Obstacle != "", r.Obstacle == "" && !r.Merge.Plain(), r.Follows} {
		if holds {
			text += ", " + []string{"writes", "locks", "whole", "merges", "follows"}[i]
		}
	}
	return text
}

func TestRoutes(t *testing.T) {
	schema, batch := testSchema(t)
	for _, c := range cases(t) {
		var in *Batch
		sql, inBatch := strings.CutPrefix(c[0], "batch ")
		if inBatch {
			in = batch
		}
		route, err := schema.Route(cut(sql), in)
		if reason, refused := strings.CutPrefix(c[1], "refused: "); refused {
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s\ngot %v, want a refusal for %q", sql, err, reason)
			}
		} else if err != nil {
			t.Errorf("%s\n%v", sql, err)
		} else if got := describe(route); got != c[1] {
			t.Errorf("%s\ngot %s, want %s", sql, got, c[1])
		}
	}
}

func TestARedefinedVariableNoLongerNamesTheBatch(t *testing.T) {
	schema, batch := testSchema(t)
	batch.Redefine(schema.Columns(cut("SELECT MAX(lot_id) AS lot FROM ledger"), batch)...)
	route, err := schema.Route(cut("DELETE FROM lots WHERE id IN (:lot)"), batch)
	if err != nil || route.Reach != Scattered {
		t.Errorf("got %+v, %v; want it scattered", route, err)
	}
}

func TestAddingAShardMovesOnlyItsShare(t *testing.T) {
	const keys = 50_000
	for count := 1; count < 10; count++ {
		moved, held := 0, make([]int, count+1)
		for key := range uint64(keys) {
			before, after := Place(key, count), Place(key, count+1)
			if held[after]++; before != after {
				if moved++; after != count {
					t.Fatalf("key %d moved from %d to %d, and not to the new shard %d", key, before, after, count)
				}
			}
		}
		for _, n := range append(held, moved) {
			if share := float64(n) / keys * float64(count+1); math.Abs(share-1) > 0.05 {
				t.Errorf("%d shards hold %v, and %d keys moved", count+1, held, moved)
			}
		}
	}
}

func TestEqualKeysHashAlike(t *testing.T) {
	numbers, _ := testSchema(t)
	names := new(Schema)
	if err := names.Add("t", "CREATE TABLE t (name VARCHAR(9))", "name"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		schema       *Schema
		equal, wrong []expression.Value
	}{
		{numbers, []expression.Value{1, true, "1", "01", expression.Decimal("1.00"), 1.0, uint64(1)}, []expression.Value{1.5, "one"}},
		{numbers, []expression.Value{-7, "-7"}, nil},
		{names, []expression.Value{"bob", "BOB ", []byte("bob")}, []expression.Value{"böb"}},
	} {
		want, _ := c.schema.Hash(c.equal[0])
		for _, v := range c.equal {
			if got, err := c.schema.Hash(v); got != want || err != nil {
				t.Errorf("%#v: got %d, %v; want %d", v, got, err, want)
			}
		}
		for _, v := range c.wrong {
			if _, err := c.schema.Hash(v); err == nil {
				t.Errorf("%#v was taken as a key", v)
			}
		}
	}
}

// FuzzRoute holds that any text is refused or gets a route that can be followed.
func FuzzRoute(f *testing.F) {
	schema, batch := testSchema(f)
	for _, c := range cases(f) {
		sql, inBatch := strings.CutPrefix(c[0], "batch ")
		f.Add(sql, inBatch)
	}
	f.Fuzz(func(t *testing.T, text string, inBatch bool) {
		sql, in := cut(text), batch
		if len(sql.Parts) != len(sql.Names)+1 {
			return
		}
		if !inBatch {
			in = nil
		}
		_, _, _ = schema.Find(sql)
		_ = new(Schema).Add("t", text, "id")
		schema.Columns(sql, in)
		route, err := schema.Route(sql, in)
		if err != nil {
			return
		}
		if (route.Reach == Keyed) != (len(route.Keys) > 0) || route.Reach == Scattered && route.Obstacle != "" {
			t.Errorf("%+v cannot be followed", route)
		}
		for _, key := range route.Keys {
			if key.Name != "" && sql.Names[key.Arg] != key.Name || key.Batch && !inBatch {
				t.Errorf("the key %+v is not among the arguments %v", key, sql.Names)
			}
		}
	})
}
