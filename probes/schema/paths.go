package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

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

// At returns the value at an argument path, or match.Missing.
func At(value any, path string) any {
	if path == "" {
		return value
	}
	head, rest := cutPath(value, path)
	switch value := value.(type) {
	case map[string]any:
		if inner, present := value[head]; present {
			return At(inner, rest)
		}
	case []any:
		if index, err := strconv.Atoi(head); err == nil && index >= 0 && index < len(value) {
			return At(value[index], rest)
		}
	}
	return match.Missing{}
}

// With returns a copy of current with the value at a path replaced. match.Missing leaves it out.
func With(current any, path string, value any) any {
	if path == "" {
		return value
	}
	head, rest := cutPath(current, path)
	_, omit := value.(match.Missing)
	if _, missing := At(current, path).(match.Missing); omit && missing {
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
		list[index] = With(list[index], rest, value)
		return list
	}
	object := map[string]any{}
	if old, ok := current.(map[string]any); ok {
		maps.Copy(object, old)
	}
	if omit && rest == "" {
		delete(object, head)
	} else {
		object[head] = With(object[head], rest, value)
	}
	return object
}

// Emptied is the empty value of the same type.
func Emptied(value any) any {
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

// EachLeaf visits the scalars of a JSON value in a stable order, each with its dotted path.
func EachLeaf(value any, path string, visit func(path string, leaf any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			EachLeaf(value[key], Join(path, key), visit)
		}
	case []any:
		for i, item := range value {
			EachLeaf(item, Join(path, strconv.Itoa(i)), visit)
		}
	default:
		visit(path, value)
	}
}

// Join adds a key to an argument path.
func Join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
