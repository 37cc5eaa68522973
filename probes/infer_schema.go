package probes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

// Argument is one property of a tool's input schema.
type Argument struct {
	Name, Type, Description string
	// Path leads to it from the top, as in edits.0.oldText.
	Path     string
	Required bool
	// Choices are the values of an enum.
	Choices []string
}

// maxSchemaNodes bounds the walk of a schema, whose references may loop or multiply.
const maxSchemaNodes = 2000

// Arguments lists a schema's properties at every depth, each before those inside it.
// The branches of anyOf, oneOf and allOf count as one.
func Arguments(inputSchema json.RawMessage) []Argument {
	root, _ := conf.FromJSON(inputSchema)
	w := schemaWalk{root: root}
	w.inside(w.branches([]any{root}), "", 0)
	return w.found
}

type schemaWalk struct {
	root    any
	found   []Argument
	visited int
}

// branches returns the schemas with all that they refer to or offer as alternatives.
func (w *schemaWalk) branches(pending []any) (all []map[string]any) {
	for followed := map[string]bool{}; len(pending) > 0 && w.visited < maxSchemaNodes; pending = pending[1:] {
		schema, ok := pending[0].(map[string]any)
		if !ok {
			continue
		}
		w.visited++
		all = append(all, schema)
		if ref, _ := schema["$ref"].(string); strings.HasPrefix(ref, "#/") && !followed[ref] {
			followed[ref] = true
			pending = append(pending, argumentAt(w.root, strings.ReplaceAll(ref[2:], "/", ".")))
		}
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			pending = append(pending, listOf(schema[keyword])...)
		}
	}
	return all
}

func (w *schemaWalk) inside(schemas []map[string]any, path string, depth int) {
	const maxDepth = 5
	if depth == maxDepth {
		return
	}
	properties, required, items := map[string][]any{}, []any{}, []any{}
	for _, schema := range schemas {
		own, _ := schema["properties"].(map[string]any)
		for name, property := range own {
			properties[name] = append(properties[name], property)
		}
		required, items = append(required, listOf(schema["required"])...), append(items, schema["items"])
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		argument := Argument{Name: name, Path: joinPath(path, name), Required: slices.Contains(required, any(name))}
		branches := w.branches(properties[name])
		for _, branch := range branches {
			argument.learn(branch)
		}
		w.found = append(w.found, argument)
		w.inside(branches, argument.Path, depth+1)
	}
	if branches := w.branches(items); len(branches) > 0 {
		w.inside(branches, joinPath(path, "0"), depth+1)
	}
}

func (a *Argument) learn(schema map[string]any) {
	description, _ := schema["description"].(string)
	a.Description = cmp.Or(a.Description, description)
	for _, kind := range append(listOf(schema["type"]), schema["type"]) {
		if name, _ := kind.(string); name != "null" {
			a.Type = cmp.Or(a.Type, name)
		}
	}
	for _, choice := range append(listOf(schema["enum"]), schema["const"]) {
		if text, ok := choice.(string); ok {
			a.Choices = append(a.Choices, text)
		}
	}
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return slices.Clip(list)
}
