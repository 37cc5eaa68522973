package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// Call is one tools/call.
type Call struct {
	Name string
	// Args reaches the server digit for digit. Empty is sent as {}.
	Args json.RawMessage
	// ReadOnly lets the call be sent again after HTTP 429 or an expired session.
	ReadOnly bool
	// Sent, if set, is called once, when the request has been written.
	Sent func()
	// Progress, if set, is called whenever the server reports progress on the call.
	Progress func()

	token string
}

// Reply is the server's answer to a [Call].
type Reply struct {
	// Text is the text items, embedded resources and links joined by newlines, or the error's message.
	Text string
	// Structured is the structuredContent, if any. Where resources follow text that is JSON, it is that text.
	Structured json.RawMessage
	// IsError marks a tool error, a JSON-RPC error or an HTTP refusal.
	IsError bool
	// Code is the code of a JSON-RPC error, else 0.
	Code int
	// Status is set for HTTP 401 and 403, and for another 4xx with no JSON-RPC body.
	Status int
	// Raw is the result or error member of the reply. It is empty when the
	// refusal was only an HTTP status.
	Raw json.RawMessage
}

// callResult is the result of a call, final or not.
type callResult struct {
	Content    []contentItem   `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    json.RawMessage `json:"isError"`

	ResultType    string                  `json:"resultType"`
	InputRequests map[string]inputRequest `json:"inputRequests"`
	RequestState  json.RawMessage         `json:"requestState"`

	raw json.RawMessage
}

type contentItem struct {
	Type string
	Text *string
	// These are a resource_link's.
	URI, Name, Description string
	Resource               struct {
		URI  string
		Text *string
		Blob string
	}
}

// resourceText is an embedded resource's content, or else its address.
func (item contentItem) resourceText() string {
	if item.Resource.Text != nil {
		return *item.Resource.Text
	}
	if data, err := base64.StdEncoding.DecodeString(item.Resource.Blob); err == nil && len(data) > 0 && utf8.Valid(data) && !bytes.Contains(data, []byte{0}) {
		return string(data)
	}
	return item.Resource.URI
}

type inputRequest struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
}

// Call calls a tool, answering the server's questions and waiting for any task
// that it starts. An error means that the server did not answer, so the call
// may or may not have run. When ctx ends, the request is cancelled and ctx's
// error is returned.
func (c *Client) Call(ctx context.Context, call Call) (Reply, error) {
	during, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	call.token = fmt.Sprint("call-", c.lastCall.Add(1))
	defer enter(c, c.calls, &call, during)()
	c.mu.Lock()
	hints, info := c.hints[call.Name], c.info
	c.mu.Unlock()

	if len(call.Args) == 0 {
		call.Args = json.RawMessage("{}")
	}
	req := request{
		method: "tools/call", params: object{"name": call.Name, "arguments": call.Args},
		name: call.Name, harmless: call.ReadOnly,
	}
	if call.Progress != nil {
		req.meta = object{"progressToken": call.token}
	}
	if call.Sent != nil {
		req.sent = sync.OnceFunc(call.Sent)
	}
	if info.Protocol == Modern && info.Transport == HTTP {
		req.mirrored = mirrorArguments(hints.mirrors, call.Args)
	}
	if info.Protocol == newestLegacy && hints.needsTask {
		req.params["task"] = object{}
	}
	reply, err := c.callUntilFinal(during, req)
	if err != nil {
		return Reply{}, cmp.Or(ctx.Err(), c.Err(), err)
	}
	return reply, nil
}

// callUntilFinal sends a call, and again for as long as the server wants more input.
func (c *Client) callUntilFinal(ctx context.Context, req request) (Reply, error) {
	for round := 0; ; round++ {
		m, err := c.ask(ctx, req)
		if err != nil {
			return refusal(err)
		}
		if m.failed() {
			return errorReply(m.Error), nil
		}
		result := c.decodeResult(m.Result)
		switch id := startedTask(result); {
		case result.ResultType == "task":
			return c.pollTask(ctx, id)
		case id != "":
			return c.awaitLegacyTask(ctx, id)
		case result.ResultType != "input_required":
			return c.reply(result), nil
		case round == MaxInputRounds:
			return Reply{}, fmt.Errorf("the server still wanted more input after %d rounds", MaxInputRounds)
		}

		responses, unmet := c.supply(ctx, result.InputRequests)
		if unmet != "" {
			return unmetReply(unmet, result.raw), nil
		}
		delete(req.params, "inputResponses")
		delete(req.params, "requestState")
		if present(result.RequestState) {
			req.params["requestState"] = result.RequestState
		}
		if len(responses) > 0 {
			req.params["inputResponses"] = responses
		} else if err := c.sleep(ctx, time.Duration(round)*100*time.Millisecond); err != nil {
			return Reply{}, err // with nothing asked, the server is playing for time
		}
	}
}

// supply answers input requests, or names the method of one that it cannot.
func (c *Client) supply(ctx context.Context, requests map[string]inputRequest) (responses object, unmet string) {
	responses = object{}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		asked := requests[key]
		result, ok := c.fulfil(ctx, asked.Method, asked.Params)
		if !ok {
			return nil, cmp.Or(asked.Method, "an unnamed request")
		}
		responses[key] = result
	}
	return responses, ""
}

func unmetReply(method string, raw json.RawMessage) Reply {
	return Reply{IsError: true, Raw: raw, Text: "input_required: " + method}
}

// refusal turns an HTTP status that refuses a call into a reply. One that only
// says "not now", like every other error, stays a lack of an answer.
func refusal(err error) (Reply, error) {
	status, ok := errors.AsType[*StatusError](err)
	if !ok || errors.Is(err, ErrSessionExpired) || status.Status/100 != 4 ||
		status.Status == http.StatusTooManyRequests && !status.addressed || status.Status == http.StatusRequestTimeout {
		return Reply{}, err
	}
	if status.rpc == nil {
		return Reply{IsError: true, Status: status.Status, Text: status.Error()}, nil
	}
	reply := errorReply(status.rpc)
	if deniesAccess(status.Status) {
		reply.Status = status.Status
	}
	return reply, nil
}

func errorReply(raw json.RawMessage) Reply {
	failure := decodeError(raw)
	return Reply{IsError: true, Code: failure.Code, Text: failure.Message, Raw: raw}
}

func (c *Client) decodeResult(raw json.RawMessage) *callResult {
	result := &callResult{raw: raw}
	if err := json.Unmarshal(raw, result); err != nil {
		// The members that had the right type are decoded all the same.
		c.warn("the server sent a malformed tool result: %q", excerpt(raw, quoteLimit))
	}
	return result
}

func (c *Client) reply(result *callResult) Reply {
	var texts, plain []string
	for _, item := range result.Content {
		switch {
		case item.Type == "resource":
			texts = append(texts, item.resourceText())
		case item.Type == "resource_link":
			texts = append(texts, strings.TrimSpace(item.URI+" "+item.Name+" "+item.Description))
		case item.Type != "text":
		case item.Text == nil:
			c.warn("the server sent a text item with no text")
		default:
			texts, plain = append(texts, *item.Text), append(plain, *item.Text)
		}
	}
	reply := Reply{Text: strings.Join(texts, "\n"), Raw: result.raw}
	if present(result.Structured) {
		reply.Structured = result.Structured
	} else if own := []byte(strings.Join(plain, "\n")); len(plain) < len(texts) && json.Valid(own) {
		reply.Structured = own
	}
	if flag := string(result.IsError); present(result.IsError) && flag != "false" {
		reply.IsError = flag != `"false"` && flag != "0"
		if flag != "true" {
			c.warn("the server sent an isError that is not a boolean: %q", excerpt(result.IsError, quoteLimit))
		}
	}
	return reply
}
