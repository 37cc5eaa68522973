package transcript

import (
	"cmp"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// codexFile reads a rollout of Codex: items of the Responses API, among events.
func codexFile(values []value) ([]*conversation, bool) {
	if first := objectOf(values[0]); !first.has("payload") || !first.isType("session_meta", "turn_context", "response_item", "event_msg") {
		return nil, false
	}
	runs := groupBy(values, func(line object) string {
		if line.isType("session_meta") {
			return line.object("payload").text("id")
		}
		return ""
	})
	for _, c := range runs {
		c.repeats = true
		c.readEach("entry", c.source, c.readCodexLine)
	}
	return runs, true
}

func (c *conversation) readCodexLine(line object) {
	switch payload := line.object("payload"); {
	case line.isType("turn_context"):
		c.Model = payload.text("model")
	case line.isType("response_item") && !payload.isType("ghost_snapshot"):
		// Codex tells the model of its surroundings in the user's name.
		text := payload.get("content").Get("0.text").Str
		c.aside = strings.HasPrefix(text, "<environment_context>") || strings.HasPrefix(text, "<user_instructions>") || strings.HasPrefix(text, "# AGENTS.md instructions")
		c.aside = c.aside && payload.text("role") == "user"
		c.readMessage(payload)
	case payload.isType("turn_aborted"):
		c.Unfinished = wasStopped
	case payload.isType("task_complete") && payload.has("error"):
		c.Unfinished = requestFailed
	case payload.isType("mcp_tool_call_end"): // as earlier releases have it
		outcome := payload.object("result")
		c.endCodexCall(callIn(payload), model.Result{Text: replyText(outcome.get("Ok", "Err")), IsError: outcome.has("Err")})
	case payload.isType("item_completed"):
		c.readCodexItem(payload.object("item"))
	}
}

// readCodexItem reads how a call ended. The reply that the model gets has no mark for a failure, and Codex's words before it.
func (c *conversation) readCodexItem(item object) {
	failed := marksFailure(item) || item.text("status") == "declined"
	if item.isType("McpToolCall") {
		text := cmp.Or(item.object("error").text("message"), replyText(item.get("result")))
		c.endCodexCall(callIn(item), model.Result{Text: text, IsError: failed})
	} else if made := c.byID[item.text("id")]; failed && made != nil && item.has("id") {
		c.settle(made, model.Result{Text: item.text("aggregated_output", "stderr"), IsError: true})
	}
}

// endCodexCall settles a call of an MCP tool, or adds one that was made from code.
func (c *conversation) endCodexCall(call model.Call, result model.Result) {
	c.begin(model.Assistant)
	made := c.callOnce(call)
	made.Name = call.Name // the model sees a name's dashes as underscores
	c.settle(made, result)
}
