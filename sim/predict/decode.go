package predict

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
)

// decodeModel reads well-formed JSON. Its errors name the field at fault.
func decodeModel(text []byte) (*Model, error) {
	m := new(Model)
	err := json.Unmarshal(text, m)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s: got %s, want %s", wrong.Field, wrong.Value, wanted(wrong.Type))
	} else if err != nil {
		return nil, err
	}
	var given, kept any
	again, err := json.Marshal(m)
	if err = errors.Join(err, json.Unmarshal(text, &given), json.Unmarshal(again, &kept)); err != nil {
		return nil, err
	}
	top := place{fault: &err}
	checkKept(top, given, kept)
	if m.check(top); err != nil {
		return nil, err
	}
	return m, nil
}

func wanted(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[Row]():
		return `a value after its type, such as "int 7"`
	case zero.CanInt():
		return "a whole number"
	case zero.CanUint():
		return "a whole number from 0 up"
	case zero.CanFloat():
		return "a number"
	default:
		return "a " + t.Kind().String()
	}
}

// checkKept compares a file with what was kept of it. Decoding passes over a
// misspelt key, and over null, as which many tools save NaN: either leaves a zero.
func checkKept(p place, given, kept any) {
	switch given := given.(type) {
	case map[string]any:
		fields, _ := kept.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(given)) {
			value, known := fields[key]
			p.at(key).want(given[key] != nil || known, "got null, want a value")
			checkKept(p.at(key), given[key], value)
		}
	case []any:
		items, _ := kept.([]any)
		if p.want(len(items) == len(given), "unknown key") {
			for i := range given {
				checkKept(p.item(i), given[i], items[i])
			}
		}
	case nil:
		p.want(kept == nil, "got null, want a value")
	default:
		p.want(kept != nil || reflect.ValueOf(given).IsZero(), "unknown key")
	}
}

// syntaxFault names the last key before a mistake in the JSON: a model is one long line.
func syntaxFault(text []byte, mistake *json.SyntaxError) error {
	before := text[:min(mistake.Offset, int64(len(text)))]
	keys := regexp.MustCompile(`("[^"]*")\s*:`).FindAllSubmatch(before, -1)
	return fmt.Errorf("not JSON after %s, at byte %d: %w", keys[len(keys)-1][1], mistake.Offset, mistake)
}
