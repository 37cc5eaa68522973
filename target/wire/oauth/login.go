package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/guardproof/guardproof/target/wire"
)

// Browser is how a login reaches the user.
type Browser struct {
	// Open shows the user the page at which to log in. It must not block.
	Open func(address string)
	// Port is the loopback port that the browser returns to. 0 picks a free one.
	Port int
}

// Login runs the authorization code flow with PKCE, stores the tokens for
// [TokenSource], and returns the file that holds them. Without cfg.ClientID it
// registers a client.
func Login(ctx context.Context, cfg Config, browser Browser) (string, error) {
	login, err := cfg.locate()
	if err != nil {
		return "", err
	}
	client := wire.NewHTTPClient()
	client.Timeout = requestLimit
	defer client.CloseIdleConnections()
	if err := cfg.checkClient(ctx, client); err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(browser.Port)))
	if err != nil {
		return "", fmt.Errorf("listening for the browser's return: %w", err)
	}
	defer listener.Close()

	flow := cfg.flow("http://" + listener.Addr().String() + "/callback")
	flow.Client = client
	flow.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		page, err := url.Parse(args.URL)
		if err != nil || page.Scheme != "https" && page.Scheme != "http" {
			return nil, fmt.Errorf("the login page %q is not a web address", args.URL)
		}
		login.Resource = page.Query().Get("resource")
		browser.Open(args.URL)
		return awaitReturn(ctx, listener, page.Query().Get("state"))
	}
	flow.NewTokenSource = func(_ context.Context, used *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		login.ClientID, login.ClientSecret, login.Token = used.ClientID, used.ClientSecret, token
		login.TokenURL, login.AuthStyle = used.Endpoint.TokenURL, used.Endpoint.AuthStyle
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err != nil {
		return "", err
	}
	denial, err := challenge(ctx, cfg.URL)
	if err != nil {
		return "", err
	}
	resource, err := resourceOf(ctx, client, cfg.URL, denial)
	if err != nil {
		return "", err
	}
	err = handler.Authorize(ctx, &http.Request{URL: resource}, &http.Response{StatusCode: http.StatusUnauthorized, Header: denial, Body: http.NoBody})
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // the rest is an error page
		switch {
		case login.Resource != "": // it got as far as the browser
			return "", err
		case denial == nil:
			return "", fmt.Errorf("%s does not ask for a login, and none could be started: %s", login.Server, cause)
		case cfg.ClientID == "" && strings.Contains(cause, "regist"):
			return "", fmt.Errorf("%s\nif the server has you register a client by hand, give its id with --client-id", cause)
		}
		return "", errors.New(cause)
	}
	return login.path, login.save()
}

func (cfg Config) checkClient(ctx context.Context, client *http.Client) error {
	switch {
	case cfg.ClientID == "" && (cfg.ClientSecret != "" || cfg.Issuer != ""):
		return errors.New("a client secret or an issuer needs a client id")
	case cfg.ClientSecret != "" && cfg.Issuer == "":
		server, err := cfg.server()
		if err != nil {
			return err
		}
		return errNoIssuer(ctx, client, server)
	}
	return nil
}

func (cfg Config) flow(redirect string) *auth.AuthorizationCodeHandlerConfig {
	flow := &auth.AuthorizationCodeHandlerConfig{RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true}
	if len(cfg.Scopes) > 0 {
		flow.ScopeFilter = func([]string) []string { return cfg.Scopes }
	}
	// An id that is a URL, for a client ID metadata document, is sent like any other.
	if cfg.ClientID != "" {
		flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: cfg.ClientID, Issuer: cfg.Issuer}
		if cfg.ClientSecret != "" {
			flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: cfg.ClientSecret}
		}
		return flow
	}
	flow.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
		ClientName: "guardproof", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}}
	return flow
}

// awaitReturn serves the redirect that ends a login. A request without this
// login's state, such as one from an old tab, does not end the wait.
func awaitReturn(ctx context.Context, listener net.Listener, state string) (*auth.AuthorizationResult, error) {
	returned := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestLimit, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if r.URL.Path != "/callback" || query.Get("state") != state {
			http.Error(w, "This is not the login that guardproof is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page. guardproof shows the result in the terminal.")
		select {
		case returned <- query:
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}()
	select {
	case query := <-returned:
		if query.Get("code") == "" {
			return nil, fmt.Errorf("the login was refused: %q", cmp.Or(query.Get("error_description"), query.Get("error"), "no reason given"))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: state, Iss: query.Get("iss")}, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the browser did not come back: %w", ctx.Err())
	}
}

// challenge asks for the tool list without a token. It gives the headers of the
// denial, which say where to log in, or nil if there was none.
func challenge(ctx context.Context, address string) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	client, err := wire.ConnectHTTP(ctx, wire.Endpoint{URL: address}, wire.Options{})
	if err == nil {
		defer client.Close()
		_, err = client.ListTools(ctx)
	}
	if denial, ok := errors.AsType[*wire.StatusError](err); ok && (denial.Status == http.StatusUnauthorized || denial.Status == http.StatusForbidden) {
		return denial.Header, nil
	}
	return nil, err
}

// resourceOf gives the name that the server has for itself. The library insists
// on that exact text, while users add a query or a slash and servers name only
// their origin. A name on another host would get the server a token for that host.
func resourceOf(ctx context.Context, client *http.Client, address string, denial http.Header) (*url.URL, error) {
	given, err := wire.ParseURL(address)
	if err != nil {
		return nil, err
	}
	given.User, given.Fragment = nil, ""
	challenges, _ := oauthex.ParseWWWAuthenticate(denial.Values("WWW-Authenticate"))
	for _, c := range challenges {
		named := namedResource(ctx, client, given, c.Params["resource_metadata"])
		switch {
		case named == nil:
		case wire.SameHost(given, named) && strings.HasPrefix(given.Path+"/", strings.TrimSuffix(named.Path, "/")+"/"):
			return named, nil
		default:
			return nil, fmt.Errorf("the server asks for a token for %q, which is not the address given", named)
		}
	}
	return given, nil
}

// namedResource leaves metadata on another host, and every failure, to the library.
func namedResource(ctx context.Context, client *http.Client, server *url.URL, metadataURL string) *url.URL {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, metadataURL, nil)
	if err != nil || !wire.SameHost(server, req.URL) {
		return nil
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	var metadata oauthex.ProtectedResourceMetadata
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&metadata)
	named, _ := wire.ParseURL(metadata.Resource)
	return named
}
