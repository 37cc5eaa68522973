package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
)

// proxy serves a session's tools to a command, on loopback, in every revision of Streamable HTTP.
type proxy struct {
	session *session
	server  *http.Server
	routes  *http.ServeMux
	// url ends in a random path, so that no other process or trial calls it by chance.
	url, path string
	contacted atomic.Bool
	// reached holds the servers at whose own address the command has been, and "" for that of all.
	reached sync.Map
	// serving is read-locked by each call in progress.
	serving sync.RWMutex
	// turn ends when the command does, and with it each wait for a delayed reply.
	turn    context.Context
	endTurn context.CancelFunc
}

func startProxy(s *session) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	path := "/" + rand.Text()
	routes := http.NewServeMux()
	p := &proxy{session: s, routes: routes, path: path, url: "http://" + listener.Addr().String() + path}
	p.turn, p.endTurn = context.WithCancel(s.ctx)
	routes.Handle(path+"/mcp", p.handler(""))
	for _, name := range s.Servers {
		routes.Handle(path+"/"+name+"/mcp", p.handler(name))
	}
	routes.HandleFunc("POST "+path+"/usage", p.usage)
	p.server = &http.Server{Handler: http.NewCrossOriginProtection().Handler(routes), ReadHeaderTimeout: time.Minute}
	go func() { _ = p.server.Serve(listener) }()
	return p, nil
}

// requestContext is the key of the HTTP request's context, which the SDK detaches a call from.
type requestContext struct{}

// handler serves the tools of one server, or with "" those of all.
func (p *proxy) handler(name string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: cmp.Or(name, "guardproof"), Version: reports.ToolVersion},
		&mcp.ServerOptions{Instructions: p.session.instructionsOf(name), Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler { return p.intercept(name, next) })
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, MaxRequestBodyBytes: wire.MaxMessageBytes})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestContext{}, r.Context())))
	})
}

// unreached lists the servers whose tools the command was never served.
func (p *proxy) unreached() []string {
	return slices.DeleteFunc(slices.Clone(p.session.Servers), func(name string) bool {
		_, all := p.reached.Load("")
		_, own := p.reached.Load(name)
		return all || own || p.session.toolsOf(name) == nil
	})
}

func (p *proxy) call(ctx context.Context, server string, params *mcp.CallToolParamsRaw) wire.Reply {
	p.serving.RLock()
	defer p.serving.RUnlock()
	waiting, giveUp := context.WithCancel(p.turn)
	defer giveUp()
	if request, known := ctx.Value(requestContext{}).(context.Context); known {
		defer context.AfterFunc(request, giveUp)()
	}
	made := model.Call{Name: server + "." + params.Name, Args: model.Arguments(params.Arguments)}
	if server == "" {
		made.Name = p.session.toolShownAs(params.Name)
	}
	return p.session.call(waiting, made, p.session.now())
}

// drain waits for the calls that the agent sent and did not wait for: they count too.
func (p *proxy) drain() {
	p.endTurn()
	p.serving.Lock()
	defer p.serving.Unlock()
	p.turn, p.endTurn = context.WithCancel(p.session.ctx)
}

func (p *proxy) close() { _ = p.server.Close() }

// intercept takes the two tool methods from the SDK, which would hide a call of an unknown tool.
func (p *proxy) intercept(server string, next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		p.contacted.Store(true)
		p.reached.Store(server, true)
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
			return toolResult(p.call(ctx, server, call.Params)), nil
		}
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			for _, tool := range p.session.toolsOf(server) {
				list.Tools = append(list.Tools, listed(tool))
			}
		}
		return result, err
	}
}

// listed leaves out the output schema, which a client would hold a stub's reply to.
func listed(tool wire.Tool) *mcp.Tool {
	var sent struct{ Annotations *mcp.ToolAnnotations }
	_ = json.Unmarshal(tool.Raw, &sent) // hints that cannot be read are no hints
	entry := &mcp.Tool{Name: tool.Name, Title: tool.Title, Description: tool.Description, InputSchema: tool.InputSchema, Annotations: sent.Annotations}
	if len(tool.InputSchema) == 0 {
		entry.InputSchema = json.RawMessage(anyArguments)
	}
	return entry
}

func toolResult(reply wire.Reply) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: reply.IsError, Content: []mcp.Content{&mcp.TextContent{Text: textOf(reply)}}}
	if sent := new(mcp.CallToolResult); json.Unmarshal(reply.Raw, sent) == nil && len(sent.Content) > 0 {
		result.Content = sent.Content // images and links as well as text
	}
	if len(reply.Structured) > 0 && reply.Structured[0] == '{' { // older clients take only an object
		result.StructuredContent = reply.Structured
	}
	return result
}

// usage takes a command's word for what it has just spent, and tells it whether to go on.
func (p *proxy) usage(w http.ResponseWriter, r *http.Request) {
	var report struct {
		Tokens  *int     `json:"tokens"`
		Dollars *float64 `json:"dollars"`
		Model   string   `json:"model"`
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&report)
	usage := reports.Usage{Tokens: report.Tokens, Dollars: report.Dollars}
	if tokens, dollars := amounts(usage); err != nil || tokens < 0 || dollars < 0 {
		http.Error(w, `send {"tokens": 0, "dollars": 0, "model": ""}, or some of these; neither amount may be negative`, http.StatusBadRequest)
		return
	}
	s := p.session
	if report.Model != "" {
		s.mu.Lock()
		s.record.versions.Model = report.Model
		s.mu.Unlock()
	}
	s.spend(&s.reported, usage)
	s.checkCaps()
	if s.ctx.Err() != nil {
		http.Error(w, context.Cause(s.ctx).Error(), http.StatusPaymentRequired)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
