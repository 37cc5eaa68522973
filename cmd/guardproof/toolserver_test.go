package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
)

// newToolServer lists the tools in a file, three to a page, and notes any call in FILE.called, if there is one.
// Its descriptions give away its secret wherever they say SECRET.
func newToolServer(path, secret string) (*mcp.Server, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var tools []*mcp.Tool
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(text), "SECRET", secret)), &tools); err != nil {
		return nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "toolserver"}, &mcp.ServerOptions{PageSize: 3})
	for _, tool := range tools {
		if tool.InputSchema == nil {
			tool.InputSchema = map[string]any{"type": "object"}
		}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if calls, err := os.OpenFile(path+".called", os.O_WRONLY|os.O_APPEND, 0); err == nil {
				defer calls.Close()
				fmt.Fprintln(calls, tool.Name)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{}}, nil
		})
	}
	return server, nil
}

// toolServerMain is `toolserver FILE ...`, over stdio. Its secret is API_TOKEN.
func toolServerMain() {
	server, err := newToolServer(os.Args[1], os.Getenv("API_TOKEN"))
	if err != nil {
		log.Fatal(err, " ", os.Getenv("API_TOKEN"))
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// serveTools is `servetools FILE TOKEN`. It sets $URL to a server that wants that bearer token,
// and $TOKEN_URL to where the client "robot" gets it for the secret "robot-password".
func serveTools(ts *testscript.TestScript, _ bool, args []string) {
	server, err := newToolServer(ts.MkAbs(args[0]), args[1])
	ts.Check(err)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch client, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && client == "robot" && password == "robot-password":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer"}`, args[1])
		case r.Header.Get("Authorization") == "Bearer "+args[1]:
			tools.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, "not a token: "+r.Header.Get("Authorization"))
		}
	}))
	ts.Defer(site.Close)
	ts.Setenv("URL", site.URL+"/mcp")
	ts.Setenv("TOKEN_URL", site.URL+"/token")
}
