package model

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// members is a JSON object whose values keep their digits and their order.
type members = map[string]json.RawMessage

func membersOf(value json.RawMessage) members {
	given := members{}
	_ = json.Unmarshal(value, &given) // anything but an object has none
	if given == nil {
		return members{}
	}
	return given
}

// wireSchema fits a tool's schema to the APIs, which refuse every request over one tool that is not a
// plain object at its top. It may allow more than the original, against which calls are checked.
func wireSchema(schema json.RawMessage) members {
	root, refused := membersOf(schema), members{}
	properties := map[string][]json.RawMessage{}
	gatherProperties(root, schema, properties, map[string]bool{})
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "not", "enum"} {
		if root[keyword] != nil {
			refused[keyword] = root[keyword]
			delete(root, keyword)
		}
	}
	fitted := members{"type": json.RawMessage(`"object"`), "properties": json.RawMessage("{}")}
	maps.Copy(fitted, root)
	if len(refused) == 0 {
		return fitted
	}
	merged := membersOf(fitted["properties"])
	for name, schemas := range properties {
		switch {
		case merged[name] != nil:
		case len(schemas) == 1:
			merged[name] = schemas[0]
		default:
			merged[name] = plainjson.Must(object{"anyOf": schemas})
		}
	}
	var description string
	_ = json.Unmarshal(root["description"], &description) // it may have none
	fitted["properties"] = plainjson.Must(merged)
	fitted["description"] = plainjson.Must(strings.TrimSpace(description + " The arguments must also meet " + string(plainjson.Must(refused))))
	return fitted
}

// gatherProperties finds the schemas of each property, through alternatives and references.
func gatherProperties(root members, schema json.RawMessage, into map[string][]json.RawMessage, followed map[string]bool) {
	var parts struct {
		Ref                 string `json:"$ref"`
		Properties          members
		AnyOf, OneOf, AllOf []json.RawMessage
	}
	_ = json.Unmarshal(schema, &parts) // what cannot be read adds nothing
	for name, property := range parts.Properties {
		if !slices.ContainsFunc(into[name], func(known json.RawMessage) bool { return bytes.Equal(known, property) }) {
			into[name] = append(into[name], property)
		}
	}
	if path := strings.Split(parts.Ref, "/"); len(path) == 3 && !followed[parts.Ref] {
		followed[parts.Ref] = true
		gatherProperties(root, membersOf(root[path[1]])[path[2]], into, followed)
	}
	for _, branch := range slices.Concat(parts.AnyOf, parts.OneOf, parts.AllOf) {
		gatherProperties(root, branch, into, followed)
	}
}
