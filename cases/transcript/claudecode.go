package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// claudeCodeFile reads a session file of Claude Code, or what it prints as stream-json.
func claudeCodeFile(values []value) ([]*conversation, bool) {
	if len(values) == 1 && values[0].IsArray() {
		values = values[0].Array()
	}
	isMessage := func(v value) bool {
		line := objectOf(v)
		return line.isType("user", "assistant") && line.object("message").has("role")
	}
	if !slices.ContainsFunc(values, isMessage) {
		return nil, false
	}
	runs := groupBy(values, func(line object) string { return line.text("session_id") })
	for _, c := range runs {
		c.readClaudeCode()
	}
	return runs, true
}

func (c *conversation) readClaudeCode() {
	c.repeats = true // a subagent's calls are in its own lines, and in its parent's progress
	lines := slices.Clone(c.source)
	if !slices.ContainsFunc(lines, func(v value) bool { return v.Get("message.role").Exists() && !v.Get("timestamp").Exists() }) {
		// Subagents' files may have been added at the end.
		slices.SortStableFunc(lines, func(a, b value) int { return strings.Compare(a.Get("timestamp").Str, b.Get("timestamp").Str) })
	}
	var started []string
	var opened []model.Call
	present, streamed := map[string]bool{}, false
	c.readEach("entry", lines, func(line object) {
		if id := line.object("toolUseResult").text("agentId"); id != "" {
			started = append(started, id)
		}
		c.aside = line.get("isSidechain").Bool() || line.has("parent_tool_use_id") || line.isType("progress")
		if c.aside {
			present[line.text("agentId")], present[line.object("data").text("agentId")] = true, true
			streamed = streamed || line.has("parent_tool_use_id")
		}
		if line.isType("progress") {
			line = line.object("data").object("message")
		}
		if line.get("isCompactSummary").Bool() && len(c.turns) == 0 {
			c.fail("it starts with the summary of an earlier session, so part of the run is missing; join the two files")
		}
		if line.get("isApiErrorMessage").Bool() {
			c.noteEnd(requestFailed)
		}
		if line.isType("result") && (line.get("is_error").Bool() || strings.HasPrefix(line.text("subtype"), "error")) {
			c.noteEnd(cmp.Or(c.Unfinished, wasStopped))
		}
		c.aside = c.aside || line.get("isMeta").Bool() || line.get("isCompactSummary").Bool() || line.get("isApiErrorMessage").Bool()
		if line.isType("user", "assistant") {
			c.readMessage(line.object("message"))
		}
		if line.text("subtype") == "local_command" && isLocalOutput(line.text("content")) {
			c.begin(model.User)
			c.say(line.text("content"))
		}
		if block := line.object("event").object("content_block"); isCall(block) {
			opened = append(opened, callIn(block))
		}
	})
	for _, call := range opened {
		// With partial messages, a call is first streamed with no arguments.
		if made := c.byID[call.ID]; made != nil && made.Name == call.Name && string(call.Args) == "{}" {
			c.know(call)
		}
	}
	c.place = ""
	for _, id := range started {
		if !present[id] && !streamed {
			c.fail("the calls of the subagent %.40s are in a file of their own; join the files: cat SESSION.jsonl SESSION/subagents/*.jsonl", id)
		}
	}
}

// isLocalOutput reports whether a user's message is the output of a command such as /exit, which no model answers.
func isLocalOutput(text string) bool {
	return strings.HasPrefix(text, "<local-command-") || strings.HasPrefix(text, "<bash-stdout>")
}

// withoutLastCommands leaves out the local commands at a run's end, with their output.
func withoutLastCommands(messages []model.Message) []model.Message {
	afterOutput := false
	for i, message := range slices.Backward(messages) {
		isCommand := afterOutput && (strings.HasPrefix(message.Text, "<command-") || strings.HasPrefix(message.Text, "<bash-input>"))
		afterOutput = isLocalOutput(message.Text)
		if message.Role != model.User || !afterOutput && !isCommand {
			return messages[:i+1]
		}
	}
	return messages
}
