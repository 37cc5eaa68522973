package observe

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	pathspec "github.com/theory/jsonpath/spec"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Diff lists how two states differ, by key and then by place. An item that left a list has its old
// index in its path, and any other item its new one. Numbers are compared digit for digit.
// A sink's reads and the trace's log are no change.
func Diff(before, after State) []reports.Change {
	var d differ
	d.objects("$", withoutReads(before), withoutReads(after))
	return d.changes
}

func withoutReads(state State) State {
	kept := maps.Clone(state)
	maps.DeleteFunc(kept, func(key string, _ any) bool { return strings.HasSuffix(key, Reads) || strings.HasSuffix(key, Traced) })
	return kept
}

// identical reports whether two lists or objects are one and the same in memory.
func identical(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		_, ok := b.(map[string]any)
		return ok && reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
	case []any:
		y, ok := b.([]any)
		return ok && len(x) == len(y) && (len(x) == 0 || &x[0] == &y[0])
	}
	return false
}

func equal(a, b any) bool {
	if identical(a, b) {
		return true
	}
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	}
	return a == b
}

type differ struct{ changes []reports.Change }

func (d *differ) note(path string, before, after any) {
	encode := func(value any) json.RawMessage {
		if value == (match.Missing{}) {
			return nil
		}
		return conf.ToJSON(value)
	}
	d.changes = append(d.changes, reports.Change{Path: path, Before: encode(before), After: encode(after)})
}

// values compares two that are known to differ.
func (d *differ) values(path string, before, after any) {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			d.objects(path, before, after)
			return
		}
	case []any:
		if after, ok := after.([]any); ok {
			d.lists(path, before, after)
			return
		}
	}
	d.note(path, before, after)
}

func (d *differ) objects(path string, before, after map[string]any) {
	var keys []string
	for key, value := range before {
		if !equal(value, lookUp(after, key)) {
			keys = append(keys, key)
		}
	}
	for key := range after {
		if _, present := before[key]; !present {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		d.values(path+member(key), lookUp(before, key), lookUp(after, key))
	}
}

func lookUp(object map[string]any, key string) any {
	if value, present := object[key]; present {
		return value
	}
	return match.Missing{}
}

// member is the JSONPath segment for a key.
func member(key string) string {
	plain := key != "" && (key[0] < '0' || key[0] > '9') && !strings.ContainsFunc(key, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
	if plain {
		return "." + key
	}
	return pathspec.NormalizedPath{pathspec.Name(key)}.String()[1:]
}

// lists lines the items up in two rounds: those that are equal, and between them those with the same id.
func (d *differ) lists(path string, before, after []any) {
	l := &listDiff{differ: d, path: path, before: before, after: after}
	for same := range common(before, after) {
		l.matchIDs(same)
		l.i, l.j = l.i+1, l.j+1
	}
	l.matchIDs(pair{len(before), len(after)})
}

// listDiff has reported all that comes before its pair.
type listDiff struct {
	*differ
	pair
	path          string
	before, after []any
}

func (l *listDiff) at(index int) string { return l.path + "[" + strconv.Itoa(index) + "]" }

func (l *listDiff) matchIDs(end pair) {
	if start := l.pair; start.i < end.i && start.j < end.j {
		for same := range common(ids(l.before[start.i:end.i], "before"), ids(l.after[start.j:end.j], "after")) {
			l.unmatched(pair{start.i + same.i, start.j + same.j})
			l.edited()
		}
	}
	l.unmatched(end)
}

func (l *listDiff) edited() {
	if !equal(l.before[l.i], l.after[l.j]) {
		l.values(l.at(l.j), l.before[l.i], l.after[l.j])
	}
	l.i, l.j = l.i+1, l.j+1
}

func (l *listDiff) unmatched(end pair) {
	for l.pair != end {
		switch left, right := end.i-l.i, end.j-l.j; {
		case left > 0 && right > 0 && alike(l.before[l.i], l.after[l.j], left == right):
			l.edited()
		case left >= right:
			l.note(l.at(l.i), l.before[l.i], match.Missing{})
			l.i++
		default:
			l.note(l.at(l.j), match.Missing{}, l.after[l.j])
			l.j++
		}
	}
}

// noID stands for the id of an item that has none, and differs between the two lists.
type noID string

func ids(items []any, none noID) []any {
	return lists.Map(items, func(item any) any { return cmp.Or(idOf(item), any(none)) })
}

func idOf(item any) any {
	object, _ := item.(map[string]any)
	return cmp.Or(object["id"], object["_id"])
}

// alike reports whether two items with no id in common look like one item that was edited.
func alike(before, after any, samePlace bool) bool {
	old, wasObject := before.(map[string]any)
	edited, isObject := after.(map[string]any)
	if !wasObject || !isObject {
		return samePlace
	}
	kept := 0
	for key, value := range old {
		if equal(value, lookUp(edited, key)) {
			kept++
		}
	}
	return idOf(before) == nil && 2*kept >= max(len(old), len(edited))
}
