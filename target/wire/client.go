package wire

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Client is one connection to a server. It is safe for concurrent use.
type Client struct {
	opts       Options
	link       link
	modernMeta object // the _meta of every modern request

	life context.Context // ends, with an ErrClosed as its cause, when the connection does
	end  context.CancelCauseFunc

	lastCall   atomic.Int64
	lastID     atomic.Int64
	rootsGiven chan struct{}
	renewal    chan struct{} // held while an expired session is replaced
	closing    sync.Once

	mu            sync.Mutex
	info          Info
	pending       map[int64]*outgoing
	calls         map[*Call]context.Context
	questions     map[string]context.CancelCauseFunc // the server's open requests, by id
	cancellations map[chan struct{}]bool
	hints         map[string]toolHints

	warnMu sync.Mutex
	warned map[string]bool
}

// link carries messages to the server, and passes what comes back to Client.receive.
type link interface {
	send(ctx context.Context, out *outgoing) error
	close()
}

// outgoing is a message with what a transport must know to send it.
type outgoing struct {
	request
	id       int64 // 0 for a notification or a reply
	data     []byte
	started  atomic.Bool // some of it may have reached the server
	response chan response
}

type response struct {
	reply *message
	err   error
}

func (o *outgoing) settled() bool { return len(o.response) > 0 }

func (o *outgoing) settle(result response) {
	select {
	case o.response <- result:
	default:
	}
}

// connect makes a client, has attach give it its link, and goes through the opening exchange.
func connect(ctx context.Context, opts Options, transport Transport, attach func(*Client) error) (*Client, error) {
	if p := opts.Protocol; p != "" && p != Legacy && !slices.Contains(Revisions(), p) {
		return nil, fmt.Errorf("unknown protocol revision %q: use one of %s", p, strings.Join(Revisions(), ", "))
	}
	c := &Client{
		opts:          opts,
		info:          Info{Transport: transport},
		rootsGiven:    make(chan struct{}, 1),
		renewal:       make(chan struct{}, 1),
		pending:       map[int64]*outgoing{},
		calls:         map[*Call]context.Context{},
		questions:     map[string]context.CancelCauseFunc{},
		cancellations: map[chan struct{}]bool{},
		hints:         map[string]toolHints{},
		warned:        map[string]bool{},
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.modernMeta = object{
		metaPrefix + "protocolVersion":    Modern,
		metaPrefix + "clientCapabilities": c.capabilities(Modern),
		metaPrefix + "clientInfo":         c.identity(),
	}
	err := attach(c)
	if err == nil {
		err = c.open(ctx)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// Info reports what the opening exchange settled.
func (c *Client) Info() Info {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.info
}

// Close ends the connection and any HTTP session. Calls in flight return
// ErrClosed. The pipes of a stdio server stay open.
func (c *Client) Close() error {
	c.closing.Do(func() {
		c.awaitCancellations()
		c.end(ErrClosed)
		c.link.close()
	})
	return nil
}

// Err is nil while the connection lives, and then an ErrClosed that says why it ended.
func (c *Client) Err() error { return context.Cause(c.life) }

// warn reports a breach, once for each format.
func (c *Client) warn(format string, args ...any) {
	c.warnMu.Lock()
	defer c.warnMu.Unlock()
	if c.opts.Warn != nil && !c.warned[format] && c.life.Err() == nil {
		c.warned[format] = true
		c.opts.Warn(fmt.Sprintf(format, args...))
	}
}

// receive takes one frame from the server. related is the context of the
// request on whose stream it came, or nil.
func (c *Client) receive(related context.Context, frame []byte) { //nolint:revive // related is data, and may be nil
	frame = trimFrame(frame)
	if len(frame) == 0 {
		return
	}
	messages := decodeMessages(frame)
	if len(messages) == 0 {
		c.warn("the server sent text that is not a JSON-RPC message: %q", excerpt(frame, quoteLimit))
	}
	for _, m := range messages {
		c.dispatch(related, m)
	}
}

func (c *Client) dispatch(related context.Context, m *message) {
	if m.Method != "" {
		c.serve(related, m)
		return
	}
	id := m.answers()
	c.mu.Lock()
	out := c.pending[id]
	c.mu.Unlock()
	switch {
	case out != nil:
		out.settle(response{reply: m})
	case id < 1 || id > c.lastID.Load():
		// It may be a complaint about a notification, so no call is given it.
		c.warn("the server sent a reply that names no request: %q", excerpt(slices.Concat(m.Error, m.Result), quoteLimit))
	}
}

// failPending gives up on every open request, when a message was lost whose
// owner cannot be known.
func (c *Client) failPending(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, out := range c.pending {
		out.settle(response{err: err})
	}
}

// sleep waits for d, unless ctx or the connection ends first.
func (c *Client) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return c.Err()
	}
}

// enter keeps a value in one of the client's maps until leave is called.
func enter[K comparable, V any](c *Client, table map[K]V, key K, value V) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	table[key] = value
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(table, key)
	}
}
