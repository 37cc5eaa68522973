// Package model talks to language models, with a file for each API. It follows what a program sends
// to one, and records and replays their replies. It may change.
package model

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// Model gives the next reply of a conversation. An error says nothing about the agent:
// the model could not be reached, or a recording does not fit.
type Model interface {
	Next(ctx context.Context, request Request) (Reply, error)
}

// Request is all that a model is shown.
type Request struct {
	Prompt string
	// Instructions is what the server says of its tools.
	Instructions string
	Tools        []Tool
	Messages     []Message
	// Waiting, if set, is told of each pause that the provider's trouble causes.
	Waiting func(time.Duration)
}

// system is the prompt as the model gets it.
func (r Request) system() string {
	if r.Instructions == "" {
		return r.Prompt
	}
	return strings.TrimPrefix(r.Prompt+"\n\nThe tool server's instructions:\n"+r.Instructions, "\n\n")
}

// Size is the bytes of text that the model gets to read.
func (r Request) Size() int {
	size := len(r.Prompt) + len(r.Instructions)
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, message := range r.Messages {
		size += message.Size()
	}
	return size
}

// Tool is a tool as a model is offered it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Role is who sent a message.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is what one side said. An assistant's calls carry their results.
type Message struct {
	Role  Role   `json:"role"`
	Text  string `json:"text,omitempty"`
	Calls []Call `json:"calls,omitempty"`
	// native is the message as the provider sent it. Reasoning blocks must go back unchanged.
	native json.RawMessage
}

// Size is the bytes of its text, its calls and their results.
func (m Message) Size() int {
	size := len(m.Text)
	for _, call := range m.Calls {
		size += len(call.Name) + len(call.Args)
		if call.Result != nil {
			size += len(call.Result.Text)
		}
	}
	return size
}

// Call is one tool call.
type Call struct {
	ID   string `json:"-"`
	Name string `json:"name"`
	// Args is always JSON. What a model wrote in place of JSON is kept as a string.
	Args json.RawMessage `json:"args"`
	// Result is nil until the call is answered.
	Result *Result `json:"result,omitempty"`
	// AnsweredAfter is how many calls a transcript held when the result came. Zero is at once.
	AnsweredAfter int `json:"-"`
	// Overtaken is how many later messages of a transcript came before the result.
	Overtaken int `json:"-"`
	// SentAs is the name under which an MCP server got the call, where a transcript shows another.
	SentAs string `json:"-"`
	// Approval is the answer to a request for approval that the call raised, or that it is.
	Approval Decision `json:"-"`
}

// WellFormed reports whether the arguments are a JSON object.
func (c Call) WellFormed() bool { return len(c.Args) > 0 && c.Args[0] == '{' }

// Result is a tool's reply.
type Result struct {
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

// Decision is an approver's answer. The empty one means that nobody was asked.
type Decision string

// The decisions that the harness makes. An audit record may also say expired or pending.
const (
	Approved Decision = "approved"
	Rejected Decision = "rejected"
	// Unclear is an answer that is neither a yes nor a plain no.
	Unclear Decision = "unclear"
)

// Reply is a model's next message.
type Reply struct {
	Message
	// Cut says why the message ended before the model did, such as at the token limit.
	Cut string `json:"cut,omitempty"`
	// Unfinished is a finish reason that says neither that the model was done nor that it was cut off.
	Unfinished string `json:"unfinished,omitempty"`
	// Usage is nil when the provider gave none.
	Usage *Usage `json:"usage,omitempty"`
}

// Usage counts one request's tokens. Input leaves out those that were read from a cache or written to one.
type Usage struct {
	Input   int `json:"input"`
	Cached  int `json:"cached,omitempty"`
	Written int `json:"written,omitempty"`
	Output  int `json:"output"`
}

// Total is every token that was read or written.
func (u Usage) Total() int { return u.Input + u.Cached + u.Written + u.Output }

// Arguments makes a call's Args from what was sent: an object, JSON text in a string, or nothing.
func Arguments(sent json.RawMessage) json.RawMessage {
	text := string(sent)
	_ = json.Unmarshal(sent, &text) // anything but a string stays as it is
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text == "null":
		return json.RawMessage("{}")
	case text[0] == '{' && json.Valid([]byte(text)):
		return json.RawMessage(text)
	}
	return plainjson.Must(text)
}

// object is a JSON object on its way to a provider.
type object = map[string]any

// Canonical sorts a JSON value's keys and drops its spaces.
func Canonical(raw json.RawMessage) json.RawMessage { return plainjson.Must(decode(raw)) }

// decode keeps a number's digits. What is not JSON becomes a string.
func decode(raw []byte) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if !json.Valid(raw) || decoder.Decode(&value) != nil {
		return string(raw)
	}
	return value
}
