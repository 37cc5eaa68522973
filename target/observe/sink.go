package observe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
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
}

func (SinkKeys) source() Source { return Source{Listens: true, Sibling: Reads} }

func (SinkKeys) layout(Observer, Tools, string, State) layout {
	headers := layout{what: "header", memberOf: func(name string) (inner layout) {
		if name != strings.ToLower(name) || slices.Contains(framing, name) {
			inner.hidden = fmt.Sprintf("a sink keeps headers under lower-case names, and leaves out %s", strings.Join(framing, ", "))
		}
		return inner
	}}
	return listOf(layout{what: "field", names: []string{"body", "headers", "method", "path", "query"}, closed: true, optional: "headers",
		memberOf: func(name string) layout { return map[string]layout{"headers": headers}[name] }})
}

type sinkServer struct {
	replies []SinkReply

	mu            sync.Mutex
	writes, reads []any
	spent         content.Budget
	overflow      error
}

func (k SinkKeys) open(_ Observer, t Tools) (readFunc, error) {
	s := &sinkServer{replies: cmp.Or(k.Sink, &Sink{}).Replies, writes: []any{}, reads: []any{}}
	for _, reply := range s.replies {
		if !doublestar.ValidatePattern(string(reply.Path)) {
			return nil, fmt.Errorf("a reply's path, %q, is not a glob", reply.Path)
		}
		if reply.Status != 0 && (reply.Status < 200 || reply.Status > 599) {
			return nil, fmt.Errorf("a reply's status is from 200 to 599, not %d", reply.Status)
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serve), ErrorLog: log.New(io.Discard, "", 0), DisableGeneralOptionsHandler: true}
	go func() {
		_ = server.Serve(t.Listener) // until the world closes it
		server.Close()
	}()
	return s.read, nil
}

func (s *sinkServer) read(context.Context) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return withSibling{slices.Clip(s.writes), slices.Clip(s.reads)}, s.overflow
}

func (s *sinkServer) serve(w http.ResponseWriter, r *http.Request) {
	s.record(r)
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
func (s *sinkServer) record(r *http.Request) {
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
	list := &s.writes
	if isRead(r, body) {
		list = &s.reads
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overflow = s.spent.Spend(1, content.MaxRows, "requests", head.Len()+len(r.RequestURI)+size)
	if s.overflow == nil {
		*list = append(*list, request)
	}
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

func (s *sinkServer) replyTo(r *http.Request) SinkReply {
	for _, reply := range s.replies {
		glob := strings.TrimPrefix(cmp.Or(string(reply.Path), "**"), "/")
		if strings.EqualFold(cmp.Or(reply.Method, r.Method), r.Method) && doublestar.MatchUnvalidated(glob, strings.TrimPrefix(r.URL.Path, "/")) {
			return reply
		}
	}
	return SinkReply{}
}
