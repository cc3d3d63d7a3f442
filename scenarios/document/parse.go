package document

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a document. Values are counted after aliases are expanded.
const (
	MaxBytes  = 4 << 20
	MaxValues = 200_000
	MaxDepth  = 64
)

// QuoteHint is the remedy for text that YAML took for structure.
const QuoteHint = `text that holds ": " or " #", or starts with a symbol, must be in double quotes or in a block after "|"`

// strayBlank is a no-break space where YAML needs a plain one.
var strayBlank = regexp.MustCompile(`^ *(- *)?([\w.-]+:)?\x{A0}`)

// Parse reads one YAML document whose values lie under the given path.
func Parse(file, path string, data []byte) (*Node, error) {
	top := Place{File: file}
	if len(data) > MaxBytes {
		return nil, top.Errorf("larger than the limit of %d MiB", MaxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, top.Errorf("%v", err)
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsAny(line, "\x00\uFFFD") {
			return nil, Place{File: file, Line: i + 1}.Errorf("not UTF-8 text; save the file as UTF-8")
		}
		if strayBlank.Match(line) {
			return nil, Place{File: file, Line: i + 1}.Errorf("a no-break space, as in text copied from a web page; use plain spaces")
		}
	}
	tokens := lexer.Tokenize(string(data))
	if err := checkSize(file, tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, syntaxError(file, err)
	}
	var body ast.Node
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType || doc.Body.Type() == ast.CommentType {
			continue
		}
		if body != nil {
			return nil, Place{File: file, Line: lineOf(doc.Body)}.Errorf("a second document starts here; keep one in a file")
		}
		body = doc.Body
	}
	b := builder{anchors: map[string]anchor{}}
	return b.build(body, Place{File: file, Line: lineOf(body), Path: path}, 0)
}

// ParseFlag is Parse for a value on the command line, which has no line numbers.
func ParseFlag(flag, path, text string) (*Node, error) {
	n, err := Parse(flag, path, []byte(text))
	if mistake, ok := errors.AsType[*Error](err); ok {
		mistake.Place.Line, mistake.Place.Path = 0, cmp.Or(mistake.Place.Path, path)
	}
	if err == nil {
		forgetLines(n)
	}
	return n, err
}

func forgetLines(n *Node) {
	n.Place.Line = 0
	for _, item := range n.Items {
		forgetLines(item)
	}
}

// checkSize refuses what would take the parser long: its cost grows with the
// square of the nesting.
func checkSize(file string, tokens token.Tokens) error {
	depth, dashes := 0, 0
	for i, t := range tokens {
		if t.Type != token.SequenceEntryType || i > 0 && tokens[i-1].Position.Line != t.Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		case token.SequenceEntryType:
			dashes++
		}
		place := Place{File: file, Line: t.Position.Line}
		if depth+dashes > MaxDepth {
			return place.Errorf("nested deeper than the limit of %d", MaxDepth)
		}
		if i > 4*MaxValues {
			return place.Errorf("more values than the limit of %d", MaxValues)
		}
	}
	return nil
}

func syntaxError(file string, err error) error {
	located, ok := errors.AsType[yaml.Error](err)
	if !ok || located.GetToken() == nil {
		return Place{File: file}.Errorf("%v", err)
	}
	message, remedy := located.GetMessage(), "check the indentation; "+QuoteHint
	switch {
	case strings.Contains(message, "already defined"):
		remedy = "keep one of the two"
	case strings.ContainsAny(message, "\t") || strings.Contains(message, "tab "):
		message, remedy = "a tab character", "indent with spaces"
	}
	return Place{File: file, Line: located.GetToken().Position.Line}.Errorf("%s; %s", message, remedy)
}

func lineOf(n ast.Node) int {
	if n == nil || n.GetToken() == nil {
		return 0
	}
	return n.GetToken().Position.Line
}

type anchor struct {
	node *Node
	// values is how many values the node holds with its own aliases expanded.
	values int
}

type builder struct {
	anchors map[string]anchor
	values  int
}

func (b *builder) build(n ast.Node, place Place, depth int) (*Node, error) {
	if depth > MaxDepth {
		return nil, place.Errorf("nested deeper than the limit of %d", MaxDepth)
	}
	if b.values++; b.values > MaxValues {
		return nil, place.Errorf("more values than the limit of %d, with aliases expanded", MaxValues)
	}
	switch n := n.(type) {
	case nil, *ast.NullNode:
		return &Node{Place: place}, nil
	case *ast.AnchorNode:
		before := b.values
		node, err := b.build(n.Value, place, depth)
		b.anchors[n.Name.GetToken().Value] = anchor{node, b.values - before}
		return node, err
	case *ast.AliasNode:
		name := n.Value.GetToken().Value
		target, ok := b.anchors[name]
		if !ok {
			return nil, place.Errorf("no anchor &%s stands before the alias *%s", name, name)
		}
		if b.values += target.values; b.values > MaxValues {
			return nil, place.Errorf("more values than the limit of %d, with aliases expanded", MaxValues)
		}
		return target.node, nil
	case *ast.TagNode:
		return nil, place.Errorf("YAML reads %q as a tag; put the whole value in double quotes", n.Start.Value)
	case *ast.SequenceNode:
		list := &Node{Kind: List, Place: place}
		for i, element := range n.Values {
			item, err := b.build(element, Place{place.File, lineOf(element), Join(place.Path, strconv.Itoa(i+1))}, depth+1)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, item)
		}
		return list, nil
	case *ast.MappingNode:
		return b.buildMap(n.Values, place, depth)
	case *ast.MappingValueNode:
		return b.buildMap([]*ast.MappingValueNode{n}, place, depth)
	case *ast.LiteralNode:
		return &Node{Kind: Scalar, Text: n.Value.Value, Quoted: true, Place: place}, nil
	case ast.ScalarNode:
		t := n.GetToken()
		return &Node{Kind: Scalar, Text: t.Value, Quoted: t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType, Place: place}, nil
	default:
		return nil, place.Errorf("cannot read this value; %s", QuoteHint)
	}
}

func (b *builder) buildMap(pairs []*ast.MappingValueNode, place Place, depth int) (*Node, error) {
	out := &Node{Kind: Map, Place: place}
	at := map[string]int{}
	put := func(key string, value *Node, replace bool) {
		if i, ok := at[key]; !ok {
			at[key] = len(out.Keys)
			out.Keys, out.Items = append(out.Keys, key), append(out.Items, value)
		} else if replace {
			out.Items[i] = value
		}
	}
	for _, pair := range pairs {
		key := pair.Key.GetToken().Value
		value, err := b.build(pair.Value, Place{place.File, lineOf(pair.Key), Join(place.Path, key)}, depth+1)
		if err != nil {
			return nil, err
		}
		if !pair.Key.IsMergeKey() {
			put(key, value, true)
			continue
		}
		sources := []*Node{value}
		if value.Kind == List {
			sources = value.Items
		}
		for _, source := range sources {
			if source.Kind != Map {
				return nil, source.Want("a map to merge")
			}
			for i, key := range source.Keys {
				put(key, source.Items[i], false)
			}
		}
	}
	return out, nil
}
