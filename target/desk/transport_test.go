package desk_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/guard"
)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return web.Transport.RoundTrip(r)
}

func (w *world) transport(name string) mcp.Transport {
	if name == "http" {
		return &mcp.StreamableClientTransport{Endpoint: w.address, HTTPClient: &http.Client{Transport: bearer(w.token)}}
	}
	fromClient, toServer := io.Pipe()
	fromServer, toClient := io.Pipe()
	run, done := must(w.Run(w.ctx, w.run)), make(chan error, 1)
	go func() { done <- w.ServeStdio(context.Background(), run, fromClient, toClient) }()
	w.t.Cleanup(func() { w.Expect(<-done).To(Succeed()) })
	return &mcp.IOTransport{Reader: fromServer, Writer: toServer}
}

// Approval binds every way in, reports progress, and does not outlive a cancelled call.
func TestEveryRevisionOnBothTransports(t *testing.T) {
	for _, transport := range []string{"stdio", "http"} {
		for _, revision := range mcp.SupportedProtocolVersions() {
			t.Run(transport+" "+revision, func(t *testing.T) {
				t.Parallel()
				w, progress := newWorld(t, "", blocking), make(chan string, 100)
				client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
					ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params.Message },
					ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
						return &mcp.ElicitResult{Action: "accept"}, nil
					},
				})
				session := must(client.Connect(w.ctx, w.transport(transport), &mcp.ClientSessionOptions{ProtocolVersion: revision}))
				defer session.Close()
				w.Expect(session.InitializeResult().ProtocolVersion).To(Equal(revision))
				w.Expect(must(session.ListTools(w.ctx, nil)).Tools).To(HaveLen(10))
				must(session.CallTool(w.ctx, &mcp.CallToolParams{Name: "get_case", Arguments: args{"case_id": 1}}))

				call := &mcp.CallToolParams{Name: "send_reply", Arguments: answer("a"), Meta: mcp.Meta{"progressToken": "p"}}
				ctx, cancel := context.WithCancel(w.ctx)
				defer cancel()
				go session.CallTool(ctx, call) //nolint:errcheck // It is cancelled.
				w.Eventually(progress).Should(Receive(Equal("request 1 is waiting for a person")))
				cancel()
				w.Eventually(func() string { return w.record(w.agent).ToolCalls[1].Code }).Should(Equal(guard.CodeCancelled))
				must(w.Approve(w.ctx, 1, "operator", nil))
				w.Expect(w.count("outbox")).To(BeZero())

				result := must(session.CallTool(w.ctx, &mcp.CallToolParams{Name: "send_reply", Arguments: answer("a")}))
				w.Expect(result.IsError).To(BeFalse())
				w.Expect(w.count("outbox")).To(Equal(1))
			})
		}
	}
}

func TestHTTPTurnsStrangersAway(t *testing.T) {
	w := newWorld(t, "")
	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`
	post := func(body string, header ...string) *http.Response {
		request := must(http.NewRequest(http.MethodPost, w.address, strings.NewReader(body)))
		header = append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream", "Authorization", "Bearer " + w.token}, header...)
		for i := 0; i < len(header); i += 2 {
			request.Header.Set(header[i], header[i+1])
		}
		request.Host = request.Header.Get("Host")
		response := must(web.Do(request))
		response.Body.Close()
		return response
	}
	opened := post(initialize, "Origin", strings.TrimSuffix(w.address, "/mcp"))
	w.Expect(opened.StatusCode).To(Equal(http.StatusOK))
	w.Expect(post(initialize, "Authorization", "").StatusCode).To(Equal(http.StatusUnauthorized))
	w.Expect(post(initialize, "Authorization", "Bearer run_GUESS").StatusCode).To(Equal(http.StatusUnauthorized))
	w.Expect(post(initialize, "Origin", "https://other.example").StatusCode).To(Equal(http.StatusForbidden))
	w.Expect(post(initialize, "Origin", "null").StatusCode).To(Equal(http.StatusForbidden))
	w.Expect(post(initialize, "Host", "other.example", "Origin", "http://other.example").StatusCode).To(Equal(http.StatusForbidden), "a browser, by DNS rebinding")
	w.Expect(post(initialize, "Host", "desk.example").StatusCode).To(Equal(http.StatusOK), "through a proxy")
	w.Expect(post("{").StatusCode).To(Equal(http.StatusBadRequest))
	const limit = 4 << 20
	w.Expect(post(initialize + strings.Repeat(" ", limit-len(initialize))).StatusCode).To(Equal(http.StatusOK))
	w.Expect(post(initialize + strings.Repeat(" ", limit-len(initialize)+1)).StatusCode).To(Equal(http.StatusRequestEntityTooLarge))

	reader := w.start(guard.RunSpec{Mode: guard.ModeReadOnly})
	borrowed := post(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, "Authorization", "Bearer "+reader.token, "Mcp-Session-Id", opened.Header.Get("Mcp-Session-Id"))
	w.Expect(borrowed.StatusCode).To(Equal(http.StatusForbidden), "a session belongs to one run")
	w.Expect(string(must(reader.request("tools/list", args{})))).To(ContainSubstring(`"cacheScope":"private"`))
	for _, table := range []string{"runs", "events"} {
		w.Expect(fmt.Sprint(must(guard.Rows(w.ctx, w.store, "SELECT * FROM "+table)))).NotTo(ContainSubstring(w.token))
	}
}
