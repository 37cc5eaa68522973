package transcript

import (
	"cmp"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
)

// bedrockPart reads a block of the Converse API, which has one member and no type. Its text is as Gemini's.
func bedrockPart(c *conversation, block object) bool {
	switch reply := block.object("toolResult"); {
	case block.has("toolUse"):
		c.call(callIn(block.object("toolUse")))
	case reply != nil:
		texts := lists.Map(reply.get("content").Array(), func(item value) string { return cmp.Or(item.Get("text").Str, item.Get("json").Raw) })
		c.answer(reply.text("toolUseId"), "", model.Result{Text: strings.Join(texts, "\n"), IsError: reply.text("status") == "error"})
	case block.has("citationsContent"):
		c.readContent(block.object("citationsContent").get("content"))
	default:
		return block.has("reasoningContent", "cachePoint")
	}
	return true
}
