package conf

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Digest hashes what the entries mean as keys of the structs that the targets point to. Comments,
// layout, the order of keys, quoting, anchors and short forms do not alter it. Variables count by
// name, not by value. Baselines store it, so it must not change between versions.
func Digest(entries []Entry, targets ...any) string {
	sum := sha256.Sum256(appendEntries(make([]byte, 0, 512), slices.Clone(entries), fieldTypes(FieldsOf(targets...))))
	return hex.EncodeToString(sum[:8])
}

// untyped stands for a value whose type says nothing of how it is read.
var untyped = reflect.TypeFor[any]()

func fieldTypes(fields []Field) func(key string) reflect.Type {
	return func(key string) reflect.Type {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == key }); i >= 0 {
			return fields[i].Type
		}
		return untyped
	}
}

func appendEntries(out []byte, entries []Entry, typeOf func(key string) reflect.Type) []byte {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name(), b.Name()) })
	out = append(out, '{')
	for _, entry := range entries {
		out = appendMeaning(appendText(out, entry.Name()), entry.Value, typeOf(entry.Name()))
	}
	return append(out, '}')
}

// appendMeaning writes all of a value. Its type only says which spellings are the same.
func appendMeaning(out []byte, n Node, t reflect.Type) []byte {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var fields []Field
	element := untyped
	switch t.Kind() {
	case reflect.Struct:
		fields = Fields(t)
	case reflect.Slice, reflect.Map:
		element = t.Elem()
	default:
	}
	short := slices.IndexFunc(fields, func(f Field) bool { return f.Short })
	switch {
	case short >= 0 && !n.IsMap():
		out = appendText(append(out, '{'), fields[short].Name)
		return append(appendMeaning(out, n, fields[short].Type), '}')
	case n.IsList() || t.Kind() == reflect.Slice:
		out = append(out, '[')
		for _, item := range n.Items() {
			out = appendMeaning(out, item, element)
		}
		return append(out, ']')
	case n.IsMap() && t.Kind() == reflect.Map:
		return appendEntries(out, n.Entries(), func(string) reflect.Type { return element })
	case n.IsMap():
		return appendEntries(out, n.Entries(), fieldTypes(fields))
	}
	return appendScalar(out, n, t)
}

func appendScalar(out []byte, n Node, t reflect.Type) []byte {
	text := n.yaml.Value
	if t == reflect.TypeFor[time.Duration]() {
		if duration, err := time.ParseDuration(text); err == nil {
			text = duration.String()
		}
	}
	switch t.Kind() {
	case reflect.Bool:
		return appendText(out, strings.ToLower(text))
	case reflect.String, reflect.Int, reflect.Int64, reflect.Float64:
		return appendText(out, text)
	default:
	}
	// In JSON, 1 and "1" differ.
	switch value := n.Scalar().(type) {
	case string:
		return appendText(out, value)
	case json.Number:
		return appendText(append(out, '#'), string(value))
	case bool:
		return strconv.AppendBool(out, value)
	}
	return append(out, '~')
}

func appendText(out []byte, text string) []byte {
	return append(append(strconv.AppendInt(out, int64(len(text)), 10), ':'), text...)
}
