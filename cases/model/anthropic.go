package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// defaultMaxTokens is sent because the Messages API has no default of its own.
const defaultMaxTokens = 4096

// anthropicAPI holds the one service that it uses: the whole client would add megabytes to the binary.
type anthropicAPI struct{ messages anthropic.MessageService }

func newAnthropic(config Config) *anthropicAPI {
	options := append(anthropic.DefaultClientOptions(), option.WithMaxRetries(retries))
	if config.BaseURL != "" {
		options = append(options, option.WithBaseURL(config.BaseURL))
	}
	// Another server may want no key, and must not be sent a stored Anthropic login.
	elsewhere := cmp.Or(config.BaseURL, os.Getenv("ANTHROPIC_BASE_URL")) != ""
	if elsewhere && os.Getenv("ANTHROPIC_API_KEY")+os.Getenv("ANTHROPIC_AUTH_TOKEN") == "" {
		options = append(options, option.WithAPIKey("none"))
	}
	return &anthropicAPI{anthropic.NewMessageService(options...)}
}

func (a *anthropicAPI) post(ctx context.Context, body []byte, watch middleware) (answer []byte, err error) {
	_, err = a.messages.New(ctx, anthropic.MessageNewParams{},
		option.WithRequestBody("application/json", body), option.WithResponseBodyInto(&answer), option.WithMiddleware(watch))
	return answer, err
}

func (*anthropicAPI) body(config Config, request Request) object {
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

func (*anthropicAPI) reply(body []byte) (Reply, error) {
	var answer struct {
		Content    json.RawMessage      `json:"content"`
		StopReason anthropic.StopReason `json:"stop_reason"`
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
	var blocks content
	if err := json.Unmarshal(answer.Content, &blocks); err != nil {
		return Reply{}, err
	}
	message, err := chatMessage{Content: blocks}.spoken(Assistant)
	message.native = answer.Content
	used := answer.Usage
	reply := Reply{Message: message, Usage: usageOrNil(Usage{Input: used.Input + used.Written, Cached: used.Cached, Output: used.Output})}
	switch answer.StopReason {
	case anthropic.StopReasonEndTurn, anthropic.StopReasonToolUse, anthropic.StopReasonStopSequence, "":
	default:
		reply.Cut = string(answer.StopReason)
	}
	return reply, err
}
