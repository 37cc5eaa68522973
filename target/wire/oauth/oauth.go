// Package oauth gets bearer tokens for an MCP server: by client credentials, or
// from a browser login that it stores and refreshes.
//
// This package is not a promised interface and may change.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/guardproof/guardproof/target/wire"
)

const requestLimit = 30 * time.Second

// Config says who the client is.
type Config struct {
	// URL is the MCP server's.
	URL                    string
	ClientID, ClientSecret string
	// Issuer or TokenURL says who may see ClientSecret. The MCP server, which is
	// under test, has no say in that.
	Issuer, TokenURL string
	Scopes           []string
	// Profile names a stored login, so that modes can act as different users.
	Profile string
}

// TokenSource gives a function that returns a current access token: by client
// credentials when cfg has a secret, else from what [Login] stored. Nothing is
// read or sent before its first call. It is safe for concurrent use.
func TokenSource(cfg Config) func(context.Context) (string, error) {
	fetch := cfg.storedToken
	if cfg.ClientSecret != "" {
		fetch = cfg.clientToken
	}
	var cached atomic.Pointer[oauth2.Token]
	var flight singleflight.Group
	return func(ctx context.Context) (string, error) {
		if token := cached.Load(); token.Valid() {
			return token.AccessToken, nil
		}
		fetched := flight.DoChan("", func() (any, error) {
			if token := cached.Load(); token.Valid() {
				return token.AccessToken, nil
			}
			// Outlives an impatient caller, or a rotated refresh token would be lost.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestLimit)
			defer cancel()
			token, err := fetch(ctx)
			if err != nil {
				return "", err
			}
			cached.Store(token)
			return token.AccessToken, nil
		})
		select {
		case result := <-fetched:
			return result.Val.(string), result.Err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// server is the MCP URL without the parts that do not say which server it is.
func (cfg Config) server() (*url.URL, error) {
	u, err := wire.ParseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: u.Path, RawPath: u.RawPath}, nil
}

func (cfg Config) clientToken(ctx context.Context) (*oauth2.Token, error) {
	server, err := cfg.server()
	if err != nil {
		return nil, err
	}
	if cfg.ClientID == "" {
		return nil, errors.New("a client secret needs a client id")
	}
	client := wire.NewHTTPClient()
	defer client.CloseIdleConnections()
	grant := clientcredentials.Config{
		ClientID: cfg.ClientID, ClientSecret: cfg.ClientSecret, TokenURL: cfg.TokenURL, Scopes: cfg.Scopes,
		EndpointParams: url.Values{"resource": {server.String()}},
	}
	if grant.TokenURL == "" {
		if cfg.Issuer == "" {
			return nil, errNoIssuer(ctx, client, server)
		}
		metadata, err := auth.GetAuthServerMetadata(ctx, cfg.Issuer, client)
		if err != nil {
			return nil, fmt.Errorf("reading the metadata of the issuer %s: %w", cfg.Issuer, err)
		}
		if metadata == nil || metadata.TokenEndpoint == "" {
			return nil, fmt.Errorf("the issuer %s publishes no token endpoint: give its token URL", cfg.Issuer)
		}
		grant.TokenURL = metadata.TokenEndpoint
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return nil, fmt.Errorf("client credentials for %q: %w", cfg.ClientID, err)
	}
	return token, nil
}

// errNoIssuer passes on the server's own suggestion, for the user to check.
func errNoIssuer(ctx context.Context, client *http.Client, server *url.URL) error {
	const rule = "a client secret goes only to an issuer or token URL that you name"
	origin := server.Scheme + "://" + server.Host
	for _, path := range []string{server.EscapedPath(), ""} {
		metadata, err := oauthex.GetProtectedResourceMetadata(ctx, origin+"/.well-known/oauth-protected-resource"+path, origin+path, client)
		if err == nil && len(metadata.AuthorizationServers) > 0 {
			return fmt.Errorf("%s: the server suggests %q, so give that as the issuer if the secret came from there", rule, metadata.AuthorizationServers[0])
		}
	}
	return errors.New(rule + ": give one of them")
}
