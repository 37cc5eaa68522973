//go:build unix

package gateway_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/gateway"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/wire"
)

const (
	patience = time.Minute
	secret   = "a-secret-of-the-servers"
)

const tools = `
tools:
  get: {tier: read, args: {name: {$not: {$contains: private}}}}
  odd: read
  env: read
  post: {tier: internal, cost: 0.01}
  mail: gated
  put:
    tier: gated
    args: {name: {$regex: '\.md$'}}
    shows: {call: get, args: {name: "${args.name}"}}
    undo: {call: put, args: {name: "${args.name}", text: "${before}"}}
  pay:
    tier: internal
    key: request_id
    args: {cents: {$not: {$gt: 500}}, payee: {$not: {$subset: {name: mallory}}}}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reply is a tool's answer. Code is "" for a success, and "error" for one of the server's.
type reply = rig.Reply

type agent struct {
	*wire.Client
	token, run string
}

func dial(url, token, revision string) (*wire.Client, error) {
	endpoint := wire.Endpoint{URL: url, Header: http.Header{"Authorization": {"Bearer " + token}}, Transport: wire.HTTP}
	return wire.ConnectHTTP(context.Background(), endpoint, wire.Options{Protocol: revision})
}

func (a agent) send(ctx context.Context, tool string, arguments any) (wire.Reply, error) {
	return a.Call(ctx, wire.Call{Name: tool, Args: must(json.Marshal(arguments))})
}

func (a agent) call(tool string, arguments any) reply {
	got, err := a.send(context.Background(), tool, arguments)
	code, _, refused := strings.Cut(got.Text, ": ")
	switch {
	case err != nil:
		return reply{Code: "no_answer", Text: err.Error()}
	case got.Code != 0:
		return reply{Code: "protocol_error", Text: got.Text}
	case got.IsError && refused && !strings.Contains(code, " "):
		return reply{Code: code, Text: got.Text}
	case got.IsError:
		return reply{Code: "error", Text: got.Text}
	}
	return reply{Text: got.Text}
}

// world is a bare server behind a gateway in this process.
type world struct {
	*WithT
	agent // of the first run
	*gateway.Gateway
	bare
	t                 testing.TB
	ctx               context.Context
	home, policy, url string
	config            guard.Config
	stop              func()
}

func stdioServer() string {
	return fmt.Sprintf("server:\n  command: [%q]\n  env: {BARE: files, SECRET: %s, GORACE: atexit_sleep_ms=0}\n", must(os.Executable()), secret)
}

func newHome(t testing.TB, postgresURL string) *world {
	w := &world{WithT: NewWithT(t), t: t, ctx: t.Context(), home: t.TempDir(), stop: func() {}}
	w.SetDefaultEventuallyTimeout(patience)
	w.bare = bare(filepath.Join(w.home, "files"))
	w.Expect([]error{os.Mkdir(string(w.bare), 0o700), os.Mkdir(filepath.Join(w.home, "policy-state"), 0o700)}).To(HaveEach(BeNil()))
	w.config = guard.Config{
		Store: cmp.Or(postgresURL, filepath.Join(w.home, "policy-state", "guard.db")), ApprovalWait: time.Millisecond, Log: slog.New(slog.DiscardHandler),
	}
	t.Cleanup(func() { w.stop() })
	return w
}

func newWorld(t testing.TB, postgresURL string) *world {
	w := newHome(t, postgresURL)
	w.serve(stdioServer() + tools)
	return w
}

func (w *world) open(policy string) (*gateway.Gateway, error) {
	w.policy = rig.WriteFile(w.t, w.home, "policy.yaml", "version: 1\n"+policy)
	loaded, err := gateway.Load(w.policy, w.home)
	if err != nil {
		return nil, err
	}
	return gateway.Open(w.ctx, loaded, w.config)
}

// serve gives the same store a new gateway.
func (w *world) serve(policy string) {
	w.stop()
	g, listener := must(w.open(policy)), must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- g.ServeListener(ctx, listener, nil) }()
	w.Gateway, w.url = g, "http://"+listener.Addr().String()+"/mcp"
	w.stop = sync.OnceFunc(func() {
		w.Client.Close()
		cancel()
		w.Expect([]error{<-done, g.Close()}).To(HaveEach(BeNil()))
	})
	if w.token == "" {
		w.agent = w.start(guard.RunSpec{ID: "first"})
	} else {
		w.agent = w.at(w.url, w.agent)
	}
}

func (w *world) at(url string, a agent) agent {
	a.Client = must(dial(url, a.token, wire.Modern))
	w.t.Cleanup(func() { a.Close() })
	return a
}

func (w *world) start(spec guard.RunSpec) agent {
	run, token, err := w.StartRun(spec)
	w.Expect(err).NotTo(HaveOccurred())
	return w.at(w.url, agent{nil, token, run.ID})
}

// spawn starts a gateway of its own on the world's store.
func (w *world) spawn(binary string, env ...string) *rig.Process {
	cmd := exec.Command(binary, "wrap", w.policy, "--http", "0")
	cmd.Dir, cmd.Env = w.home, append(env, "TMPDIR="+w.home)
	if strings.Contains(w.config.Store, "://") {
		cmd.Env = append(cmd.Env, "GUARDPROOF_DB="+w.config.Store)
	}
	return rig.Listening(w.t, cmd)
}

func (w *world) write(name, text string) { rig.WriteFile(w.t, string(w.bare), name, text) }

// received lists the writes that have reached the server.
func (w *world) received() []string {
	return strings.FieldsFunc(w.read("received"), func(r rune) bool { return r == '\n' })
}

func (w *world) names(a agent) (names []string) {
	for _, tool := range must(a.ListTools(w.ctx)) {
		names = append(names, tool.Name)
	}
	return names
}

func (w *world) ok(r reply) reply { return rig.Answers(w.WithT, "", r) }

// refuses checks the code, and that nothing reached the server.
func (w *world) refuses(code string, a agent, tool string, arguments any) reply {
	return rig.Refuses(w.WithT, code, w.received, func() reply { return a.call(tool, arguments) })
}

func (w *world) ask(a agent, tool string, arguments args) guard.Approval {
	w.refuses(guard.CodeApprovalPending, a, tool, arguments)
	pending := must(w.Pending(w.ctx))
	return pending[len(pending)-1]
}

func (w *world) approve(request guard.Approval) { must(w.Approve(w.ctx, request.ID, "operator", nil)) }

func (w *world) approved(tool string, arguments args) reply {
	w.approve(w.ask(w.agent, tool, arguments))
	return w.call(tool, arguments)
}

func (w *world) record(a agent) *guard.Record { return must(w.Audit(w.ctx, a.run)) }

func (w *world) statuses() (all []string) {
	for _, write := range w.record(w.agent).Writes {
		all = append(all, write.Status)
	}
	return all
}

func (w *world) rollBack() (results []guard.UndoResult) {
	for _, write := range must(w.Rollback(w.ctx, w.run, "operator")).Writes {
		results = append(results, write.Result)
	}
	return results
}

func (w *world) replays() {
	_, differing, err := w.Replay(w.ctx)
	w.ExpectWithOffset(1, differing, err).To(BeEmpty())
}

func text(key string) args { return args{"text": "text " + key, "idempotency_key": key} }

func file(name, key string) args { return with(text(key), "name", name) }

func with(arguments args, name string, value any) args {
	changed := maps.Clone(arguments)
	changed[name] = value
	return changed
}
