// Package schema walks a tool's JSON Schema, and the arguments that it describes. It may change.
package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

// Schema describes one value. What it refers to, and the branches of anyOf, oneOf and allOf, count as part of it.
type Schema struct {
	root     any
	branches []map[string]any
}

// These bound a walk, since references may loop or multiply.
const maxBranches, maxArguments, maxDepth = 200, 2000, 5

// MaxMadeUp bounds the members of a value that is made up to fit a schema, at all depths together.
const MaxMadeUp = 500

// Parse reads a schema. One that is not JSON describes nothing.
func Parse(text json.RawMessage) Schema {
	root, _ := conf.FromJSON(text)
	return resolve(root, []any{root})
}

func resolve(root any, pending []any) Schema {
	s, followed := Schema{root: root}, map[string]bool{}
	for ; len(pending) > 0 && len(s.branches) < maxBranches; pending = pending[1:] {
		branch, ok := pending[0].(map[string]any)
		if !ok {
			continue
		}
		s.branches = append(s.branches, branch)
		if ref, _ := branch["$ref"].(string); strings.HasPrefix(ref, "#") && !followed[ref] {
			followed[ref] = true
			pending = append(pending, At(root, strings.ReplaceAll(strings.TrimLeft(ref, "#/"), "/", ".")))
		}
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			pending = append(pending, listOf(branch[keyword])...)
		}
	}
	return s
}

// values lists what the branches say under a keyword, with lists flattened.
func (s Schema) values(keyword string) (all []any) {
	for _, branch := range s.branches {
		if list, isList := branch[keyword].([]any); isList {
			all = append(all, list...)
		} else if value, given := branch[keyword]; given {
			all = append(all, value)
		}
	}
	return all
}

func (s Schema) texts(keywords ...string) (texts []string) {
	for _, keyword := range keywords {
		for _, value := range s.values(keyword) {
			if text, ok := value.(string); ok && text != "" {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// Names lists the properties in order.
func (s Schema) Names() (names []string) {
	for _, properties := range s.values("properties") {
		named, _ := properties.(map[string]any)
		names = slices.AppendSeq(names, maps.Keys(named))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Property describes one property.
func (s Schema) Property(name string) Schema {
	var found []any
	for _, properties := range s.values("properties") {
		named, _ := properties.(map[string]any)
		found = append(found, named[name])
	}
	return resolve(s.root, found)
}

// Items describes a list's items.
func (s Schema) Items() Schema {
	return resolve(s.root, append(s.values("items"), s.values("prefixItems")...))
}

// mapValues describes the members of an object that have no names of their own.
func (s Schema) mapValues() Schema {
	found := s.values("additionalProperties")
	for _, patterns := range s.values("patternProperties") {
		named, _ := patterns.(map[string]any)
		for _, pattern := range slices.Sorted(maps.Keys(named)) {
			found = append(found, named[pattern])
		}
	}
	return resolve(s.root, found)
}

// Requires reports whether some branch requires the property.
func (s Schema) Requires(name string) bool { return slices.Contains(s.texts("required"), name) }

func (s Schema) required() map[string]bool {
	required := map[string]bool{}
	for _, name := range s.texts("required") {
		required[name] = true
	}
	return required
}

// Type is the first type other than null, or "".
func (s Schema) Type() string {
	return cmp.Or(slices.DeleteFunc(s.texts("type"), func(name string) bool { return name == "null" })...)
}

// Default is the value that the schema says an absent one has, or nil.
func (s Schema) Default() any { return append(s.values("default"), nil)[0] }

// Choices lists the values of an enum.
func (s Schema) Choices() []any { return append(s.values("enum"), s.values("const")...) }

// Argument is one property of a schema, at any depth.
type Argument struct {
	Name, Type, Description string
	// Path leads to it from the top, as in edits.0.oldText.
	Path     string
	Required bool
	// Choices are the values of an enum.
	Choices []string
	// Allowed is the values of any type that an enum allows it, or its items.
	Allowed []any
}

// Arguments lists the properties at every depth, each before those inside it.
func (s Schema) Arguments() []Argument { return s.appendArguments(nil, "", 0) }

func (s Schema) appendArguments(found []Argument, path string, depth int) []Argument {
	if depth == maxDepth || len(s.branches) == 0 || len(found) >= maxArguments {
		return found
	}
	required := s.required()
	for _, name := range s.Names() {
		property := s.Property(name)
		found = append(found, Argument{
			Name: name, Path: Join(path, name), Required: required[name], Type: property.Type(),
			Description: cmp.Or(property.texts("description")...), Choices: property.texts("enum", "const"),
			Allowed: append(property.Choices(), property.Items().Choices()...),
		})
		found = property.appendArguments(found, Join(path, name), depth+1)
	}
	found = s.mapValues().appendArguments(found, Join(path, "*"), depth+1)
	return s.Items().appendArguments(found, Join(path, "0"), depth+1)
}

// Mentions reports whether a property at any depth has that name.
func (s Schema) Mentions(name string) bool {
	return slices.ContainsFunc(s.Arguments(), func(a Argument) bool { return a.Name == name })
}

// EachObject visits every object in a value, outermost first, with its path and what describes it.
func (s Schema) EachObject(value any, path string, visit func(path string, object map[string]any, described Schema)) {
	switch value := value.(type) {
	case map[string]any:
		visit(path, value, s)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			s.Property(key).EachObject(value[key], Join(path, key), visit)
		}
	case []any:
		items := s.Items()
		for i, item := range value {
			items.EachObject(item, Join(path, strconv.Itoa(i)), visit)
		}
	}
}

// Optional lists the paths of the given arguments that are not required.
// Below the top level it goes only where the schema names the properties.
func (s Schema) Optional(args any) (paths []string) {
	s.EachObject(args, "", func(path string, object map[string]any, described Schema) {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if !described.Requires(key) && (path == "" || slices.Contains(described.Names(), key)) {
				paths = append(paths, Join(path, key))
			}
		}
	})
	return paths
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}
