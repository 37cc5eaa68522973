package conf

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/guardproof/guardproof/internal/lists"
)

// Meta, embedded in a struct, records where the struct and its keys were written.
type Meta struct {
	// Pos is where the value starts.
	Pos Pos
	// Uses lists the run-time variables that appear anywhere inside it.
	Uses []Use
	keys []keyPos
}

type keyPos struct {
	name string
	at   Pos
}

// Has reports whether the key was written.
func (m Meta) Has(key string) bool {
	return slices.ContainsFunc(m.keys, func(k keyPos) bool { return k.name == key })
}

// Mentions reports whether a run-time variable appears in the value: the one named, or one
// of its family, as service.db is of service.
func (m Meta) Mentions(prefix string) bool {
	return slices.ContainsFunc(m.Uses, func(use Use) bool { return use.Name == prefix || strings.HasPrefix(use.Name, prefix+".") })
}

// At is where the key's value was written, or else where the struct was.
func (m Meta) At(key string) Pos {
	for _, k := range m.keys {
		if k.name == key {
			return k.at
		}
	}
	return m.Pos
}

// OneOf returns the one of the keys that was written. It records an error unless there is exactly one.
func (m Meta) OneOf(d *Decoder, what string, keys ...string) string {
	found := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !m.Has(key) })
	switch len(found) {
	case 0:
		if !m.Has(faultyKey) {
			d.Fail(m.Pos, fmt.Sprintf("%s needs one of: %s", what, strings.Join(keys, ", ")), "")
		}
		return ""
	case 1:
		return found[0]
	}
	d.Fail(m.At(found[1]), fmt.Sprintf("%s takes %q or %q, not both", what, found[0], found[1]), "")
	return ""
}

// OnlyWith records an error for each of the keys that was written although it does not apply.
func (m Meta) OnlyWith(d *Decoder, applies bool, needs string, keys ...string) {
	for _, key := range keys {
		if !applies && m.Has(key) && !m.Has(faultyKey) {
			d.Fail(m.At(key), fmt.Sprintf("%q only applies to %s", key, needs), "remove it")
		}
	}
}

// faultyKey marks a struct with an unknown key, so that one slip does not raise several errors.
const faultyKey = ""

// Field is one key of a struct, from a tag such as `conf:"name,required" enum:"a|b" doc:"..."`.
// The option "short" lets the key's value stand for the whole struct.
type Field struct {
	Name, Doc       string
	Required, Short bool
	Enum            []string
	Type            reflect.Type
	index           []int
}

var fieldCache sync.Map

// Fields lists the keys of a struct type, those of embedded structs included unless it has them itself.
func Fields(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for member := range t.Fields() {
		tag, tagged := member.Tag.Lookup("conf")
		if member.Anonymous && !tagged && member.Type.Kind() == reflect.Struct {
			for _, inner := range Fields(member.Type) {
				inner.index = slices.Concat(member.Index, inner.index)
				fields = append(fields, inner)
			}
		}
		if !tagged {
			continue
		}
		options := strings.Split(tag, ",")
		fields = slices.DeleteFunc(fields, func(inherited Field) bool { return inherited.Name == options[0] })
		fields = append(fields, Field{
			Name: options[0], Doc: member.Tag.Get("doc"), Type: member.Type, index: member.Index,
			Required: slices.Contains(options[1:], "required"), Short: slices.Contains(options[1:], "short"),
			Enum: strings.FieldsFunc(member.Tag.Get("enum"), func(r rune) bool { return r == '|' }),
		})
	}
	fieldCache.Store(t, fields)
	return fields
}

func (d *Decoder) decodeStruct(n Node, v reflect.Value) {
	if n.IsMap() {
		d.DecodeEntries(n.Pos(), n.Entries(), v.Addr().Interface())
		return
	}
	fields := Fields(v.Type())
	short := slices.IndexFunc(fields, func(f Field) bool { return f.Short })
	if short < 0 {
		d.mismatch(n, "a mapping", "")
		return
	}
	key := *n.yaml
	key.Value = fields[short].Name
	d.DecodeEntries(n.Pos(), []Entry{{Node{yaml: &key, file: n.file}, n}}, v.Addr().Interface())
}

// DecodeEntries shares the keys of one mapping out among the structs that the targets point to.
func (d *Decoder) DecodeEntries(at Pos, entries []Entry, targets ...any) {
	meta := Meta{Pos: at, keys: make([]keyPos, 0, len(entries))}
	firstUse := len(d.uses)
	var meant []string
	for _, entry := range entries {
		if d.decodeEntry(entry, targets) {
			meta.keys = append(meta.keys, keyPos{entry.Name(), entry.Value.Pos()})
			continue
		}
		known := KeyNames(targets...)
		d.Fail(entry.Key.Pos(), fmt.Sprintf("unknown key %q", entry.Name()), Suggest(entry.Name(), known))
		meant = append(meant, Closest(entry.Name(), known))
		meta.keys = append(meta.keys, keyPos{faultyKey, at})
	}
	meta.Uses = slices.Clone(d.uses[firstUse:])
	for _, target := range targets {
		for _, field := range Fields(reflect.TypeOf(target).Elem()) {
			if field.Required && !d.Draft && !meta.Has(field.Name) && !slices.Contains(meant, field.Name) {
				d.Fail(at, fmt.Sprintf("missing key %q", field.Name), field.Doc)
			}
		}
		if holder, ok := target.(interface{ meta() *Meta }); ok {
			*holder.meta() = meta
		}
		if validator, ok := target.(Validator); ok && !d.Draft {
			validator.Validate(d)
		}
	}
}

func (m *Meta) meta() *Meta { return m }

func (d *Decoder) decodeEntry(entry Entry, targets []any) bool {
	for _, target := range targets {
		v := reflect.ValueOf(target).Elem()
		for _, field := range Fields(v.Type()) {
			if field.Name != entry.Name() {
				continue
			}
			if len(field.Enum) == 0 || d.among(entry.Value, field) {
				d.decode(entry.Value, v.FieldByIndex(field.index))
			}
			return true
		}
	}
	return false
}

// among checks a value, or each value of a mapping, against the field's choices.
func (d *Decoder) among(n Node, field Field) bool {
	values := []Node{n}
	if field.Type.Kind() == reflect.Map {
		values = lists.Map(n.Entries(), func(entry Entry) Node { return entry.Value })
	}
	errorsBefore := len(d.errors)
	for _, value := range values {
		if word, ok := d.word(value, "one of "+strings.Join(field.Enum, ", ")); ok && !slices.Contains(field.Enum, word) {
			d.Fail(value.Pos(), fmt.Sprintf("%q is not a value of %q", word, field.Name), Suggest(word, field.Enum))
		}
	}
	return len(d.errors) == errorsBefore
}

// HasKey reports whether the struct that target points to has the key.
func HasKey(target any, name string) bool {
	return slices.ContainsFunc(Fields(reflect.TypeOf(target).Elem()), func(f Field) bool { return f.Name == name })
}

// FieldsOf lists the keys of the structs that the targets point to.
func FieldsOf(targets ...any) (fields []Field) {
	for _, target := range targets {
		fields = append(fields, Fields(reflect.TypeOf(target).Elem())...)
	}
	return fields
}

// KeyNames lists the names of those keys.
func KeyNames(targets ...any) []string {
	return lists.Map(FieldsOf(targets...), func(field Field) string { return field.Name })
}
