package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
)

// Endpoint is a server behind a URL.
type Endpoint struct {
	URL    string
	Header http.Header
	// Token, if set, gives the bearer token for each request.
	Token func(context.Context) (string, error)
	// Transport is HTTP or SSE. Empty detects it.
	Transport Transport
}

// ConnectHTTP opens a connection to a URL. ctx bounds only the opening exchange.
// A server that turns the client away gives a [*StatusError].
func ConnectHTTP(ctx context.Context, endpoint Endpoint, opts Options) (*Client, error) {
	if _, err := ParseURL(endpoint.URL); err != nil {
		return nil, err
	}
	switch endpoint.Transport {
	case SSE:
		return connectSSE(ctx, endpoint, opts)
	case HTTP, "":
	default:
		return nil, fmt.Errorf("unknown transport %q: use %s or %s", endpoint.Transport, HTTP, SSE)
	}
	c, err := connectStreamable(ctx, endpoint, opts)
	if endpoint.Transport == "" && suggestsSSE(err) {
		older, sseErr := connectSSE(ctx, endpoint, opts)
		if !errors.Is(sseErr, errNotSSE) {
			return older, sseErr
		}
	}
	return c, err
}

// ParseURL checks a server's URL. Its error does not repeat the URL, which may hold a password.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's URL must be a valid address that starts with http:// or https://")
	}
	return u, nil
}

func suggestsSSE(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Status/100 == 4 && !deniesAccess(status.Status) && status.Status != http.StatusTooManyRequests
	}
	return errors.Is(err, errSpeaksSSE)
}

// web is what the two HTTP transports share.
type web struct {
	client   *Client
	endpoint Endpoint
	http     *http.Client
}

func newWeb(c *Client, endpoint Endpoint) web {
	client := NewHTTPClient()
	client.CheckRedirect = keepMethod
	return web{client: c, endpoint: endpoint, http: client}
}

// do sends a request with the endpoint's credentials. out is nil when there is no body.
func (w web) do(ctx context.Context, method, address string, header http.Header, out *outgoing) (*http.Response, error) {
	var body io.Reader
	if out != nil {
		body = bytes.NewReader(out.data)
		header.Set("Content-Type", "application/json")
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { out.started.Store(true) },
			WroteRequest: func(info httptrace.WroteRequestInfo) {
				if info.Err == nil && out.sent != nil {
					out.sent()
				}
			},
		})
	}
	req, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	if out != nil && out.sent != nil {
		// net/http holds a body that it knows to be in memory in its buffer
		// until after WroteRequest. This one is on the wire by then.
		req.Body = io.NopCloser(struct{ io.Reader }{body})
	}
	req.Header.Set("User-Agent", "guardproof/"+w.client.identity().Version)
	for _, headers := range []http.Header{w.endpoint.Header, header} {
		for name, values := range headers {
			req.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	AsWritten(req)
	if w.endpoint.Token != nil {
		token, err := w.endpoint.Token(ctx)
		if err != nil {
			return nil, fmt.Errorf("getting a token: %w", err)
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := w.http.Do(req)
	if err == nil && out != nil && out.sent != nil {
		out.sent() // the response can overtake WroteRequest
	}
	return resp, err
}

// during gives a context for an HTTP request that ends with the connection,
// and with ctx until detach is called.
func (w web) during(ctx context.Context) (_ context.Context, cancel context.CancelFunc, detach func() bool) {
	bound, cancel := context.WithCancel(w.client.life)
	return bound, cancel, context.AfterFunc(ctx, cancel)
}

func isEventStream(resp *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return kind == "text/event-stream"
}

func readBody(resp *http.Response) ([]byte, error) {
	if resp.ContentLength > MaxMessageBytes {
		return nil, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxMessageBytes+1))
	if len(body) > MaxMessageBytes {
		return nil, ErrTooLarge
	}
	return trimFrame(body), err
}

// statusError reads a response that is not a success. id is the request's, or 0.
func statusError(resp *http.Response, id int64) *StatusError {
	body, _ := readBody(resp)
	failure := &StatusError{Status: resp.StatusCode, Text: excerpt(body, 4000), Header: resp.Header}
	for _, m := range decodeMessages(body) {
		if m.failed() {
			failure.rpc, failure.Text = m.Error, decodeError(m.Error).Message
			failure.addressed = id != 0 && m.answers() == id
		}
	}
	return failure
}

// rejected deals with a POST that did not succeed. A JSON-RPC error that names
// the request is its reply, unless the status has more to say.
func rejected(failure *StatusError, out *outgoing) error {
	if failure.addressed && !deniesAccess(failure.Status) && failure.Status != http.StatusTooManyRequests {
		out.settle(response{reply: &message{Error: failure.rpc}})
		return nil
	}
	return failure
}
