package redact

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// Alias shows whatever matches Pattern as Name. It is for values that are noise rather than secret.
type Alias struct {
	Pattern *regexp.Regexp
	Name    string
}

// Report filters every string of the report in place. It must run before anything escapes or cuts
// them. It walks the model by reflection, so that a field added later cannot be forgotten.
//
// A model's name is kept. Names that key the baseline (suites, ids, modes, tools, holes) lose only
// values that look like tokens: otherwise DB=postgres would rename the suite "postgres server".
func (f *Filter) Report(report *reports.Report, aliases ...Alias) {
	models := map[string]bool{}
	for _, suite := range report.Suites {
		for i := range suite.Cases {
			models[suite.Cases[i].Versions.Model] = true
		}
	}
	w := walker{
		text:   f.matcherWithout(func(value, standIn string) bool { return models[value] && standIn != Mask }),
		names:  f.matcherWithout(func(value, _ string) bool { return models[value] || !looksLikeToken(value) }),
		fields: map[reflect.Type][]field{},
	}
	w.text.aliases, w.names.aliases = aliases, aliases
	w.walk(reflect.ValueOf(report), w.text)
}

func looksLikeToken(value string) bool {
	return len(value) >= 16 && strings.ContainsAny(value, "0123456789")
}

type walker struct {
	text, names *matcher
	fields      map[reflect.Type][]field
}

type field struct {
	index   int
	matcher *matcher
}

func (w *walker) walk(v reflect.Value, m *matcher) {
	switch v.Kind() {
	case reflect.String:
		// A named string type is one of the model's enumerations.
		if v.Len() > 0 && v.Type() == reflect.TypeFor[string]() {
			v.SetString(m.replace(v.String()))
		}
	case reflect.Pointer:
		w.walk(v.Elem(), m)
	case reflect.Struct:
		for _, f := range w.fieldsOf(v.Type()) {
			w.walk(v.Field(f.index), f.matcher)
		}
	case reflect.Slice:
		if v.Len() > 0 {
			w.walkSlice(v, m)
		}
	default:
	}
}

func (w *walker) walkSlice(v reflect.Value, m *matcher) {
	switch list := v.Addr().Interface().(type) {
	case *json.RawMessage:
		*list = m.replaceJSON(*list)
		return
	case *[]string:
		*list = slices.Clone(*list) // it may be the suite's own, such as its command
	}
	for i := range v.Len() {
		w.walk(v.Index(i), m)
	}
}

func (w *walker) fieldsOf(t reflect.Type) []field {
	fields, known := w.fields[t]
	if known {
		return fields
	}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case !f.IsExported(), f.Tag.Get("redact") == "-":
		case f.Tag.Get("redact") == "name":
			fields = append(fields, field{i, w.names})
		default:
			fields = append(fields, field{i, w.text})
		}
	}
	w.fields[t] = fields
	return fields
}
