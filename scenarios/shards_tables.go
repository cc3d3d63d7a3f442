package scenarios

import (
	"slices"
	"strings"

	"github.com/contend-lab/contend/scenarios/document"
)

// shardTables checks that every table has one place, and tells the router's schema.
func (c *compiler) shardTables(s *Shards, spec ShardsSpec) {
	names, placed := c.plan.Spec.Tables.Names(), map[string]string{}
	place := func(key, table string) {
		if !slices.Contains(names, table) {
			c.fail([]string{"shards", key, table}, "there is no table %q; %s", table, document.Suggest(table, names))
		} else if other := placed[table]; other != "" {
			c.fail([]string{"shards", key, table}, "%s is under %s already; keep it in one place", table, other)
		}
		placed[table] = key
	}
	if len(spec.Partition) == 0 {
		c.fail([]string{"shards", "partition"}, "want at least one table and its column, as in `customers: id`")
	}
	for _, entry := range spec.Partition {
		if place("partition", entry.Name); entry.Value == "" {
			c.fail([]string{"shards", "partition", entry.Name}, "want the name of a column")
		}
		s.Partition[entry.Name] = entry.Value
	}
	for _, table := range spec.Replicate {
		place("replicate", table)
	}
	for _, table := range spec.ByBatch {
		place("by_batch", table)
	}
	for _, t := range c.plan.Tables {
		if placed[t.Name] == "" {
			c.fail([]string{"shards"}, "the table %s has no place; give its column under partition, or list it under replicate", t.Name)
		}
		if c.err == nil {
			c.shardTable(s, t, placed[t.Name])
		}
	}
	for _, t := range c.plan.Tables {
		if c.err != nil {
			return
		}
		if err := s.schema.CheckReferences(t.Name); err != nil {
			c.fail(t.DDL.Path, "cannot lie on shards: %v", err)
		}
	}
}

func (c *compiler) shardTable(s *Shards, t *Table, key string) {
	path, column := []string{"shards", key, t.Name}, s.Partition[t.Name]
	// A param stands in a ddl where a constant could.
	switch err := s.schema.Add(t.Name, strings.Join(t.DDL.Parts, "1"), column); {
	case err != nil:
		c.fail(path, "%s: %v", t.Name, err)
	case key == "by_batch" && t.Rows > 0:
		c.fail(path, "%s has rows before any batch does; partition or replicate it", t.Name)
	case key == "by_batch":
		s.schema.PlaceByBatch(t.Name)
	case column != "" && t.Rows > 0 && t.place(column) < 0 && !s.schema.Counts(t.Name):
		c.fail(path, "the loader must know each row's shard; give %s an expression under tables.%s.columns", column, t.Name)
	}
}
