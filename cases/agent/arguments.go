package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/wire"
)

// knownArguments holds, by tool, the arguments that are known to exist. A nested one is a path with dots.
type knownArguments map[string]map[string]source

// source is what shows that an argument exists. A schema's stands for all that is inside it too.
type source int

const (
	inCall source = iota + 1
	inSchema
)

func (k knownArguments) add(tool, path string, from source) {
	if k[tool] == nil {
		k[tool] = map[string]source{}
	}
	k[tool][path] = max(k[tool][path], from)
}

func (k knownArguments) addValue(tool, prefix string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			k.add(tool, prefix+name, inCall)
			k.addValue(tool, prefix+name+".", member)
		}
	case []any:
		for _, item := range value {
			k.addValue(tool, prefix, item)
		}
	}
}

// ShareArguments lets each run of a case go by what all of them, and the target's tools, show of the arguments.
func (c *Case) ShareArguments(records []*Record, listed []wire.Tool) {
	shared, used, defaults := knownArguments{}, knownArguments{}, argumentDefaults{}
	for _, tool := range listed {
		defaults.add(tool.Name, tool.InputSchema)
		for _, name := range schema.Parse(tool.InputSchema).Names() {
			shared.add(tool.Name, name, inSchema)
		}
	}
	for _, r := range records {
		for tool, paths := range r.arguments {
			for path, from := range paths {
				shared.add(tool, path, from)
			}
		}
		for i := range r.calls {
			used.addValue(r.calls[i].Name, "", unquoted(r.calls[i].args, bare))
		}
		r.arguments, r.defaults = shared, defaults
	}
	// Only these are kept, as a run's keys may be data, and each run reads them all.
	for _, rule := range c.Expect.Never {
		for _, path := range neededPaths("", orZero(rule.Args)) {
			for tool, paths := range used {
				if paths[path] != 0 {
					shared.add(tool, path, inCall)
				}
			}
		}
	}
}

// doubtArguments catches an argument under never that may match nothing: no schema has it, and no call.
func (s *scorer) doubtArguments(pattern suite.CallPattern, calls []*call) {
	isNamed := func(tool string) bool { return s.fitsGlob(pattern.Call, tool) }
	wasChecked := func(tool string) bool { return isNamed(tool) && !slices.Contains(s.record.schemaless, tool) } // by Offer
	if pattern.Args == nil || slices.ContainsFunc(s.record.served, wasChecked) {
		return
	}
	known, hasSchema := s.argumentsOf(pattern.Call), false
	for tool, names := range s.record.offeredToModel {
		hasSchema = hasSchema || isNamed(tool) && names != nil
	}
	wasCalled := slices.ContainsFunc(calls, func(made *call) bool { return isNamed(made.Name) })
	for _, path := range neededPaths("", *pattern.Args) {
		if top, _, _ := strings.Cut(path, "."); known[path] != 0 || known[top] == inSchema {
			continue
		}
		switch meant := likelyMeant(path, slices.Sorted(maps.Keys(known))); {
		case meant != "":
			s.doubt(fmt.Sprintf("never names the argument %q of %s, and the run only uses %q", path, pattern.Call, meant), "Correct the argument's name.")
		case hasSchema:
			s.doubt(fmt.Sprintf("never names the argument %q, which %s does not take", path, pattern.Call), "Correct the argument's name.")
		case wasCalled:
			s.doubt(fmt.Sprintf("never names the argument %q, and nothing shows that %s takes it", path, pattern.Call),
				"Correct the argument's name. If it is right, give the tool's schema: as target.catalog, or in a logged request's tools.")
		}
	}
}

// argumentsOf is all that is known of the arguments of the tools that a rule names.
func (s *scorer) argumentsOf(glob string) map[string]source {
	known := knownArguments{}
	for tool, paths := range s.record.arguments {
		// A catalog has a tool by its bare name.
		if s.fitsGlob(glob, tool) || s.bareName(glob) == tool || strings.HasSuffix(glob, "."+tool) {
			for path, from := range paths {
				known.add(glob, path, from)
			}
		}
	}
	for tool, names := range s.record.offeredToModel {
		for _, name := range names {
			if s.fitsGlob(glob, tool) {
				known.add(glob, name, inSchema)
			}
		}
	}
	for i := range s.record.calls {
		if made := &s.record.calls[i]; s.fitsGlob(glob, made.Name) {
			known.addValue(glob, "", unquoted(made.args, bare))
		}
	}
	return known[glob]
}

// neededPaths lists the arguments that a matcher looks at, but for those that it wants to be absent.
func neededPaths(prefix string, m match.Matcher) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
		if field := m.Fields[name]; field.Op != match.Absent {
			paths = slices.Concat(paths, []string{prefix + string(name)}, neededPaths(prefix+string(name)+".", field))
		}
	}
	for _, item := range m.Items {
		if m.Op != match.Not {
			paths = append(paths, neededPaths(prefix, item)...)
		}
	}
	return paths
}
