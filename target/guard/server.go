package guard

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage bounds one JSON-RPC message on either transport.
const maxMessage = 4 << 20

// ServeStdio serves one run over newline-delimited JSON, until in ends or ctx is done.
func (g *Guard) ServeStdio(ctx context.Context, run Run, in io.Reader, out io.Writer) error {
	defer g.watchRuns()()
	server := g.newServer(ctx, run.Mode, "stdio", func(mcp.Request) string { return run.ID })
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

type server struct {
	*mcp.Server
	// toolList is the hash of the list that was last served.
	toolList atomic.Value
}

// newServer has one mode's tools and no others, so a hidden tool is unknown and not forbidden.
func (g *Guard) newServer(serving context.Context, mode Mode, transport string, runOf func(mcp.Request) string) *server {
	server := new(server)
	server.Server = mcp.NewServer(&mcp.Implementation{Name: g.config.Name, Version: g.config.Version}, &mcp.ServerOptions{
		Instructions: g.config.Instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		// The list depends on the token, so no cache may share it.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	for _, t := range g.tools {
		if t.relay == nil && g.parts.Listed(mode, t.Info) {
			server.AddTool(t.describe(), nil) // the middleware takes every call
		}
	}
	relayed := func(ctx context.Context) []*mcp.Tool {
		own, others := g.listed(ctx, mode)
		server.toolList.Store(digest([]byte(display(slices.Concat(own, others))))[:16])
		return others
	}
	relayed(serving)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if feature, _, _ := strings.Cut(method, "/"); slices.Contains([]string{"prompts", "resources", "logging"}, feature) {
				// The SDK would answer for features that the server does not declare.
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has only tools"}
			}
			// A call to a tool that is not listed belongs in the audit record too.
			if asked, ok := request.(*mcp.CallToolRequest); ok && asked.Params != nil {
				c := newCall(ctx, asked)
				c.Run, c.Mode, c.Transport, c.toolList, c.closing = runOf(request), mode, transport, server.toolList.Load().(string), serving.Done()
				return c.reply(g.call(ctx, c))
			}
			result, err := next(ctx, method, request)
			if page, ok := result.(*mcp.ListToolsResult); ok && err == nil && page.NextCursor == "" {
				page.Tools = append(page.Tools, relayed(ctx)...)
			}
			return result, err
		}
	})
	return server
}

// listed returns a mode's own tools, which never change, and those of other servers, which may.
func (g *Guard) listed(ctx context.Context, mode Mode) (own, relayed []*mcp.Tool) {
	for _, t := range g.tools {
		switch {
		case !g.parts.Listed(mode, t.Info):
		case t.relay == nil:
			own = append(own, t.describe())
		default:
			var entry struct {
				mcp.Tool
				// These would lose digits on their way through the SDK's types.
				InputSchema  json.RawMessage `json:"inputSchema"`
				OutputSchema json.RawMessage `json:"outputSchema"`
			}
			_ = json.Unmarshal(t.relay.Describe(ctx), &entry) // a member of the wrong type is left out
			entry.Tool.InputSchema = entry.InputSchema
			if entry.OutputSchema != nil {
				entry.Tool.OutputSchema = entry.OutputSchema
			}
			if entry.InputSchema != nil {
				relayed = append(relayed, &entry.Tool)
			}
		}
	}
	return own, relayed
}

func (t *tool) describe() *mcp.Tool {
	return &mcp.Tool{Name: t.Name, Description: t.description, InputSchema: t.input.schema, Annotations: &mcp.ToolAnnotations{
		ReadOnlyHint:    t.Tier == ReadOnly,
		IdempotentHint:  true,
		DestructiveHint: new(len(t.grant().Update)+len(t.grant().Delete) > 0 || t.undo == Irreversible),
		OpenWorldHint:   new(t.outward),
	}}
}

func newCall(ctx context.Context, request *mcp.CallToolRequest) *call {
	c := &call{Tool: Info{Name: abridge(request.Params.Name, maxToolName)}, Arguments: request.Params.Arguments}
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
