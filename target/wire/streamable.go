package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"

	// maxIdleResumes bounds reconnections in a row that fail.
	maxIdleResumes = 3
	// minResumeDelay keeps "retry: 0" from becoming a busy loop.
	minResumeDelay = 10 * time.Millisecond
)

var errSpeaksSSE = errors.New("the server speaks the older SSE transport")

// httpLink is Streamable HTTP.
type httpLink struct {
	web

	expired atomic.Bool

	mu            sync.Mutex
	session       string
	stopListening context.CancelFunc
}

func connectStreamable(ctx context.Context, endpoint Endpoint, opts Options) (*Client, error) {
	return connect(ctx, opts, HTTP, func(c *Client) error {
		c.link = &httpLink{web: newWeb(c, endpoint), stopListening: func() {}}
		return nil
	})
}

func (l *httpLink) header(revision, accept string) http.Header {
	header := http.Header{"Accept": {accept}}
	if revision != "" {
		header.Set(revisionHeader, revision)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != "" && revision != Modern {
		header.Set(sessionHeader, l.session)
	}
	return header
}

func (l *httpLink) postHeader(out *outgoing) http.Header {
	header := l.header(out.revision, "application/json, text/event-stream")
	if out.method == "initialize" {
		header.Del(sessionHeader)
		header.Del(revisionHeader) // none is agreed yet, and servers refuse one that they do not know
	}
	if out.revision == Modern && out.method != "" {
		header.Set("Mcp-Method", out.method)
		if out.name != "" {
			header.Set("Mcp-Name", headerText(out.name))
		}
		for name, value := range out.mirrored {
			header.Set(name, value)
		}
	}
	return header
}

func (l *httpLink) send(ctx context.Context, out *outgoing) error {
	header := l.postHeader(out)
	bound, cancel, detach := l.during(ctx)
	defer detach()
	resp, err := l.do(bound, http.MethodPost, l.endpoint.URL, header, out)
	if err != nil {
		cancel()
		return err
	}
	defer release(resp, cancel, out)

	if resp.StatusCode/100 != 2 {
		failure := statusError(resp, out.id)
		if session := header.Get(sessionHeader); session != "" && forgotSession(failure) {
			l.mu.Lock()
			l.expired.CompareAndSwap(false, l.session == session)
			l.mu.Unlock()
			return fmt.Errorf("%w: %w", ErrSessionExpired, failure)
		}
		return rejected(failure, out)
	}
	if out.method == "initialize" {
		l.mu.Lock()
		l.session = resp.Header.Get(sessionHeader)
		l.mu.Unlock()
	}
	switch {
	case out.id == 0:
		return nil
	case isEventStream(resp):
		return l.readStream(ctx, bound, resp, out)
	}
	return l.readJSON(ctx, resp, out)
}

// release frees a response. A stream that has given its reply gets a moment to
// end, so that its connection can be used again.
func release(resp *http.Response, cancel context.CancelFunc, out *outgoing) {
	if !out.settled() || !isEventStream(resp) {
		_ = resp.Body.Close()
		cancel()
		return
	}
	go func() {
		defer cancel()
		defer time.AfterFunc(250*time.Millisecond, cancel).Stop()
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
	}()
}

// forgotSession recognises the 404 of the specification, and the 400 that many
// servers send in its place. Neither is the tool's answer.
func forgotSession(failure *StatusError) bool {
	mentioned := strings.Contains(strings.ToLower(failure.Text), "session")
	switch failure.Status {
	case http.StatusNotFound:
		return mentioned || !failure.addressed
	case http.StatusBadRequest:
		return mentioned && (!failure.addressed || strings.Contains(strings.ToLower(failure.Text), "session id"))
	}
	return false
}

func (l *httpLink) readJSON(ctx context.Context, resp *http.Response, out *outgoing) error {
	body, err := readBody(resp)
	if err != nil {
		return err
	}
	for _, m := range decodeMessages(body) {
		if m.failed() && !present(m.ID) {
			out.settle(response{reply: m}) // on this response it can belong to no other request
		} else {
			l.client.dispatch(ctx, m)
		}
	}
	switch {
	case out.settled():
		return nil
	case resp.StatusCode == http.StatusAccepted && !out.opening && out.revision != Modern:
		l.client.warn("the server accepted a request without answering it on the same response")
		return nil // the answer may yet come on the stream that listen opened
	}
	return fmt.Errorf("%s came with no JSON-RPC reply: %q", statusLine(resp.StatusCode), excerpt(body, quoteLimit))
}

// readStream reads until the reply comes. A cut stream is resumed where the
// revision allows, which never sends the request again.
func (l *httpLink) readStream(ctx, bound context.Context, resp *http.Response, out *outgoing) error {
	events := newEventReader(resp.Body, MaxMessageBytes)
	err := l.pump(ctx, events, out.settled)
	for failures := 0; err != nil; {
		if errors.Is(err, ErrTooLarge) || errors.Is(err, errSpeaksSSE) {
			return err
		}
		if events.lastID == "" || out.revision == Modern || failures == maxIdleResumes {
			return fmt.Errorf("the server's stream ended before its reply: %w", err)
		}
		if err := l.client.sleep(bound, max(events.retry, minResumeDelay)); err != nil || out.settled() {
			return err
		}
		var resumed *http.Response
		resumed, err = l.get(bound, out.revision, events.lastID)
		if err != nil {
			failures++
			continue
		}
		failures = 0
		events.continueWith(resumed.Body)
		err = l.pump(ctx, events, out.settled)
		_ = resumed.Body.Close()
	}
	return nil
}

func (l *httpLink) pump(related context.Context, events *eventReader, enough func() bool) error {
	for !enough() {
		ev, err := events.next()
		switch {
		case err != nil:
			return err
		case ev.name == "endpoint":
			return errSpeaksSSE
		case ev.isMessage():
			l.client.receive(related, ev.data)
		}
	}
	return nil
}

// get opens an event stream: the server's own, or the rest of one that was cut.
func (l *httpLink) get(ctx context.Context, revision, lastID string) (*http.Response, error) {
	header := l.header(revision, "text/event-stream")
	if lastID != "" {
		header.Set("Last-Event-ID", lastID)
	}
	resp, err := l.do(ctx, http.MethodGet, l.endpoint.URL, header, nil)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK || !isEventStream(resp) {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("GET gave %s and no event stream", statusLine(resp.StatusCode))
	}
	return resp, nil
}

// listen opens the stream on which a legacy server sends requests of its own.
// It waits only briefly, since some servers send no headers before an event.
func (l *httpLink) listen(ctx context.Context) {
	listening, stop := context.WithCancel(l.client.life)
	l.mu.Lock()
	l.stopListening()
	l.stopListening = stop
	l.mu.Unlock()

	tried := make(chan struct{})
	go func() {
		revision := l.client.Info().Protocol
		resp, err := l.get(listening, revision, "")
		close(tried)
		for events := newEventReader(nil, MaxMessageBytes); err == nil; {
			events.continueWith(resp.Body)
			err = l.pump(nil, events, func() bool { return false }) //nolint:staticcheck // no request is related
			_ = resp.Body.Close()
			if errors.Is(err, errSpeaksSSE) || errors.Is(err, ErrTooLarge) ||
				l.client.sleep(listening, max(events.retry, minResumeDelay)) != nil {
				return
			}
			resp, err = l.get(listening, revision, events.lastID)
		}
	}()
	select {
	case <-tried:
	case <-time.After(500 * time.Millisecond):
	case <-ctx.Done():
	}
}

// renewSession replaces a session that an earlier request found expired.
func (c *Client) renewSession(ctx context.Context) error {
	l, ok := c.link.(*httpLink)
	if !ok || !l.expired.Load() {
		return nil
	}
	select {
	case c.renewal <- struct{}{}:
		defer func() { <-c.renewal }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !l.expired.Load() {
		return nil
	}
	if err := c.handshake(ctx, c.Info().Protocol); err != nil {
		return fmt.Errorf("%w, and a new one could not be opened: %w", ErrSessionExpired, err)
	}
	l.expired.Store(false)
	return nil
}

func (l *httpLink) close() {
	defer l.http.CloseIdleConnections()
	revision := l.client.Info().Protocol
	if revision == Modern {
		revision = newestLegacy // detection may have opened a session on the way
	}
	header := l.header(revision, "application/json, text/event-stream")
	if header.Get(sessionHeader) == "" || l.expired.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cancelLimit)
	defer cancel()
	if resp, err := l.do(ctx, http.MethodDelete, l.endpoint.URL, header, nil); err == nil {
		_ = resp.Body.Close()
	}
}
