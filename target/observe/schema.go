package observe

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
)

// Schema, after a sql observer's name, is the key of all that a database holds besides rows.
const Schema = ":schema"

// Sequences is the member of a schema that has the last value of each sequence. A write that is refused
// may still use one up, so it stands apart from the definitions.
const Sequences = "sequences"

// A query for the schema gives a row for each definition: its path in the schema as a JSON list, and its
// value. A sequence's row also has owner, the table that draws on it.

var worldName = regexp.MustCompile(`gp[0-9a-f]{12}`)

// schemaOf nests such rows. It leaves out the sequences of ignored tables, and whatever is named
// after the ${unique} of another world, which may be running beside this one.
func (v *view) schemaOf(rows ...[]any) map[string]any {
	schema := map[string]any{"tables": map[string]any{}, Sequences: map[string]any{}}
	for _, row := range slices.Concat(rows...) {
		row := row.(map[string]any)
		written := conf.AsText(row["path"])
		owner, _ := row["owner"].(string)
		isForeign := slices.ContainsFunc(worldName.FindAllString(written, -1), func(name string) bool { return name != v.unique })
		if path, ok := content.Parse(written).([]any); ok && !isForeign && (owner == "" || !v.skips(owner)) {
			put(schema, path, row["value"])
		}
	}
	if v.query != "" {
		for _, column := range v.rows.Columns {
			put(schema, []any{"query", "columns", column}, "")
		}
	}
	return schema
}

func put(object map[string]any, path []any, value any) {
	key := conf.AsText(path[0])
	if len(path) == 1 {
		object[key] = value
		return
	}
	inner, present := object[key].(map[string]any)
	if !present {
		inner = map[string]any{}
		object[key] = inner
	}
	put(inner, path[1:], value)
}

func (SQLKeys) layout(o Observer, _ Tools, key string, state State) layout {
	switch {
	case strings.HasSuffix(key, Schema):
		return schemaLayout(0)
	case o.Query != "":
		return rowsLayout(state[key+Schema], "query")
	}
	return tablesLayout("$"+member(key+Schema), state[key], state[key+Schema])
}

// sections names the parts of a schema, and then those of a table or a view. One with no members is left out of the state.
var sections = [][]string{
	strings.Fields(`tables views sequences pragmas query sequence_definitions composite_types types functions schemas extensions databases roles
		memberships passwords settings grants large_objects comments event_triggers publications subscriptions replication_slots other`),
	nil,
	strings.Fields("definition columns indexes constraints triggers rules policies"),
}

func schemaLayout(depth int) layout {
	if depth == len(sections) {
		return layout{what: "definition"}
	}
	return layout{what: "definition", names: sections[depth], memberOf: func(string) layout { return schemaLayout(depth + 1) }}
}

func tablesLayout(schemaPath string, value, schema any) layout {
	tables, _ := value.(map[string]any)
	return layout{what: "table", names: slices.Sorted(maps.Keys(tables)), closed: true, memberOf: func(name string) layout {
		switch {
		case tables[name] != nil:
			return rowsLayout(schema, "tables", name)
		case objectAt(schema, "views", name) != nil || objectAt(schema, "tables", name) != nil:
			return layout{hidden: fmt.Sprintf("the rows of %s are not read; observe them with a query", name)}
		}
		return layout{hidden: noSuch("table", name, slices.Sorted(maps.Keys(tables))) +
			"; to check that there is none, use $absent on " + schemaPath + ".tables" + member(name)}
	}}
}

func rowsLayout(schema any, path ...string) layout {
	columns := objectAt(schema, append(path, "columns")...) // nil if the suite ignores them
	return listOf(layout{what: "column", names: slices.Sorted(maps.Keys(columns)), closed: columns != nil})
}

func objectAt(value any, path ...string) map[string]any {
	object, _ := value.(map[string]any)
	for _, key := range path {
		object, _ = object[key].(map[string]any)
	}
	return object
}
