package transcript

import (
	"slices"
	"strings"
)

// langChainMessage reads a message as LangChain serialises it, stores it, or dumps its fields.
func langChainMessage(c *conversation, message object) bool {
	kind, fields := message.text("type"), message
	if kind == "constructor" {
		kind, fields = message.get("id").Get("@reverse.0").Str, message.object("kwargs")
	} else if message.has("data") {
		fields = message.object("data")
	}
	role, known := roles[strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), "chunk"), "message")]
	if !known {
		role, known = roles[fields.text("role")]
		known = known && (kind == "ChatMessage" || kind == "chat" || kind == "generic")
	}
	if known && fields.has("content", "content_blocks", "tool_calls") && (!message.has("role") || message.has("data")) {
		c.readAs(role, fields)
		return true
	}
	return false
}

// langChainPart reads a call in a message's content: a standard block, or an item of OpenAI's that was kept there.
func langChainPart(c *conversation, block object) bool {
	if !block.isType("tool_call", "server_tool_call", "invalid_tool_call", "function_call") {
		return false
	}
	// The provider's own part, which has no id, may stand before the block.
	call, earlier := callIn(block), c.current().calls
	if i := slices.IndexFunc(earlier, func(made *madeCall) bool { return made.ID == "" && call.ID != "" && mayBeCopies(made.Call, call) }); i >= 0 {
		c.identify(earlier[i], call.ID)
	} else {
		c.call(call)
	}
	return true
}
