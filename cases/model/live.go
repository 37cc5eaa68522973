package model

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// Config names a model and says how to reach it.
type Config struct {
	// API is anthropic or openai.
	API, Name, BaseURL string
	MaxTokens          int
	// Params are more members for each request.
	Params map[string]any
}

// KeyVariables lists the environment variables that hold the providers' secrets.
func KeyVariables() []string {
	return []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"}
}

// Version identifies the model: its name, and a hash of its settings if it has any.
func (c Config) Version() string {
	if c.MaxTokens == 0 && len(c.Params) == 0 {
		return c.Name
	}
	return c.Name + "+" + Hash(encode([]any{c.MaxTokens, c.Params}))
}

// Hash is the short digest that versions and recordings use.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:6])
}

// ErrUnreachable marks a model that gave no usable reply.
var ErrUnreachable = errors.New("the model could not be reached")

// retries is how often the SDKs repeat a request after HTTP 429, an overload or a lost connection.
const retries = 3

type middleware = func(*http.Request, func(*http.Request) (*http.Response, error)) (*http.Response, error)

// provider is one API's dialect. Bodies are written and read here, not through the SDKs' types,
// so that arguments and schemas keep their digits and reasoning blocks go back untouched.
type provider interface {
	body(Config, Request) object
	post(ctx context.Context, body []byte, watch middleware) ([]byte, error)
	reply(body []byte) (Reply, error)
}

type live struct {
	config Config
	provider
}

// Live returns the model itself. Keys come from the providers' usual environment variables.
func Live(config Config) Model {
	if config.API == "anthropic" {
		return live{config, newAnthropic(config)}
	}
	return live{config, newOpenAI(config)}
}

// Next returns the context's own error when it ends while a healthy provider is still at work.
func (l live) Next(ctx context.Context, request Request) (Reply, error) {
	body := l.body(l.config, request)
	maps.Copy(body, l.config.Params)
	var trouble error
	answer, err := l.post(ctx, encode(body), func(r *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
		response, err := send(r)
		if err != nil && ctx.Err() == nil {
			trouble = err
		} else if err == nil && response.StatusCode >= http.StatusBadRequest {
			trouble = errors.New("HTTP " + response.Status)
		}
		return response, err
	})
	switch {
	case err != nil && ctx.Err() != nil && trouble == nil:
		return Reply{}, ctx.Err()
	case err != nil && ctx.Err() != nil:
		return Reply{}, fmt.Errorf("%w in time: %w", ErrUnreachable, trouble)
	case err != nil:
		return Reply{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	reply, err := l.reply(answer)
	if err != nil {
		return Reply{}, fmt.Errorf("%w: its answer is not one of the %s API: %w", ErrUnreachable, l.config.API, err)
	}
	reply.Role = Assistant
	for i := range reply.Calls {
		call := &reply.Calls[i]
		call.Name = request.toolCalled(call.Name)
		if call.ID == "" || !call.WellFormed() {
			reply.native = nil // servers refuse these when they are sent back
		}
	}
	return reply, nil
}

// SafeName fits a name to both APIs, and to any file system: at most 64 letters, digits, underscores
// and dashes. Different names stay different.
func SafeName(name string) string {
	const longest = 64
	plain := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	if plain == name && len(name) <= longest {
		return name
	}
	suffix := "_" + Hash([]byte(name))[:8]
	return plain[:min(len(plain), longest-len(suffix))] + suffix
}

func (r Request) toolCalled(name string) string {
	for _, tool := range r.Tools {
		if SafeName(tool.Name) == name {
			return tool.Name
		}
	}
	return name
}

// wireSchema adds the two members that the APIs insist on and that servers may leave out.
func wireSchema(schema json.RawMessage) map[string]json.RawMessage {
	var given map[string]json.RawMessage
	_ = json.Unmarshal(schema, &given) // anything but an object is no schema
	members := map[string]json.RawMessage{"type": json.RawMessage(`"object"`), "properties": json.RawMessage("{}")}
	maps.Copy(members, given)
	return members
}

// wireID is the call's id, made up from its place where it has none.
func (c Call) wireID(message, index int) string {
	if c.ID != "" {
		return c.ID
	}
	return fmt.Sprintf("call_%d_%d", message, index)
}

func (c Call) wireArgs() json.RawMessage {
	if c.WellFormed() {
		return c.Args
	}
	return json.RawMessage("{}")
}

func usageOrNil(usage Usage) *Usage {
	if usage.Total() <= 0 { // local servers that do not count send zeros
		return nil
	}
	return &usage
}
