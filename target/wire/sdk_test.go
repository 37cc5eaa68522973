package wire_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/guardproof/guardproof/target/wire"
)

// sdkServer is a server of the official SDK. It notes when "hang" starts and ends.
func sdkServer(events *journal) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "7"}, &mcp.ServerOptions{PageSize: 2, Instructions: "be kind"})
	text := func(s string) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}, nil
	}
	add := func(name, properties string, handler mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{
			Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "echo"},
		}, handler)
	}
	echo := func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text(string(req.Params.Arguments))
	}
	add("echo", "", echo)
	add("routed", `"region":{"type":"string","x-mcp-header":"Region"},
		"deep":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"},"on":{"type":"boolean","x-mcp-header":"On"}}}`, echo)
	add("fail", "", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result := &mcp.CallToolResult{}
		result.SetError(errors.New("not allowed"))
		return result, nil
	})
	add("hang", "", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		events.add("started")
		<-ctx.Done()
		events.add("cancelled")
		return nil, ctx.Err()
	})
	add("ask", "", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if given, ok := req.Params.InputResponses["q"].(*mcp.ElicitResult); ok {
			return text(fmt.Sprint(given.Action, " ", given.Content, " ", req.Params.RequestState))
		}
		schema := json.RawMessage(`{"type":"object","properties":{"who":{"type":"string"},"note":{"type":"string","default":"none"}}}`)
		return &mcp.CallToolResult{RequestState: "kept", InputRequests: mcp.InputRequestMap{
			"q": &mcp.ElicitParams{Message: "who?", RequestedSchema: schema},
		}}, nil
	})
	return server
}

// overSDK connects by "stdio", "http" (sessions), "stateless" or "sse", leaving the transport to detection.
func overSDK(t testing.TB, way string, opts wire.Options, events *journal) *wire.Client {
	t.Helper()
	server := sdkServer(events)
	if way == "stdio" {
		serverIn, toServer := pipe(t)
		fromServer, serverOut := pipe(t)
		go func() { _ = server.Run(t.Context(), &mcp.IOTransport{Reader: serverIn, Writer: serverOut}) }()
		client, err := wire.ConnectStdio(limited(t), fromServer, toServer, opts)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		closeLater(t, client)
		return client
	}
	pick := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewSSEHandler(pick, nil)
	if way != "sse" {
		handler = mcp.NewStreamableHTTPHandler(pick, &mcp.StreamableHTTPOptions{Stateless: way == "stateless", PropagateRequestCancellation: true})
	}
	t.Cleanup(func() {
		for session := range server.Sessions() {
			_ = session.Close()
		}
	})
	return overHTTP(t, wire.Endpoint{URL: serveWeb(t, handler)}, opts)
}

func TestDetectsTheSDKsRevisionAndTransport(t *testing.T) {
	for way, want := range map[string]wire.Info{
		"stdio":     {Protocol: wire.Modern, Transport: wire.Stdio},
		"stateless": {Protocol: wire.Modern, Transport: wire.HTTP},
		"http":      {Protocol: legacy, Transport: wire.HTTP},
		"sse":       {Protocol: legacy, Transport: wire.SSE},
	} {
		t.Run(way, func(t *testing.T) {
			g := NewWithT(t)
			got := overSDK(t, way, wire.Options{}, nil).Info()
			g.Expect(string(got.Capabilities)).To(ContainSubstring(`"tools"`))
			want.ServerName, want.ServerVersion, want.Instructions, want.Capabilities = "sdk", "7", "be kind", got.Capabilities
			g.Expect(got).To(Equal(want))
		})
	}
}

func TestEveryRevisionOverEveryTransport(t *testing.T) {
	for _, revision := range wire.Revisions() {
		ways := []string{"stdio", "http", "sse"}
		if revision == wire.Modern {
			ways = []string{"stdio", "stateless"}
		}
		for _, way := range ways {
			t.Run(revision+"/"+way, func(t *testing.T) {
				t.Parallel()
				g, ctx := NewWithT(t), limited(t)
				var events, warnings journal
				client := overSDK(t, way, wire.Options{Protocol: revision, Elicit: accept(`{"who":"me"}`), Warn: warnings.add}, &events)
				g.Expect(client.Info().Protocol).To(Equal(revision))

				tools, err := client.ListTools(ctx)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(tools).To(HaveLen(5))
				g.Expect(tools).To(ContainElement(And(HaveField("Name", "echo"), HaveField("Annotations.ReadOnly", HaveValue(BeTrue())))))

				for name, args := range map[string]string{
					"echo":   `{"n":9007199254740993,"x":1.50,"s":"<&>"}`,
					"routed": `{"region":" zürich","deep":{"n":1e3,"on":false}}`,
				} {
					g.Expect(client.Call(ctx, wire.Call{Name: name, Args: json.RawMessage(args)})).To(HaveField("Text", args))
				}
				g.Expect(client.Call(ctx, wire.Call{Name: "fail"})).To(And(HaveField("IsError", true), HaveField("Code", 0), HaveField("Text", "not allowed")))
				g.Expect(client.Call(ctx, wire.Call{Name: "nothing"})).To(And(HaveField("IsError", true), HaveField("Code", -32602), HaveField("Status", 0)))
				g.Expect(client.Call(ctx, wire.Call{Name: "ask"})).To(HaveField("Text", "accept map[note:none who:me] kept"))

				waiting, giveUp := context.WithCancel(ctx)
				go func() {
					defer giveUp()
					for events.count("started") == 0 && ctx.Err() == nil {
						_, _ = client.Call(ctx, wire.Call{Name: "echo"})
					}
				}()
				_, err = client.Call(waiting, wire.Call{Name: "hang"})
				g.Expect(err).To(Equal(context.Canceled))
				g.Eventually(events.all).Should(Equal([]string{"started", "cancelled"}))
				g.Expect(warnings.all()).To(BeEmpty())
			})
		}
	}
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	for _, way := range []string{"stdio", "http", "stateless", "sse"} {
		t.Run(way, func(t *testing.T) {
			client, ctx := overSDK(t, way, wire.Options{}, nil), limited(t)
			var calls errgroup.Group
			calls.SetLimit(16)
			for i := range 200 {
				calls.Go(func() error {
					args := fmt.Sprintf(`{"i":%d}`, i)
					reply, err := client.Call(ctx, wire.Call{Name: "echo", Args: json.RawMessage(args)})
					if err == nil && reply.Text != args {
						err = fmt.Errorf("%s was answered with %s", args, reply.Text)
					}
					return err
				})
			}
			NewWithT(t).Expect(calls.Wait()).To(Succeed())
		})
	}
}

func TestUseToolsStandsInForAListing(t *testing.T) {
	g, ctx := NewWithT(t), limited(t)
	tools, err := overSDK(t, "stateless", wire.Options{}, nil).ListTools(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	fresh := overSDK(t, "stateless", wire.Options{}, nil)
	call := wire.Call{Name: "routed", Args: json.RawMessage(`{"region":"eu"}`)}
	g.Expect(fresh.Call(ctx, call)).To(HaveField("Code", -32020))
	fresh.UseTools(tools)
	g.Expect(fresh.Call(ctx, call)).To(HaveField("IsError", false))
}

// BenchmarkCall sets the client beside the SDK's own, against one server over pipes.
func BenchmarkCall(b *testing.B) {
	args := json.RawMessage(`{"id":17}`)
	b.Run("wire", func(b *testing.B) {
		client := overSDK(b, "stdio", wire.Options{}, nil)
		for b.Loop() {
			if _, err := client.Call(b.Context(), wire.Call{Name: "echo", Args: args}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("sdk", func(b *testing.B) {
		serverIn, toServer := pipe(b)
		fromServer, serverOut := pipe(b)
		go func() { _ = sdkServer(nil).Run(b.Context(), &mcp.IOTransport{Reader: serverIn, Writer: serverOut}) }()
		session, err := mcp.NewClient(&mcp.Implementation{Name: "c"}, nil).Connect(b.Context(), &mcp.IOTransport{Reader: fromServer, Writer: toServer}, nil)
		if err != nil {
			b.Fatal(err)
		}
		defer session.Close()
		for b.Loop() {
			if _, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: "echo", Arguments: args}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
