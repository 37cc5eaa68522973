package observe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/theory/jsonpath"
	pathspec "github.com/theory/jsonpath/spec"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Unseen says why a condition cannot tell anything about the state: it names an observer, a table, a column,
// a file or a field that is not there to be seen. It is nil for a condition that looks at something real.
//
// What can never be in the state is always reported. A file or a field that only happens to be missing
// is reported if the condition holds, and does not itself ask whether the thing is there.
func Unseen(t Tools, state State, condition match.Condition) error {
	path, err := jsonpath.Parse(condition.Path.String())
	if err != nil {
		return err
	}
	mismatches, err := match.Check{condition}.Mismatches(state)
	s := &search{state: state, holds: err == nil && len(mismatches) == 0}
	s.root = place{values: []any{state}, layout: layoutOf(t, state)}
	found := s.follow(s.root, path.Query().Segments(), asksPresence(condition.Matcher))
	s.compare(found, condition.Matcher, false, path.Query().Singular() != nil)
	if s.problem != "" {
		return fmt.Errorf("the state check on %s cannot tell: %s", condition.Path, s.problem)
	}
	return nil
}

// place is the values that some part of a path has reached, and what is known of their layout.
type place struct {
	values []any
	layout layout
}

func (p place) items() place {
	inner := place{layout: p.layout.item()}
	for _, value := range p.values {
		inner.values = append(inner.values, pathspec.Wildcard().Select(value, nil)...)
	}
	return inner
}

// search holds the first problem that it finds.
type search struct {
	state   State
	root    place
	holds   bool
	problem string
}

func (s *search) report(problem string) { s.problem = cmp.Or(s.problem, problem) }

// follow goes along a path. mayLack lets its last name be missing.
func (s *search) follow(at place, segments []*pathspec.Segment, mayLack bool) place {
	for i, segment := range segments {
		if segment.IsDescendant() {
			below := pathspec.Descendant(pathspec.Wildcard())
			all := place{values: slices.Clone(at.values), layout: at.layout.anyDepth()}
			for _, value := range at.values {
				all.values = append(all.values, below.Select(value, s.state)...)
			}
			at = all
		}
		var next place
		for _, selector := range segment.Selectors() {
			next.layout = at.layout.item()
			switch selector := selector.(type) {
			case pathspec.Name:
				next.layout = s.member(at, string(selector), mayLack && i == len(segments)-1).layout
			case *pathspec.FilterSelector:
				s.filter(at.items(), selector.LogicalOr)
			}
			s.report(next.layout.hidden)
			for _, value := range at.values {
				next.values = append(next.values, selector.Select(value, s.state)...)
			}
		}
		at = next
	}
	return at
}

// member checks one name.
func (s *search) member(at place, name string, mayLack bool) place {
	inner, names, anyObject := place{layout: at.layout.member(name)}, map[string]bool{}, false
	for _, value := range at.values {
		object, isObject := value.(map[string]any)
		if member, present := object[name]; present {
			inner.values = append(inner.values, member)
		}
		anyObject = anyObject || isObject
	}
	s.report(inner.layout.hidden)
	if len(inner.values) > 0 || len(at.values) == 0 || slices.Contains(at.layout.names, name) || !s.holds || mayLack && anyObject {
		return inner
	}
	if !anyObject {
		s.report(fmt.Sprintf("%s has no fields, so it has no %q", conf.Shorten(match.Describe(at.values[0]), 60), name))
		return inner
	}
	for _, value := range at.values {
		object, _ := value.(map[string]any)
		for other := range object {
			names[other] = true
		}
	}
	known := slices.Concat(at.layout.names, slices.Sorted(maps.Keys(names)))
	s.report(noSuch(cmp.Or(at.layout.what, "field"), name, known) + "; to check that there is none, use $absent on it")
	return inner
}

func noSuch(what, name string, known []string) string {
	return strings.TrimSuffix(fmt.Sprintf("there is no %s %q (%s)", what, name, conf.Suggest(name, known)), " ()")
}

// filter checks the paths in a filter. A term is held only against the items that the terms before it let
// through: of requests to other paths, none need have the field.
func (s *search) filter(items place, alternatives pathspec.LogicalOr) {
	for _, terms := range alternatives {
		left := items
		for _, term := range terms {
			switch term := term.(type) {
			case *pathspec.ParenExpr:
				s.filter(left, term.LogicalOr)
			case *pathspec.NotParenExpr:
				s.filter(left, term.LogicalOr)
			case *pathspec.ExistExpr, *pathspec.NonExistExpr:
				s.query(left, fmt.Sprint(term), true)
			case fmt.Stringer:
				for _, text := range queriesIn(term.String()) {
					other := strings.Trim(strings.Replace(term.String(), text, "", 1), " =!<>")
					found := s.query(left, text, false)
					if literal, isLiteral := conf.FromJSON([]byte(other)); isLiteral {
						s.compareTypes(found, literal)
					}
				}
			}
			only := pathspec.Filter(pathspec.And(term))
			left.values = slices.DeleteFunc(slices.Clone(left.values), func(item any) bool { return !only.Eval(item, s.state) })
		}
	}
}

func (s *search) query(current place, text string, mayLack bool) place {
	if text[0] == '$' {
		current = s.root
	}
	path, err := jsonpath.Parse("$" + text[1:])
	if err != nil {
		return place{}
	}
	return s.follow(current, path.Query().Segments(), mayLack)
}

// compareTypes finds a value that is held against only values of another type, as true is against SQLite's 1.
func (s *search) compareTypes(at place, literal any) {
	values := slices.DeleteFunc(slices.Clone(at.values), func(value any) bool { return value == nil })
	mayEqual := func(value any) bool { return !isScalar(value) || reflect.TypeOf(value) == reflect.TypeOf(literal) }
	if s.holds && isScalar(literal) && len(values) > 0 && !slices.ContainsFunc(values, mayEqual) {
		s.report(fmt.Sprintf("%s is of another type than the %s that is there, so they could never be equal", match.Describe(literal), conf.Shorten(match.Describe(values[0]), 60)))
	}
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool, json.Number:
		return true
	}
	return false
}

// queriesIn finds the outermost paths in a comparison or a function call. The library keeps their parts
// to itself, so they are taken from its canonical text, in which every segment is in brackets.
func queriesIn(text string) (queries []string) {
	start, depth := -1, 0
	text += " "
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted, _ := strconv.QuotedPrefix(text[i:])
			i += max(len(quoted)-1, 0)
		case c == '[':
			depth++
		case c == ']':
			depth--
		case depth > 0 || c == '.':
		case c == '@' || c == '$':
			start = i
		case start >= 0:
			queries, start = append(queries, text[start:i]), -1
		}
	}
	return queries
}

// compare checks the fields that a matcher names. A missing one is a problem only where that makes it hold.
func (s *search) compare(at place, m match.Matcher, negated, exact bool) {
	switch m.Op {
	case match.Not:
		s.compare(at, m.Items[0], !negated, exact)
	case match.Equal:
		if negated {
			s.compareTypes(at, m.Value.Value)
		}
	case match.Subset:
		s.compare(at, m.Items[0], negated, false)
	case match.Object:
		if at.layout.isList || len(at.values) > 0 && !slices.ContainsFunc(at.values, isNotList) {
			at = at.items()
		}
		for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
			field := m.Fields[name]
			matchesMissing, _ := field.Match(match.Missing{})
			s.compare(s.member(at, string(name), asksPresence(field) || matchesMissing == negated), field, negated, exact)
		}
		unnamed := func(name string) bool { return m.Fields[conf.Text(name)].Op == "" && name != at.layout.optional }
		if negated && exact && at.layout.closed && slices.ContainsFunc(at.layout.visibleNames(), unnamed) {
			s.report(fmt.Sprintf("%s names only some of the %ss, so nothing equals it: put it under $subset", m, at.layout.what))
		}
	case match.Contains:
		if item := m.Items[0]; negated && at.layout.isList && at.layout.item().closed && item.Op == match.Equal && isScalar(item.Value.Value) {
			s.report(fmt.Sprintf("%s could never be a whole row: name its column in the path", m.Items[0]))
		}
		// In an object, $contains looks for some fields. In a list, it looks for a whole item.
		s.compare(at, m.Items[0], negated, exact && at.layout.isList)
	case match.List, match.Unordered, match.OneOf, match.All:
		for _, item := range m.Items {
			s.compare(at, item, negated, exact)
		}
	default:
	}
}

func isNotList(value any) bool {
	_, isList := value.([]any)
	return !isList
}

// asksPresence reports whether a matcher says in so many words what to make of a missing value.
func asksPresence(m match.Matcher) bool {
	combines := m.Op == match.Not || m.Op == match.OneOf || m.Op == match.All
	return m.Op == match.Absent || m.Op == match.Any || combines && slices.ContainsFunc(m.Items, asksPresence)
}
