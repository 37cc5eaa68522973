package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// Config names a model and says how to reach it.
type Config struct {
	// API is a key of apis.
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
	return c.Name + "+" + Hash(plainjson.Must([]any{c.MaxTokens, c.Params}))
}

// Hash is the short digest that versions and recordings use.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:6])
}

// apis is the model APIs, by the name that a suite gives.
var apis = map[string]api{"anthropic": anthropic, "openai": openAI}

// api is how one API is reached, and its dialect. Bodies are written and read as raw JSON, so that
// arguments and schemas keep their digits and reasoning blocks go back untouched.
type api struct {
	// urlVariable replaces defaultURL. path comes after either.
	urlVariable, defaultURL, path string
	header                        func() http.Header
	body                          func(Config, Request) object
	reply                         func(body []byte) (Reply, error)
}

func (a api) baseURL(given string) string {
	return strings.TrimSuffix(cmp.Or(given, os.Getenv(a.urlVariable), a.defaultURL), "/")
}

type live struct {
	config Config
	api
}

// Live returns the model itself. Keys come from the providers' usual environment variables.
func Live(config Config) Model { return live{config, apis[config.API]} }

func (l live) Next(ctx context.Context, request Request) (Reply, error) {
	body := l.body(l.config, request)
	maps.Copy(body, l.config.Params)
	answer, err := post(ctx, l.baseURL(l.config.BaseURL)+l.path, l.header(), plainjson.Must(body))
	if err != nil {
		return Reply{}, err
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
	return cmp.Or(c.ID, fmt.Sprintf("call_%d_%d", message, index))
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
