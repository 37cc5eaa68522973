package suite

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/observe"
	"github.com/guardproof/guardproof/target/spec"
)

// schema is a JSON Schema, in draft 7, which is the one that every editor reads.
type schema map[string]any

// definitions holds the named parts of the schema, and adds each type as it is met.
type definitions map[string]schema

// Schema returns the JSON Schema of suites and of the files that they include. It is made from the
// loader's own types, so it knows keys and their types; rules that span keys are the loader's alone.
func Schema() []byte {
	defs := definitions{
		"text":     {"type": []string{"string", "number", "boolean"}},
		"variable": {"type": "string", "pattern": `\$\{.+\}`},
	}
	root := defs.object(conf.FieldsOf(new(Suite), new(Contents)), schema{
		"version":  schema{"const": Version},
		"claims":   listOf(defs.define("Claim", defs.claim)),
		"cases":    listOf(defs.of(reflect.TypeFor[Case]())),
		"defaults": defs.define("Defaults", func() schema { return without(defs.object(conf.FieldsOf(new(Case)), nil), "required") }),
	})
	root["if"], root["else"] = schema{"propertyNames": schema{"enum": conf.KeyNames(new(Contents))}}, schema{"required": root["required"]}
	maps.Copy(root, schema{"$schema": "http://json-schema.org/draft-07/schema#", "title": "guardproof suite", "definitions": defs})
	text, err := json.MarshalIndent(without(root, "required"), "", "  ")
	if err != nil {
		panic(err)
	}
	return append(text, '\n')
}

func ref(name string) schema { return schema{"$ref": "#/definitions/" + name} }

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

// listOf also takes one item that stands alone.
func listOf(item schema) schema { return anyOf(schema{"type": "array", "items": item}, item) }

func mapOf(value schema) schema { return schema{"type": "object", "additionalProperties": value} }

func without(s schema, keyword string) schema {
	delete(s, keyword)
	return s
}

func (defs definitions) define(name string, build func() schema) schema {
	if _, known := defs[name]; !known {
		defs[name] = nil // a type may hold itself
		defs[name] = build()
	}
	return ref(name)
}

// object describes a mapping of the fields. The keys in own are described there, and not by their types.
func (defs definitions) object(fields []conf.Field, own schema) schema {
	properties, required := schema{}, []string{}
	for _, field := range fields {
		value, given := own[field.Name].(schema)
		if !given {
			value = defs.field(field)
		}
		if field.Doc != "" {
			if value["$ref"] != nil { // draft 7 ignores what stands beside a $ref
				value = schema{"allOf": []schema{value}}
			}
			value["description"] = field.Doc
		}
		properties[field.Name] = value
		if field.Required {
			required = append(required, field.Name)
		}
	}
	object := schema{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		object["required"] = required
	}
	return object
}

func (defs definitions) field(field conf.Field) schema {
	if len(field.Enum) == 0 {
		return defs.of(field.Type)
	}
	choice := anyOf(schema{"enum": field.Enum}, ref("variable"))
	if field.Type.Kind() == reflect.Map {
		return mapOf(choice)
	}
	return choice
}

// claim gives each probe its own keys. A skipped claim may lack those that it will need.
func (defs definitions) claim() schema {
	fields := conf.FieldsOf(new(Claim))
	fields[slices.IndexFunc(fields, func(f conf.Field) bool { return f.Name == "probe" })].Enum = probes.Names()
	common := defs.object(fields, nil)
	unlessSkipped := func(s schema) schema {
		if required, has := s["required"]; has {
			s["if"], s["else"] = schema{"required": []string{"skip"}}, schema{"required": required}
		}
		return without(s, "required")
	}
	var byProbe []schema
	for _, name := range probes.Names() {
		keys := unlessSkipped(defs.object(conf.FieldsOf(probes.New(name)), nil))
		for key := range common["properties"].(schema) {
			keys["properties"].(schema)[key] = true
		}
		byProbe = append(byProbe, schema{"if": schema{"required": []string{"probe"}, "properties": schema{"probe": schema{"const": name}}}, "then": keys})
	}
	common = without(unlessSkipped(common), "additionalProperties")
	common["required"] = []string{"id", "claimed"}
	common["allOf"] = append(byProbe, schema{"if": schema{"required": []string{"probe"}}, "else": schema{"propertyNames": schema{"enum": conf.KeyNames(new(Claim))}}})
	return common
}

func (defs definitions) of(t reflect.Type) schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if own := defs.ofCustom(t); own != nil {
		return own
	}
	switch t.Kind() {
	case reflect.Struct:
		return defs.define(t.Name(), func() schema {
			fields := conf.Fields(t)
			if short := slices.IndexFunc(fields, func(f conf.Field) bool { return f.Short }); short >= 0 {
				return anyOf(defs.object(fields, nil), defs.field(fields[short]))
			}
			return defs.object(fields, nil)
		})
	case reflect.Slice:
		return listOf(defs.of(t.Elem()))
	case reflect.Map:
		return mapOf(defs.of(t.Elem()))
	case reflect.String:
		return ref("text")
	case reflect.Bool:
		return anyOf(schema{"type": "boolean"}, ref("variable"))
	case reflect.Int:
		return anyOf(schema{"type": "integer", "minimum": 0}, ref("variable"))
	case reflect.Float64:
		return anyOf(schema{"type": "number", "minimum": 0}, ref("variable"))
	default:
		panic("suite: no schema for " + t.String())
	}
}

// ofCustom describes the types that read themselves, and returns nil for the rest.
func (defs definitions) ofCustom(t reflect.Type) schema {
	switch value := reflect.New(t).Interface(); value.(type) {
	case *conf.Text, *probes.Name, *probes.ModeName, *probes.FaultName, *reports.Grade:
		return ref("text")
	case *conf.Data:
		return schema{}
	case *time.Duration:
		return defs.define("duration", func() schema {
			return anyOf(schema{"type": "string", "pattern": `^(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$`}, schema{"const": 0}, ref("variable"))
		})
	case *match.Path, *probes.StatePath:
		return schema{"type": "string", "pattern": `^\$`}
	case *match.Matcher, *spec.ErrorExpectation:
		return defs.matcher()
	case *match.Check:
		return schema{"type": "object", "minProperties": 1, "propertyNames": schema{"pattern": `^\$`}, "additionalProperties": defs.matcher()}
	case *spec.AllowWrites:
		return listOf(schema{"type": []string{"boolean", "string"}})
	case *observe.Sink:
		return anyOf(defs.object(conf.Fields(t), nil), schema{"enum": []any{true, nil}})
	case *probes.Respell:
		return anyOf(schema{"type": "boolean"}, listOf(schema{"enum": respell.Kinds()}))
	case *probes.Cover:
		return anyOf(ref("text"), schema{"type": "object", "propertyNames": schema{"enum": probes.HintNames()}, "additionalProperties": schema{"type": "boolean"}})
	case *probes.Decision:
		form := defs.object([]conf.Field{{Name: "elicitation", Required: true, Doc: "The form to submit.", Type: reflect.TypeFor[conf.Data]()}}, nil)
		return anyOf(schema{"const": "elicitation"}, form, defs.of(reflect.TypeFor[[]spec.Step]()))
	case conf.Custom:
		panic("suite: no schema for " + t.String())
	}
	return nil
}

// matcher is any value, in which a key that starts with $ is an operator.
func (defs definitions) matcher() schema {
	return defs.define("Matcher", func() schema {
		operators := schema{}
		for _, op := range match.Operators {
			switch op {
			case match.Equal, match.Schema:
				operators[string(op)] = schema{}
			case match.Regex:
				operators[string(op)] = ref("text")
			case match.Gt, match.Gte, match.Lt, match.Lte:
				operators[string(op)] = anyOf(schema{"type": "number"}, ref("variable"))
			default:
				operators[string(op)] = ref("Matcher")
			}
		}
		names := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(operators)), "|"), "$", `\$`)
		return schema{
			"properties": operators, "additionalProperties": ref("Matcher"), "items": ref("Matcher"),
			"propertyNames": schema{"pattern": `^($|[^$]|\$\{|(` + names + `)$)`},
		}
	})
}
