package observe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/host"
)

// Reads, after a sink's name, is the key of the requests that only read.
const Reads = ":reads"

// SinkKeys is an observer that stands in for whatever the target sends to. Its value is the requests
// that may write, each as {method, path, query, headers, body}. The rest are under Reads.
type SinkKeys struct {
	Sink *Sink `conf:"sink" doc:"A loopback server at ${sink.NAME} that records what is sent to it."`
}

// Sink says how a sink answers.
type Sink struct {
	Replies []SinkReply `conf:"replies" doc:"Canned replies; the first that fits is given. Default 200 with {}."`
}

// DecodeConf also reads a bare `sink:` or `sink: true`.
func (s *Sink) DecodeConf(d *conf.Decoder, n conf.Node) {
	if !n.IsMap() && !n.IsNull() && n.Scalar() != true {
		d.Fail(n.Pos(), "a sink is {} or a mapping with replies", "")
	}
	d.DecodeEntries(n.Pos(), n.Entries(), s)
}

// SinkReply is a canned reply.
type SinkReply struct {
	Method string     `conf:"method" doc:"Default: any."`
	Path   conf.Text  `conf:"path" doc:"A glob. Default: any."`
	Status int        `conf:"status" doc:"Default 200."`
	JSON   *conf.Data `conf:"json"`
	Text   conf.Text  `conf:"text"`
	Fail   string     `conf:"fail" enum:"timeout|reset" doc:"Takes the request, and then never answers, or resets the connection."`
	Times  int        `conf:"times" doc:"How many requests get this reply. Default: all."`
}

func (SinkKeys) source() Source { return Source{Listens: true, Sibling: Reads} }

func (SinkKeys) layout(_ Observer, _ Tools, key string, _ State) layout {
	names := []string{"body", "headers", "method", "path", "query"}
	if strings.HasPrefix(key, StandIn) {
		names = append(names, "host")
	}
	headers := layout{what: "header", memberOf: func(name string) (inner layout) {
		if name != strings.ToLower(name) || slices.Contains(framing, name) {
			inner.hidden = fmt.Sprintf("a sink keeps headers under lower-case names, and leaves out %s", strings.Join(framing, ", "))
		}
		return inner
	}}
	return listOf(layout{what: "field", names: names, closed: true, optional: "headers",
		memberOf: func(name string) layout { return map[string]layout{"headers": headers}[name] }})
}

// Outage makes the next requests that may write fail, at whichever of a world's sinks they arrive.
type Outage struct {
	mu    sync.Mutex
	reply SinkReply
	paths *regexp.Regexp
	// Steady has the sinks skip the suite's own failures that pass.
	Steady atomic.Bool
}

// Set takes "timeout", "reset" or a status such as "504", for the next request to one of the paths.
func (o *Outage) Set(manner string, paths *regexp.Regexp) {
	reply := SinkReply{Fail: manner, Times: 1}
	if status, err := strconv.Atoi(manner); err == nil {
		reply = SinkReply{Status: status, Times: 1}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reply, o.paths = reply, paths
}

func (o *Outage) take(path string) (SinkReply, bool) {
	if o == nil {
		return SinkReply{}, false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reply.Times <= 0 || !o.paths.MatchString(path) {
		return SinkReply{}, false
	}
	o.reply.Times--
	return o.reply, true
}

type sinkServer struct {
	replies []SinkReply
	outage  *Outage
	anyHost bool

	mu            sync.Mutex
	given         map[int]int // by index in replies
	writes, reads []any
	spent         content.Budget
	overflow      error
}

func (k SinkKeys) open(_ Observer, t Tools) (readFunc, error) {
	s := &sinkServer{replies: cmp.Or(k.Sink, &Sink{}).Replies, outage: t.Outage, given: map[int]int{}, writes: []any{}, reads: []any{}}
	for _, reply := range s.replies {
		if err := reply.check(); err != nil {
			return nil, err
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serve), ErrorLog: log.New(io.Discard, "", 0), DisableGeneralOptionsHandler: true}
	if t.StandIn != nil {
		s.anyHost = true
		t.StandIn.Record = func(r *http.Request) { s.record(r) }
		go func() { _ = server.Serve(t.StandIn) }()
	}
	go func() {
		_ = server.Serve(t.Listener) // until the world closes it
		server.Close()
	}()
	return s.read, nil
}

// FailsForAWhile reports whether the reply is a failure that a later request does not get.
func (r SinkReply) FailsForAWhile() bool {
	return r.Times > 0 && (r.Fail != "" || r.Status >= http.StatusInternalServerError)
}

func (r SinkReply) check() error {
	switch {
	case !doublestar.ValidatePattern(string(r.Path)):
		return fmt.Errorf("a reply's path, %q, is not a glob", r.Path)
	case r.Status != 0 && (r.Status < 200 || r.Status > 599):
		return fmt.Errorf("a reply's status is from 200 to 599, not %d", r.Status)
	case r.Times < 0:
		return fmt.Errorf("a reply's times is 1 or more, not %d", r.Times)
	case r.Fail != "" && (r.Status != 0 || r.JSON != nil || r.Text != ""):
		return errors.New("a reply with fail sends nothing, so it takes no status, json or text")
	}
	return nil
}

func (s *sinkServer) read(context.Context) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return withSibling{slices.Clip(s.writes), slices.Clip(s.reads)}, s.overflow
}

// longestSilence is how long `fail: timeout` waits for a client that sets itself no limit.
const longestSilence = 5 * time.Minute

func (s *sinkServer) serve(w http.ResponseWriter, r *http.Request) {
	reply := s.replyTo(r, s.record(r))
	if reply.Fail == "timeout" {
		select {
		case <-r.Context().Done():
		case <-time.After(longestSilence):
		}
	}
	if reply.Fail != "" {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		host.Reset(conn)
		return
	}
	body := []byte(reply.Text)
	if reply.Text == "" {
		w.Header().Set("Content-Type", "application/json")
		body = conf.ToJSON(cmp.Or(reply.JSON, &conf.Data{Value: map[string]any{}}).Value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = w.Write(body)
}

// record keeps a request even if its body breaks off: the target did try to send it.
func (s *sinkServer) record(r *http.Request) (mayWrite bool) {
	var head bytes.Buffer
	sum := sha256.New()
	_, _ = head.ReadFrom(io.TeeReader(io.LimitReader(r.Body, content.MaxText+1), sum))
	_, _ = io.Copy(sum, r.Body)
	var body any = content.FormatHash(sum.Sum(nil))
	if content.IsText(head.Bytes()) {
		body = content.Parse(head.String())
	}
	headers, size := keptHeaders(r.Header)
	request := map[string]any{"method": r.Method, "path": r.URL.Path, "query": r.URL.RawQuery, "headers": headers, "body": body}
	if s.anyHost {
		request["host"] = r.Host
	}
	list := &s.writes
	// What a WebSocket to another host would have carried is never seen.
	opensSocket := s.anyHost && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	if isRead(r, body) && !opensSocket {
		list = &s.reads
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overflow = s.spent.Spend(1, content.MaxRows, "requests", head.Len()+len(r.RequestURI)+size)
	if s.overflow == nil {
		*list = append(*list, request)
	}
	return list == &s.writes
}

// framing is the headers that say only how a request travelled.
var framing = []string{"accept-encoding", "connection", "content-length", "keep-alive"}

func keptHeaders(sent http.Header) (kept map[string]any, size int) {
	kept = map[string]any{}
	for name, values := range sent {
		name, value := strings.ToLower(name), strings.Join(values, ", ")
		switch {
		case slices.Contains(framing, name):
			continue
		case strings.Contains(name, "idempoten"): // a key, but no credential
		case redact.IsSecretName(name, redact.Named) || redact.Find(value, redact.Likely) != nil:
			value = redact.Fingerprint(value)
		}
		kept[name], size = value, size+len(name)+len(value)
	}
	return kept, size
}

func (s *sinkServer) replyTo(r *http.Request, mayWrite bool) SinkReply {
	if mayWrite {
		if reply, failing := s.outage.take(r.URL.Path); failing {
			return reply
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, reply := range s.replies {
		glob := strings.TrimPrefix(cmp.Or(string(reply.Path), "**"), "/")
		fits := strings.EqualFold(cmp.Or(reply.Method, r.Method), r.Method) && doublestar.MatchUnvalidated(glob, strings.TrimPrefix(r.URL.Path, "/"))
		skipped := reply.FailsForAWhile() && s.outage != nil && s.outage.Steady.Load()
		if fits && !skipped && (reply.Times == 0 || s.given[i] < reply.Times) {
			s.given[i]++
			return reply
		}
	}
	return SinkReply{}
}
