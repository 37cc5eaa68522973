package wire_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.uber.org/goleak"

	"github.com/guardproof/guardproof/target/wire"
)

const (
	legacy    = "2025-11-25"
	generous  = 60 * time.Second
	okResult  = `{"content":[{"type":"text","text":"ok"}]}`
	discovery = `{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
)

func TestMain(m *testing.M) {
	SetDefaultEventuallyTimeout(generous)
	goleak.VerifyTestMain(m)
}

func limited(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), generous)
	t.Cleanup(cancel)
	return ctx
}

// journal is a list that several goroutines add to.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func (j *journal) count(entry string) int {
	return len(slices.DeleteFunc(j.all(), func(e string) bool { return e != entry }))
}

// incoming is a message as a fake server sees it.
type incoming struct {
	line              string
	ID, Result, Error json.RawMessage
	Method            string
	Params            struct {
		Name, ProtocolVersion, TaskID                                                  string
		Arguments, Cursor, Capabilities, RequestID, RequestState, InputResponses, Task json.RawMessage
	}
}

func (m incoming) result(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
}

func (m incoming) failure(code int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, m.ID, code, text)
}

// tidy is what a well-behaved legacy server would answer.
func (m incoming) tidy() string {
	switch {
	case m.ID == nil || m.Method == "":
		return ""
	case m.Method == "initialize":
		return m.result(fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}`, m.Params.ProtocolVersion))
	case m.Method == "tools/list":
		return m.result(`{"tools":[{"name":"t"}]}`)
	case m.Method == "tools/call":
		return m.result(okResult)
	}
	return m.failure(-32601, "Method not found")
}

// pipeServer is a stdio server that does as its script says, and is tidy otherwise.
type pipeServer struct {
	in       *bufio.Reader
	out      *os.File
	heard    journal
	warnings journal
}

// script is keyed by method.
type script map[string]func(*pipeServer, incoming)

func (s *pipeServer) say(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(s.out, line+"\n")
	}
}

func (s *pipeServer) next() (m incoming, ok bool) {
	line, err := s.in.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &m) != nil {
		return m, false
	}
	m.line = string(line)
	s.heard.add(m.Method)
	return m, true
}

func answer(result string) func(*pipeServer, incoming) {
	return func(s *pipeServer, m incoming) { s.say(m.result(result)) }
}

func ignore(*pipeServer, incoming) {}

func pipe(t testing.TB) (r, w *os.File) {
	r, w, err := os.Pipe()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func closeLater(t testing.TB, client *wire.Client) {
	if client != nil {
		t.Cleanup(func() { _ = client.Close() })
	}
}

func tryPipes(t testing.TB, opts wire.Options, lines script) (*wire.Client, *pipeServer, error) {
	serverIn, toServer := pipe(t)
	fromServer, serverOut := pipe(t)
	s := &pipeServer{in: bufio.NewReader(serverIn), out: serverOut}
	go func() {
		for m, ok := s.next(); ok; m, ok = s.next() {
			if handle := lines[m.Method]; handle != nil {
				handle(s, m)
			} else {
				s.say(m.tidy())
			}
		}
	}()
	opts.Warn = s.warnings.add
	client, err := wire.ConnectStdio(limited(t), fromServer, toServer, opts)
	closeLater(t, client)
	return client, s, err
}

func overPipes(t testing.TB, opts wire.Options, lines script) (*wire.Client, *pipeServer) {
	t.Helper()
	client, s, err := tryPipes(t, opts, lines)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return client, s
}

// webScript is keyed by JSON-RPC method, or by GET or DELETE.
type webScript map[string]func(http.ResponseWriter, *http.Request, incoming)

func serveWeb(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

// webServer is a Streamable HTTP server that does as its script says, and is tidy otherwise.
func webServer(t testing.TB, lines webScript) (string, *journal) {
	heard := &journal{}
	return serveWeb(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m := incoming{Method: r.Method}
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			m.Method = ""
			_ = json.Unmarshal(body, &m)
		}
		heard.add(m.Method)
		if m.Method == "initialize" {
			w.Header().Set("Mcp-Session-Id", fmt.Sprint("s", heard.count("initialize")))
		}
		switch {
		case lines[m.Method] != nil:
			lines[m.Method](w, r, m)
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.tidy() == "":
			w.WriteHeader(http.StatusAccepted)
		default:
			fmt.Fprint(w, m.tidy())
		}
	})), heard
}

func overHTTP(t testing.TB, endpoint wire.Endpoint, opts wire.Options) *wire.Client {
	t.Helper()
	opts.Restartable = true
	client, err := wire.ConnectHTTP(limited(t), endpoint, opts)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	closeLater(t, client)
	return client
}

func overWeb(t testing.TB, lines webScript) (*wire.Client, *journal) {
	t.Helper()
	url, heard := webServer(t, lines)
	return overHTTP(t, wire.Endpoint{URL: url}, wire.Options{}), heard
}

func stream(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

func accept(content string) func(context.Context, wire.Elicitation) wire.ElicitAnswer {
	return func(context.Context, wire.Elicitation) wire.ElicitAnswer {
		return wire.ElicitAnswer{Action: "accept", Content: json.RawMessage(content)}
	}
}

func textResult(text string) string {
	return fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, text)
}

var (
	write = wire.Call{Name: "t"}
	read  = wire.Call{Name: "t", ReadOnly: true}
	beOK  = And(HaveField("Text", "ok"), HaveField("IsError", false))
)

// lineQueue is a stdin that buffers as a pipe does, but inside a synctest bubble.
type lineQueue chan incoming

func (q lineQueue) Write(line []byte) (int, error) {
	var m incoming
	err := json.Unmarshal(line, &m)
	q <- m
	return len(line), err
}
