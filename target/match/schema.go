package match

import (
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/guardproof/guardproof/target/conf"
)

// CompileSchema returns a check of JSON values against a JSON Schema. It never fetches a $ref.
func CompileSchema(source json.RawMessage) (func(value any) error, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(source, &schema); err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	return func(value any) error {
		// The validator would take a json.Number for a string.
		var plain any
		if err := json.Unmarshal(conf.ToJSON(value), &plain); err != nil {
			return err
		}
		return resolved.Validate(plain)
	}, nil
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
