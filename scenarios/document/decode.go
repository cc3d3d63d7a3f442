package document

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Decoder fills Go values from nodes. Struct fields are named by their json
// tag, and these tags add rules:
//
//	required:"true"  the key must be given
//	default:"YAML"   the value when it is not; a map lies under the given map
//	min:"1" max:"9"  bounds, written as a value would be
//	enum:"a,b"       the allowed words, in any case and with "_" or "-" for " "
type Decoder struct {
	// Number, if set, evaluates what stands in a number's place and is not one.
	Number func(text string) (float64, error)
}

// Decodable is a type with its own written form.
type Decodable interface {
	DecodeNode(d Decoder, n *Node) error
}

// Decode fills what the pointer points to.
func (d Decoder) Decode(n *Node, pointer any) error {
	return d.decode(n, reflect.ValueOf(pointer).Elem())
}

func (d Decoder) decode(n *Node, v reflect.Value) error {
	if custom, ok := v.Addr().Interface().(Decodable); ok {
		return custom.DecodeNode(d, n)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem())
	case reflect.Struct:
		return d.decodeStruct(n, v)
	case reflect.Slice:
		items := n.Items
		switch n.Kind {
		case Scalar:
			items = []*Node{n}
		case Map:
			return n.Want(`a list, each item starting with "- "`)
		}
		v.Grow(len(items))
		v.SetLen(len(items))
		for i, item := range items {
			if err := d.decode(item, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case reflect.String:
		if n.Kind != Scalar {
			return n.Want("text; " + QuoteHint)
		}
		v.SetString(strings.TrimSpace(n.Text))
		return nil
	case reflect.Bool:
		yes, ok := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(n.Text)]
		if !ok {
			return n.Want("true or false")
		}
		v.SetBool(yes)
		return nil
	default:
		return d.decodeNumber(n, v)
	}
}

var numberForm = regexp.MustCompile(`^[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)

// ParseNumber reads a decimal number such as 12, 0.5, 1e6 or 1_000_000.
func ParseNumber(text string) (float64, bool) {
	if !numberForm.MatchString(text) {
		return 0, false
	}
	x, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return x, err == nil
}

func (d Decoder) decodeNumber(n *Node, v reflect.Value) error {
	if n.Kind != Scalar {
		return n.Want("a number")
	}
	text := strings.TrimSpace(n.Text)
	if whole, err := strconv.ParseUint(text, 10, 64); err == nil && v.CanUint() {
		v.SetUint(whole)
		return nil
	}
	x, literal := ParseNumber(text)
	if !literal {
		if d.Number == nil || strings.Trim(text, "0123456789,. ") == "" {
			return n.Want("a number such as 1500, 1_500 or 1.5e3")
		}
		var err error
		if x, err = d.Number(text); err != nil {
			return n.Want(fmt.Sprintf("a number, or an expression that gives one: %v", err))
		}
	}
	switch {
	case v.CanFloat():
		v.SetFloat(x)
	case math.Abs(x) > 1<<62 || v.CanUint() && x < 0:
		return n.Want("a whole number from 0 to 2^62")
	case literal && x != math.Trunc(x):
		return n.Want("a whole number")
	case v.CanUint():
		v.SetUint(uint64(math.Round(x)))
	default:
		v.SetInt(int64(math.Round(x)))
	}
	return nil
}

// Key returns the key that names a struct field.
func Key(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func (d Decoder) decodeStruct(n *Node, v reflect.Value) error {
	fields := reflect.VisibleFields(v.Type())
	fields = slices.DeleteFunc(fields, func(f reflect.StructField) bool { return f.Anonymous })
	known := make([]string, len(fields))
	for i, field := range fields {
		known[i] = Key(field)
	}
	if n.Kind != Map && n.Kind != Null {
		return n.Want("a map with the keys " + strings.Join(known, ", "))
	}
	if err := n.CheckKeys(known); err != nil {
		return err
	}
	for i, field := range fields {
		given := n.Get(known[i])
		if given != nil && given.Kind == Null {
			given = nil
		}
		if given == nil && field.Tag.Get("required") != "" {
			return n.Place.Errorf("the key %q is missing; add it", known[i])
		}
		if text, ok := field.Tag.Lookup("default"); ok {
			given = Overlay(tagValue(text), given)
		}
		if given == nil {
			if field.Type.Kind() != reflect.Struct {
				continue
			}
			given = &Node{Place: n.Nearest(known[i])}
		}
		value := v.FieldByIndex(field.Index)
		if err := d.decode(given, value); err != nil {
			return err
		}
		if err := d.checkRules(given, field.Tag, reflect.Indirect(value)); err != nil {
			return err
		}
	}
	return nil
}

// CheckKeys reports the first of a map's keys that is not known.
func (n *Node) CheckKeys(known []string) error {
	for i, key := range n.Keys {
		if !slices.Contains(known, key) {
			place := n.Items[i].Place
			parent := strings.TrimSuffix(strings.TrimSuffix(place.Path, key), ".")
			place.Path = ""
			return place.Errorf("unknown key %q in %s; %s", key, cmp.Or(parent, "the top level"), Suggest(key, known))
		}
	}
	return nil
}

func tagValue(text string) *Node {
	if !strings.HasPrefix(text, "{") {
		return &Node{Kind: Scalar, Text: text}
	}
	n, err := Parse("default", "", []byte(text))
	if err != nil {
		panic(err)
	}
	return n
}

func (d Decoder) checkRules(n *Node, tag reflect.StructTag, v reflect.Value) error {
	if words, ok := tag.Lookup("enum"); ok {
		allowed := strings.Split(words, ",")
		plain := strings.NewReplacer("_", " ", "-", " ")
		i := slices.IndexFunc(allowed, func(word string) bool { return strings.EqualFold(plain.Replace(word), plain.Replace(v.String())) })
		if i < 0 {
			return n.Want("one of " + strings.Join(allowed, ", "))
		}
		v.SetString(allowed[i])
	}
	for _, rule := range []struct {
		tag, words string
		wrongSide  int
	}{{"min", "at least", -1}, {"max", "at most", 1}} {
		text, ok := tag.Lookup(rule.tag)
		if !ok {
			continue
		}
		bound := reflect.New(v.Type()).Elem()
		if err := d.decode(tagValue(text), bound); err != nil {
			return err
		}
		asFloat := reflect.TypeFor[float64]()
		if cmp.Compare(v.Convert(asFloat).Float(), bound.Convert(asFloat).Float()) == rule.wrongSide {
			return n.Place.Errorf("got %s, want %s %s", n.Text, rule.words, text)
		}
	}
	return nil
}

// Suggest is the remedy for a word that is not among the known ones: the
// closest of them, or else the list.
func Suggest(word string, known []string) string {
	best, least := "", len(word)/3+2
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); d < least && d < len(word) {
			best, least = candidate, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "none is defined"
	case len(known) > 20:
		return "choose from " + strings.Join(known[:20], ", ") + ", …"
	default:
		return "choose from " + strings.Join(known, ", ")
	}
}
