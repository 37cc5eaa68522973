package scan

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
)

// schemaFrom adds to a schema the arguments that a validator's error says are missing, for a server
// that lists less than it checks. It reads Zod's issues, and returns nil if they add nothing.
func schemaFrom(listed json.RawMessage, reply string) json.RawMessage {
	var issues []struct {
		Expected string
		Path     []any
	}
	_, text, _ := strings.Cut(reply, "[")
	_ = json.NewDecoder(strings.NewReader("[" + text)).Decode(&issues) // most errors are no such list
	parsed, _ := conf.FromJSON(listed)
	root, isObject := parsed.(object)
	grew := false
	for _, issue := range issues {
		if !isObject || len(issue.Path) == 0 || !slices.Contains(strings.Fields("string number boolean array object"), issue.Expected) {
			continue
		}
		at := root
		for _, key := range issue.Path {
			name, isName := key.(string)
			if !isName {
				at = member(at, "items")
				continue
			}
			if member(at, "properties")[name] == nil {
				at["required"] = append(itemsOf(at["required"]), name)
			}
			at = member(member(at, "properties"), name)
		}
		if len(at) == 0 {
			at["type"], grew = issue.Expected, true
		}
	}
	if !grew {
		return nil
	}
	return conf.ToJSON(root)
}
