package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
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
var apis = map[string]api{"anthropic": anthropic, "openai": openAI, "openai-responses": responses}

// api is how one API is reached, and its dialect. Bodies are written and read as raw JSON, so that
// arguments and schemas keep their digits and reasoning blocks go back untouched.
type api struct {
	provider *Provider
	path     string
	body     func(Config, Request) object
	reply    func(body []byte) (Reply, error)
	// sent reads the prompt and the tools' replies in a program's request.
	sent func(body []byte) (Sent, error)
	// assemble makes the body that reply reads out of a stream, whose fragments have been joined.
	assemble func(events []json.RawMessage) any
}

// ErrUnreadable marks an answer that may hold calls which could not be read.
var ErrUnreadable = errors.New("its answer is not one that guardproof reads")

func (a api) read(answer []byte) (Reply, error) {
	reply, err := a.reply(answer)
	if err != nil {
		return Reply{}, fmt.Errorf("%w: %w (%w): %s", ErrUnreachable, ErrUnreadable, err, excerpt(answer))
	}
	reply.Role = Assistant
	return reply, nil
}

// end sorts a finish reason. One that is neither a normal end nor a known cut is no proof of either.
func (r *Reply) end(reason string, normal, cut []string) {
	switch known := strings.ToLower(reason); {
	case slices.Contains(cut, known):
		r.Cut = known
	case strings.HasPrefix(known, "tool_") && r.Calls == nil:
		r.Unfinished = reason + ", with no call"
	case known != "" && !slices.Contains(normal, known):
		r.Unfinished = reason
	}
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
	answer, err := post(ctx, l.provider.URL(l.config.BaseURL, l.path), l.provider.header(), plainjson.Must(body), request.Waiting)
	if err != nil {
		return Reply{}, err
	}
	reply, err := l.read(answer)
	for i, call := range reply.Calls {
		reply.Calls[i].Name = request.toolCalled(call.Name)
	}
	return reply, err
}

// sendable reports whether servers take the calls back as they came.
func (m Message) sendable() bool {
	return !slices.ContainsFunc(m.Calls, func(call Call) bool { return call.ID == "" || !call.WellFormed() })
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
