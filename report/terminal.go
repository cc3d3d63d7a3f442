package report

import (
	"io"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/contend-lab/contend/results"
)

const terminalWidth = 100

// Terminal writes each result's key figures and verdict as plain text.
func Terminal(w io.Writer, rs ...*results.Result) error {
	var out terminal
	for _, s := range each(rs, newStudy) {
		if p := s.Capacity(); p != nil {
			p.write(&out, func(c cell) string { return c.Text })
			continue
		}
		v := s.Verdict()
		out.title(s.Scenario + ": " + strings.Join(s.Facts(), ", "))
		// The changes and their intervals follow in words.
		board := s.Scoreboard()
		if s.Numbered() {
			board = s.scoreboard("db.load_peak", "harm.disk_bytes")
		}
		out.table(board, func(c cell) string { return c.Text })
		if times := s.QueryTimes(); len(times.Rows) > 0 {
			out.table(times, func(c cell) string { return c.Text })
		}
		s.writeBands(&out)
		out.paragraph(v.Headline)
		for _, statement := range append(v.Findings, v.Gains...) {
			out.paragraph(sentences(statement.Lead, statement.Text, statement.Evidence))
		}
		out.bullets(doubtsTitle, v.Doubts)
	}
	return out.flush(w)
}

const doubtsTitle = "Reasons for doubt"

// document is text in blocks. Its methods take stored text as it is.
type document interface {
	title(text string)
	paragraph(text string)
	bullets(title string, items []string)
	table(t table, text func(cell) string)
	flush(w io.Writer) error
}

// blocks are parts of a text with an empty line between them.
type blocks []string

func (b *blocks) add(lines ...string) { *b = append(*b, strings.Join(lines, "\n")) }

func (b *blocks) flush(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(*b, "\n\n")+"\n")
	return err
}

type terminal struct{ blocks }

func (t *terminal) title(text string)     { t.paragraph(text) }
func (t *terminal) paragraph(text string) { t.add(wrap(text, terminalWidth)...) }

func (t *terminal) bullets(title string, items []string) {
	if len(items) == 0 {
		return
	}
	t.add(append([]string{title + ":"}, each(items, func(item string) string {
		return "  - " + strings.Join(wrap(item, terminalWidth-4), "\n    ")
	})...)...)
}

func (t *terminal) table(tab table, text func(cell) string) {
	// A head wraps to the width of its figures, or of its longest word.
	widths := make([]int, len(tab.Head))
	titles := make([][]string, len(tab.Head))
	height := 0
	for i, head := range tab.Head {
		for _, row := range tab.Rows {
			widths[i] = max(widths[i], runewidth.StringWidth(oneLine(text(row[i]))))
		}
		titles[i] = wrap(head.Text, max(widths[i], 10))
		for _, line := range titles[i] {
			widths[i] = max(widths[i], runewidth.StringWidth(line))
		}
		height = max(height, len(titles[i]))
	}
	var lines []string
	line := func(at func(column int) string) {
		columns := make([]string, len(widths))
		for i, width := range widths {
			if columns[i] = runewidth.FillRight(at(i), width); tab.Head[i].Number {
				columns[i] = runewidth.FillLeft(at(i), width)
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(columns, "  "), " "))
	}
	for row := range height {
		line(func(i int) string {
			if from := row - height + len(titles[i]); from >= 0 {
				return titles[i][from]
			}
			return ""
		})
	}
	line(func(i int) string { return strings.Repeat("─", widths[i]) })
	for _, row := range tab.Rows {
		line(func(i int) string { return oneLine(text(row[i])) })
	}
	t.add(lines...)
}

// wrap breaks text between words.
func wrap(text string, width int) []string {
	var lines []string
	for word := range strings.FieldsSeq(oneLine(text)) {
		if last := len(lines) - 1; last >= 0 && runewidth.StringWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
