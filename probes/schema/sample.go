package schema

import (
	"encoding/json"
	"slices"

	"github.com/guardproof/guardproof/target/conf"
)

// Sample makes up a value that fits: the schema's own example or default if it has one. An object gets what it requires.
func (s Schema) Sample() any { return s.sample(0, new(MaxMadeUp)) }

func (s Schema) sample(depth int, left *int) any {
	for _, branch := range s.branches {
		if given := slices.Concat(listOf(branch["examples"]), []any{branch["default"]}); given[0] != nil {
			return escaped(given[0])
		}
	}
	if choices := s.Choices(); len(choices) > 0 {
		return escaped(choices[0])
	}
	switch kind := s.Type(); {
	case kind == "boolean":
		return false
	case kind == "integer" || kind == "number":
		return append(s.values("minimum"), json.Number("1"))[0]
	case kind == "array" && depth < maxDepth:
		return []any{s.Items().sample(depth+1, left)}
	case kind == "object" || depth == 0 && kind == "" || len(s.Names()) > 0:
		object, required := map[string]any{}, s.required()
		for _, name := range s.Names() {
			if required[name] && depth < maxDepth && (depth == 0 || *left > 0) {
				*left--
				object[name] = s.Property(name).sample(depth+1, left)
			}
		}
		return object
	}
	return "example"
}

// escaped keeps a server's text from being read as a suite's variables.
func escaped(value any) any {
	safe, _ := conf.FromJSON([]byte(conf.Escape(string(conf.ToJSON(value)))))
	return safe
}
