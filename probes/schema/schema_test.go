package schema_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/schema"
)

func TestArgumentsFollowReferencesThatLoop(t *testing.T) {
	arguments := schema.Parse(json.RawMessage(`{"required":["edits"],"properties":{"edits":{"type":"array","items":{"$ref":"#/$defs/edit"}}},
		"$defs":{"edit":{"allOf":[{"$ref":"#/$defs/edit"}],"properties":{"old":{"type":"string"},"more":{"$ref":"#/$defs/edit"}}}}}`)).Arguments()
	NewWithT(t).Expect(arguments).To(ContainElements(
		schema.Argument{Name: "edits", Path: "edits", Type: "array", Required: true},
		schema.Argument{Name: "old", Path: "edits.0.old", Type: "string"},
		schema.Argument{Name: "old", Path: "edits.0.more.old", Type: "string"},
	))
}

func TestOptionalArgumentsAreFoundBehindAReference(t *testing.T) {
	edit := `{"properties":{"text":{},"hash":{}},"required":["text"]}`
	args := map[string]any{"edits": []any{map[string]any{"text": "a", "hash": "b", "free": "c"}}}
	for _, item := range []string{edit, `{"$ref":"#/$defs/edit"}`, `{"anyOf":[{"$ref":"#/$defs/edit"},{"type":"null"}]}`} {
		described := schema.Parse(json.RawMessage(`{"required":["edits"],"properties":{"edits":{"items":` + item + `}},"$defs":{"edit":` + edit + `}}`))
		NewWithT(t).Expect(described.Optional(args)).To(ConsistOf("edits.0.hash"), item)
	}
}

func TestArgumentsInsideMapsAndTuples(t *testing.T) {
	const inner = `{"properties": {"force": {}}}`
	described := schema.Parse([]byte(`{"properties": {"map": {"additionalProperties": ` + inner + `}, "pair": {"prefixItems": [` + inner + `]}}}`))
	NewWithT(t).Expect(described.Arguments()).To(ContainElements(HaveField("Path", "map.*.force"), HaveField("Path", "pair.0.force")))
}
