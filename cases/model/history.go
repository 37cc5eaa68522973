package model

import (
	"cmp"
	"encoding/json"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// History writes a conversation, whose calls are all answered, as a framework or an API takes it.
func History(format string, conversation []Message) json.RawMessage {
	switch format {
	case "anthropic":
		return plainjson.Must(append([]object{}, anthropicMessages(conversation)...))
	case "openai-responses":
		return plainjson.Must(responsesItems(conversation))
	case "openai-agents":
		return plainjson.Must(eachPart(conversation, agentsText, agentsCall))
	case "ai-sdk":
		return plainjson.Must(eachPart(conversation, plainText, aiSDKCall))
	}
	return plainjson.Must(openAIMessages("", conversation))
}

func eachPart(conversation []Message, text func(Message) object, call func(id string, call Call) []any) []any {
	items := []any{}
	for m, message := range conversation {
		if message.Text != "" {
			items = append(items, text(message))
		}
		for i, made := range message.Calls {
			items = append(items, call(made.wireID(m, i), made)...)
		}
	}
	return items
}

func plainText(message Message) object { return object{"role": message.Role, "content": message.Text} }

func agentsText(message Message) object {
	if message.Role == User {
		return plainText(message)
	}
	return object{"type": "message", "role": Assistant, "status": "completed", "content": []object{{"type": "output_text", "text": message.Text}}}
}

func agentsCall(id string, call Call) []any {
	name := SafeName(call.Name)
	return []any{
		object{"type": "function_call", "callId": id, "name": name, "arguments": string(call.wireArgs()), "status": "completed"},
		object{"type": "function_call_result", "callId": id, "name": name, "status": "completed", "output": object{"type": "text", "text": call.Result.Text}},
	}
}

func aiSDKCall(id string, call Call) []any {
	name, output := SafeName(call.Name), object{"type": "text", "value": call.Result.Text}
	if call.Result.IsError {
		output = object{"type": "error-text", "value": cmp.Or(call.Result.Text, "Error")}
	}
	return []any{
		object{"role": Assistant, "content": []object{{"type": "tool-call", "toolCallId": id, "toolName": name, "input": call.wireArgs()}}},
		object{"role": "tool", "content": []object{{"type": "tool-result", "toolCallId": id, "toolName": name, "output": output}}},
	}
}
