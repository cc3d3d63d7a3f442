package routing

import (
	"errors"
	"slices"
)

// Batch is what the router knows of the variables in a job's batches.
type Batch struct {
	// Local means that the job's key is a partition column, so that each batch lies on one shard.
	Local bool

	find []field
	// keys names the variables that hold only keys of the batch.
	keys []string
	// rows holds the variables that name rows of the batch by a unique column.
	rows map[string]*column
}

// Find routes a job's query, whose rows may come in any order, and describes
// its batches. The aliases are the variables that hold a batch's keys.
func (s *Schema) Find(sql SQL, aliases ...string) (*Route, *Batch, error) {
	a, err := s.parse(sql, nil)
	if err != nil {
		return nil, nil, err
	}
	q := a.query(nil, a.tree)
	r := &Route{Obstacle: q.obstacle, Merge: q.merge}
	if r.Merge.limit == nil {
		r.Merge.order = nil
	}
	if err := a.finish(r); err != nil {
		return nil, nil, err
	}
	b := &Batch{Local: len(q.fields) > 0 && q.fields[0].key != nil && !a.starred, find: q.fields, rows: map[string]*column{}}
	if b.Local {
		b.keys = append(aliases, q.fields[0].name)
		for _, f := range q.fields[1:] {
			if f.column != nil && f.column.unique {
				b.rows[f.name] = f.column
			}
		}
	}
	return r, b, nil
}

// Redefine notes that a step gives these variables other values than find did.
func (b *Batch) Redefine(names ...string) {
	b.keys = slices.DeleteFunc(b.keys, func(name string) bool { return slices.Contains(names, name) })
	for _, name := range names {
		delete(b.rows, name)
	}
}

// Columns names what a query in a batch returns, as far as it can be read.
func (s *Schema) Columns(sql SQL, batch *Batch) []string {
	a, err := s.parse(sql, batch)
	if err != nil {
		return nil
	}
	var names []string
	for _, f := range a.query(nil, a.tree).fields {
		names = append(names, f.name)
	}
	return names
}

// Call routes a stored procedure. What it does cannot be seen, so it is taken to
// touch only the rows of its batch's keys.
func (b *Batch) Call() (*Route, error) {
	if b == nil || !b.Local {
		return nil, errors.New("the router cannot see what a procedure touches, and takes a CALL only in the batch of a job whose key is the partition column")
	}
	return &Route{Keys: []Key{{Batch: true}}, Obstacle: "a procedure would run on each with all the keys", Writes: true, Locks: true, InBatch: true}, nil
}

// holdsAll reports whether the keys are the batch's. A nil Batch holds none.
func (b *Batch) holdsAll(keys []Key) bool {
	return b != nil && !slices.ContainsFunc(keys, func(k Key) bool { return !k.Batch && (k.Name == "" || !slices.Contains(b.keys, k.Name)) })
}

// namesBatchRows reports whether the values of a column are all from the rows
// that find gave for the batch, which lie on its shard.
func (a *analysis) namesBatchRows(c *column, values []Key) bool {
	return a.batch != nil && c != nil && values != nil && !slices.ContainsFunc(values, func(k Key) bool { return k.Name == "" || a.batch.rows[k.Name] != c })
}
