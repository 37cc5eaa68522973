package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
)

// responses is OpenAI's Responses API.
var responses = api{provider: &openAIProvider, path: "/responses", body: responsesBody, reply: responsesReply, sent: responsesSent, assemble: responsesAssemble}

// responseItem is an item of a request's input, or of a response's output.
type responseItem struct {
	Type, Role, Name string
	CallID           string `json:"call_id"`
	Content, Output  Content
	Arguments, Input json.RawMessage
}

// responsesBody has the provider store nothing, so the model's reasoning travels with the conversation.
func responsesBody(config Config, request Request) object {
	body := object{"model": config.Name, "input": responsesItems(request.Messages), "store": false}
	if request.system() != "" {
		body["instructions"] = request.system()
	}
	if len(request.Tools) > 0 {
		body["tools"] = lists.Map(request.Tools, func(tool Tool) object {
			// Strict, the default here, would make every optional argument a required one.
			return object{"type": "function", "name": SafeName(tool.Name), "description": tool.Description, "parameters": wireSchema(tool.Schema), "strict": false}
		})
	}
	if config.MaxTokens > 0 {
		body["max_output_tokens"] = config.MaxTokens
	}
	if !strings.HasPrefix(config.Name, "gpt-4") && !strings.HasPrefix(config.Name, "gpt-3") { // these do not reason, and refuse it
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	return body
}

func responsesItems(conversation []Message) []any {
	items := []any{}
	for m, message := range conversation {
		var sent []json.RawMessage
		asItCame := message.sendable() && json.Unmarshal(message.native, &sent) == nil && !emptyArguments().Match(message.native)
		if asItCame {
			for _, item := range sent {
				items = append(items, item)
			}
		} else if message.Text != "" {
			items = append(items, plainText(message))
		}
		var results []any
		for i, call := range message.Calls {
			id := call.wireID(m, i)
			if !asItCame {
				items = append(items, object{"type": "function_call", "call_id": id, "name": SafeName(call.Name), "arguments": string(call.wireArgs())})
			}
			results = append(results, object{"type": "function_call_output", "call_id": id, "output": call.Result.Text})
		}
		items = append(items, results...)
	}
	return items
}

func responsesSent(body []byte) (Sent, error) {
	var request struct {
		Instructions string
		Input        json.RawMessage
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return Sent{}, err
	}
	var items []responseItem
	_ = json.Unmarshal(request.Input, &items) // it may be plain text
	sent := Sent{Prompt: request.Instructions, Results: map[string]Result{}}
	_ = json.Unmarshal(request.Input, &sent.Input) // or it may not
	for _, item := range items {
		if strings.HasSuffix(item.Type, "_call_output") {
			sent.Results[item.CallID] = Result{Text: item.Output.Text()}
		} else if isPrompt(item.Role) {
			sent.Prompt += item.Content.Text()
		} else if item.Role == "user" {
			sent.Input = item.Content.Text()
		}
	}
	return sent, nil
}

func responsesReply(body []byte) (Reply, error) {
	var answer struct {
		Status     string
		Output     []responseItem
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int          `json:"input_tokens"`
			Output  int          `json:"output_tokens"`
			Total   int          `json:"total_tokens"`
			Details cacheDetails `json:"input_tokens_details"`
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return Reply{}, err
	}
	if answer.Output == nil || answer.Status == "failed" {
		return Reply{}, errors.New("it failed, or has no output")
	}
	used := answer.Usage
	reply := Reply{Usage: openAIUsage(used.Input, used.Output, used.Total, used.Details)}
	reply.native = membersOf(body)["output"]
	for _, item := range answer.Output {
		builtIn, isCall := strings.CutSuffix(item.Type, "_call")
		switch {
		case item.Type == "message":
			reply.Text += item.Content.Text()
		case isCall || item.Type == "mcp_approval_request":
			if item.Arguments == nil {
				item.Arguments = item.Input
			}
			reply.Calls = append(reply.Calls, Call{ID: item.CallID, Name: cmp.Or(item.Name, builtIn), Args: Arguments(item.Arguments)})
		case item.Type == "reasoning" || item.Type == "compaction" || item.Type == "mcp_list_tools" || strings.HasSuffix(item.Type, "_output"):
		default:
			return Reply{}, fmt.Errorf("it holds an item of an unknown kind, %s", item.Type)
		}
	}
	reply.end(cmp.Or(answer.Incomplete.Reason, answer.Status), []string{"completed"}, []string{"max_output_tokens", "content_filter"})
	return reply, nil
}

func responsesAssemble(events []json.RawMessage) any {
	whole, items := object{"status": brokeOff}, []json.RawMessage{}
	for _, data := range events {
		var event struct {
			Type     string
			Item     json.RawMessage
			Response members
		}
		_ = json.Unmarshal(data, &event) // events of other shapes hold no call
		switch event.Type {
		case "response.output_item.done":
			items = append(items, event.Item)
		case "response.completed", "response.incomplete", "response.failed":
			for name, member := range event.Response {
				whole[name] = member
			}
		}
	}
	if len(items) > 0 || whole["output"] == nil {
		whole["output"] = items
	}
	return whole
}
