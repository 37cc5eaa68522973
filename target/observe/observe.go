// Package observe reads the state of a world without changing it, and says how two states differ.
// The values that it returns share their unchanged parts, so callers must not modify them. It may change.
package observe

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// Limits on what one observer reads. Past one, the read is an error.
const (
	// MaxFiles counts files and folders.
	MaxFiles = 200_000
	// MaxRows counts rows, the items of all pages, or the requests to a sink.
	MaxRows = 2_000_000
	// MaxBytes counts the text of files, cells, pages or requests.
	MaxBytes = 512 << 20
	MaxPages = 1000
	// MaxReply is the size of one HTTP reply.
	MaxReply = host.MaxOutput
	// MaxDatabase is the size of a SQLite database on disk.
	MaxDatabase = 2 << 30
)

// MaxText is the size past which a file or a request's body stands as its hash.
const MaxText = 1 << 20

// State has a value for each observer's name.
type State = map[string]any

// Tools is what observers need of their world.
type Tools struct {
	Scratch *host.Scratch
	HTTP    *http.Client
	Call    func(ctx context.Context, mode, tool string, args json.RawMessage) (reports.Reply, error)
	// Name is the observer's name. With it, a path to ignore may start from the state, as a change's path does.
	Name string
	// Env is the environment of a run observer's program.
	Env map[string]string
}

// Reader reads one observer's value. It is safe for concurrent use.
type Reader interface {
	Read(context.Context) (any, error)
	Close() error
}

type readFunc = func(context.Context) (any, error)

// New makes the reader for an expanded observer of any kind but sink. It reads nothing yet.
func New(o spec.Observer, t Tools) (Reader, error) {
	if o.Kind() == "dir" {
		folder, err := newFolder(o, t.Scratch)
		if err != nil {
			return nil, err
		}
		return &reader{read: folder.read}, nil
	}
	ignored, err := newFilter(o.Ignore, t.Name)
	if err != nil {
		return nil, err
	}
	var read readFunc
	switch o.Kind() {
	case "sql":
		read, err = sqlReader(o, t.Scratch, ignored)
	case "run":
		read = runReader(o, t)
	case "http":
		read = httpReader(o, t.HTTP)
	case "call":
		read, err = callReader(o, t)
	default:
		err = errors.New("a sink is made by StartSink")
	}
	if err != nil {
		return nil, err
	}
	return &reader{read: func(ctx context.Context) (any, error) {
		value, err := read(ctx)
		if err != nil {
			return nil, err
		}
		return ignored.apply(value), nil
	}}, nil
}

// reader takes one read at a time, since each builds on the last. Nothing stays open between them.
type reader struct {
	mu   sync.Mutex
	read readFunc
}

func (r *reader) Read(ctx context.Context) (any, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return r.read(ctx)
}

func (r *reader) Close() error { return nil }

func runReader(o spec.Observer, t Tools) readFunc {
	// A fault is meant for the server, and must not blind an observer that runs the same program.
	env := map[string]string{host.Unstubbed: "1"}
	maps.Copy(env, t.Env)
	return func(ctx context.Context) (any, error) {
		out, err := t.Scratch.Run(ctx, host.Command{Argv: conf.Strings(o.Run), Env: env})
		if err != nil {
			return nil, err
		}
		if out.Code != 0 {
			return nil, failure(fmt.Sprintf("%s exited with status %d", o.Run[0], out.Code), out.Stdout+out.Stderr)
		}
		return parsed(out.Stdout), nil
	}
}

func failure(what, output string) error {
	if tail := host.Tail(output); tail != "" {
		what += ": " + tail
	}
	return errors.New(what)
}

// parsed is the text's value if it is JSON, and else the text.
func parsed(text string) any {
	// Decoding would turn every invalid byte into the same character.
	if utf8.ValidString(text) {
		if value, ok := conf.FromJSON([]byte(strings.TrimPrefix(text, "\uFEFF"))); ok {
			return value
		}
	}
	return text
}

func isText(data []byte) bool {
	return len(data) <= MaxText && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}

func hashText(sum []byte) string { return fmt.Sprintf("sha256:%x", sum) }

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hashText(sum[:])
}

// budget counts what one read has taken in.
type budget struct{ items, bytes int }

func (b *budget) spend(items, limit int, what string, size int) error {
	b.items, b.bytes = b.items+items, b.bytes+size
	switch {
	case b.items > limit:
		return fmt.Errorf("more than the limit of %d %s: observe less, or use ignore", limit, what)
	case b.bytes > MaxBytes:
		return fmt.Errorf("more than the limit of %d MiB of %s: observe less, or use ignore", MaxBytes>>20, what)
	}
	return nil
}
