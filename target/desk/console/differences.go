package console

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A difference is one field of a read, as it was and as it is.
type difference struct {
	Field     string
	Then, Now any
}

type absent struct{}

func member(of map[string]any, name string) any {
	if value, ok := of[name]; ok {
		return value
	}
	return absent{}
}

func differences(then, now json.RawMessage) []difference {
	a, _ := decoded(then) // the guard stores only JSON
	b, _ := decoded(now)
	return compare("", a, b)
}

func compare(path string, then, now any) (found []difference) {
	if reflect.DeepEqual(then, now) {
		return nil
	}
	a, b := members(then), members(now)
	if a == nil || reflect.TypeOf(then) != reflect.TypeOf(now) {
		return []difference{{strings.TrimSpace(path), then, now}}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		found = append(found, compare(path+" "+name, member(a, name), member(b, name))...)
	}
	return found
}

// members numbers a list from 1, and is nil for a value that has no parts.
func members(value any) map[string]any {
	list, isList := value.([]any)
	if !isList {
		object, _ := value.(map[string]any)
		return object
	}
	numbered := map[string]any{}
	for i, item := range list {
		numbered[fmt.Sprint(i+1)] = item
	}
	return numbered
}
