package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
)

var openAIProvider = Provider{
	URLVariables: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"}, KeyVariables: []string{"OPENAI_API_KEY"},
	defaultURL: "https://api.openai.com/v1", header: openAIHeader,
}

// openAI is Chat Completions, which many other servers also speak.
var openAI = api{provider: &openAIProvider, path: "/chat/completions", body: openAIBody, reply: openAIReply, sent: chatSent, assemble: openAIAssemble}

func openAIHeader() http.Header {
	return headerFrom([]headerVariable{
		{"OPENAI_API_KEY", "Authorization", "Bearer "},
		{"OPENAI_ORG_ID", "OpenAI-Organization", ""},
		{"OPENAI_PROJECT_ID", "OpenAI-Project", ""},
	}, "OPENAI_CUSTOM_HEADERS")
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
		// What else the provider sent, such as its reasoning, goes back as it came.
		sent := object{"role": message.Role, "content": message.Text}
		for name, member := range membersOf(message.native) {
			sent[name] = member
		}
		// Empty arguments mean none, but are not JSON, so strict servers refuse them back.
		if calls == nil {
			delete(sent, "tool_calls")
		} else if message.native == nil || !message.sendable() || emptyArguments().Match(message.native) {
			sent["tool_calls"] = calls
			delete(sent, "function_call")
		}
		messages = append(messages, sent)
		messages = append(messages, results...)
	}
	return messages
}

var emptyArguments = lazy.Regexp(`"arguments"\s*:\s*""`)

func openAIBody(config Config, request Request) object {
	body := object{"model": config.Name, "messages": openAIMessages(request.system(), request.Messages)}
	if len(request.Tools) > 0 {
		body["tools"] = lists.Map(request.Tools, func(tool Tool) object {
			return object{"type": "function", "function": object{"name": SafeName(tool.Name), "description": tool.Description, "parameters": wireSchema(tool.Schema)}}
		})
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
			Error        json.RawMessage `json:"error"`
		} `json:"choices"`
		Error json.RawMessage `json:"error"`
		Usage struct {
			Prompt     int          `json:"prompt_tokens"`
			Completion int          `json:"completion_tokens"`
			Total      int          `json:"total_tokens"`
			Details    cacheDetails `json:"prompt_tokens_details"`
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
	reply := Reply{Message: message, Usage: openAIUsage(used.Prompt, used.Completion, used.Total, used.Details)}
	reply.end(choice.FinishReason, []string{"stop", "tool_calls", "function_call", "stop_sequence", "eos", "eos_token"}, []string{"length", "content_filter"})
	if NamesError(answer.Error) || NamesError(choice.Error) { // a gateway may send one beside part of a reply
		reply.Unfinished = "an error came with it"
	}
	return reply, err
}

type cacheDetails struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

// openAIUsage goes by the total where that is more, as Gemini counts its thinking only there.
func openAIUsage(input, output, total int, cache cacheDetails) *Usage {
	return usageOrNil(Usage{Input: input - cache.Cached - cache.Written, Cached: cache.Cached, Written: cache.Written, Output: max(output, total-input)})
}

func openAIAssemble(events []json.RawMessage) any {
	type streamedCall struct {
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	}
	var text string
	var usage object
	var calls []*streamedCall
	finish, latest := brokeOff, map[int]*streamedCall{}
	for _, data := range events {
		var event struct {
			Usage   object
			Error   any
			Choices []struct {
				FinishReason string `json:"finish_reason"`
				Delta        struct {
					Content, Refusal string
					FunctionCall     *json.RawMessage `json:"function_call"`
					ToolCalls        []struct {
						streamedCall
						Index int
					} `json:"tool_calls"`
				}
			}
		}
		if string(data) == `"[DONE]"` {
			continue
		}
		if json.Unmarshal(data, &event) != nil || event.Error != nil {
			return data // no reply, and quoted as such
		}
		if event.Usage != nil {
			usage = event.Usage
		}
		for _, choice := range event.Choices {
			if choice.Delta.FunctionCall != nil {
				return data
			}
			text, finish = text+choice.Delta.Content+choice.Delta.Refusal, cmp.Or(choice.FinishReason, finish)
			for _, piece := range choice.Delta.ToolCalls {
				call := latest[piece.Index]
				if call == nil || piece.ID != "" && piece.ID != call.ID || piece.ID == "" && piece.Function.Name != "" && call.Function.Name != "" {
					call = &streamedCall{ID: piece.ID}
					calls, latest[piece.Index] = append(calls, call), call
				}
				call.Function.Name = cmp.Or(call.Function.Name, piece.Function.Name)
				call.Function.Arguments += piece.Function.Arguments
			}
		}
	}
	return object{"choices": []object{{"message": object{"content": text, "tool_calls": calls}, "finish_reason": finish}}, "usage": usage}
}
