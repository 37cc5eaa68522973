package desk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/guard"
)

// inSession posts as a client of a revision that has sessions. It leaves the body to its caller's context.
func (w *world) inSession(ctx context.Context, token, session, body string) (*http.Response, error) {
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, w.address, strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Authorization": {"Bearer " + token}, "Mcp-Session-Id": {session}}
	return web.Do(request)
}

func (w *world) openSession(token string) string {
	response := must(w.inSession(w.ctx, token, "", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`))
	defer response.Body.Close()
	must(io.Copy(io.Discard, response.Body))
	return response.Header.Get("Mcp-Session-Id")
}

func (w *world) ping(token, session string) int {
	response := must(w.inSession(w.ctx, token, session, `{"jsonrpc":"2.0","id":2,"method":"ping"}`))
	defer response.Body.Close()
	must(io.Copy(io.Discard, response.Body))
	return response.StatusCode
}

var limitScenarios = scenarios{
	"calls-that-no-budget-limits-are-counted-and-not-kept": func(w *world) {
		large, killed := with(note(1, "a"), "body", strings.Repeat("x", 60_000)), w.start(guard.RunSpec{})
		w.Expect(w.EndRun(w.run, "")).To(Succeed())
		w.Expect(w.Kill(w.ctx, "operator", "")).To(Succeed())
		for a, code := range map[*agent]string{&w.agent: guard.CodeRunEnded, &killed: guard.CodeKilled} {
			for range 120 {
				w.Expect(a.call("add_note", large).Code).To(Equal(code))
			}
			w.Expect(w.record(*a)).To(And(HaveField("TurnedAway", int64(120)), HaveField("ToolCalls", And(HaveLen(100), HaveEach(HaveField("Code", code))))))
		}
		var logged int
		w.Expect(w.store.QueryRow("SELECT SUM(LENGTH(data)) FROM events").Scan(&logged)).To(Succeed())
		w.Expect(logged).To(BeNumerically("<", 100_000))
	},
	"a-repeat-that-only-waits-is-free": func(w *world) {
		a := w.budgeted(guard.Budgets{Calls: 3})
		request := w.ask(a, "send_reply", answer("a"))
		for range 5 {
			w.refuses(guard.CodeApprovalPending, a, "send_reply", answer("a"))
		}
		w.Expect(w.record(a).ToolCalls[6].Arguments).To(Equal(request.Arguments))
		must(w.Reject(request.ID, "operator", ""))
		w.refuses(guard.CodeApprovalRejected, a, "send_reply", answer("a"))
		w.refuses(guard.CodeBudgetExceeded, a, "send_reply", answer("a"))
	},
	"a-run-has-only-so-many-sessions": func(w *world) {
		other := w.start(guard.RunSpec{})
		theirs, used, idle := w.openSession(other.token), w.openSession(w.token), w.openSession(w.token)
		for range guard.MaxSessions - 1 {
			w.Expect(w.ping(w.token, used)).To(Equal(http.StatusOK))
			w.openSession(w.token)
		}
		w.Eventually(w.ping).WithArguments(w.token, idle).Should(Equal(http.StatusNotFound))
		w.Expect([]int{w.ping(w.token, used), w.ping(other.token, theirs)}).To(HaveEach(http.StatusOK))
	},
	"a-client-that-hangs-up-has-cancelled": func(w *world) {
		w.restart(blocking)
		w.ok(w.call("get_case", args{"case_id": 1}))
		ctx, hangUp := context.WithCancel(w.ctx)
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"send_reply","arguments":%s}}`, must(json.Marshal(answer("a"))))
		go w.inSession(ctx, w.token, w.openSession(w.token), body) //nolint:errcheck // It is cut off.
		w.Eventually(w.Pending).WithArguments(w.ctx).Should(HaveLen(1))
		hangUp()
		w.Eventually(func() string { return w.record(w.agent).ToolCalls[1].Code }).Should(Equal(guard.CodeCancelled))
		must(w.Approve(w.ctx, 1, "operator", nil))
		w.Expect(w.count("outbox")).To(BeZero())
	},
}

func TestAClientThatClosesItsPipeHasCancelled(t *testing.T) {
	w := newWorld(t, "", blocking)
	w.ok(w.call("get_case", args{"case_id": 1}))
	in, client := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- w.ServeStdio(w.ctx, must(w.Run(w.ctx, w.run)), in, io.Discard) }()
	must(fmt.Fprintf(client, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"send_reply","arguments":%s}}
`, must(json.Marshal(answer("a")))))
	w.Eventually(w.Pending).WithArguments(w.ctx).Should(HaveLen(1))
	client.Close()
	w.Eventually(served, patience/2).Should(Receive(BeNil()))
	w.Expect(w.record(w.agent).ToolCalls[1].Code).To(Equal(guard.CodeCancelled))
}
