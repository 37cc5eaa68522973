package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"

	"github.com/guardproof/guardproof/internal/lists"
)

var anthropicProvider = Provider{
	URLVariables: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"}, KeyVariables: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
	defaultURL: "https://api.anthropic.com", header: anthropicHeader,
}

// anthropic is the Messages API.
var anthropic = api{provider: &anthropicProvider, path: "/v1/messages", body: anthropicBody, reply: anthropicReply, sent: chatSent, assemble: anthropicAssemble}

// defaultMaxTokens is sent because the Messages API has no default of its own. Thinking counts against it.
const defaultMaxTokens = 16_000

func anthropicHeader() http.Header {
	header := headerFrom([]headerVariable{
		{"ANTHROPIC_AUTH_TOKEN", "Authorization", "Bearer "},
		{"ANTHROPIC_API_KEY", "Authorization", "Bearer "}, // the later one wins
	}, "ANTHROPIC_CUSTOM_HEADERS")
	header.Set("Anthropic-Version", "2026-10-21")
	return header
}

func anthropicMessages(conversation []Message) (messages []object) {
	for m, message := range conversation {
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
		case message.native != nil && message.sendable():
			messages = append(messages, object{"role": message.Role, "content": message.native})
		default:
			messages = append(messages, object{"role": message.Role, "content": blocks})
		}
		if results != nil { // the results of parallel calls go in one message
			messages = append(messages, object{"role": User, "content": results})
		}
	}
	return messages
}

func anthropicBody(config Config, request Request) object {
	body := object{"model": config.Name, "max_tokens": cmp.Or(config.MaxTokens, defaultMaxTokens), "messages": anthropicMessages(request.Messages)}
	if request.system() != "" {
		body["system"] = request.system()
	}
	if len(request.Tools) > 0 {
		body["tools"] = lists.Map(request.Tools, func(tool Tool) object {
			return object{"name": SafeName(tool.Name), "description": tool.Description, "input_schema": wireSchema(tool.Schema)}
		})
	}
	return body
}

func anthropicReply(body []byte) (Reply, error) {
	var answer struct {
		Content    json.RawMessage `json:"content"`
		StopReason string          `json:"stop_reason"`
		Usage      struct {
			anthropicUsage
			// Iterations has each step of the request. The counts above leave out some, such as a compaction.
			Iterations []anthropicUsage `json:"iterations"`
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
	reply := Reply{Message: message, Usage: usageOrNil(totalOf(used.anthropicUsage))}
	if steps := totalOf(used.Iterations...); steps.Total() > used.Input+used.Written+used.Cached+used.Output {
		reply.Usage = &steps
	}
	reply.end(answer.StopReason, []string{"end_turn", "tool_use", "stop_sequence"}, []string{"max_tokens", "refusal", "model_context_window_exceeded"})
	return reply, err
}

func anthropicAssemble(events []json.RawMessage) any {
	stop, usage, blocks, byIndex := brokeOff, map[string]any{}, []object{}, map[int]object{}
	for _, data := range events {
		var event struct {
			Index   int
			Block   json.RawMessage `json:"content_block"`
			Message struct{ Usage object }
			Usage   object
			Delta   struct {
				Text       string
				Input      string `json:"partial_json"`
				StopReason string `json:"stop_reason"`
			}
		}
		_ = json.Unmarshal(data, &event) // events of other shapes hold no call
		if block, isObject := decode(event.Block).(object); isObject {
			blocks, byIndex[event.Index] = append(blocks, block), block
		}
		if block := byIndex[event.Index]; block != nil && event.Delta.Text != "" {
			block["text"] = event.Delta.Text
		} else if block != nil && event.Delta.Input != "" {
			block["input"] = event.Delta.Input
		}
		for _, counts := range []object{event.Message.Usage, event.Usage} {
			maps.DeleteFunc(counts, func(_ string, count any) bool { return count == nil })
			maps.Copy(usage, counts)
		}
		stop = cmp.Or(event.Delta.StopReason, stop)
	}
	return object{"content": blocks, "stop_reason": stop, "usage": usage}
}

type anthropicUsage struct {
	Input   int `json:"input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Cached  int `json:"cache_read_input_tokens"`
	Output  int `json:"output_tokens"`
}

func totalOf(steps ...anthropicUsage) (total Usage) {
	for _, step := range steps {
		total.Input += step.Input
		total.Written += step.Written
		total.Cached += step.Cached
		total.Output += step.Output
	}
	return total
}
