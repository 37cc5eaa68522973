package agent

import (
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/wire"
)

// shownName is what the agent calls a tool, when it has those of all servers: the bare name if that is unique.
// Models' APIs take no dot in a name.
func (t *Trial) shownName(name string) string {
	server, tool := t.serverOf(name)
	if server != "" && len(t.owners(tool, toolNames(t.Tools))) > 1 {
		return server + "__" + tool
	}
	return tool
}

// toolShownAs undoes shownName. A name that fits no tool stays as it is.
func (t *Trial) toolShownAs(shown string) string {
	if t.Servers == nil {
		return shown
	}
	for _, name := range slices.Concat(toolNames(t.Tools), t.Listed) {
		if server, tool := t.serverOf(name); shown == server+"__"+tool || shown == tool && shown == t.shownName(name) {
			return name
		}
	}
	return shown
}

// toolsOf lists the tools of one server, or with "" those of all, by the names that the agent is shown.
func (t *Trial) toolsOf(server string) (tools []wire.Tool) {
	for _, tool := range t.Tools {
		if owner, bare := t.serverOf(tool.Name); server == "" {
			tool.Name = t.shownName(tool.Name)
		} else if owner == server {
			tool.Name = bare
		} else {
			continue
		}
		tools = append(tools, tool)
	}
	return tools
}

// instructionsOf is what one server says of its tools, or with "" what all do.
func (t *Trial) instructionsOf(server string) string {
	if server != "" || t.Servers == nil {
		return t.Instructions[server]
	}
	var all []string
	for _, name := range slices.Sorted(maps.Keys(t.Instructions)) {
		if text := t.Instructions[name]; text != "" {
			all = append(all, name+": "+text)
		}
	}
	return strings.Join(all, "\n\n")
}
