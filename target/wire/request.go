package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	metaPrefix   = "io.modelcontextprotocol/"
	cancelLimit  = 2 * time.Second
	cancelLinger = 250 * time.Millisecond
)

// request is a request before it has an id.
type request struct {
	method       string
	params, meta object
	revision     string            // empty means the connection's
	name         string            // the tool or task, which modern HTTP mirrors in a header
	mirrored     map[string]string // arguments that it mirrors too
	harmless     bool              // it may be sent again
	sent         func()
	opening      bool // part of the opening exchange, which is never cancelled
}

// ask sends a request and waits for its reply. Only a harmless request is ever
// sent twice.
func (c *Client) ask(ctx context.Context, req request) (*message, error) {
	renewed := false
	for try := 0; ; try++ {
		if !req.opening {
			if err := c.renewSession(ctx); err != nil {
				return nil, err
			}
		}
		reply, err := c.askOnce(ctx, req)
		if err == nil || !req.harmless {
			return reply, err
		}
		if errors.Is(err, ErrSessionExpired) && !renewed && !req.opening {
			renewed = true
			continue
		}
		status, ok := errors.AsType[*StatusError](err)
		if !ok || status.Status != http.StatusTooManyRequests || try >= MaxRetries {
			return nil, err
		}
		delay := RetryDelay(status.Header.Get("Retry-After"), try)
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < delay {
			return nil, fmt.Errorf("%w; the wait of %s is longer than the time-out allows", err, delay.Round(time.Millisecond))
		}
		if err := c.sleep(ctx, delay); err != nil {
			return nil, err
		}
	}
}

// RetryDelay is how long to wait after a 429, given its Retry-After header and the retries so far.
func RetryDelay(retryAfter string, try int) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(retryAfter); err == nil {
		return time.Until(when)
	}
	return 250 * time.Millisecond << try
}

type turnTaken struct{}

// TurnTaken returns a context whose first request is not paced, since the caller has waited on the limiter itself.
func TurnTaken(ctx context.Context) context.Context {
	return context.WithValue(ctx, turnTaken{}, new(atomic.Bool))
}

func (c *Client) askOnce(ctx context.Context, req request) (*message, error) {
	if err := cmp.Or(ctx.Err(), c.Err()); err != nil {
		return nil, err
	}
	if used, taken := ctx.Value(turnTaken{}).(*atomic.Bool); c.opts.Limiter != nil && (!taken || used.Swap(true)) {
		turn := c.opts.Limiter.Reserve()
		if err := c.sleep(ctx, turn.Delay()); err != nil {
			turn.Cancel()
			return nil, err
		}
	}
	out, err := c.prepare(req, c.lastID.Add(1))
	if err != nil {
		return nil, err
	}
	defer enter(c, c.pending, out.id, out)()

	err = c.link.send(ctx, out)
	if err == nil {
		select {
		case got := <-out.response:
			return got.reply, got.err
		case <-ctx.Done():
		case <-c.life.Done():
		}
	}
	if out.settled() { // a server may answer and exit in one breath
		got := <-out.response
		return got.reply, got.err
	}
	if ctx.Err() != nil && out.started.Load() && !req.opening {
		c.cancelRequest(out)
	}
	return nil, cmp.Or(ctx.Err(), c.Err(), err)
}

// prepare encodes a request, or a notification when id is 0.
func (c *Client) prepare(req request, id int64) (*outgoing, error) {
	out := &outgoing{request: req, id: id, response: make(chan response, 1)}
	if out.revision == "" {
		out.revision = c.Info().Protocol
	}
	params, meta := object{}, object{}
	maps.Copy(params, req.params)
	maps.Copy(meta, req.meta)
	if out.revision == Modern && id != 0 {
		maps.Copy(meta, c.modernMeta)
	}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	var err error
	out.data, err = encode(struct {
		JSONRPC string `json:"jsonrpc"`
		ID      int64  `json:"id,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{"2.0", id, req.method, params})
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", req.method, err)
	}
	return out, nil
}

func (c *Client) notify(ctx context.Context, method string, params object) error {
	out, err := c.prepare(request{method: method, params: params}, 0)
	if err != nil {
		return err
	}
	return c.link.send(ctx, out)
}

func (c *Client) cancelRequest(out *outgoing) {
	if out.revision == Modern && c.Info().Transport == HTTP {
		return // closing the response was the cancellation
	}
	c.sendCancellation(func(ctx context.Context) {
		_ = c.notify(ctx, "notifications/cancelled", object{"requestId": out.id, "reason": "the client stopped waiting"})
	})
}

// sendCancellation sends a cancellation for a caller whose context has ended. The
// caller lingers so that it precedes the next call, but not for a stuck server.
func (c *Client) sendCancellation(send func(context.Context)) {
	done := make(chan struct{})
	leave := enter(c, c.cancellations, done, true)
	go func() {
		ctx, cancel := context.WithTimeout(c.life, cancelLimit)
		defer cancel()
		send(ctx)
		leave()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(cancelLinger):
	}
}

func (c *Client) awaitCancellations() {
	c.mu.Lock()
	open := slices.Collect(maps.Keys(c.cancellations))
	c.mu.Unlock()
	for _, done := range open {
		<-done
	}
}
