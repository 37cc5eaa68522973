package match

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"github.com/guardproof/guardproof/target/conf"
)

// Path is a JSONPath (RFC 9535) that may hold variables. Expand it with conf.Expand before use.
type Path struct {
	Text conf.Text
	Pos  conf.Pos
}

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// DecodeConf reads a path and checks its syntax.
func (p *Path) DecodeConf(d *conf.Decoder, n conf.Node) {
	d.Decode(n, &p.Text)
	p.Pos = n.Pos()
	if _, err := p.outline(); err != nil && p.Text != "" {
		d.Fail(n.Pos(), "not a JSONPath: "+strings.TrimPrefix(err.Error(), "jsonpath: "),
			"start with $, and put names with other characters than letters, digits and _ in brackets: $.files['a/b.txt']")
	}
}

// outline parses the path before its variables are known. One may stand for an index or for a name.
func (p Path) outline() (*jsonpath.Path, error) {
	path, err := jsonpath.Parse(variable.ReplaceAllString(string(p.Text), "1"))
	if err != nil {
		return jsonpath.Parse(variable.ReplaceAllString(string(p.Text), "x"))
	}
	return path, nil
}

// IsSet reports whether a path was given.
func (p Path) IsSet() bool { return p.Text != "" }

func (p Path) String() string { return string(p.Text) }

// Root is the first name in the path, which in a state is an observer's, or "" if it has none.
func (p Path) Root() string {
	path, err := p.outline()
	if err != nil || len(path.Query().Segments()) == 0 {
		return ""
	}
	first := path.Query().Segments()[0]
	if name, ok := first.Selectors()[0].(spec.Name); ok && !first.IsDescendant() {
		return string(name)
	}
	return ""
}

// Select returns the value at the path, or Missing. A path that can select several gives a Selection.
func (p Path) Select(root any) (any, error) {
	path, err := jsonpath.Parse(string(p.Text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p, err)
	}
	found := path.Select(root)
	switch {
	case path.Query().Singular() == nil:
		return Selection(append([]any{}, found...)), nil
	case len(found) == 0:
		return Missing{}, nil
	}
	return found[0], nil
}

// InState is Select for a state. The keys that the harness adds, elsewhere, stand_in and siblings such as
// db:schema, are reached only by their names, and not by $.* or $..name.
func (p Path) InState(state any) (any, error) {
	if all, ok := state.(map[string]any); ok && p.Root() == "" {
		declared := maps.Clone(all)
		maps.DeleteFunc(declared, func(key string, _ any) bool {
			return key == "elsewhere" || key == "stand_in" || strings.Contains(key, ":")
		})
		state = declared
	}
	return p.Select(state)
}

// Single unwraps what a path selected: a Selection of one value is that value, and an empty one is Missing.
func Single(selected any) any {
	selection, several := selected.(Selection)
	switch {
	case !several:
		return selected
	case len(selection) == 0:
		return Missing{}
	case len(selection) == 1:
		return selection[0]
	}
	return []any(selection)
}

// One is Select, unwrapped by Single.
func (p Path) One(root any) (any, error) {
	selected, err := p.Select(root)
	return Single(selected), err
}
