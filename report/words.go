package report

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
)

// list joins what word makes of each item, as in "a, b and c".
func list[T any](items []T, word func(T) string) string {
	return english.WordSeries(each(items, word), "and")
}

func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func nameOf(v *variant) string { return v.Name }
func labelOf(e effect) string  { return e.metric.Label }

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(filter(all, func(s string) bool { return s != "" }), " ")
}

// clause is "lead a, b and c." or nothing when there are no effects.
func clause(lead string, effects []effect, word func(effect) string) string {
	if len(effects) == 0 {
		return ""
	}
	return lead + " " + list(effects, word) + "."
}

// heading starts a label with a capital, unless it is a percentile or a metric's own name.
func heading(label string) string {
	word, _, _ := strings.Cut(label, " ")
	if label == "" || strings.ContainsAny(word, "._0123456789") {
		return label
	}
	first, size := utf8.DecodeRuneInString(label)
	return string(unicode.ToUpper(first)) + label[size:]
}

// oneLine keeps stored text from breaking a line or steering a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// clip shortens text to n characters, where there is no room to wrap it.
func clip(text string, n int) string {
	runes := []rune(oneLine(text))
	if len(runes) <= n {
		return string(runes)
	}
	return string(runes[:n-1]) + "…"
}
