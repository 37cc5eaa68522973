package observe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
)

// Sink is a loopback server that stands in for whatever the target sends to. Its value is the requests
// that it got, GET and HEAD aside, each as {method, path, query, body}. Headers hold credentials, and are not kept.
type Sink struct {
	// Name is as in Tools. Set it before Configure.
	Name string

	url    string
	server *http.Server

	mu       sync.Mutex
	replies  []spec.SinkReply
	ignored  *filter
	requests []any
	spent    budget
	overflow error
}

// StartSink starts a sink that answers 200 with {}.
func StartSink() (*Sink, error) {
	port, err := host.FreePort()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", host.Loopback(port))
	if err != nil {
		return nil, fmt.Errorf("start a sink: %w", err)
	}
	s := &Sink{url: "http://" + listener.Addr().String(), ignored: &filter{}, requests: []any{}}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), ErrorLog: log.New(io.Discard, "", 0), DisableGeneralOptionsHandler: true}
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// URL is where the sink listens, with no slash at the end.
func (s *Sink) URL() string { return s.url }

// Configure sets the canned replies, and what to ignore.
func (s *Sink) Configure(o spec.Observer) error {
	ignored, err := newFilter(o.Ignore, s.Name)
	if err != nil {
		return err
	}
	var replies []spec.SinkReply
	if o.Sink != nil {
		replies = o.Sink.Replies
	}
	for _, reply := range replies {
		if !doublestar.ValidatePattern(string(reply.Path)) {
			return fmt.Errorf("a reply's path, %q, is not a glob", reply.Path)
		}
		if reply.Status != 0 && (reply.Status < 200 || reply.Status > 599) {
			return fmt.Errorf("a reply's status is from 200 to 599, not %d", reply.Status)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies, s.ignored = replies, ignored
	return nil
}

// Read returns the requests so far, in the order they came.
func (s *Sink) Read(context.Context) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overflow != nil {
		return nil, s.overflow
	}
	return s.ignored.apply(slices.Clip(s.requests)), nil
}

// Close stops the server.
func (s *Sink) Close() error { return s.server.Close() }

func (s *Sink) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		s.record(r)
	}
	reply := s.replyTo(r)
	body := []byte(reply.Text)
	if reply.Text == "" {
		w.Header().Set("Content-Type", "application/json")
		body = conf.ToJSON(cmp.Or(reply.JSON, &conf.Data{Value: map[string]any{}}).Value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = w.Write(body)
}

// record keeps a request even if its body breaks off: the target did try to send it.
func (s *Sink) record(r *http.Request) {
	var head bytes.Buffer
	sum := sha256.New()
	_, _ = head.ReadFrom(io.TeeReader(io.LimitReader(r.Body, MaxText+1), sum))
	_, _ = io.Copy(sum, r.Body)
	request := map[string]any{"method": r.Method, "path": r.URL.Path, "query": r.URL.RawQuery, "body": hashText(sum.Sum(nil))}
	if isText(head.Bytes()) {
		request["body"] = parsed(head.String())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overflow = s.spent.spend(1, MaxRows, "requests", head.Len()+len(r.RequestURI)); s.overflow == nil {
		s.requests = append(s.requests, request)
	}
}

func (s *Sink) replyTo(r *http.Request) spec.SinkReply {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reply := range s.replies {
		glob := strings.TrimPrefix(cmp.Or(string(reply.Path), "**"), "/")
		if strings.EqualFold(cmp.Or(reply.Method, r.Method), r.Method) && doublestar.MatchUnvalidated(glob, strings.TrimPrefix(r.URL.Path, "/")) {
			return reply
		}
	}
	return spec.SinkReply{}
}
