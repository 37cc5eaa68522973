package match

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/guardproof/guardproof/target/conf"
)

// formats are annotations, which older drafts let a validator assert as it pleases.
var formats = strings.Fields(`date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer period
	relative-json-pointer semver time uri uri-reference uri-template uuid`)

// CompileSchema returns a check of JSON values against a JSON Schema of any draft from 4. It never fetches a $ref.
func CompileSchema(source json.RawMessage) (func(value any) error, error) {
	const address = "guardproof:///schema"
	document, err := validator.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	compiler := validator.NewCompiler()
	compiler.UseLoader(validator.SchemeURLLoader{})
	for _, name := range formats {
		compiler.RegisterFormat(&validator.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(address)
	if err != nil {
		return nil, causes(err)
	}
	return func(value any) error {
		plain, _ := conf.FromJSON(conf.ToJSON(value))
		return causes(schema.Validate(plain))
	}, nil
}

// causes puts an error in one line, without the validator's heading, and in an order that does not vary.
func causes(err error) error {
	if err == nil {
		return nil
	}
	lines := strings.Split(err.Error(), "\n")
	lines = lines[min(1, len(lines)-1):]
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(strings.TrimLeft(line, " -"), "at '': ")
	}
	slices.Sort(lines)
	return errors.New(strings.Join(lines, "; "))
}

// unknownKeywords lists the keywords that a validator would pass over, extensions aside.
func unknownKeywords(source json.RawMessage) (unknown []string) {
	var visit func(*jsonschema.Schema)
	visit = func(schema *jsonschema.Schema) {
		for keyword := range schema.Extra {
			if !strings.HasPrefix(keyword, "x-") {
				unknown = append(unknown, keyword)
			}
		}
		conf.Walk(*schema, visit)
	}
	if schema := new(jsonschema.Schema); json.Unmarshal(source, schema) == nil {
		visit(schema)
	}
	return unknown
}
