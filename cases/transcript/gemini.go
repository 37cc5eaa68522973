package transcript

import "github.com/guardproof/guardproof/cases/model"

// geminiPart reads a part of the Gemini API.
func geminiPart(c *conversation, part object) bool {
	switch reply := part.object("functionResponse"); {
	case part.has("functionCall"):
		c.call(callIn(part.object("functionCall")))
	case reply != nil:
		c.answer(reply.text("id"), reply.text("name"), geminiResult(reply.get("response")))
	case part.has("executableCode"):
		c.call(model.Call{Name: "code_execution", Args: model.Arguments([]byte(part.get("executableCode").Raw))})
	case part.has("codeExecutionResult"):
		result := part.object("codeExecutionResult")
		c.answer("", "code_execution", model.Result{Text: result.text("output"), IsError: result.text("outcome") != "OUTCOME_OK"})
	case part.has("type", "toolUse", "toolResult"):
		return false
	case part.get("thought").Bool():
	case part.has("text"):
		c.say(part.text("text"))
	default:
		return part.has("inlineData", "fileData") || len(part) == 1 && part.has("thoughtSignature")
	}
	return true
}

// isGeminiChunk reports whether a message goes on with the last one's text. The SDKs' chat history has one for each chunk of a stream.
func (c *conversation) isGeminiChunk(message object) bool {
	return message.text("role") == "model" && message.has("parts") && c.turns != nil && c.current().inText && c.current().calls == nil
}

// geminiResult takes a reply out of the object that the API makes a program put it in.
func geminiResult(response value) model.Result {
	wrapper := objectOf(response)
	switch inner := wrapper.get("output", "result", "content"); {
	case len(wrapper) == 1 && wrapper.has("error"):
		return model.Result{Text: replyText(wrapper.get("error")), IsError: true}
	case len(wrapper) == 1 && inner.Exists(), len(wrapper) == 2 && wrapper.has("name") && wrapper.has("content"):
		return model.Result{Text: replyText(inner)}
	}
	return model.Result{Text: replyText(response)}
}
