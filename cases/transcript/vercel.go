package transcript

import (
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// vercelPart reads a part of the AI SDK's model messages, or of its UI messages.
func vercelPart(c *conversation, part object) bool {
	switch kind := part.text("type"); {
	case kind == "tool-call":
		c.call(callIn(part))
	case kind == "tool-result":
		result := vercelResult(part.get("output", "result"))
		result.IsError = result.IsError || part.get("isError").Bool()
		c.answerInMessage(part.text("toolCallId"), result)
	case kind == "tool-approval-request":
		c.byID[part.text("approvalId")] = c.byID[part.text("toolCallId")]
		c.decide(c.byID[part.text("approvalId")], value{})
	case kind == "tool-approval-response":
		c.decide(c.byID[part.text("approvalId")], part.get("approved"))
	case kind == "tool-invocation":
		c.readToolPart(part.object("toolInvocation"))
	case kind == "dynamic-tool" || strings.HasPrefix(kind, "tool-") && part.has("state"):
		c.readToolPart(part)
	case kind == "step-start":
		c.begin(c.current().role)
	default:
		return kind == "custom" && part.has("kind") && part.text("kind") != "openai.compaction" || kind == "reasoning-file" || strings.HasPrefix(kind, "source") || strings.HasPrefix(kind, "data-")
	}
	return true
}

// readToolPart reads a call that a UI message keeps together with its result.
func (c *conversation) readToolPart(part object) {
	made := c.call(callIn(part))
	if part.has("approval") {
		c.decide(made, part.object("approval").get("approved"))
	}
	switch part.text("state") {
	case "output-available", "result":
		if !part.get("preliminary").Bool() { // a tool that streams its progress has not answered yet
			c.settle(made, model.Result{Text: replyText(part.get("output", "result"))})
		}
	case "output-error", "output-denied":
		c.settle(made, model.Result{Text: part.text("errorText", "state"), IsError: true})
	}
	if made.Result != nil && part.get("providerExecuted").Bool() { // the model goes on knowing the reply
		c.begin(model.Assistant)
	}
}

func vercelResult(output value) model.Result {
	switch typed := objectOf(output); {
	case typed.isType("execution-denied"):
		return model.Result{Text: typed.text("reason", "type"), IsError: true}
	case typed.isType("text", "json", "content", "error-text", "error-json") && output.Get("value").Exists():
		return model.Result{Text: replyText(typed.get("value")), IsError: typed.isType("error-text", "error-json")}
	}
	return model.Result{Text: replyText(output)}
}
