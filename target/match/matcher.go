// Package match holds the matchers of suite files, and JSONPaths into the state. It may change.
package match

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
)

// Op is what a matcher does.
type Op string

// The operators. Object and List are plain values whose parts are matchers.
const (
	Equal     Op = "$eq"
	Object    Op = "{}"
	List      Op = "[]"
	Contains  Op = "$contains"
	Regex     Op = "$regex"
	Subset    Op = "$subset"
	Any       Op = "$any"
	Absent    Op = "$absent"
	Not       Op = "$not"
	OneOf     Op = "$oneOf"
	All       Op = "$all"
	Gt        Op = "$gt"
	Gte       Op = "$gte"
	Lt        Op = "$lt"
	Lte       Op = "$lte"
	Len       Op = "$len"
	Unordered Op = "$unordered"
	Schema    Op = "$schema"
)

// Operators lists what a suite may write.
var Operators = []Op{Equal, Contains, Regex, Subset, Any, Absent, Not, OneOf, All, Gt, Gte, Lt, Lte, Len, Unordered, Schema}

// Matcher is a condition on a JSON value. Its shape is fixed when it is read, so a variable's value
// is only ever data. Expand it with conf.Expand before matching.
type Matcher struct {
	Op     Op
	Value  conf.Data
	Items  []Matcher
	Fields map[conf.Text]Matcher
}

// DecodeConf reads a plain value or a mapping of operators.
func (m *Matcher) DecodeConf(d *conf.Decoder, n conf.Node) {
	entries := n.Entries()
	switch {
	case n.IsList():
		m.Op = List
		d.Decode(n, &m.Items)
	case !n.IsMap():
		m.Op = Equal
		d.Decode(n, &m.Value)
	case !slices.ContainsFunc(entries, isOperator):
		m.Op = Object
		d.Decode(n, &m.Fields)
	case len(entries) == 1:
		*m = decodeOperator(d, entries[0])
	default:
		m.Op = All
		m.Items = lists.Map(entries, func(entry conf.Entry) Matcher { return decodeOperator(d, entry) })
	}
}

func isOperator(entry conf.Entry) bool {
	return strings.HasPrefix(entry.Name(), "$") && !strings.HasPrefix(entry.Name(), "${")
}

func decodeOperator(d *conf.Decoder, entry conf.Entry) Matcher {
	m, operand := Matcher{Op: Op(entry.Name())}, entry.Value
	reject := func(want string) { d.Fail(operand.Pos(), fmt.Sprintf("%s takes %s", m.Op, want), "") }
	switch m.Op {
	case Equal:
		d.Decode(operand, &m.Value)
	case Contains, Not, Len, Subset:
		m.Items = make([]Matcher, 1)
		d.Decode(operand, &m.Items[0])
		if m.Op == Subset && m.Items[0].Op != Object && m.Items[0].Op != List {
			reject("a mapping or a list")
		} else if m.Op != Not && (operand.IsNull() || m.Items[0].Value.Value == "") {
			reject("a value")
		} else if m.Op == Len && m.Items[0].Op == Equal && !numberOrVariable(m.Items[0].Value) {
			reject("a number, or a matcher on one")
		}
	case OneOf, All, Unordered:
		d.Decode(operand, &m.Items)
		if m.Op != Unordered && m.Items != nil && len(m.Items) == 0 {
			reject("at least one matcher")
		}
	case Any, Absent:
		holds := true
		if !operand.IsNull() {
			d.Decode(operand, &holds)
		}
		if !holds {
			return Matcher{Op: Not, Items: []Matcher{m}}
		}
	case Gt, Gte, Lt, Lte:
		d.Decode(operand, &m.Value)
		if !numberOrVariable(m.Value) {
			reject("a number")
		}
	case Regex:
		var pattern conf.Text
		d.Decode(operand, &pattern)
		m.Value.Value = string(pattern)
		if _, err := regexp.Compile(string(pattern)); err != nil && !strings.Contains(string(pattern), "${") {
			d.Fail(operand.Pos(), err.Error(), "patterns use RE2 syntax")
		}
	case Schema:
		d.Decode(operand, &m.Value)
		if _, err := CompileSchema(conf.ToJSON(m.Value.Value)); err != nil {
			d.Fail(operand.Pos(), "not a usable JSON Schema: "+err.Error(), "")
		}
		for _, keyword := range unknownKeywords(conf.ToJSON(m.Value.Value)) {
			d.Fail(operand.Pos(), fmt.Sprintf("%q is not a JSON Schema keyword, so it would check nothing", keyword), "")
		}
	default:
		hint := "put plain keys under $subset, or match a key that starts with $ under $eq"
		if isOperator(entry) {
			hint = conf.Suggest(entry.Name(), conf.Strings(Operators))
		}
		d.Fail(entry.Key.Pos(), fmt.Sprintf("unknown operator %q", entry.Name()), hint)
	}
	return m
}

func numberOrVariable(data conf.Data) bool {
	_, isNumber := data.Value.(json.Number)
	text, _ := data.Value.(string)
	return isNumber || strings.HasPrefix(text, "${")
}

// AsSubset returns a matcher that lets an object have keys that m does not name, inside lists too.
// A list keeps its length and order.
func (m Matcher) AsSubset() Matcher {
	switch m.Op {
	case Object:
		return Matcher{Op: Subset, Items: []Matcher{m}}
	case List:
		m.Items = lists.Map(m.Items, Matcher.AsSubset)
	default:
	}
	return m
}

// Source is the matcher as a suite would write it.
func (m Matcher) Source() any {
	items := lists.Map(m.Items, Matcher.Source)
	switch m.Op {
	case Equal:
		return m.Value.Value
	case List:
		return items
	case Object:
		fields := map[string]any{}
		for name, field := range m.Fields {
			fields[string(name)] = field.Source()
		}
		return fields
	case Contains, Not, Len, Subset:
		return map[string]any{string(m.Op): items[0]}
	case OneOf, All, Unordered:
		return map[string]any{string(m.Op): items}
	case Any, Absent:
		return map[string]any{string(m.Op): true}
	default:
		return map[string]any{string(m.Op): m.Value.Value}
	}
}

func (m Matcher) String() string { return string(conf.ToJSON(m.Source())) }
