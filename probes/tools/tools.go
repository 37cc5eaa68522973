// Package tools says what each listed tool does: as declared, hinted or inferred. It may change.
package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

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
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

// Catalog is the list as reports hold it.
func (tools List) Catalog(mode string) reports.Catalog {
	catalog := reports.Catalog{Mode: mode, Tools: make([]reports.Tool, len(tools))}
	for i, tool := range tools {
		catalog.Tools[i] = tool.Class
	}
	return catalog
}

// IsRead reports whether the suite or the server's own hint says that the tool only reads.
// An inference is never enough.
func (t Tool) IsRead() bool {
	return t.Class.Effect == reports.Read && t.Class.Basis != reports.Inferred
}

// Schema describes the tool's arguments.
func (t Tool) Schema() schema.Schema { return schema.Parse(t.InputSchema) }

// Declarations is the user's word on what tools do, by name or glob.
type Declarations map[string]reports.Effect

// Effect is what is declared of a tool. Its own name wins, then the longest glob, then a write.
func (d Declarations) Effect(name string) (reports.Effect, bool) {
	if effect, named := d[name]; named {
		return effect, true
	}
	severity := []reports.Effect{reports.Read, reports.Internal, reports.Write}
	best := ""
	for glob, effect := range d {
		if Glob(glob, name) && cmp.Or(len(glob)-len(best), slices.Index(severity, effect)-slices.Index(severity, d[best])) > 0 {
			best = glob
		}
	}
	return d[best], best != ""
}

// Glob reports whether a name fits a pattern. A slash in a name is like any other character.
func Glob(pattern, name string) bool {
	flat := strings.NewReplacer("/", "\x00")
	return pattern == name || doublestar.MatchUnvalidated(flat.Replace(pattern), flat.Replace(name))
}

// Classify gives each tool its effect: as declared, else as hinted, else as inferred.
func Classify(listed []wire.Tool, declared Declarations) List {
	tools := make(List, len(listed))
	for i, tool := range listed {
		inferred, why := Infer(tool)
		class := reports.Tool{Name: tool.Name, Effect: inferred, Basis: reports.Inferred, Why: why}
		if hint := tool.Annotations.ReadOnly; hint != nil {
			class = reports.Tool{Name: tool.Name, Effect: reports.Write, Basis: reports.Hinted}
			if *hint {
				class.Effect = reports.Read
			}
			if inferred != reports.Unknown && inferred.Writes() == *hint {
				class.Conflict = fmt.Sprintf("readOnlyHint is %t, but it looks like a %s: %s", *hint, inferred, why)
			}
		}
		if effect, ok := declared.Effect(tool.Name); ok {
			if class.Basis == reports.Hinted && class.Effect.Writes() != effect.Writes() {
				class.Conflict = fmt.Sprintf("readOnlyHint is %t, but the suite declares it %s", effect.Writes(), effect)
			}
			class.Effect, class.Basis, class.Why = effect, reports.Declared, ""
		}
		tools[i] = Tool{tool, class}
	}
	return tools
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
