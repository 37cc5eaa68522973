package transcript

import (
	"maps"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// responsesItem reads an item of OpenAI's Responses API, or of the Agents SDK, other than a message.
func responsesItem(c *conversation, item object) bool {
	switch kind := item.text("type"); {
	case item.has("role"):
		return false
	case kind == "hosted_tool_call" && item.object("providerData").has("type"):
		// The Agents SDK keeps the provider's own item here, and names the call after its type.
		c.know(callIn(item))
		maps.Copy(item, item.object("providerData"))
		delete(item, "providerdata")
		if item.text("name") == item.text("type") {
			delete(item, "name")
		}
		return responsesItem(c, item)
	case kind == "mcp_approval_request":
		c.begin(model.Assistant)
		c.decide(c.call(callIn(item)), value{})
	case kind == "mcp_approval_response":
		made := c.byID[item.text("approval_request_id")]
		c.decide(made, item.get("approve"))
		if made != nil && made.Approval == model.Rejected {
			c.settle(made, model.Result{Text: item.text("reason"), IsError: true})
		}
	case strings.HasSuffix(kind, "_call") || kind == "program":
		c.readCallItem(item)
	case strings.HasSuffix(kind, "_output") || strings.HasSuffix(kind, "_call_result"):
		c.answer(item.get("call_id", "id").String(), "", model.Result{Text: replyText(item.get("output", "tools")), IsError: marksFailure(item)})
	case kind == "item_reference", strings.HasPrefix(kind, "compaction") && c.calls == 0 && !c.repeats:
		c.fail("it stands for items that only the provider can read, so part of the run is missing; log the items themselves")
	default:
		return item.isType("reasoning", "mcp_list_tools", "compaction", "compaction_summary")
	}
	return true
}

func (c *conversation) readCallItem(item object) {
	c.noteEnd(endOf(item))
	call := callIn(item)
	if item.isType("program") {
		call.Name = "program"
	}
	made := c.byID[item.text("approval_request_id")]
	if item.has("approval_request_id") && made != nil && made.Result == nil && sightingOf(made.Call).call == sightingOf(call).call {
		c.know(call) // it carries out what was asked for
	} else {
		c.begin(model.Assistant)
		made = c.call(call)
	}
	if id := item.text("id"); id != "" {
		c.byID[id] = made
	}
	if item.has("output", "error") { // the provider ran it
		c.settle(made, model.Result{Text: replyText(item.get("error", "output")), IsError: item.has("error") || marksFailure(item)})
	}
}
