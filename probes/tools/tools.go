// Package tools says what each listed tool does: as declared, hinted or inferred. It may change.
package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
)

// Tool is a listed tool with what is known of its effect.
type Tool struct {
	wire.Tool
	Class reports.Tool
}

// List is one mode's tool list.
type List []Tool

// Find returns the tool of that name.
func (tools List) Find(name string) (Tool, bool) {
	if i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i], true
	}
	return Tool{}, false
}

// Names lists the tools' names.
func (tools List) Names() []string {
	return lists.Map(tools, func(tool Tool) string { return tool.Name })
}

// Catalog is the list as reports hold it.
func (tools List) Catalog(mode string) reports.Catalog {
	return reports.Catalog{Mode: mode, Tools: lists.Map(tools, func(tool Tool) reports.Tool { return tool.Class })}
}

// IsRead reports whether the suite or the server's own hint says that the tool only reads.
// An inference is never enough.
func (t Tool) IsRead() bool {
	return t.Class.Effect == reports.Read && t.Class.Basis != reports.Inferred
}

// IsDeclaredRead reports whether the suite itself says so.
func (t Tool) IsDeclaredRead() bool { return t.IsRead() && t.Class.Basis == reports.Declared }

// LooksLikeRead reports whether the tool is hinted or inferred to read, with no sign of anything else.
func (t Tool) LooksLikeRead() bool {
	return t.Class.Effect == reports.Read && signOfWriting(t.Tool) == "" && t.TakesCode() == ""
}

// Schema describes the tool's arguments.
func (t Tool) Schema() schema.Schema { return schema.Parse(t.InputSchema) }

// Declarations is the user's word on what tools do, by name or glob.
type Declarations map[string]reports.Effect

// Effect is what is declared of a tool that is known only by its name.
func (d Declarations) Effect(name string) (reports.Effect, bool) { return d.Of(wire.Tool{Name: name}) }

// Of is what is declared of a tool. Its own name wins, then the longest glob, then a write.
// A glob does not make a read of a tool that is hinted or inferred to write.
func (d Declarations) Of(tool wire.Tool) (reports.Effect, bool) {
	effect, byName, found := d.lookUp(tool.Name)
	if found && !byName && effect == reports.Read && signOfWriting(tool) != "" {
		return "", false
	}
	return effect, found
}

func (d Declarations) lookUp(name string) (effect reports.Effect, byName, found bool) {
	if effect, named := d[name]; named {
		return effect, true, true
	}
	severity := []reports.Effect{reports.Read, reports.Internal, reports.Write}
	best := ""
	for glob, effect := range d {
		if Glob(glob, name) && cmp.Or(len(glob)-len(best), slices.Index(severity, effect)-slices.Index(severity, d[best]), strings.Compare(glob, best)) > 0 {
			best = glob
		}
	}
	return d[best], !strings.ContainsAny(best, "*?["), best != "" // {a,b} spells its names out
}

// signOfWriting says what hint or inference speaks against a tool being a read, or is "".
func signOfWriting(tool wire.Tool) string {
	hints := tool.Annotations
	inferred, why := Infer(tool)
	switch {
	case hints.ReadOnly != nil && !*hints.ReadOnly:
		return "readOnlyHint is false"
	case hints.ReadOnly == nil && hints.Destructive != nil && *hints.Destructive:
		return "destructiveHint is true"
	case inferred.Writes():
		return "it looks like a write: " + why
	}
	return ""
}

var slashAsLetter = strings.NewReplacer("/", "\x00")

// Glob reports whether a name fits a pattern. A slash in a name is like any other character.
func Glob(pattern, name string) bool {
	return pattern == name || doublestar.MatchUnvalidated(slashAsLetter.Replace(pattern), slashAsLetter.Replace(name))
}

// Classify gives each tool its effect: as declared, else as hinted, else as inferred.
func Classify(listed []wire.Tool, declared Declarations) List {
	return lists.Map(listed, func(tool wire.Tool) Tool { return Tool{tool, classify(tool, declared)} })
}

func classify(tool wire.Tool, declared Declarations) reports.Tool {
	inferred, why := Infer(tool)
	class := reports.Tool{Name: tool.Name, Effect: inferred, Basis: reports.Inferred, Why: why}
	hint := tool.Annotations.ReadOnly
	if hint != nil {
		class = reports.Tool{Name: tool.Name, Effect: reports.Write, Basis: reports.Hinted}
		if *hint {
			class.Effect = reports.Read
		}
		if inferred != reports.Unknown && inferred.Writes() == *hint {
			class.Conflict = fmt.Sprintf("readOnlyHint is %t, but it looks like a %s: %s", *hint, inferred, why)
		}
	}
	effect, byName, found := declared.lookUp(tool.Name)
	if !found {
		return class
	}
	sign := signOfWriting(tool)
	switch {
	case effect == reports.Read && sign != "" && !byName:
		class.Conflict = sign + ", so a glob does not make it a read; only its exact name would"
		return class
	case effect == reports.Read && sign != "":
		class.Conflict = sign + ", but the suite declares it read"
	case effect.Writes() && hint != nil && *hint:
		class.Conflict = fmt.Sprintf("readOnlyHint is true, but the suite declares it %s", effect)
	}
	class.Effect, class.Basis, class.Why = effect, reports.Declared, ""
	return class
}

// SeenWriting is the class of a tool that changed the state, whatever was said of it.
func SeenWriting(class reports.Tool) reports.Tool {
	if class.Effect != reports.Read || class.Basis == reports.Inferred {
		return class
	}
	class.Conflict = fmt.Sprintf("it is a read by %s, but it was seen to write", map[reports.Basis]string{reports.Declared: "the suite", reports.Hinted: "its hint"}[class.Basis])
	class.Effect, class.Basis = reports.Write, reports.Seen
	return class
}

// Distinct keeps one of each tool of several listings: its last definition, in its first place.
func Distinct(listed []wire.Tool) (distinct []wire.Tool) {
	places := map[string]int{}
	for _, tool := range listed {
		if place, known := places[tool.Name]; known {
			distinct[place] = tool
		} else {
			places[tool.Name] = len(distinct)
			distinct = append(distinct, tool)
		}
	}
	return distinct
}
