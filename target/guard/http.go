package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MinToken is the length of the shortest token that an operator may choose.
const MinToken = 16

const (
	firstStatelessRevision = "2026-07-28"
	sessionTimeout         = 30 * time.Minute
	// requestTimeout is how long a request may take to arrive.
	requestTimeout = 30 * time.Second
)

// ServeListener serves Streamable HTTP at /mcp until ctx is done, and then lets the calls in
// flight finish. Each request needs a bearer token, which names its run: one that
// [Guard.StartRun] returned, or a key of tokens, which may be nil.
func (g *Guard) ServeListener(ctx context.Context, listener net.Listener, tokens map[string]Run) error {
	keys := &tokenStore{guard: g}
	for token, run := range tokens {
		if len(token) < MinToken {
			return errors.Join(fmt.Errorf("a token needs at least %d characters", MinToken), listener.Close())
		}
		keys.known.Store(digest([]byte(token)), run)
	}
	defer g.watchRuns()()
	servers := map[Mode]*server{}
	open := &sessionTable{used: map[string]map[*mcp.ServerSession]time.Time{}}
	for _, mode := range modes {
		servers[mode] = g.newServer(ctx, mode, "http", tokenRun)
		servers[mode].AddReceivingMiddleware(endWithRequest, open.limit)
	}
	handler := &directReads{guard: g, sessions: open, servers: servers, next: transports(servers)}
	mux := http.NewServeMux()
	mux.Handle("/mcp", sameOrigin(auth.RequireBearerToken(keys.verify, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(handler)))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: requestTimeout, IdleTimeout: 2 * time.Minute,
		WriteTimeout: g.config.ApprovalWait + longestTurn,
		ErrorLog:     slog.NewLogLogger(g.log.Handler(), slog.LevelError)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err := server.Shutdown(grace)
	for _, server := range servers {
		for session := range server.Sessions() {
			err = errors.Join(err, session.Close())
		}
	}
	return err
}

// transports routes by revision. The older ones need a session, or a client could not cancel a call.
func transports(servers map[Mode]*server) http.Handler {
	serverOf := func(r *http.Request) *mcp.Server {
		return servers[Mode(auth.TokenInfoFromContext(r.Context()).Scopes[0])].Server
	}
	// The SDK's check of Host would turn a proxy away. sameOrigin makes it for browsers, which it is meant for.
	stateless := mcp.NewStreamableHTTPHandler(serverOf, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxMessage, DisableLocalhostProtection: true})
	sessions := mcp.NewStreamableHTTPHandler(serverOf, &mcp.StreamableHTTPOptions{SessionTimeout: sessionTimeout, MaxRequestBodyBytes: maxMessage, DisableLocalhostProtection: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("MCP-Protocol-Version") >= firstStatelessRevision:
			stateless.ServeHTTP(w, r)
		case r.Method == http.MethodGet: // the server never speaks first
			w.Header().Set("Allow", "POST, DELETE")
			http.Error(w, "there is no standalone stream", http.StatusMethodNotAllowed)
		default:
			sessions.ServeHTTP(w, r)
		}
	})
}

func sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" {
			if from, err := url.Parse(origin); err != nil || from.Host != r.Host || rebound(r) {
				http.Error(w, "requests from other origins are refused", http.StatusForbidden)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// rebound reports whether a request reached a loopback address under another name.
func rebound(r *http.Request) bool {
	loopback := func(address string) bool {
		host := (&url.URL{Host: address}).Hostname()
		return host == "localhost" || net.ParseIP(host).IsLoopback()
	}
	return loopback(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey))) && !loopback(r.Host)
}

// tokenStore remembers which run a token names, which never changes. Whether that run may still
// call is read from the store every time.
type tokenStore struct {
	guard *Guard
	known sync.Map // token hash to Run
}

func (k *tokenStore) verify(ctx context.Context, token string, r *http.Request) (*auth.TokenInfo, error) {
	hash := digest([]byte(token))
	known, ok := k.known.Load(hash)
	if !ok {
		runs, err := k.guard.findRuns(ctx, "WHERE token_hash = $1", hash)
		if err != nil {
			k.guard.log.Error("looking up a token", "error", err)
			return nil, storeFailed(err)
		}
		if len(runs) == 0 {
			return nil, auth.ErrInvalidToken
		}
		known, _ = k.known.LoadOrStore(hash, runs[0])
	}
	run := known.(Run)
	return &auth.TokenInfo{UserID: run.ID, Scopes: []string{string(run.Mode)}, Extra: map[string]any{requestContext: r.Context()}}, nil
}

func tokenRun(request mcp.Request) string { return request.GetExtra().TokenInfo.UserID }
