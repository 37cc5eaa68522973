package transcript

import (
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// anthropicPart reads a block of the Messages API.
func anthropicPart(c *conversation, block object) bool {
	switch kind := block.text("type"); {
	case strings.HasSuffix(kind, "tool_use") && c.repeats:
		c.callOnce(callIn(block))
	case strings.HasSuffix(kind, "tool_use"):
		c.call(callIn(block))
	case strings.HasSuffix(kind, "tool_result"):
		c.answerInMessage(block.get("tool_use_id", "tool_call_id").String(), model.Result{Text: replyText(block.get("content")), IsError: block.get("is_error").Bool()})
	default:
		return false
	}
	return true
}
