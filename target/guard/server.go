package guard

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage bounds one JSON-RPC message on either transport.
const maxMessage = 4 << 20

// ServeStdio serves one run over newline-delimited JSON, until in ends or ctx is done.
func (g *Guard) ServeStdio(ctx context.Context, run Run, in io.Reader, out io.Writer) error {
	defer g.watchRuns()()
	server := g.newServer(run.Mode, "stdio", ctx.Done(), func(*mcp.CallToolRequest) string { return run.ID })
	// The SDK waits for its reader, and a read from a terminal or a pipe cannot be interrupted.
	reader, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, in)
		feed.CloseWithError(err)
	}()
	err := server.Run(ctx, &mcp.IOTransport{Reader: reader, Writer: unclosed{out}, MaxLineLength: maxMessage})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// newServer has one mode's tools and no others, so a hidden tool is unknown and not forbidden.
func (g *Guard) newServer(mode Mode, transport string, closing <-chan struct{}, runOf func(*mcp.CallToolRequest) string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: g.config.Name, Version: g.config.Version}, &mcp.ServerOptions{
		Instructions: g.config.Instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		// The list depends on the token, so no cache may share it.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	var listed []*mcp.Tool
	for _, t := range g.tools {
		if g.parts.Listed(mode, t.Info) {
			listed = append(listed, t.describe())
		}
	}
	toolList := digest([]byte(display(listed)))[:16]
	handle := func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := newCall(ctx, request)
		c.Run, c.Mode, c.Transport, c.toolList, c.closing = runOf(request), mode, transport, toolList, closing
		return reply(g.call(ctx, c))
	}
	known := map[string]bool{}
	for _, t := range listed {
		server.AddTool(t, handle)
		known[t.Name] = true
	}
	// A call to a tool that is not listed belongs in the audit record too.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if feature, _, _ := strings.Cut(method, "/"); slices.Contains([]string{"prompts", "resources", "logging"}, feature) {
				// The SDK would answer for features that the server does not declare.
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has only tools"}
			}
			call, ok := request.(*mcp.CallToolRequest)
			if !ok || call.Params == nil || known[call.Params.Name] {
				return next(ctx, method, request)
			}
			result, err := handle(ctx, call)
			if err != nil {
				return nil, err
			}
			return result, nil
		}
	})
	return server
}

func (t *tool) describe() *mcp.Tool {
	return &mcp.Tool{Name: t.Name, Description: t.description, InputSchema: t.input.schema, Annotations: &mcp.ToolAnnotations{
		ReadOnlyHint:    t.Tier == ReadOnly,
		IdempotentHint:  true,
		DestructiveHint: new(len(t.scope.Update) > 0 || t.undo == Irreversible),
		OpenWorldHint:   new(t.outward),
	}}
}

func newCall(ctx context.Context, request *mcp.CallToolRequest) *Call {
	c := &Call{Tool: Info{Name: abridge(request.Params.Name, maxToolName)}, Arguments: request.Params.Arguments}
	if len(c.Arguments) == 0 || string(c.Arguments) == "null" {
		c.Arguments = json.RawMessage("{}")
	}
	if capabilities := request.ClientCapabilities(); capabilities != nil {
		c.Elicits = capabilities.Elicitation != nil
	}
	sent := 0.0
	c.progress = func(message string) {
		if token := request.Params.GetProgressToken(); token != nil {
			sent++
			// A client that misses a notice still gets its answer.
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: message})
		}
	}
	return c
}

func reply(result json.RawMessage, refusal *Refusal) (*mcp.CallToolResult, error) {
	switch {
	case refusal == nil:
		answer := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(result)}}}
		if result[0] == '{' { // older revisions allow nothing else
			answer.StructuredContent = result
		}
		return answer, nil
	case refusal.Code == CodeUnknownTool:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: refusal.Message}
	default:
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: refusal.Error()}}, StructuredContent: refusal}, nil
	}
}
