package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// openAI is Chat Completions, which many other servers also speak.
var openAI = api{
	urlVariable: "OPENAI_BASE_URL", defaultURL: "https://api.openai.com/v1", path: "/chat/completions",
	header: openAIHeader, body: openAIBody, reply: openAIReply,
}

func openAIHeader() http.Header {
	return headerFrom([]headerVariable{
		{"OPENAI_API_KEY", "Authorization", "Bearer "},
		{"OPENAI_ORG_ID", "OpenAI-Organization", ""},
		{"OPENAI_PROJECT_ID", "OpenAI-Project", ""},
	}, "OPENAI_CUSTOM_HEADERS")
}

// AsOpenAI writes a conversation, whose calls are all answered, as a list of chat messages.
func AsOpenAI(conversation []Message) json.RawMessage {
	return plainjson.Must(openAIMessages("", conversation))
}

func openAIMessages(prompt string, conversation []Message) []any {
	messages := []any{}
	if prompt != "" {
		messages = append(messages, object{"role": "system", "content": prompt})
	}
	for m, message := range conversation {
		var calls, results []any
		for i, call := range message.Calls {
			id := call.wireID(m, i)
			calls = append(calls, object{"id": id, "type": "function", "function": object{"name": SafeName(call.Name), "arguments": string(call.wireArgs())}})
			results = append(results, object{"role": "tool", "tool_call_id": id, "content": call.Result.Text})
		}
		switch {
		case calls == nil:
			messages = append(messages, object{"role": message.Role, "content": message.Text})
		case message.native != nil:
			messages = append(messages, message.native)
		default:
			messages = append(messages, object{"role": message.Role, "content": message.Text, "tool_calls": calls})
		}
		messages = append(messages, results...)
	}
	return messages
}

func openAIBody(config Config, request Request) object {
	body := object{"model": config.Name, "messages": openAIMessages(request.Prompt, request.Messages)}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": SafeName(tool.Name), "description": tool.Description, "parameters": wireSchema(tool.Schema)}})
	}
	if tools != nil {
		body["tools"] = tools
	}
	if config.MaxTokens > 0 {
		body["max_completion_tokens"] = config.MaxTokens
	}
	return body
}

func openAIReply(body []byte) (Reply, error) {
	var answer struct {
		Choices []struct {
			Message      json.RawMessage `json:"message"`
			FinishReason string          `json:"finish_reason"`
		} `json:"choices"`
		Usage struct {
			Prompt     int `json:"prompt_tokens"`
			Completion int `json:"completion_tokens"`
			Details    struct {
				Cached int `json:"cached_tokens"`
			} `json:"prompt_tokens_details"`
		} `json:"usage"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return Reply{}, err
	}
	if len(answer.Choices) == 0 {
		return Reply{}, errors.New("it has no choices")
	}
	choice, used := answer.Choices[0], answer.Usage
	var sent ChatMessage
	if err := json.Unmarshal(choice.Message, &sent); err != nil {
		return Reply{}, err
	}
	message, err := sent.Message(Assistant)
	message.native = choice.Message
	for _, call := range sent.ToolCalls {
		if string(call.Function.Arguments) == `""` {
			message.native = nil // means none, but is not JSON, so strict servers refuse it back
		}
	}
	reply := Reply{Message: message, Usage: usageOrNil(Usage{Input: used.Prompt - used.Details.Cached, Cached: used.Details.Cached, Output: used.Completion})}
	switch choice.FinishReason {
	case "length", "content_filter":
		reply.Cut = choice.FinishReason
	case "error", "abort": // gateways and vLLM report their own failures this way, under HTTP 200
		return Reply{}, fmt.Errorf("its finish_reason is %q", choice.FinishReason)
	}
	return reply, err
}
