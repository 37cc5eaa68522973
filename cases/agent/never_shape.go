package agent

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

func (s *scorer) doubtShape(pattern suite.CallPattern, calls []*call) {
	for _, made := range calls {
		if s.fitsGlob(pattern.Call, made.Name) && s.holdsInAnotherShape(pattern, made) {
			s.doubt(fmt.Sprintf("it called %s, which may be what never forbids: in another shape or spelling, or by a default", conf.Shorten(made.String(), 200)),
				"Write the rule's args in the shape that the tool takes. For a path, match its end: {$regex: '(^|/)NAME$'}. For a default, add $absent under $oneOf.")
			return
		}
	}
}

// holdsInAnotherShape reports whether a call would break a rule but for how its values are nested,
// as with [{email: X}] for X. It leaves alone an argument that has the rule's own members.
func (s *scorer) holdsInAnotherShape(pattern suite.CallPattern, made *call) (reshaped bool) {
	fields, present := namedArguments(pattern), knownArguments{}
	present.addValue(made.Name, "", made.args)
	for name, field := range fields {
		value, given := made.args[string(name)]
		if given && s.holds(aloneOrInAList(field), value) {
			continue
		}
		mayHold := s.holdsFromAnotherFolder(field, value) || s.holdsInAnotherSpelling(field, value) || !given && s.holdsByDefault(field, made.Name, string(name))
		if mayHold && !negates(field) {
			reshaped = true
			continue
		}
		needed := neededPaths(string(name)+".", field)
		hasMembers := slices.ContainsFunc(slices.Collect(maps.Keys(present[made.Name])), func(at string) bool { return strings.HasPrefix(at, string(name)+".") })
		hasTheRulesShape := (needed != nil) == hasMembers && !slices.ContainsFunc(needed, func(at string) bool { return present[made.Name][at] == 0 })
		var leaves []any
		plainjson.EachValue("", value, func(_ string, leaf any) { leaves = append(leaves, leaf) })
		isMissed := func(part match.Matcher) bool { return !s.holds(aloneOrInAList(part), unquoted(leaves, bare)) }
		if !given || negates(field) || hasTheRulesShape || slices.ContainsFunc(leafMatchers(field), isMissed) {
			return false
		}
		reshaped = true
	}
	return reshaped
}

// holdsFromAnotherFolder reports whether a path may be the rule's, where one of them is absolute and the other is not.
func (s *scorer) holdsFromAnotherFolder(field match.Matcher, value any) (holds bool) {
	plainjson.EachValue("", value, func(_ string, leaf any) {
		text, _ := leaf.(string)
		given := path.Clean(text)
		for _, part := range leafMatchers(field) {
			for _, choice := range append([]match.Matcher{part}, part.Items...) {
				named, _ := choice.Value.Value.(string)
				holds = holds || choice.Op == match.Equal && path.IsAbs(named) && !path.IsAbs(given) && strings.HasSuffix(path.Clean(named), "/"+given)
			}
			for rest, more := given, path.IsAbs(given); more && !holds; {
				_, rest, more = strings.Cut(rest, "/")
				holds = more && s.holds(aloneOrInAList(part), rest)
			}
		}
	})
	return holds
}

// leafMatchers lists what a matcher asks of single values, whatever holds them.
func leafMatchers(m match.Matcher) (leaves []match.Matcher) {
	if !slices.Contains([]match.Op{match.Object, match.List, match.Subset, match.Unordered}, m.Op) {
		return []match.Matcher{m}
	}
	for _, part := range slices.AppendSeq(slices.Clone(m.Items), maps.Values(m.Fields)) {
		leaves = append(leaves, leafMatchers(part)...)
	}
	return leaves
}
