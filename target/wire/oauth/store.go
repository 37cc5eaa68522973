package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/guardproof/guardproof/target/wire"
)

const loginVersion = 1

// storedLogin is the file that one login leaves.
type storedLogin struct {
	Version      int              `json:"version"`
	Server       string           `json:"server"`
	Profile      string           `json:"profile"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	Token        *oauth2.Token    `json:"token"`

	path string
}

// locate gives an empty login that knows its file. The name is a hash, so a
// profile may be any text.
func (cfg Config) locate() (*storedLogin, error) {
	server, err := cfg.server()
	if err != nil {
		return nil, err
	}
	folder, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("finding the folder for logins: %w", err)
	}
	login := &storedLogin{Server: server.String(), Profile: cmp.Or(cfg.Profile, "default")}
	sum := sha256.Sum256([]byte(strings.TrimSuffix(login.Server, "/") + "\n" + login.Profile))
	login.path = filepath.Join(folder, "guardproof", "logins", fmt.Sprintf("%x.json", sum[:12]))
	return login, nil
}

func (l *storedLogin) command() string {
	if l.Profile == "default" {
		return "guardproof login " + l.Server
	}
	return fmt.Sprintf("guardproof login %s --profile %q", l.Server, l.Profile)
}

func (l *storedLogin) load() error {
	remedy := l.command()
	data, err := os.ReadFile(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("not logged in: run `%s`", remedy)
	}
	if err != nil {
		return err
	}
	l.Token = nil
	err = json.Unmarshal(data, l)
	switch {
	case l.Version > loginVersion:
		return fmt.Errorf("%s is a login of version %d, and this guardproof reads version %d: upgrade it, or run `%s`", l.path, l.Version, loginVersion, remedy)
	case err != nil || l.Version < 1 || l.Token == nil:
		return fmt.Errorf("%s is damaged: run `%s`", l.path, remedy)
	}
	return nil
}

// save replaces the file in one step.
func (l *storedLogin) save() error {
	l.Version = loginVersion
	data, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(l.path, append(data, '\n'), 0o600)
}

// refreshing keeps two token sources from spending one refresh token, for which
// an issuer may revoke the whole login.
var refreshing sync.Mutex

func (cfg Config) storedToken(ctx context.Context) (*oauth2.Token, error) {
	login, err := cfg.locate()
	if err != nil {
		return nil, err
	}
	refreshing.Lock()
	defer refreshing.Unlock()
	if err := login.load(); err != nil {
		return nil, err
	}
	if login.Token.Valid() {
		return login.Token, nil
	}
	if login.Token.RefreshToken == "" {
		return nil, fmt.Errorf("the login has expired: run `%s`", login.command())
	}
	token, err := login.refresh(ctx)
	if err != nil {
		if login.load() == nil && login.Token.Valid() {
			return login.Token, nil // another process was quicker
		}
		return nil, fmt.Errorf("the login could not be refreshed, so run `%s`: %w", login.command(), err)
	}
	token.RefreshToken = cmp.Or(token.RefreshToken, login.Token.RefreshToken)
	login.Token = token
	if err := login.save(); err != nil {
		return nil, fmt.Errorf("saving the refreshed login: %w", err)
	}
	return token, nil
}

// refresh borrows the client credentials request, because the library's own
// refresh cannot carry the resource that MCP requires.
func (l *storedLogin) refresh(ctx context.Context) (*oauth2.Token, error) {
	client := wire.NewHTTPClient()
	defer client.CloseIdleConnections()
	grant := clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Token.RefreshToken}, "resource": {l.Resource}},
	}
	return grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
}
