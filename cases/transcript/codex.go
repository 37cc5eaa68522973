package transcript

import (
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
	case payload.isType("mcp_tool_call_end"):
		// Only this says whether the call failed, and only this shows a call that was made from code.
		c.begin(model.Assistant)
		outcome := payload.object("result")
		c.settle(c.callOnce(callIn(payload)), model.Result{Text: replyText(outcome.get("Ok", "Err")), IsError: outcome.has("Err")})
	}
}
