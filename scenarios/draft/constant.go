package draft

import (
	"fmt"
	"strconv"
	"time"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// literal returns a number or a string as text.
func literal(e ast.ExprNode) (string, bool) {
	v, ok := syntax.Bare(e).(ast.ValueExpr)
	if _, unknown := v.(*syntax.Marker); !ok || unknown || v.GetValue() == nil {
		return "", false
	}
	return fmt.Sprint(v.GetValue()), true
}

func parseTime(s string) (time.Time, bool) {
	for _, layout := range []string{time.DateTime, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02 15:04"} {
		if t, err := time.Parse(layout, s); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func formatNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// constant computes an expression of literals and the clock, which stands at today's start.
func (d *drafter) constant(e ast.ExprNode) (string, bool) {
	switch n := syntax.Bare(e).(type) {
	case *ast.UnaryOperationExpr:
		x, ok := d.number(n.V)
		return formatNumber(-x), ok && n.Op == opcode.Minus
	case *ast.BinaryOperationExpr:
		x, okX := d.number(n.L)
		y, okY := d.number(n.R)
		z, ok := map[opcode.Op]float64{opcode.Plus: x + y, opcode.Minus: x - y, opcode.Mul: x * y}[n.Op]
		return formatNumber(z), okX && okY && ok
	case *ast.FuncCallExpr:
		return d.timeFunction(n)
	default:
		return literal(e)
	}
}

func (d *drafter) number(e ast.ExprNode) (float64, bool) {
	s, ok := d.constant(e)
	x, err := strconv.ParseFloat(s, 64)
	return x, ok && err == nil
}

func (d *drafter) timeFunction(f *ast.FuncCallExpr) (string, bool) {
	switch f.FnName.L {
	case ast.Now, ast.CurrentTimestamp, ast.UTCTimestamp, ast.LocalTime, ast.LocalTimestamp, ast.Sysdate:
		return d.today.Format(time.DateTime), true
	case ast.Curdate, ast.CurrentDate, ast.UTCDate:
		return d.today.Format(time.DateOnly), true
	}
	t, ok := d.today, f.FnName.L == ast.UnixTimestamp
	if len(f.Args) > 0 {
		first, _ := d.constant(f.Args[0])
		t, ok = parseTime(first)
	}
	switch f.FnName.L {
	case ast.UnixTimestamp:
		return strconv.FormatInt(t.Unix(), 10), ok
	case ast.Date, ast.DateLiteral:
		return t.Format(time.DateOnly), ok
	case ast.TimestampLiteral:
		return t.Format(time.DateTime), ok
	case ast.DateAdd, ast.AddDate, ast.DateSub, ast.SubDate:
		if !ok || len(f.Args) != 3 {
			return "", false
		}
		x, isNumber := d.number(f.Args[1])
		if f.FnName.L == ast.DateSub || f.FnName.L == ast.SubDate {
			x = -x
		}
		unit, isUnit := f.Args[2].(*ast.TimeUnitExpr)
		if !isUnit {
			return "", false
		}
		t, ok = addInterval(t, int(x), unit.Unit)
		if t.Equal(t.Truncate(24 * time.Hour)) {
			return t.Format(time.DateOnly), ok && isNumber
		}
		return t.Format(time.DateTime), ok && isNumber
	}
	return "", false
}

func addInterval(t time.Time, n int, unit ast.TimeUnitType) (time.Time, bool) {
	if months, ok := map[ast.TimeUnitType]int{ast.TimeUnitMonth: 1, ast.TimeUnitQuarter: 3, ast.TimeUnitYear: 12}[unit]; ok {
		// MySQL stops at a month's last day, where Go runs on into the next.
		moved := t.AddDate(0, n*months, 0)
		if moved.Day() != t.Day() {
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		return moved, true
	}
	seconds, ok := map[ast.TimeUnitType]int{
		ast.TimeUnitSecond: 1, ast.TimeUnitMinute: 60, ast.TimeUnitHour: 3600, ast.TimeUnitDay: day, ast.TimeUnitWeek: 7 * day,
	}[unit]
	return time.Unix(t.Unix()+int64(n*seconds), 0).UTC(), ok
}

// position returns where a constant lies among a column's values.
func (d *drafter) position(c *column, value string) (float64, bool) {
	switch c.kind {
	case number:
		x, err := strconv.ParseFloat(value, 64)
		// Through text, so that 0.07 times 100 is 7.
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x*float64(c.scale), 'g', 15, 64), 64)
		return max(-largest, min(x, largest)), err == nil
	case date, moment:
		t, ok := parseTime(value)
		seconds := float64(t.Unix() - d.today.Unix())
		if c.kind == date {
			return seconds / day, ok
		}
		return seconds, ok
	default:
		return 0, false
	}
}
