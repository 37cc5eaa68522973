package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/guardproof/guardproof/internal/lists"
)

const maxOpenQuestions = 1000

var errWithdrawn = errors.New("the server withdrew its request")

// serve handles a request or a notification from the server, without holding up the reader.
func (c *Client) serve(related context.Context, m *message) {
	if !present(m.ID) {
		if c.opts.Notified != nil {
			c.opts.Notified(m.Params)
		}
		switch m.Method {
		case "notifications/cancelled":
			c.withdraw(m.Params)
		case "notifications/progress":
			c.noteProgress(m.Params)
		}
		return
	}
	ctx, cancel := c.questionContext(related)
	id := string(m.ID)
	c.mu.Lock()
	flooded := len(c.questions) >= maxOpenQuestions
	if !flooded {
		c.questions[id] = cancel
	}
	c.mu.Unlock()
	if flooded {
		cancel(nil)
		c.warn("the server has more than %d requests open, and the rest go unanswered", maxOpenQuestions)
		return
	}
	go func() {
		c.respond(ctx, m)
		cancel(nil)
		c.mu.Lock()
		delete(c.questions, id)
		c.mu.Unlock()
	}()
}

func (c *Client) respond(ctx context.Context, m *message) {
	response := object{"jsonrpc": "2.0", "id": m.ID}
	if result, ok := c.fulfil(ctx, m.Method, m.Params); ok {
		response["result"] = result
	} else {
		response["error"] = rpcError{Code: codeMethodNotFound, Message: "Method not found"}
	}
	data, err := encode(response)
	if err != nil || errors.Is(context.Cause(ctx), errWithdrawn) {
		return
	}
	_ = c.link.send(c.life, &outgoing{request: request{revision: c.Info().Protocol}, data: data})
	if m.Method == "roots/list" {
		select {
		case c.rootsGiven <- struct{}{}:
		default:
		}
	}
}

func (c *Client) withdraw(params json.RawMessage) {
	var notice struct{ RequestID json.RawMessage }
	_ = json.Unmarshal(params, &notice)
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.questions[string(notice.RequestID)]; cancel != nil {
		cancel(errWithdrawn)
	}
}

func (c *Client) noteProgress(params json.RawMessage) {
	var notice struct{ ProgressToken string }
	_ = json.Unmarshal(params, &notice)
	c.mu.Lock()
	defer c.mu.Unlock()
	for call := range c.calls {
		if call.token == notice.ProgressToken && call.Progress != nil {
			call.Progress()
		}
	}
}

// questionContext ends with the call that caused a server's request. Where the
// transport does not say which that is, it ends with the last of the candidates.
func (c *Client) questionContext(related context.Context) (context.Context, context.CancelCauseFunc) {
	candidates := []context.Context{related}
	if related == nil {
		c.mu.Lock()
		candidates = slices.Collect(maps.Values(c.calls))
		c.mu.Unlock()
	}
	if len(candidates) == 1 {
		return context.WithCancelCause(candidates[0])
	}
	ctx, cancel := context.WithCancelCause(c.life)
	if len(candidates) > 1 {
		go func() {
			for _, call := range candidates {
				<-call.Done()
			}
			cancel(nil)
		}()
	}
	return ctx, cancel
}

// fulfil gives the result for a server's request, if the client offers that method.
func (c *Client) fulfil(ctx context.Context, method string, params json.RawMessage) (object, bool) {
	switch {
	case method == "ping":
		return object{}, true
	case method == "roots/list" && len(c.opts.Roots) > 0:
		roots := lists.Map(c.opts.Roots, func(uri string) object { return object{"uri": uri} })
		return object{"roots": roots}, true
	case method == "elicitation/create" && c.opts.Elicit != nil:
		result := c.elicit(ctx, params)
		return result, result["action"] != ElicitFails
	}
	c.warn("the server sent the request %q, which the client did not offer to answer", method)
	return nil, false
}

func (c *Client) elicit(ctx context.Context, params json.RawMessage) object {
	var asked struct {
		Message, URL    string
		RequestedSchema json.RawMessage
	}
	if err := json.Unmarshal(params, &asked); err != nil {
		c.warn("the server sent a malformed elicitation: %v", err)
	}
	answer := c.opts.Elicit(ctx, Elicitation{Message: asked.Message, URL: asked.URL, Schema: asked.RequestedSchema})
	if ctx.Err() != nil {
		answer = ElicitAnswer{} // a late yes must not release a call that was given up
	}
	result := object{"action": cmp.Or(answer.Action, "cancel")}
	if answer.Action == "accept" && asked.URL == "" {
		result["content"] = withDefaults(answer.Content, asked.RequestedSchema)
	}
	return result
}

// withDefaults fills in a form as a person who left the other fields alone would.
func withDefaults(content, schema json.RawMessage) map[string]json.RawMessage {
	var form struct {
		Properties map[string]struct{ Default json.RawMessage }
	}
	_ = json.Unmarshal(schema, &form)
	filled := map[string]json.RawMessage{}
	for name, field := range form.Properties {
		if present(field.Default) {
			filled[name] = field.Default
		}
	}
	if present(content) {
		_ = json.Unmarshal(content, &filled)
	}
	return filled
}
