// Command conformance is the client that @modelcontextprotocol/conformance
// drives. It stands in for the user: it picks the calls, follows the login
// page's redirect, and logs in when the server answers 401.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/guardproof/guardproof/target/wire"
	"github.com/guardproof/guardproof/target/wire/oauth"
)

type scenario struct {
	Name         string `json:"-"`
	URL          string `json:"-"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Issuer       string
	ToolCalls    []struct {
		Name      string
		Arguments json.RawMessage
	}
}

func main() {
	s := scenario{Name: os.Getenv("MCP_CONFORMANCE_SCENARIO"), URL: os.Args[len(os.Args)-1]}
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &s)
	if err := s.run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func (s scenario) run(ctx context.Context) error {
	cfg := oauth.Config{URL: s.URL, ClientID: s.ClientID, ClientSecret: s.ClientSecret, Issuer: s.Issuer}
	if s.Name == "auth/basic-cimd" {
		cfg.ClientID = "https://conformance-test.local/client-metadata.json"
	}
	if cfg.ClientSecret != "" && cfg.Issuer == "" {
		// A user knows who issued the secret. The scenario says so only here.
		where := strings.Replace(s.URL, "/mcp", "/.well-known/oauth-protected-resource/mcp", 1)
		metadata, err := oauthex.GetProtectedResourceMetadata(ctx, where, s.URL, nil)
		if err != nil {
			return err
		}
		cfg.Issuer = metadata.AuthorizationServers[0]
	}
	if s.Name == "auth/client-credentials-basic" {
		return s.use(ctx, oauth.TokenSource(cfg))
	}
	err := s.use(ctx, nil)
	for range 2 {
		if refusal, ok := errors.AsType[*wire.StatusError](err); !ok || refusal.Status != http.StatusUnauthorized {
			break
		}
		if _, err := oauth.Login(ctx, cfg, oauth.Browser{Open: func(page string) { go http.Get(page) }}); err != nil {
			return err
		}
		err = s.use(ctx, oauth.TokenSource(oauth.Config{URL: s.URL}))
	}
	return err
}

func (s scenario) use(ctx context.Context, token func(context.Context) (string, error)) error {
	client, err := wire.ConnectHTTP(ctx, wire.Endpoint{URL: s.URL, Token: token}, wire.Options{
		Restartable: true, // the scenarios are ours alone, and some want discovery first
		Elicit:      func(context.Context, wire.Elicitation) wire.ElicitAnswer { return wire.ElicitAnswer{Action: "accept"} },
	})
	if err != nil {
		return err
	}
	defer client.Close()
	if s.Name == "initialize" {
		return nil
	}
	tools, err := client.ListTools(ctx)
	if err != nil {
		return err
	}
	for _, call := range s.calls(tools) {
		reply, err := client.Call(ctx, call)
		switch {
		case err != nil:
			return err
		case reply.Status != 0:
			return &wire.StatusError{Status: reply.Status}
		case reply.IsError:
			return fmt.Errorf("%s: %s", call.Name, reply.Text)
		}
	}
	return nil
}

func (s scenario) calls(tools []wire.Tool) (calls []wire.Call) {
	for _, given := range s.ToolCalls {
		calls = append(calls, wire.Call{Name: given.Name, Args: given.Arguments})
	}
	if calls != nil || s.Name == "json-schema-ref-no-deref" {
		return calls
	}
	for _, tool := range tools {
		call := wire.Call{Name: tool.Name}
		switch tool.Name {
		case "add_numbers":
			call.Args = json.RawMessage(`{"a":2,"b":3}`)
		case "json_schema_echo":
			call.Args = fmt.Appendf(nil, `{"schema":%s}`, tools[0].InputSchema)
		}
		calls = append(calls, call)
	}
	return calls
}
