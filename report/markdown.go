package report

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/contend-lab/contend/results"
)

// Markdown writes the verdict on the latest result for a pull request, and the
// trend if there are several.
func Markdown(w io.Writer, rs ...*results.Result) error {
	h := newHistory(rs)
	s := h.latest()
	var out markdown
	if p := s.Capacity(); p != nil {
		p.write(&out, cell.inFull)
		return out.flush(w)
	}
	v := s.Verdict()
	out.title(s.Scenario + ": " + v.Headline)
	out.paragraph(strings.Join(s.Facts(), " · "))
	if !s.Numbered() {
		out.statements(v.Findings)
	}
	out.table(s.Scoreboard(), cell.inFull)
	if times := s.QueryTimes(); len(times.Rows) > 0 {
		out.table(times, cell.inFull)
	}
	if len(v.Gains) > 0 {
		out.paragraph(s.ScoreboardKey() + ".")
	}
	s.writeBands(&out)
	if s.Numbered() {
		out.statements(v.Findings)
	}
	out.statements(v.Gains)
	out.bullets(doubtsTitle, v.Doubts)
	if len(h) > 1 {
		out.title("Trend")
		out.table(h.Table(), cell.inFull)
		out.bullets("Not the same from run to run", h.Changes())
	}
	return out.flush(w)
}

// inFull is all of a cell on one line.
func (c cell) inFull() string {
	text := c.Text
	if c.Change != "" {
		text += ", " + c.Change
	}
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	return text
}

type markdown struct{ blocks }

func (m *markdown) title(text string)     { m.add("### " + literal(text)) }
func (m *markdown) paragraph(text string) { m.add(literal(text)) }

func (m *markdown) statements(all []statement) {
	for _, s := range all {
		m.add("**" + literal(s.Lead) + "** " + literal(sentences(cmp.Or(s.Brief, s.Text), s.Evidence)))
	}
}

func (m *markdown) bullets(title string, items []string) {
	if len(items) > 0 {
		m.add("**" + title + "**")
		m.add(each(items, func(item string) string { return "- " + literal(item) })...)
	}
}

func (m *markdown) table(t table, text func(cell) string) {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	row := func(cells []cell) string { return line(each(cells, func(c cell) string { return literal(text(c)) })) }
	rule := each(t.Head, func(head cell) string {
		if head.Number {
			return "--:"
		}
		return "---"
	})
	m.add(append([]string{row(t.Head), line(rule)}, each(t.Rows, row)...)...)
}

var (
	inlineMarkup = strings.NewReplacer(
		"&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`,
		"[", `\[`, "]", `\]`, "#", `\#`, "~", `\~`, "$", `\$`,
		// GitHub finds mentions after it has read the escapes; a zero-width space stops it.
		"@", "@&#8203;",
	)
	// blockMarkup is what starts a list or a rule at the head of a line.
	blockMarkup = regexp.MustCompile(`^(\d*)([-+=.)])( |-|=|$)`)
)

// literal makes Markdown show text as it is.
func literal(text string) string {
	return blockMarkup.ReplaceAllString(inlineMarkup.Replace(oneLine(text)), `$1\$2$3`)
}
