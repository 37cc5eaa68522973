package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var errNotSSE = errors.New("no SSE endpoint")

// sseLink is the HTTP+SSE transport of 2024-11-05: messages are posted to an
// address that the server names, and every reply comes on one stream.
type sseLink struct {
	web
	postURL string
}

func connectSSE(ctx context.Context, endpoint Endpoint, opts Options) (*Client, error) {
	return connect(ctx, opts, SSE, func(c *Client) error {
		l := &sseLink{web: newWeb(c, endpoint)}
		c.link = l
		return l.subscribe(ctx)
	})
}

func (l *sseLink) subscribe(ctx context.Context) error {
	bound, _, detach := l.during(ctx) // the stream ends with the connection
	defer detach()
	resp, err := l.do(bound, http.MethodGet, l.endpoint.URL, http.Header{"Accept": {"text/event-stream"}}, nil)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotSSE, cmp.Or(ctx.Err(), err))
	}
	events := newEventReader(resp.Body, MaxMessageBytes)
	if err := l.findEndpoint(ctx, resp, events); err != nil {
		_ = resp.Body.Close()
		return err
	}
	go l.read(resp.Body, events)
	return nil
}

func (l *sseLink) findEndpoint(ctx context.Context, resp *http.Response, events *eventReader) error {
	switch {
	case deniesAccess(resp.StatusCode):
		return statusError(resp, 0)
	case resp.StatusCode != http.StatusOK || !isEventStream(resp):
		return fmt.Errorf("%w: %w", errNotSSE, statusError(resp, 0))
	}
	for {
		ev, err := events.next()
		if err != nil {
			return fmt.Errorf("%w: %w", errNotSSE, cmp.Or(ctx.Err(), err))
		}
		if ev.name != "endpoint" {
			continue
		}
		base := resp.Request.URL
		address, err := base.Parse(strings.TrimSpace(string(ev.data)))
		if err != nil {
			return fmt.Errorf("the server named an SSE endpoint that is not a URL: %w", err)
		}
		if !SameHost(base, address) {
			return fmt.Errorf("the server wants messages sent to another host, %s://%s: use that address if you trust it", address.Scheme, address.Host)
		}
		address.User = base.User
		l.postURL = address.String()
		return nil
	}
}

func (l *sseLink) read(body io.Closer, events *eventReader) {
	defer func() { _ = body.Close() }()
	for {
		ev, err := events.next()
		if err != nil {
			l.client.end(fmt.Errorf("%w: its event stream ended: %w", ErrClosed, err))
			return
		}
		if ev.isMessage() {
			l.client.receive(nil, ev.data) //nolint:staticcheck // no request is related
		}
	}
}

func (l *sseLink) send(ctx context.Context, out *outgoing) error {
	bound, cancel, detach := l.during(ctx)
	defer cancel()
	defer detach()
	resp, err := l.do(bound, http.MethodPost, l.postURL, http.Header{}, out)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 == 2 {
		_, _ = readBody(resp)
		return nil
	}
	failure := statusError(resp, out.id)
	if forgotSession(failure) {
		l.client.end(fmt.Errorf("%w: %w: %w", ErrClosed, ErrSessionExpired, failure))
		return l.client.Err()
	}
	return rejected(failure, out)
}

func (l *sseLink) close() { l.http.CloseIdleConnections() }
