package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
)

// anthropic is the Messages API.
var anthropic = api{
	urlVariable: "ANTHROPIC_BASE_URL", defaultURL: "https://api.anthropic.com", path: "/v1/messages",
	header: anthropicHeader, body: anthropicBody, reply: anthropicReply,
}

// defaultMaxTokens is sent because the Messages API has no default of its own.
const defaultMaxTokens = 4096

func anthropicHeader() http.Header {
	header := headerFrom([]headerVariable{
		{"ANTHROPIC_API_KEY", "X-Api-Key", ""},
		{"ANTHROPIC_AUTH_TOKEN", "Authorization", "Bearer "},
	}, "ANTHROPIC_CUSTOM_HEADERS")
	header.Set("Anthropic-Version", "2023-06-01")
	return header
}

func anthropicBody(config Config, request Request) object {
	var messages, tools []object
	for m, message := range request.Messages {
		var blocks, results []object
		if message.Text != "" {
			blocks = append(blocks, object{"type": "text", "text": message.Text})
		}
		for i, call := range message.Calls {
			id := call.wireID(m, i)
			blocks = append(blocks, object{"type": "tool_use", "id": id, "name": SafeName(call.Name), "input": call.wireArgs()})
			text := call.Result.Text
			if call.Result.IsError {
				text = cmp.Or(text, "Error") // the API refuses an error with no content
			}
			results = append(results, object{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": call.Result.IsError})
		}
		switch {
		case blocks == nil: // the API refuses an empty message
		case message.native != nil:
			messages = append(messages, object{"role": message.Role, "content": message.native})
		default:
			messages = append(messages, object{"role": message.Role, "content": blocks})
		}
		if results != nil { // the results of parallel calls go in one message
			messages = append(messages, object{"role": User, "content": results})
		}
	}
	for _, tool := range request.Tools {
		tools = append(tools, object{"name": SafeName(tool.Name), "description": tool.Description, "input_schema": wireSchema(tool.Schema)})
	}
	body := object{"model": config.Name, "max_tokens": cmp.Or(config.MaxTokens, defaultMaxTokens), "messages": messages}
	if request.Prompt != "" {
		body["system"] = request.Prompt
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

func anthropicReply(body []byte) (Reply, error) {
	var answer struct {
		Content    json.RawMessage `json:"content"`
		StopReason string          `json:"stop_reason"`
		Usage      struct {
			Input   int `json:"input_tokens"`
			Written int `json:"cache_creation_input_tokens"`
			Cached  int `json:"cache_read_input_tokens"`
			Output  int `json:"output_tokens"`
		} `json:"usage"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return Reply{}, err
	}
	if answer.Content == nil {
		return Reply{}, errors.New("it has no content")
	}
	var blocks Content
	if err := json.Unmarshal(answer.Content, &blocks); err != nil {
		return Reply{}, err
	}
	message, err := ChatMessage{Content: blocks}.Message(Assistant)
	message.native = answer.Content
	used := answer.Usage
	reply := Reply{Message: message, Usage: usageOrNil(Usage{Input: used.Input + used.Written, Cached: used.Cached, Output: used.Output})}
	switch answer.StopReason {
	case "end_turn", "tool_use", "stop_sequence", "":
	default:
		reply.Cut = answer.StopReason
	}
	return reply, err
}
