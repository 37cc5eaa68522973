package transcript

import "strings"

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
	if block.isType("tool_call", "server_tool_call", "invalid_tool_call", "function_call") {
		c.call(callIn(block))
		return true
	}
	return false
}
