package oauth_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"

	"github.com/guardproof/guardproof/target/wire/oauth"
)

// vendor is an MCP server that wants a token, and its issuer on another port.
type vendor struct {
	mcp, issuer string
	resource    string // what the MCP server calls itself

	mu        sync.Mutex
	lifetimes []int // of the tokens to come, in seconds; then an hour
	refusing  bool
	challenge string
	grants    []url.Values
}

func (v *vendor) asked() []url.Values {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.grants)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func sendJSON(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func newVendor(t *testing.T, lifetimes ...int) *vendor {
	folder := t.TempDir()
	for _, name := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(name, folder)
	}
	v := &vendor{lifetimes: lifetimes}
	server, issuer := http.NewServeMux(), http.NewServeMux()
	origin := serve(t, server)
	v.mcp, v.resource, v.issuer = origin+"/mcp", origin+"/mcp", serve(t, issuer)

	server.HandleFunc("/mcp", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/.well-known/oauth-protected-resource/mcp"`, origin))
		w.WriteHeader(http.StatusUnauthorized)
	})
	server.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, 200, map[string]any{"resource": v.resource, "authorization_servers": []string{v.issuer}, "scopes_supported": []string{"all"}})
	})
	issuer.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, 200, map[string]any{
			"issuer": v.issuer, "authorization_endpoint": v.issuer + "/authorize", "token_endpoint": v.issuer + "/token",
			"registration_endpoint": v.issuer + "/register", "code_challenge_methods_supported": []string{"S256"},
		})
	})
	issuer.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, 201, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	})
	issuer.HandleFunc("/authorize", v.authorize)
	issuer.HandleFunc("/token", v.token)
	return v
}

func (v *vendor) authorize(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.challenge = r.FormValue("code_challenge")
	back := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("scope")}}
	if v.refusing {
		back = url.Values{"state": back["state"], "error": {"access_denied"}}
	}
	http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

// token rotates refresh tokens: only the latest is good.
func (v *vendor) token(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, secret, _ := r.BasicAuth()
	good := map[string]bool{
		"client_credentials": secret == "s3cret",
		"authorization_code": oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == v.challenge,
		"refresh_token":      r.FormValue("refresh_token") == fmt.Sprint("refresh-", len(v.grants)),
	}
	if !good[r.FormValue("grant_type")] || v.refusing {
		sendJSON(w, 400, map[string]any{"error": "invalid_grant"})
		return
	}
	v.grants = append(v.grants, r.Form)
	n, lifetime := len(v.grants), 3600
	if n <= len(v.lifetimes) {
		lifetime = v.lifetimes[n-1]
	}
	sendJSON(w, 200, map[string]any{"access_token": fmt.Sprint("token-", n), "refresh_token": fmt.Sprint("refresh-", n), "expires_in": lifetime})
}

func visit(page string) {
	if resp, err := http.Get(page); err == nil {
		_ = resp.Body.Close()
	}
}

func logIn(t *testing.T, cfg oauth.Config) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return oauth.Login(ctx, cfg, oauth.Browser{Open: func(page string) {
		go func() {
			address, _ := url.Parse(page)
			visit(address.Query().Get("redirect_uri") + "?state=stale&code=stale")
			visit(page)
		}()
	}})
}

func atOnce(t *testing.T, sources ...func(context.Context) (string, error)) []string {
	got := make([]string, 8)
	var calls sync.WaitGroup
	for i := range got {
		calls.Go(func() {
			token, err := sources[i%len(sources)](t.Context())
			if got[i] = token; err != nil {
				got[i] = err.Error()
			}
		})
	}
	calls.Wait()
	return got
}

func TestClientCredentialsAreLazyCachedAndRenewed(t *testing.T) {
	g, v := NewWithT(t), newVendor(t, 1)
	source := oauth.TokenSource(oauth.Config{URL: v.mcp + "?key=private", ClientID: "ci", ClientSecret: "s3cret", Issuer: v.issuer, Scopes: []string{"a", "b"}})
	g.Expect(v.asked()).To(BeEmpty())
	g.Expect(source(t.Context())).To(Equal("token-1"))
	g.Expect(atOnce(t, source)).To(HaveEach("token-2"))
	g.Expect(v.asked()).To(HaveEach(url.Values{"grant_type": {"client_credentials"}, "scope": {"a b"}, "resource": {v.mcp}}))
}

func TestTheServerDoesNotChooseWhoGetsTheSecret(t *testing.T) {
	g, probed, trusted := NewWithT(t), newVendor(t), newVendor(t)
	cfg := oauth.Config{URL: probed.mcp, ClientID: "ci", ClientSecret: "s3cret"}
	suggestion := MatchError(ContainSubstring("the server suggests %q", probed.issuer))
	_, err := oauth.TokenSource(cfg)(t.Context())
	g.Expect(err).To(suggestion)
	_, err = logIn(t, cfg)
	g.Expect(err).To(suggestion)

	cfg.Issuer = trusted.issuer
	g.Expect(oauth.TokenSource(cfg)(t.Context())).To(Equal("token-1"))
	_, err = logIn(t, cfg)
	g.Expect(err).To(MatchError(ContainSubstring("does not match")))

	cfg.TokenURL = serve(t, http.RedirectHandler(probed.issuer+"/token", http.StatusTemporaryRedirect))
	_, err = oauth.TokenSource(cfg)(t.Context())
	g.Expect(err).To(MatchError(ContainSubstring("another host")))
	g.Expect(probed.asked()).To(BeEmpty())
}

func TestLoginIsStoredByProfile(t *testing.T) {
	g, v := NewWithT(t), newVendor(t)
	viewer := oauth.Config{URL: v.mcp, Profile: "../viewer", Scopes: []string{"read"}}
	file, err := logIn(t, oauth.Config{URL: v.mcp + "?toolset=all"})
	g.Expect(err).NotTo(HaveOccurred())
	if runtime.GOOS != "windows" {
		g.Expect(os.Stat(file)).To(HaveField("Mode()", os.FileMode(0o600)))
	}
	_, err = oauth.TokenSource(viewer)(t.Context())
	g.Expect(err).To(MatchError("not logged in: run `guardproof login " + v.mcp + ` --profile "../viewer"` + "`"))
	g.Expect(logIn(t, viewer)).NotTo(Equal(file))

	g.Expect(oauth.TokenSource(oauth.Config{URL: v.mcp + "/"})(t.Context())).To(Equal("token-1"))
	g.Expect(oauth.TokenSource(viewer)(t.Context())).To(Equal("token-2"))
	g.Expect(v.asked()).To(HaveExactElements(HaveKeyWithValue("code", []string{"all"}), HaveKeyWithValue("code", []string{"read"})))
	_, err = oauth.TokenSource(oauth.Config{URL: v.issuer + "/mcp"})(t.Context())
	g.Expect(err).To(MatchError(ContainSubstring("not logged in")))
}

func TestARefreshIsMadeOnceAndKept(t *testing.T) {
	g, v := NewWithT(t), newVendor(t, 1, 1)
	cfg := oauth.Config{URL: v.mcp}
	g.Expect(logIn(t, cfg)).NotTo(BeEmpty())
	g.Expect(oauth.TokenSource(cfg)(t.Context())).To(Equal("token-2"))
	g.Expect(atOnce(t, oauth.TokenSource(cfg), oauth.TokenSource(cfg))).To(HaveEach("token-3"))
	g.Expect(v.asked()).To(HaveEach(HaveKeyWithValue("resource", []string{v.mcp})))
}

func TestALoginThatCannotBeUsedSaysWhatToDo(t *testing.T) {
	g, v := NewWithT(t), newVendor(t, 1)
	cfg := oauth.Config{URL: v.mcp}
	file, err := logIn(t, cfg)
	g.Expect(err).NotTo(HaveOccurred())
	saved, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	v.mu.Lock()
	v.refusing = true
	v.mu.Unlock()
	_, err = logIn(t, cfg)
	g.Expect(err).To(MatchError(`the login was refused: "access_denied"`))
	g.Expect(os.ReadFile(file)).To(Equal(saved))

	for want, content := range map[string]string{
		"could not be refreshed": string(saved),
		"has expired":            strings.Replace(string(saved), "refresh-1", "", 1),
		"a login of version 2":   strings.Replace(string(saved), `"version": 1`, `"version": 2`, 1),
		"is damaged":             string(saved[:40]),
	} {
		g.Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
		_, err = oauth.TokenSource(cfg)(t.Context())
		g.Expect(err).To(MatchError(And(ContainSubstring(want), ContainSubstring("run `guardproof login "+v.mcp))))
	}
}

func TestTheResourceMustCoverTheServer(t *testing.T) {
	g, v := NewWithT(t), newVendor(t)
	origin := strings.TrimSuffix(v.mcp, "/mcp")
	for _, v.resource = range []string{origin, origin + "/", v.mcp + "/"} {
		g.Expect(logIn(t, oauth.Config{URL: v.mcp})).NotTo(BeEmpty())
		g.Expect(v.asked()[len(v.asked())-1].Get("resource")).To(Equal(v.resource))
	}
	for _, v.resource = range []string{origin + "/m", v.issuer + "/mcp"} {
		_, err := logIn(t, oauth.Config{URL: v.mcp})
		g.Expect(err).To(MatchError(ContainSubstring("not the address given")))
	}
}

func TestLoginEndsWithItsContext(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	_, err := oauth.Login(ctx, oauth.Config{URL: newVendor(t).mcp}, oauth.Browser{Open: func(string) { giveUp() }})
	NewWithT(t).Expect(err).To(MatchError(context.Canceled))
}
