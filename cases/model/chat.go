package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ChatMessage is a message of either API. Their members do not clash, so one type reads both.
type ChatMessage struct {
	Role      string  `json:"role"`
	Content   Content `json:"content"`
	Refusal   string  `json:"refusal"`
	ToolCalls []struct {
		ID       string   `json:"id"`
		Function function `json:"function"`
	} `json:"tool_calls"`
	FunctionCall *function `json:"function_call"`
	ToolCallID   string    `json:"tool_call_id"`
	// Other formats keep their calls in these. They are read only to be refused.
	Parts       json.RawMessage `json:"parts"`
	CamelCalls  json.RawMessage `json:"toolCalls"`
	Invocations json.RawMessage `json:"toolInvocations"`
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// Content is a list of blocks. A string is one block of text.
type Content []block

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Refusal   string          `json:"refusal"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   Content         `json:"content"`
	IsError   bool            `json:"is_error"`
}

// UnmarshalJSON takes any value.
func (c *Content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n':
		return nil
	case '"':
		*c = Content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	case '[':
		var blocks []block
		if json.Unmarshal(data, &blocks) == nil && !slices.ContainsFunc(blocks, func(b block) bool { return b.Type == "" }) {
			*c = blocks
			return nil
		}
	}
	*c = Content{{Type: loggedValue, Text: string(data)}}
	return nil
}

// loggedValue marks content that is not blocks. Logs often hold a tool's reply as its JSON value.
const loggedValue = "(value)"

// Text joins the blocks of text.
func (c Content) Text() string {
	var texts []string
	for _, b := range c {
		if text := cmp.Or(b.Text, b.Refusal); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// speech is the text of a model's reply. Blocks of text in a row are one text, which a citation may split anywhere.
func (c Content) speech() string {
	var joined Content
	for i, b := range c {
		if i > 0 && b.Type == c[i-1].Type && b.Text != "" {
			joined[len(joined)-1].Text += b.Text
		} else {
			joined = append(joined, b)
		}
	}
	return joined.Text()
}

// Message reads the text and the calls. A block that it does not know is an error in an assistant's
// message, since a call that was passed over would be a false pass.
func (m ChatMessage) Message(role Role) (Message, error) {
	message := Message{Role: role, Text: cmp.Or(m.Content.speech(), m.Refusal)}
	if m.Parts != nil || m.CamelCalls != nil || m.Invocations != nil {
		return message, errors.New(`"toolCalls", "toolInvocations" or "parts" belongs to neither the OpenAI nor the Anthropic shape`)
	}
	for _, b := range m.Content {
		switch b.Type {
		case "tool_use", "mcp_tool_use", "server_tool_use":
			message.Calls = append(message.Calls, Call{ID: b.ID, Name: b.Name, Args: Arguments(b.Input)})
		case "text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning":
		default:
			if role == Assistant && !b.IsResult() {
				return message, fmt.Errorf("it holds content of an unknown kind, %s", b.Type)
			}
		}
	}
	for _, call := range m.ToolCalls {
		message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Args: Arguments(call.Function.Arguments)})
	}
	if call := m.FunctionCall; call != nil {
		message.Calls = append(message.Calls, Call{Name: call.Name, Args: Arguments(call.Arguments)})
	}
	if slices.ContainsFunc(message.Calls, func(c Call) bool { return c.Name == "" }) {
		return message, errors.New("it holds a tool call with no name")
	}
	return message, nil
}

// IsResult reports whether the block is a tool's reply.
func (b block) IsResult() bool { return strings.HasSuffix(b.Type, "tool_result") }

func isPrompt(role string) bool { return role == "system" || role == "developer" }

func chatSent(body []byte) (Sent, error) {
	var request struct {
		System   Content
		Messages []ChatMessage
	}
	err := json.Unmarshal(body, &request)
	sent := Sent{Prompt: request.System.Text(), Results: map[string]Result{}}
	for _, message := range request.Messages {
		if isPrompt(message.Role) {
			sent.Prompt += message.Content.Text()
		} else if message.Role == "tool" {
			sent.Results[message.ToolCallID] = Result{Text: message.Content.Text()}
		} else if message.Role == "user" && message.Content.Text() != "" {
			sent.Input = message.Content.Text()
		}
		for _, b := range message.Content {
			if b.IsResult() {
				sent.Results[b.ToolUseID] = Result{b.Content.Text(), b.IsError}
			}
		}
	}
	return sent, err
}
