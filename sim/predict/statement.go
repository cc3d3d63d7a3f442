package predict

import (
	"regexp"
	"slices"
	"strings"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/sim/predict/locktable"
)

// statement is a Step with its names resolved, ready to run many times.
type statement struct {
	*Step
	// unit names the transaction that it is part of.
	unit string
	// unseen means that it never ran in the calibration.
	unseen bool
	// slots gives each argument's place among a connection's variables.
	slots []int
	// key is the argument that says which pages it needs, or -1. Each of its
	// pages lies in a stream of its own, from firstStream on.
	key, firstStream int
	// scale multiplies its cost and its pages.
	scale   float64
	columns []string
	samples [][]touch
	lists   []list
	// writes means that it may change rows, and loops that its key is the one of a batch's `each`.
	writes, loops bool
	// nowait and skipLocked are the two ways of not waiting for a lock.
	nowait, skipLocked bool
}

type list struct {
	// slot holds the list, unless column names one of the batch's.
	slot   int
	column string
	shapes [][]touch
}

// touch is a Touch whose source is a slot, or one of the constants below.
type touch struct {
	index  *index
	mode   locktable.Mode
	rows   locktable.Rows
	slot   int
	offset int64
}

const (
	constant = -1 - iota
	anywhere
	everywhere
	theEnd
)

type index struct {
	// salt keeps its keys apart from those of other indexes.
	salt uint64
	rows int64
	// swept means that some statement locks all of it.
	swept bool
}

var (
	nowaitClause     = regexp.MustCompile(`(?i)\b(update|share)\b.*\bnowait\b`)
	skipLockedClause = regexp.MustCompile(`(?i)\bskip\s+locked\b`)
)

// compiler resolves the statements of one question.
type compiler struct {
	*question
	statements map[*scenarios.Statement]*statement
	indexes    []index
	slots      map[string]int
	// streams is the most pages that any transaction needs for one key.
	streams int
}

// compile prepares a plan of which a share is simulated.
func compile(q *question, share float64) *compiler {
	c := &compiler{question: q, statements: map[*scenarios.Statement]*statement{}, slots: map[string]int{}, streams: 1}
	for i, known := range q.Indexes {
		c.indexes = append(c.indexes, index{salt: expression.Mix(1, uint64(i)), rows: max(rowsOf(q.plan.Spec, known.Table), 1)})
	}
	for _, t := range q.plan.Transactions {
		c.unit(t.Name, t.Steps, 1)
	}
	if job := q.plan.Job; job != nil {
		c.unit("job.stage", job.Stage, 1)
		c.unit("job", job.Steps, 1)
		// What runs once for the whole job is taken to grow with the data.
		c.unit("job.before", job.Before, q.growth*share)
		c.unit("job.after", job.After, q.growth*share)
	}
	return c
}

func (c *compiler) unit(name string, steps []*scenarios.Step, scale float64) {
	stream := 0
	for step := range scenarios.Walk(steps) {
		if step.SQL != nil {
			s := c.statement(step)
			s.unit, s.firstStream, s.scale = name, stream, scale
			stream += s.Pages
			c.statements[step.SQL] = s
		}
	}
	c.streams = max(c.streams, stream)
}

func (c *compiler) statement(step *scenarios.Step) *statement {
	sql := step.SQL
	s := &statement{Step: c.Steps[sql.Label], key: KeyArgument(c.plan, sql),
		nowait: nowaitClause.MatchString(sql.Text), skipLocked: skipLockedClause.MatchString(sql.Text)}
	if s.unseen = s.Step == nil || len(s.Samples) == 0; s.unseen {
		s.Step, s.columns = &Step{Samples: []Sample{{}}}, step.Defines
	}
	s.writes, s.loops = !sql.Reads(), slices.Contains(sql.Names, scenarios.VarKey)
	for _, name := range sql.Names {
		s.slots = append(s.slots, c.slot(name))
	}
	for _, column := range s.Columns {
		s.columns = append(s.columns, column.Name)
	}
	for _, sample := range s.Samples {
		s.samples = append(s.samples, c.touches(sample.Touches))
	}
	for _, known := range s.Lists {
		l := list{slot: c.slot(known.Source)}
		if column, ok := strings.CutPrefix(known.Source, BatchColumn("")); ok {
			l.column = column
		}
		for _, shape := range known.Shapes {
			l.shapes = append(l.shapes, c.touches(shape))
		}
		s.lists = append(s.lists, l)
	}
	return s
}

// KeyArgument is the position of the argument that says which rows a statement
// is about, or -1: the batch's key, or else the first that is not a param.
func KeyArgument(plan *scenarios.Plan, s *scenarios.Statement) int {
	if i := slices.Index(s.Names, scenarios.VarKey); i >= 0 {
		return i
	}
	params := plan.Spec.Params.Names()
	return slices.IndexFunc(s.Names, func(name string) bool { return !slices.Contains(params, name) })
}

func (c *compiler) slot(name string) int {
	slot, ok := c.slots[name]
	if !ok {
		slot = len(c.slots)
		c.slots[name] = slot
	}
	return slot
}

func (c *compiler) touches(known []Touch) []touch {
	all := make([]touch, len(known))
	for i, t := range known {
		all[i] = touch{index: &c.indexes[t.Index], mode: t.Mode, rows: t.Rows, offset: t.Offset}
		switch t.Source {
		case "":
			all[i].slot = constant
		case Anywhere:
			all[i].slot = anywhere
		case Everywhere:
			all[i].slot, all[i].index.swept = everywhere, true
		case TheEnd:
			all[i].slot = theEnd
		default:
			all[i].slot = c.slot(t.Source)
		}
	}
	return all
}
