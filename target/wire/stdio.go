package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"
)

// ConnectStdio opens a connection over a server's pipes. ctx bounds only the
// opening exchange. The pipes are never closed, and fromServer is drained until
// its owner closes it. See [ErrExitedOnDiscovery] for an error worth a second try.
func ConnectStdio(ctx context.Context, fromServer io.Reader, toServer io.Writer, opts Options) (*Client, error) {
	return connect(ctx, opts, Stdio, func(c *Client) error {
		pipes := &stdioLink{client: c, writes: make(chan write), seed: maphash.MakeSeed()}
		c.link = pipes
		go pipes.read(fromServer)
		go pipes.write(toServer)
		return nil
	})
}

type stdioLink struct {
	client *Client
	writes chan write

	seed    maphash.Seed
	written sync.Map // the hash of each line sent
}

type write struct {
	data []byte
	done chan error
}

func (l *stdioLink) read(fromServer io.Reader) {
	c := l.client
	lines := lineReader{in: bufio.NewReaderSize(fromServer, 64<<10), limit: MaxMessageBytes, endings: "\n"}
	skipping := false // the rest of a line that was too long
	for {
		line, err := lines.next()
		if errors.Is(err, ErrTooLarge) {
			c.failPending(err)
			skipping = true
			continue
		}
		// A server that logs its input would otherwise seem to send our call as
		// its own request, and then our "method not found" as its refusal.
		if _, echoed := l.written.Load(l.hash(line)); echoed {
			c.warn("the server copies its input to its output")
		} else if !skipping {
			c.receive(nil, line) //nolint:staticcheck // no request is related
		}
		skipping = false
		if err != nil {
			c.end(fmt.Errorf("%w: its output ended", ErrClosed))
			return
		}
	}
}

func (l *stdioLink) hash(line []byte) uint64 { return maphash.Bytes(l.seed, trimFrame(line)) }

// write runs apart from the callers, because a write to a server that has
// stopped reading cannot be interrupted, and half a line must not be abandoned.
func (l *stdioLink) write(toServer io.Writer) {
	const remembered = 1 << 16 // a gateway keeps one connection for months
	for lines := 0; ; lines++ {
		select {
		case w := <-l.writes:
			if lines%remembered == 0 {
				l.written.Clear()
			}
			l.written.Store(l.hash(w.data), nil)
			_, err := toServer.Write(w.data)
			w.done <- err
		case <-l.client.life.Done():
			return
		}
	}
}

func (l *stdioLink) send(ctx context.Context, out *outgoing) error {
	w := write{data: out.data, done: make(chan error, 1)}
	for queue := l.writes; ; queue = nil {
		select {
		case queue <- w:
			out.started.Store(true)
		case err := <-w.done:
			if err != nil {
				return fmt.Errorf("%w: %w", ErrClosed, err)
			}
			if out.sent != nil {
				out.sent()
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-l.client.life.Done():
			return l.client.Err()
		}
	}
}

func (l *stdioLink) close() {}
