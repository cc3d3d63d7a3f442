package scenarios_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/contend-lab/contend/scenarios"
)

func TestPublishedSchemaIsCurrent(t *testing.T) {
	want, err := scenarios.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile("../docs/scenario.schema.json"); !bytes.Equal(got, want) {
		t.Error("run: go run ./cmd/contend schema > docs/scenario.schema.json")
	}
}

func schemaValidator(t *testing.T) func(text []byte) error {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := scenarios.JSONSchema()
	must(err)
	resource, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("scenario.json", resource))
	schema, err := compiler.Compile("scenario.json")
	must(err)
	return func(text []byte) error {
		var tree any
		must(yaml.UnmarshalWithOptions(text, &tree, yaml.AllowDuplicateMapKey()))
		asJSON, err := yaml.MarshalWithOptions(tree, yaml.JSON())
		must(err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		must(err)
		return schema.Validate(value)
	}
}

func TestSchemaTakesTheBuiltinScenarios(t *testing.T) {
	validate := schemaValidator(t)
	for _, name := range scenarios.Builtins() {
		text, err := scenarios.Source(name)
		if err == nil {
			err = validate(text)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemaAgreesWithTheDecoder(t *testing.T) {
	validate := schemaValidator(t)
	const base = `format: 1
name: tiny
params: {n: 4}
tables: {t: {ddl: CREATE TABLE t (id INT)}}
traffic: {rate: 10, transactions: {read: {steps: [SELECT 1]}}}
`
	for _, test := range []struct {
		old, new string
		valid    bool
	}{
		{"rate: 10", "rate: max, connections: n * 2, isolation: READ_COMMITTED, warmup: 1m30s", true},
		{"rate: 10", "rate: [{rate: 1, to: n, for: 2s}]", true},
		{"[SELECT 1]", "[{sql: SELECT 1, when: true}, {steps: [{sleep: 1ms}]}]", true},
		{"name: tiny", "name: tiny\nx-anchors: [1]\nvariants: {a: {traffic: {connections: 2}}, b: {extends: a, job: null}}", true},
		{"rate: 10", "rate: 10, conections: 2", false},
		{"rate: 10", "rate: 10, connections: 0", false},
		{"rate: 10", "rate: 10, arrivals: bursts", false},
		{"rate: 10", "rate: 10, warmup: 5", false},
		{"rate: 10", "rate: [{rate: 1}]", false},
		{"rate: 10, ", "", false},
		{"ddl: CREATE TABLE t (id INT)", "rows: 0", false},
		{"[SELECT 1]", "[{query: SELECT 1}]", false},
		{"name: tiny", "name: tiny\nvariants: {a: {traffik: {}}}", false},
		{"format: 1", "format: 2", false},
	} {
		text := []byte(strings.Replace(base, test.old, test.new, 1))
		scenario, decoded := scenarios.Parse("tiny.yaml", text)
		if decoded == nil {
			_, decoded = scenario.Plans(nil, scenarios.Choice{})
		}
		if validated := validate(text); (validated == nil) != test.valid || (decoded == nil) != test.valid {
			t.Errorf("%q: want valid %v; the schema says %v, and the decoder %v", test.new, test.valid, validated, decoded)
		}
	}
}
