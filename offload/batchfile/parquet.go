package batchfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/contend-lab/contend/scenarios"
)

// kind is the type of a column, written as one letter of the file's metadata.
type kind byte

const (
	signed   kind = 'i'
	unsigned kind = 'u'
	float    kind = 'f'
	text     kind = 's'
	binary   kind = 'b'
	// decimal is kept as text, since MySQL's may have 65 digits.
	decimal kind = 'd'

	kindsKey = "contend.kinds"
)

func (k kind) node() parquet.Node {
	switch k {
	case signed:
		return parquet.Int(64)
	case unsigned:
		return parquet.Uint(64)
	case float:
		return parquet.Leaf(parquet.DoubleType)
	case binary:
		return parquet.Leaf(parquet.ByteArrayType)
	}
	return parquet.String()
}

// columnKind returns the one kind that holds all of a column's values. Only
// integers vary within a column: they leave int when they outgrow it.
func columnKind(rows [][]scenarios.Value, column int) kind {
	var negative, huge bool
	for _, row := range rows {
		switch v := row[column].(type) {
		case int:
			negative = negative || v < 0
		case uint64:
			huge = true
		case float64:
			return float
		case string:
			return text
		case []byte:
			return binary
		case scenarios.Decimal:
			return decimal
		}
	}
	switch {
	case huge && negative:
		return decimal
	case huge:
		return unsigned
	}
	return signed
}

// inOrder is a group whose columns keep their order, where Parquet's sorts them.
type inOrder struct {
	parquet.Group
	names []string
}

func (g inOrder) Fields() []parquet.Field {
	return slices.SortedFunc(slices.Values(g.Group.Fields()), func(a, b parquet.Field) int {
		return slices.Index(g.names, a.Name()) - slices.Index(g.names, b.Name())
	})
}

// Encode returns the rows as a Parquet file.
func Encode(columns []string, rows [][]scenarios.Value) ([]byte, error) {
	group, kinds := inOrder{parquet.Group{}, columns}, make([]kind, len(columns))
	for i, name := range columns {
		if _, twice := group.Group[name]; twice {
			return nil, fmt.Errorf("two columns are named %s; give one an alias", name)
		}
		kinds[i] = columnKind(rows, i)
		group.Group[name] = parquet.Optional(kinds[i].node())
	}
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, parquet.NewSchema("batch", group),
		parquet.KeyValueMetadata(kindsKey, string(kinds)), parquet.WriteBufferSize(0))
	cells, encoded := make([]parquet.Value, len(rows)*len(columns)), make([]parquet.Row, len(rows))
	for r, row := range rows {
		encoded[r], cells = cells[:len(columns)], cells[len(columns):]
		for i, v := range row {
			if v == nil {
				encoded[r][i] = parquet.NullValue().Level(0, 0, i)
			} else {
				encoded[r][i] = kinds[i].encode(v).Level(0, 1, i)
			}
		}
	}
	_, err := writer.WriteRows(encoded)
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	return bytes.Clone(file.Bytes()), nil
}

func (k kind) encode(v scenarios.Value) parquet.Value {
	if k == decimal {
		return parquet.ValueOf(fmt.Sprint(v))
	}
	return parquet.ValueOf(v)
}

// Decode reads what Encode wrote.
func Decode(data []byte) (columns []string, rows [][]scenarios.Value, err error) {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, nil, err
	}
	for _, field := range file.Schema().Fields() {
		columns = append(columns, field.Name())
	}
	kinds, _ := file.Lookup(kindsKey)
	if len(kinds) != len(columns) {
		return nil, nil, errors.New("not a batch file of contend's")
	}
	reader := parquet.NewReader(file)
	defer reader.Close()
	for buffer := make([]parquet.Row, 256); err == nil; {
		var n int
		n, err = reader.ReadRows(buffer)
		for _, encoded := range buffer[:n] {
			row := make([]scenarios.Value, len(columns))
			for i, v := range encoded {
				row[i] = kind(kinds[i]).decode(v)
			}
			rows = append(rows, row)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	return columns, rows, nil
}

func (k kind) decode(v parquet.Value) scenarios.Value {
	switch {
	case v.IsNull():
		return nil
	case k == unsigned && v.Uint64() > math.MaxInt64:
		return v.Uint64()
	case k == signed || k == unsigned:
		return int(v.Int64())
	case k == float:
		return v.Double()
	case k == binary:
		return append([]byte{}, v.ByteArray()...)
	case k == decimal:
		return scenarios.Decimal(v.ByteArray())
	}
	return string(v.ByteArray())
}
