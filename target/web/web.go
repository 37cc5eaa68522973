// Package web sends the HTTP requests that a suite writes, in steps and in observers. It may change.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

// MaxReply is the size limit of one reply.
const MaxReply = 64 << 20

// Request is an HTTP request.
type Request struct {
	conf.Meta
	URL     conf.Text            `conf:"url,required,short" doc:"Where to send it."`
	Method  string               `conf:"method" doc:"Default GET, or POST with a body."`
	Headers map[string]conf.Text `conf:"headers" doc:"${token} is the mode's OAuth token."`
	JSON    *conf.Data           `conf:"json" doc:"A body to send as JSON."`
	Body    conf.Text            `conf:"body" doc:"A body to send as it is."`
}

// Validate allows one body.
func (r *Request) Validate(d *conf.Decoder) {
	r.OnlyWith(d, r.JSON == nil, "a request with no json", "body")
}

// Verb is the request's method.
func (r *Request) Verb() string {
	if r.JSON != nil || r.Body != "" {
		return strings.ToUpper(cmp.Or(r.Method, http.MethodPost))
	}
	return strings.ToUpper(cmp.Or(r.Method, http.MethodGet))
}

// Reads reports whether the request is a GET or a HEAD.
func (r *Request) Reads() bool { return r.Verb() == http.MethodGet || r.Verb() == http.MethodHead }

// Send makes a request. A status from 400 is a reply with IsError, not an error.
// Only a GET or a HEAD is ever sent again, after a 429.
func Send(ctx context.Context, client *http.Client, r Request) (reports.Reply, error) {
	do := send
	if r.Reads() {
		do = Read
	}
	reply, _, err := do(ctx, client, r)
	return reply, err
}

// Read sends a request that may be repeated. It waits out a rate limit, as far as ctx allows.
func Read(ctx context.Context, client *http.Client, r Request) (reports.Reply, *http.Response, error) {
	for try := 0; ; try++ {
		reply, response, err := send(ctx, client, r)
		if reply.Code != http.StatusTooManyRequests || try == wire.MaxRetries {
			return reply, response, err
		}
		delay := wire.RetryDelay(response.Header.Get("Retry-After"), try)
		if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) < delay {
			return reply, response, nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return reports.Reply{}, nil, context.Cause(ctx)
		}
	}
}

func send(ctx context.Context, client *http.Client, r Request) (reports.Reply, *http.Response, error) {
	body := string(r.Body)
	if r.JSON != nil {
		body = string(conf.ToJSON(r.JSON.Value))
	}
	request, err := http.NewRequestWithContext(ctx, r.Verb(), string(r.URL), strings.NewReader(body))
	if err != nil {
		return reports.Reply{}, nil, err
	}
	if r.JSON != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Headers {
		request.Header.Set(name, string(value))
	}
	wire.AsWritten(request)
	response, err := client.Do(request)
	if err != nil {
		return reports.Reply{}, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	if err != nil {
		return reports.Reply{}, nil, fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	if len(text) > MaxReply {
		return reports.Reply{}, nil, fmt.Errorf("the reply from %s is larger than the limit of %d MiB", request.URL.Redacted(), MaxReply>>20)
	}
	reply := reports.Reply{Text: string(text), Code: response.StatusCode, IsError: response.StatusCode >= http.StatusBadRequest}
	if json.Valid(text) {
		reply.JSON = text
	}
	return reply, response, nil
}
