// Package console is the operator's web page for a guarded server: approvals, proposals, runs,
// the kill switch and rollback. It works without its script. Its exported names are a promised interface.
package console

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/guardproof/guardproof/target/guard"
)

const (
	maxForm = 1 << 20
	maxName = 100
	// lookTimeout bounds a page's look at the data, or at another server.
	lookTimeout = 15 * time.Second
	policy      = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// Serve runs the console until ctx is done.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	closed := make(chan error, 1)
	defer context.AfterFunc(ctx, func() {
		grace, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		closed <- server.Shutdown(grace)
	})()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-closed
}

// New returns the console. People sign in with this password and their own name, which goes
// into the record of what they decide.
func New(g *guard.Guard, password string) (http.Handler, error) {
	if len(password) < guard.MinToken {
		return nil, fmt.Errorf("the console's password needs at least %d characters", guard.MinToken)
	}
	if strings.HasPrefix(password, guard.TokenPrefix) {
		return nil, errors.New("the console's password looks like a run's token, which an agent holds")
	}
	c := &console{guard: g, pages: parsePages()}
	c.kinds = c.allKinds()
	mux := http.NewServeMux()
	mux.Handle("GET /console.js", http.FileServerFS(files))
	mux.Handle("GET /{$}", c.page("waiting", c.waiting))
	mux.Handle("GET /proposals", c.page("proposals", c.proposals))
	mux.Handle("GET /runs", c.page("runs", c.runs))
	mux.Handle("GET /news", c.page("news", c.news))
	mux.HandleFunc("GET /runs/{run}/audit.json", c.download)
	mux.HandleFunc("GET /{kind}/{key}", c.show)
	mux.HandleFunc("POST /{kind}/{key}/{order}", c.decide)
	mux.HandleFunc("POST /sign-out", c.signOut)
	public := http.NewServeMux()
	public.Handle("GET /style.css", http.FileServerFS(files)) // the signed-out page needs it
	public.Handle("/", c.signedIn(password, http.MaxBytesHandler(mux, maxForm)))
	return http.NewCrossOriginProtection().Handler(public), nil
}

// signedIn uses HTTP Basic and not a cookie, because a browser sends a cookie to every port of
// a host, and an agent may be listening on one of them.
func (c *console) signedIn(password string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		name, given, _ := r.BasicAuth()
		got := sha256.Sum256([]byte(given))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || strings.TrimSpace(name) == "" || len(name) > maxName || !utf8.ValidString(name) {
			c.challenge(w, "Sign in with your own name and the console's password.")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (c *console) challenge(w http.ResponseWriter, message string) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Your name, and the console's password", charset="UTF-8"`)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_ = c.pages.ExecuteTemplate(w, "signed-out", message)
}

// signOut turns down the person who is leaving, which makes a browser forget their password and
// ask for another. Someone else who answers is let in.
func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if leaving := r.PostFormValue("leaving"); leaving != "" && leaving != operator(r) {
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return
	}
	c.challenge(w, "You are signed out.")
}

func operator(r *http.Request) string {
	name, _, _ := r.BasicAuth()
	return name
}
