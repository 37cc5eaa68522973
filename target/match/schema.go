package match

import (
	"encoding/json"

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
