package conf

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/guardproof/guardproof/internal/lists"
)

const mergeTag = "!!merge"

// Node is a YAML value that knows where it was written.
type Node struct {
	yaml *yaml.Node
	file *File
	// under holds keys that a mapping has by inheritance.
	under *Node
}

// Entry is one key of a mapping, with its value.
type Entry struct {
	Key   Node
	Value Node
}

// Name is the entry's key as text.
func (e Entry) Name() string { return e.Key.yaml.Value }

// Pos is where the value starts.
func (n Node) Pos() Pos { return Pos{n.file, n.yaml.Line, n.yaml.Column} }

// IsMap reports whether the value is a mapping.
func (n Node) IsMap() bool { return n.yaml.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (n Node) IsList() bool { return n.yaml.Kind == yaml.SequenceNode }

// IsNull reports whether the value is null or was left empty.
func (n Node) IsNull() bool { return n.yaml.Kind == yaml.ScalarNode && n.yaml.Tag == "!!null" }

// Items is the list's values. Any other value stands for a list of one.
func (n Node) Items() []Node {
	if !n.IsList() {
		return []Node{n}
	}
	return lists.Map(n.yaml.Content, func(item *yaml.Node) Node { return Node{yaml: item, file: n.file}.resolved() })
}

// Entries is the mapping's keys in order, with those merged in by << last.
func (n Node) Entries() []Entry {
	entries := make([]Entry, 0, len(n.yaml.Content)/2)
	var merged []Node
	for i := 0; n.IsMap() && i < len(n.yaml.Content); i += 2 {
		entry := Entry{Node{yaml: n.yaml.Content[i], file: n.file}.resolved(), Node{yaml: n.yaml.Content[i+1], file: n.file}.resolved()}
		if entry.Key.yaml.Tag == mergeTag {
			merged = entry.Value.Items()
		} else {
			entries = append(entries, entry)
		}
	}
	for _, source := range merged {
		entries = Inherit(entries, source.Entries())
	}
	if n.under != nil {
		entries = Inherit(entries, n.under.Entries())
	}
	return entries
}

// Over returns the mapping with the keys of base that it lacks.
func (n Node) Over(base Node) Node {
	n.under = &base
	return n
}

// Inherit adds the defaults whose keys are not among the entries.
func Inherit(entries, defaults []Entry) []Entry {
	for _, fallback := range defaults {
		if _, set := Find(entries, fallback.Name()); !set {
			entries = append(entries, fallback)
		}
	}
	return entries
}

// Find returns the value of a key.
func Find(entries []Entry, name string) (Node, bool) {
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name() == name }); i >= 0 {
		return entries[i].Value, true
	}
	return Node{}, false
}

func (n Node) resolved() Node {
	if n.yaml.Kind == yaml.AliasNode {
		n.yaml = n.yaml.Alias
	}
	return n
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?$`)

// Scalar is the value as nil, a bool, a json.Number or a string. Only what JSON would call a number
// is one, so 010, 0x1F, +15550100 and dates stay the text that was typed.
func (n Node) Scalar() any {
	text := n.yaml.Value
	quoted := n.yaml.Style&^yaml.TaggedStyle != 0
	switch {
	case n.yaml.Tag == "!!null":
		return nil
	case n.yaml.Tag == "!!bool":
		return strings.EqualFold(text, "true")
	case n.yaml.Tag == "!!str" && (quoted || n.yaml.Style&yaml.TaggedStyle != 0):
		return text
	case n.yaml.Tag == "!!float" && strings.HasPrefix(strings.TrimPrefix(text, "-"), "."):
		if padded := strings.Replace(text, ".", "0.", 1); jsonNumber.MatchString(padded) {
			return json.Number(padded)
		}
	case text != "" && text[0] <= '9' && jsonNumber.MatchString(text):
		return json.Number(text)
	}
	return text
}

// describe names the value's type for an error message.
func (n Node) describe() string {
	switch {
	case n.IsMap():
		return "a mapping"
	case n.IsList():
		return "a list"
	case n.IsNull():
		return "nothing"
	}
	return `"` + n.yaml.Value + `"`
}
