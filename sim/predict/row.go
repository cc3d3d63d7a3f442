package predict

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// Row is values from the server. In JSON each is text that starts with its type,
// so that `when` sees the same types in a simulation as on the server.
type Row []scenarios.Value

// MarshalJSON writes the row as a list of strings.
func (r Row) MarshalJSON() ([]byte, error) {
	cells := make([]string, len(r))
	for i, v := range r {
		switch x := v.(type) {
		case nil:
			cells[i] = "null"
		case int:
			cells[i] = "int " + strconv.Itoa(x)
		case float64:
			cells[i] = "float " + expression.Text(x)
		case uint64, scenarios.Decimal:
			cells[i] = "decimal " + expression.Text(x)
		case []byte:
			cells[i] = "bytes " + hex.EncodeToString(x)
		default:
			cells[i] = "text " + expression.Text(x)
		}
	}
	return json.Marshal(cells)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Row) UnmarshalJSON(data []byte) error {
	var cells []string
	err := json.Unmarshal(data, &cells)
	if err != nil {
		return err
	}
	for _, cell := range cells {
		var v scenarios.Value
		switch kind, text, _ := strings.Cut(cell, " "); kind {
		case "null":
		case "int":
			v, err = strconv.Atoi(text)
		case "float":
			v, err = strconv.ParseFloat(text, 64)
		case "decimal":
			v = scenarios.Decimal(text)
		case "bytes":
			v, err = hex.DecodeString(text)
		case "text":
			v = text
		default:
			err = errors.ErrUnsupported
		}
		if err != nil {
			// To this type of error the decoder adds the field.
			return &json.UnmarshalTypeError{Value: fmt.Sprintf("%.40q", cell), Type: reflect.TypeFor[Row]()}
		}
		*r = append(*r, v)
	}
	return nil
}

// Ordinal places a value among keys: a whole number is itself, and anything
// else a hash. A key of several columns is placed by its first.
func Ordinal(v scenarios.Value) int64 {
	switch x := v.(type) {
	case int:
		return int64(x)
	case []scenarios.Value:
		if len(x) == 0 {
			return 0
		}
		return Ordinal(x[0])
	}
	text := expression.Text(v)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return int64(expression.NewStream(text) >> 1)
}

// spread gives an identifier's value for a cause, always the same for the same one.
func (c Column) spread(cause int64, growth float64) int {
	return c.Low + int(expression.Mix(uint64(cause), uint64(c.Span))%uint64(max(float64(c.Span)*growth, 1)))
}
