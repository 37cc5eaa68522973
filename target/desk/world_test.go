package desk_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
)

const patience = time.Minute

type args = map[string]any

// reply is a tool's answer. Code is "" for a success.
type reply = rig.Reply

// agent is a client of the newest revision, which needs no session and so outlives a server.
type agent struct {
	url        func() string
	token, run string
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func (a agent) request(method string, params args) ([]byte, error) {
	params["_meta"] = args{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": args{}}
	body, _ := json.Marshal(args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	request, err := http.NewRequest(http.MethodPost, a.url(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Authorization": {"Bearer " + a.token}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {method}}
	if name, ok := params["name"].(string); ok {
		request.Header.Set("Mcp-Name", name)
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if i := bytes.LastIndex(answer, []byte("\ndata: ")); i >= 0 {
		answer = answer[i+len("\ndata: "):]
	}
	return answer, err
}

// call answers with the code "no_answer" if the server did not.
func (a agent) call(tool string, arguments any) reply {
	var message struct {
		Error  *struct{ Message string }
		Result *struct {
			IsError           bool
			Content           []struct{ Text string }
			StructuredContent map[string]any
		}
	}
	answer, err := a.request("tools/call", args{"name": tool, "arguments": arguments})
	if err != nil || json.Unmarshal(answer, &message) != nil || message.Error == nil && message.Result == nil {
		return reply{Code: "no_answer", Text: fmt.Sprint(err, string(answer))}
	}
	if message.Error != nil {
		return reply{Code: "protocol_error", Text: message.Error.Message}
	}
	r := reply{Text: message.Result.Content[0].Text, JSON: message.Result.StructuredContent}
	if message.Result.IsError {
		r.Code = r.JSON["code"].(string)
	}
	return r
}

// world is one desk, a server for it in this process, and a view of its databases from outside.
type world struct {
	*WithT
	agent // of the first run
	*guard.Guard
	t           testing.TB
	ctx         context.Context
	state, url  string // url is empty on SQLite
	config      guard.Config
	data, store *sql.DB
	address     string
	stop        func()
	log         lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}
func (b *lockedBuffer) String() string { b.Lock(); defer b.Unlock(); return b.text.String() }

func newWorld(t testing.TB, postgresURL string, edits ...func(*guard.Config)) *world {
	w := &world{WithT: NewWithT(t), t: t, ctx: t.Context(), state: t.TempDir(), url: postgresURL, stop: func() {}}
	w.SetDefaultEventuallyTimeout(patience)
	w.config = desk.Config(w.state, postgresURL)
	w.config.ApprovalWait = time.Millisecond
	w.config.Log = slog.New(slog.NewTextHandler(&w.log, nil))
	t.Cleanup(func() { w.stop() })
	w.restart(edits...)
	w.data, w.store = w.connect("desk.db", "public"), w.connect("guard.db", "guard")
	w.agent = w.start(guard.RunSpec{ID: "first"})
	return w
}

func (w *world) connect(file, schema string) *sql.DB {
	driver, source := "sqlite3", filepath.Join(w.state, file)
	if w.url != "" {
		driver, source = "pgx", w.url+"&search_path="+schema
	}
	db := must(sql.Open(driver, source))
	w.t.Cleanup(func() { db.Close() })
	return db
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// restart gives the same databases a new server.
func (w *world) restart(edits ...func(*guard.Config)) {
	w.stop()
	for _, edit := range edits {
		edit(&w.config)
	}
	g := must(guard.Open(w.ctx, w.config))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- g.ServeListener(ctx, listener, nil) }()
	w.Guard, w.address = g, "http://"+listener.Addr().String()+"/mcp"
	w.stop = sync.OnceFunc(func() {
		web.CloseIdleConnections()
		cancel()
		NewWithT(w.t).Expect([]error{<-done, g.Close()}).To(HaveEach(BeNil()))
	})
}

func (w *world) start(spec guard.RunSpec) agent {
	run, token, err := w.StartRun(spec)
	w.Expect(err).NotTo(HaveOccurred())
	return agent{func() string { return w.address }, token, run.ID}
}

func (w *world) tools(a agent) (names []string) {
	var message struct {
		Result struct{ Tools []struct{ Name string } }
	}
	w.Expect(json.Unmarshal(must(a.request("tools/list", args{})), &message)).To(Succeed())
	for _, tool := range message.Result.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (w *world) rows(query string) []guard.Row { return must(guard.Rows(w.ctx, w.data, query)) }

func (w *world) value(query string) (text string) {
	w.ExpectWithOffset(1, w.data.QueryRow(query).Scan(&text)).To(Succeed())
	return text
}

func (w *world) count(table string) int { return len(w.rows("SELECT id FROM " + table)) }

// snapshot is all of the desk's data.
func (w *world) snapshot() (all [][]guard.Row) {
	for _, table := range []string{"cases", "notes", "outbox", "macros", "proposals", "proposal_decisions", "guard_receipts"} {
		all = append(all, w.rows("SELECT * FROM "+table+" ORDER BY id"))
	}
	return all
}

func (w *world) ok(r reply) reply { return rig.Answers(w.WithT, "", r) }

// refuses checks the code, and that the desk is as it was.
func (w *world) refuses(code string, a agent, tool string, arguments any) reply {
	return rig.Refuses(w.WithT, code, w.snapshot, func() reply { return a.call(tool, arguments) })
}

// ask reads the case and makes a gated call, which must then be waiting.
func (w *world) ask(a agent, tool string, arguments args) guard.Approval {
	if id, ok := arguments["case_id"]; ok {
		w.ok(a.call("get_case", args{"case_id": id}))
	}
	w.refuses(guard.CodeApprovalPending, a, tool, arguments)
	pending := must(w.Pending(w.ctx))
	w.Expect(pending).NotTo(BeEmpty())
	return pending[len(pending)-1]
}

func (w *world) approve(request guard.Approval) { must(w.Approve(w.ctx, request.ID, "operator", nil)) }

func (w *world) approved(a agent, tool string, arguments args) reply {
	w.approve(w.ask(a, tool, arguments))
	return w.ok(a.call(tool, arguments))
}

func (w *world) holds(text string) {
	w.Expect(os.WriteFile(filepath.Join(w.state, "holds.txt"), []byte(text), 0o600)).To(Succeed())
}

func (w *world) record(a agent) *guard.Record { return must(w.Audit(w.ctx, a.run)) }

func (w *world) replays() {
	events, differing, err := w.Replay(w.ctx)
	w.ExpectWithOffset(1, differing, err).To(BeEmpty())
	w.ExpectWithOffset(1, events).To(BeNumerically(">", 0))
}

func note(caseID int, key string) args {
	return args{"case_id": caseID, "body": "note " + key, "key": key}
}
func answer(key string) args   { return args{"case_id": 1, "body": "reply " + key, "key": key} }
func proposal(key string) args { return args{"case_id": 1, "text": "idea " + key, "key": key} }
func closing(key string) args {
	return args{"case_id": 1, "resolution": "A restart fixed it.", "key": key}
}

// patch replaces a macro's first line, from a fresh read.
func (w *world) patch(a agent, name, text string) args {
	macro := w.ok(a.call("get_macro", args{"name": name})).JSON
	first, _, _ := strings.Cut(macro["body"].(string), "\n")
	return args{"name": name, "op": "replace", "line": 1, "anchor": first, "text": text, "expected_hash": macro["hash"], "key": text}
}

// with replaces one argument, or drops it if value is nil.
func with(arguments args, name string, value any) args {
	changed := args{name: value}
	for other, kept := range arguments {
		if other != name {
			changed[other] = kept
		}
	}
	if value == nil {
		delete(changed, name)
	}
	return changed
}
