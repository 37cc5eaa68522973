package host

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"slices"
	"sync"
)

// capture drains a pipe that a child writes to. A daemon may hold the pipe for ever, so the end of
// the child's output is not EOF but a token that we write once the child has exited.
type capture struct {
	child *os.File
	token []byte
	limit int
	// overflow is called when more than limit bytes come. If it is nil, only the first and the last are kept.
	overflow func()
	ended    chan struct{}

	mu   sync.Mutex
	data []byte
	// head is the start of the output, once data no longer has it.
	head []byte
}

func newCapture(limit int, overflow func()) (*capture, error) {
	ours, child, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{child: child, token: []byte(rand.Text()), limit: limit, overflow: overflow, ended: make(chan struct{})}
	go func() {
		defer ours.Close()
		chunk := make([]byte, 32<<10)
		for more := true; more; {
			n, err := ours.Read(chunk)
			more = c.add(chunk[:n]) && err == nil
		}
		close(c.ended)
		_, _ = io.Copy(io.Discard, ours)
	}()
	return c, nil
}

func (c *capture) add(chunk []byte) (more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := max(0, len(c.data)-len(c.token))
	c.data = append(c.data, chunk...)
	at, room := bytes.Index(c.data[from:], c.token), c.limit+len(c.token)
	if at >= 0 {
		c.data, room = c.data[:from+at], c.limit
	}
	if extra := len(c.data) - room; extra > 0 {
		if c.overflow != nil {
			c.overflow()
			return false
		}
		if c.head == nil {
			c.head = append(slices.Clone(c.data[:c.limit]), "…\n…"...)
		}
		c.data = c.data[:copy(c.data, c.data[extra:])]
	}
	return at < 0
}

// finish returns once all that was written so far has been read.
func (c *capture) finish() {
	// The child may have made its end non-blocking, so a full pipe fails the write.
	poll(systemLimit, func() bool {
		_, err := c.child.Write(c.token)
		return err == nil
	})
	c.child.Close()
	<-c.ended
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.head) + string(c.data)
}
