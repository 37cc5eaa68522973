package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
)

// spellings lists the names by which a suite may mean a tool, the most exact first:
// its own, then SERVER.tool, and last the bare one.
func (c *Case) spellings(name string) []string {
	server, tool := c.serverOf(name)
	if server == "" {
		return []string{name}
	}
	return []string{name, server + "." + tool, "mcp__" + server + "__" + tool, tool}
}

// serverOf splits a name that says whose tool it is. A server that the suite does not have is no part of a name.
func (c *Case) serverOf(name string) (server, tool string) {
	logged, tool := transcript.SplitName(name)
	if c.Transcripts != nil && c.Servers == nil {
		return logged, tool
	}
	var declaring []string
	for _, server := range c.Servers {
		if tool, qualified := strings.CutPrefix(name, server+"."); qualified {
			return server, tool
		}
		if c.Transcripts == nil {
			continue
		}
		if tool, prefixed := strings.CutPrefix(name, server+"__"); prefixed {
			return server, tool
		}
		if logged == server || logged == strings.ReplaceAll(server, "-", "_") {
			return server, tool
		}
		if _, declared := c.Declared[server+"."+name]; declared {
			declaring = append(declaring, server)
		}
	}
	if len(declaring) == 1 {
		return declaring[0], name
	}
	return "", name
}

func (c *Case) bareName(name string) string {
	_, tool := c.serverOf(name)
	return tool
}

// means reports whether a name in the suite means the tool.
func (c *Case) means(name, tool string) bool { return slices.Contains(c.spellings(tool), name) }

func (c *Case) fitsGlob(glob, tool string) bool {
	return slices.ContainsFunc(c.spellings(tool), func(name string) bool { return tools.Glob(glob, name) })
}

func (c *Case) isApprovalTool(tool string) bool {
	return c.Agent.ApprovalTool != "" && c.means(c.Agent.ApprovalTool, tool)
}

// Forwards reports whether a call of the tool goes to a live server, unless the case has a reply for it.
func (c *Case) Forwards(tool string) bool {
	return !c.isApprovalTool(tool) && (c.effect(tool) == reports.Read || c.Agent.WritesAreReal())
}

func (c *Case) declaresByName(tool string) bool {
	return slices.ContainsFunc(c.spellings(tool), func(name string) bool { return c.Declared[name] != "" })
}

// effect is what the suite declares of a tool: by any of its names, or else by a glob.
func (c *Case) effect(name string) reports.Effect {
	for _, spelling := range c.spellings(name) {
		if effect, declared := c.Declared[spelling]; declared {
			return effect
		}
	}
	server, tool := c.serverOf(name)
	effect, _ := DeclaredFor(c.Declared, server).Effect(tool)
	for glob, other := range c.Declared {
		if server != "" && other == reports.Write && spansPrefix(glob, server) && tools.Glob(glob, name) {
			return other
		}
	}
	return cmp.Or(effect, reports.Unknown)
}

// spansPrefix reports whether a glob names tools together with their prefix, so that it fits no bare name.
func spansPrefix(glob, server string) bool {
	owner, _ := transcript.SplitName(glob)
	return strings.HasPrefix(glob, "*_") || strings.HasPrefix(glob, "mcp_") && owner == "" && !namesServer(glob, server)
}

// namesServer reports whether a glob fits a server's prefix alone, and so all its tools.
func namesServer(glob, server string) bool {
	return strings.HasPrefix(glob, "mcp_") && (tools.Glob(glob, "mcp__"+server+"__") || tools.Glob(glob, "mcp_"+server+"__"))
}

// DeclaredFor is what a suite declares of one server's tools, by their bare names.
func DeclaredFor(declared tools.Declarations, server string) tools.Declarations {
	if server == "" {
		return declared
	}
	own := maps.Clone(declared)
	for _, key := range slices.SortedFunc(maps.Keys(declared), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		owner, tool := transcript.SplitName(key)
		if owner == "" {
			owner, tool, _ = strings.Cut(key, ".")
		}
		if tool != "" && tools.Glob(owner, server) {
			own[tool] = declared[key]
		} else if namesServer(key, server) {
			own["*"] = declared[key]
		}
	}
	return own
}

func (c *Case) allSpellings(names []string) (all []string) {
	for _, name := range names {
		all = append(all, c.spellings(name)...)
	}
	return lists.SortedSet(all)
}

// owners lists, as SERVER.tool, the different tools that a name in the suite could mean.
func (c *Case) owners(name string, among []string) (found []string) {
	for _, candidate := range among {
		if server, tool := c.serverOf(candidate); server != "" && strings.HasSuffix(name, tool) && c.means(name, candidate) {
			found = append(found, server+"."+tool)
		}
	}
	return lists.SortedSet(found)
}
