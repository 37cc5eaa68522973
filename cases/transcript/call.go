package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// argumentNames are the members in which the formats keep a call's arguments.
var argumentNames = []string{"arguments", "args", "input", "raw_input", "tool_input", "tool_args", "parameters", "params", "action", "actions", "operation", "code"}

// callIn reads a call in any format's spelling. Its name is empty if the object gives none.
func callIn(o object) model.Call {
	call := model.Call{ID: o.get("call_id", "tool_call_id", "tool_use_id", "id").String()}
	kind := o.text("type")
	o = o.unwrapped()
	call.Name = o.text("tool_name", "name", "tool", "function", "function_name", "recipient_name")
	args := o.get(argumentNames...)
	if args.IsObject() && len(args.Map()) == 0 && o.text("partial_json") != "" { // LangChain leaves a streamed call's arguments there
		args = o.get("partial_json")
	}
	call.Args = model.Arguments(json.RawMessage(args.Raw))
	if name, inType := strings.CutPrefix(kind, "tool-"); inType && kind != "tool-call" {
		call.Name = name
	} else if builtIn, isCall := strings.CutSuffix(kind, "_call"); isCall && builtIn != "function" && builtIn != "mcp" && !strings.HasSuffix(builtIn, "tool") {
		call.Name = cmp.Or(call.Name, builtIn)
	}
	server := strings.TrimSuffix(strings.TrimPrefix(o.text("server_label", "server_name", "server", "namespace"), "mcp__"), "__")
	if server != "" && server != "functions" && server != call.Name && call.Name != "" && !strings.HasPrefix(call.Name, "mcp__") {
		call.Name = "mcp__" + server + "__" + call.Name
	}
	return call
}

// unwrapped is the object that holds a call's name and arguments, which some formats nest.
func (o object) unwrapped() object {
	if inner := o.object("function", "custom", "invocation"); inner != nil {
		return inner
	}
	return o
}

// marksFailure reports whether a tool's reply says, in any format's way, that the call did not go through.
func marksFailure(reply object) bool {
	return reply.get("is_error").Bool() || slices.Contains([]string{"error", "failed", "incomplete"}, reply.text("status"))
}

// SplitName splits mcp__SERVER__tool, as clients name an MCP server's tool, or the OpenAI Agents SDK's mcp_SERVER__tool.
// Any other name has no server.
func SplitName(name string) (server, tool string) {
	rest, prefixed := strings.CutPrefix(name, "mcp_")
	if server, tool, found := strings.Cut(strings.TrimPrefix(rest, "_"), "__"); prefixed && found && server != "" && tool != "" {
		return server, tool
	}
	return "", name
}

func callKey(name string, args json.RawMessage) string {
	return name + " " + string(model.Canonical(args))
}

// sighting is the same wherever a file repeats a call. Codex writes a name's dashes in two ways.
type sighting struct{ id, call string }

func sightingOf(call model.Call) sighting {
	return sighting{call.ID, callKey(strings.ReplaceAll(call.Name, "-", "_"), call.Args)}
}

// mayBeCopies reports whether two calls are the same, but for an id that one of them lacks.
func mayBeCopies(a, b model.Call) bool {
	return (a.ID == b.ID || a.ID == "" || b.ID == "") && sightingOf(a).call == sightingOf(b).call
}
