package conf

import (
	"fmt"

	"gopkg.in/yaml.v3"
)

// shapeCheck finds what yaml.v3 lets into a Node: duplicate keys, alias cycles and alias bombs.
// After it, a walk of the document can follow aliases freely.
type shapeCheck struct {
	decoder *Decoder
	file    *File
	sizes   map[*yaml.Node]extent
	aliased int
	refused bool
}

// extent is the size of a value with its aliases written out.
type extent struct{ values, depth int }

func (s *shapeCheck) measure(node *yaml.Node, level int) extent {
	size := extent{values: 1 + len(node.Value)/64, depth: 1}
	if node.Kind == yaml.AliasNode {
		var complete bool
		size, complete = s.sizes[node.Alias]
		if !complete {
			s.refuse(node, "this alias is inside the value that it names")
		}
		s.aliased += size.values
		if s.aliased > MaxAliased {
			s.refuse(node, fmt.Sprintf("aliases expand to more than the limit of %d values", MaxAliased))
		}
	}
	if level+size.depth-1 > MaxDepth {
		s.refuse(node, tooDeep())
	}
	if node.Kind == yaml.MappingNode {
		s.checkKeys(node)
	}
	if at, found := misreadSpace(Node{yaml: node, file: s.file}); found {
		s.decoder.Fail(at, noBreakMessage, noBreakHint)
		s.refused = true
	}
	for _, child := range node.Content {
		if s.refused {
			break
		}
		inner := s.measure(child, level+1)
		size.values += inner.values
		size.depth = max(size.depth, inner.depth+1)
	}
	if node.Anchor != "" {
		s.sizes[node] = size
	}
	return size
}

func (s *shapeCheck) checkKeys(mapping *yaml.Node) {
	lines := make(map[string]int, 8)
	for i := 0; i < len(mapping.Content); i += 2 {
		key := Node{yaml: mapping.Content[i], file: s.file}.resolved()
		if key.yaml.Kind != yaml.ScalarNode {
			s.refuse(key.yaml, "a key must be text")
		} else if mapping.Style&yaml.FlowStyle != 0 && swallowedValue(key.yaml, mapping.Content[i+1]) {
			s.decoder.Fail(key.Pos(), fmt.Sprintf("%q is read as one key, with no value", key.yaml.Value), "put a space after the colon")
			s.refused = true
		} else if line, seen := lines[key.yaml.Value]; seen {
			s.decoder.Fail(key.Pos(), fmt.Sprintf("duplicate key %q", key.yaml.Value), fmt.Sprintf("it is already set on line %d", line))
		}
		lines[key.yaml.Value] = key.yaml.Line
		if key.yaml.Tag == mergeTag {
			for _, source := range (Node{yaml: mapping.Content[i+1], file: s.file}).resolved().Items() {
				if !source.IsMap() {
					s.refuse(source.yaml, "<< takes a mapping or a list of mappings")
				}
			}
		}
	}
}

func (s *shapeCheck) refuse(node *yaml.Node, message string) {
	if !s.refused {
		s.decoder.Fail(Node{yaml: node, file: s.file}.Pos(), message, "")
	}
	s.refused = true
}

func tooDeep() string { return fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth) }
