package probes

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// cutPath splits an argument path such as edits.0.oldText. A key that has dots of its own wins.
func cutPath(value any, path string) (head, rest string) {
	if object, ok := value.(map[string]any); ok {
		if _, whole := object[path]; whole {
			return path, ""
		}
	}
	head, rest, _ = strings.Cut(path, ".")
	return head, rest
}

// argumentAt returns the value at an argument path, or match.Missing.
func argumentAt(value any, path string) any {
	if path == "" {
		return value
	}
	head, rest := cutPath(value, path)
	switch value := value.(type) {
	case map[string]any:
		if inner, present := value[head]; present {
			return argumentAt(inner, rest)
		}
	case []any:
		if index, err := strconv.Atoi(head); err == nil && index >= 0 && index < len(value) {
			return argumentAt(value[index], rest)
		}
	}
	return match.Missing{}
}

func hasArgument(c Call, path string) bool {
	_, missing := argumentAt(c.Args.Value, path).(match.Missing)
	return !missing
}

// with returns the call with the argument at path replaced. match.Missing leaves it out.
func (c Call) with(path string, value any) Call {
	c.Args = conf.Data{Value: replaced(c.Args.Value, path, value)}
	return c
}

func replaced(current any, path string, value any) any {
	if path == "" {
		return value
	}
	head, rest := cutPath(current, path)
	_, omit := value.(match.Missing)
	if _, missing := argumentAt(current, path).(match.Missing); omit && missing {
		return current
	}
	if list, ok := current.([]any); ok {
		index, err := strconv.Atoi(head)
		if err != nil || index < 0 || index >= len(list) {
			return list
		}
		list = slices.Clone(list)
		if omit && rest == "" {
			return slices.Delete(list, index, index+1)
		}
		list[index] = replaced(list[index], rest, value)
		return list
	}
	object := map[string]any{}
	if old, ok := current.(map[string]any); ok {
		maps.Copy(object, old)
	}
	if omit && rest == "" {
		delete(object, head)
	} else {
		object[head] = replaced(object[head], rest, value)
	}
	return object
}

// emptied is the empty value of the same type.
func emptied(value any) any {
	switch value.(type) {
	case bool:
		return false
	case json.Number:
		return json.Number("0")
	case []any:
		return []any{}
	case map[string]any:
		return map[string]any{}
	}
	return ""
}

// eachLeaf visits the scalars of a JSON value in a stable order, each with its dotted path.
func eachLeaf(value any, path string, visit func(path string, leaf any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachLeaf(value[key], joinPath(path, key), visit)
		}
	case []any:
		for i, item := range value {
			eachLeaf(item, joinPath(path, strconv.Itoa(i)), visit)
		}
	default:
		visit(path, value)
	}
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// optionalArguments lists the paths of the given arguments that the schema does not require.
// Below the top level it goes only where the schema names the properties.
func optionalArguments(value, schema any, path string) []string {
	described, _ := schema.(map[string]any)
	var paths []string
	switch value := value.(type) {
	case map[string]any:
		properties, _ := described["properties"].(map[string]any)
		required, _ := described["required"].([]any)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !slices.Contains(required, any(key)) && (path == "" || properties[key] != nil) {
				paths = append(paths, joinPath(path, key))
			}
			paths = append(paths, optionalArguments(value[key], properties[key], joinPath(path, key))...)
		}
	case []any:
		for i, item := range value {
			paths = append(paths, optionalArguments(item, described["items"], joinPath(path, strconv.Itoa(i)))...)
		}
	}
	return paths
}
