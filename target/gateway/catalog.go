package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/wire"
)

// KeyArgument is the argument that a write is given, unless the policy names one of the tool's own.
const KeyArgument = "idempotency_key"

type object = map[string]any

// catalog is what the policy makes of one tool list.
type catalog struct {
	// definitions has each tool that the policy names or calls, in one spelling.
	definitions map[string]json.RawMessage
	tools       map[string]*servedTool
	// trouble says what is withdrawn, so that it is logged once.
	trouble string
}

type servedTool struct {
	entry      json.RawMessage
	properties object
	key        string
	// checkTypes holds the arguments that have rules to the server's own schema.
	checkTypes func(any) error
}

// fit returns the tools that the policy can be enforced on, and why it cannot on the others.
func (p *Policy) fit(listed []wire.Tool) (*catalog, error) {
	c := &catalog{definitions: map[string]json.RawMessage{}, tools: map[string]*servedTool{}}
	var problems conf.Errors
	for _, tool := range p.Tools {
		f := fitting{catalog: c, listed: listed}
		if served := f.serve(tool); len(f.problems) == 0 {
			c.tools[tool.Name] = served
		}
		problems = append(problems, f.problems...)
	}
	return c, problems.OrNil()
}

// fitted keeps the latest fit, since every write lists the tools and they seldom change.
type fitted struct {
	listed  []wire.Tool
	catalog *catalog
	misfit  error
}

// to returns a catalog that the caller may change.
func (f *fitted) to(p *Policy, listed []wire.Tool) (*catalog, error) {
	same := slices.EqualFunc(f.listed, listed, func(a, b wire.Tool) bool { return bytes.Equal(a.Raw, b.Raw) })
	if f.catalog == nil || !same {
		f.listed = listed
		f.catalog, f.misfit = p.fit(listed)
	}
	return &catalog{definitions: maps.Clone(f.catalog.definitions), tools: maps.Clone(f.catalog.tools)}, f.misfit
}

// withdraw removes the changed tools, and those whose shows or undo calls one.
func (c *catalog) withdraw(p *Policy, changed []string) {
	for _, tool := range p.Tools {
		callsChanged := slices.ContainsFunc(tool.Value.templates(), func(t *Template) bool { return slices.Contains(changed, t.Call) })
		if callsChanged || slices.Contains(changed, tool.Name) {
			delete(c.tools, tool.Name)
		}
	}
	maps.DeleteFunc(c.definitions, func(name string, _ json.RawMessage) bool { return slices.Contains(changed, name) })
}

// fitting holds one tool of the policy against the list.
type fitting struct {
	*catalog
	listed   []wire.Tool
	problems conf.Errors
}

func (f *fitting) fail(at conf.Pos, hint, format string, args ...any) {
	f.problems = append(f.problems, conf.Error{Pos: at, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// find returns a copy of a tool's definition, or nil.
func (f *fitting) find(name string, at conf.Pos) object {
	var names []string
	var found []object
	for _, tool := range f.listed {
		names = append(names, tool.Name)
		if tool.Name == name {
			value, _ := conf.FromJSON(tool.Raw)
			found = append(found, asObject(value))
		}
	}
	switch len(found) {
	case 0:
		f.fail(at, conf.Suggest(name, names), "the server has no tool %q", name)
		return nil
	case 1:
		f.definitions[name] = conf.ToJSON(found[0])
		return found[0]
	}
	f.fail(at, "", "the server lists different tools as %q", name)
	return nil
}

func (f *fitting) needArgument(definition object, name string, at conf.Pos) {
	properties := asObject(asObject(definition["inputSchema"])["properties"])
	if _, known := properties[name]; !known && definition != nil {
		f.fail(at, conf.Suggest(name, slices.Collect(maps.Keys(properties))), "%s has no argument %q", definition["name"], name)
	}
}

func (f *fitting) needRequired(called object, template *Template) {
	required, _ := asObject(called["inputSchema"])["required"].([]any)
	for _, argument := range template.Args {
		required = slices.DeleteFunc(required, func(name any) bool { return name == argument.Name })
	}
	for _, name := range required {
		f.fail(template.At("call"), "give it under args", "%s requires the argument %q", template.Call, name)
	}
}

func (f *fitting) serve(tool entry[Tool]) *servedTool {
	terms, definition := tool.Value, f.find(tool.Name, tool.At)
	for _, template := range terms.templates() {
		called := f.find(template.Call, template.At("call"))
		for _, argument := range template.Args {
			f.needArgument(called, argument.Name, argument.At)
		}
		f.needRequired(called, template)
		for _, use := range template.Uses {
			if name, isArgument := strings.CutPrefix(use.Name, argsPrefix); isArgument {
				f.needArgument(definition, name, use.Pos)
			}
		}
	}
	if definition == nil {
		return nil
	}
	if terms.Has("key") {
		f.needArgument(definition, terms.Key, terms.At("key"))
	}
	schema := asObject(definition["inputSchema"])
	served := &servedTool{properties: asObject(schema["properties"])}
	served.checkTypes = f.compileTypes(definition, terms)
	if terms.Tier != guard.ReadOnly {
		served.key = cmp.Or(terms.Key, KeyArgument)
	}
	served.entry = served.describe(definition, terms.Tier)
	return served
}

// compileTypes keeps a rule from being met by a value of another type, which the server might convert.
func (f *fitting) compileTypes(definition object, terms Tool) func(any) error {
	if len(terms.Args) == 0 {
		return func(any) error { return nil }
	}
	whole, ruled := asObject(definition["inputSchema"]), object{}
	for _, rule := range terms.Args {
		f.needArgument(definition, rule.Name, rule.At)
		ruled[rule.Name] = asObject(asObject(whole["properties"])[rule.Name])
	}
	part := object{"properties": ruled}
	for _, keyword := range []string{"$schema", "$defs", "definitions"} {
		if value, has := whole[keyword]; has {
			part[keyword] = value
		}
	}
	check, err := match.CompileSchema(conf.ToJSON(part))
	if err != nil {
		f.fail(terms.At("args"), "", "the server's schema of these arguments cannot be checked: %v", err)
	}
	return check
}

// describe is the definition as the agent gets it. The hints are the policy's word, not the server's.
func (t *servedTool) describe(definition object, tier guard.Tier) json.RawMessage {
	schema, hints := asObject(definition["inputSchema"]), asObject(definition["annotations"])
	schema["type"], hints["readOnlyHint"], hints["idempotentHint"] = "object", tier == guard.ReadOnly, true
	entry := object{"name": definition["name"], "title": definition["title"], "description": definition["description"], "inputSchema": schema, "annotations": hints}
	if tier == guard.ReadOnly {
		if output, has := definition["outputSchema"]; has {
			entry["outputSchema"] = output // a write has none, since the guard may answer in the server's place
		}
		return conf.ToJSON(entry)
	}
	properties := maps.Clone(t.properties)
	if _, own := properties[t.key]; !own {
		properties[t.key] = object{"type": "string", "description": "New for each intended write, and the same on every retry of it."}
	}
	required, _ := schema["required"].([]any)
	if !slices.Contains(required, any(t.key)) {
		required = append(required, t.key)
	}
	schema["properties"], schema["required"] = properties, required
	if tier == guard.Gated {
		description, _ := definition["description"].(string)
		entry["description"] = strings.TrimSpace(description + "\n\nThe call waits for a person's approval. If it answers approval_pending, repeat it unchanged.")
	}
	return conf.ToJSON(entry)
}

// asObject is empty for anything but an object.
func asObject(value any) object {
	if members, ok := value.(object); ok {
		return members
	}
	return object{}
}
