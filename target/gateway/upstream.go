package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/wire"
	"github.com/guardproof/guardproof/target/wire/oauth"
)

// stopGrace is how long a server has to end by itself once its input is closed.
const stopGrace = time.Second

// upstream is the connection to the wrapped server, and its process if there is one.
type upstream struct {
	policy *Policy
	log    *slog.Logger

	client  *wire.Client
	scratch *host.Scratch
	process *host.Process
	// protocol is set once the server has turned out to exit when its revision is detected.
	protocol string
	closed   bool
}

func (u *upstream) alive() bool { return u.client != nil && u.client.Err() == nil }

// list connects if need be. Nothing but the listing is ever sent again.
func (u *upstream) list(ctx context.Context) ([]wire.Tool, error) {
	if u.alive() {
		listed, err := u.listOnce(ctx)
		hosted, hung := u.process == nil, errors.Is(err, context.DeadlineExceeded)
		switch {
		case hosted && err != nil && !hung:
			u.retire() // a server that has forgotten the session says so in many ways
		case hosted || !hung && !errors.Is(err, wire.ErrClosed):
			return listed, err
		}
	}
	if u.closed {
		return nil, errors.New("the gateway has stopped")
	}
	if u.process != nil {
		u.log.Warn("starting the server again", "server", u.policy.secrets.String(u.process.Status()))
	}
	err := u.connect(ctx)
	if errors.Is(err, wire.ErrExitedOnDiscovery) {
		u.protocol = wire.Legacy
		err = u.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	return u.listOnce(ctx)
}

// retire gives up the connection, but lets a write on it, and the look after that, finish.
func (u *upstream) retire() {
	old := u.client
	u.client = nil
	time.AfterFunc(2*u.policy.Server.Timeout, func() { _ = old.Close() })
}

func (u *upstream) listOnce(ctx context.Context) ([]wire.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, u.policy.Server.Timeout)
	defer cancel()
	return u.client.ListTools(ctx)
}

func (u *upstream) connect(ctx context.Context) (err error) {
	if err := u.stop(); err != nil {
		return err
	}
	server := u.policy.Server
	if server.URL == "" {
		if err := u.start(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, server.Timeout)
	defer cancel()
	// With no roots and no way to ask, none of the server's questions reaches anybody.
	options := wire.Options{Protocol: cmp.Or(server.Protocol, u.protocol), ClientVersion: reports.ToolVersion}
	if server.URL != "" {
		u.client, err = wire.ConnectHTTP(ctx, server.endpoint(), options)
		return err
	}
	u.client, err = wire.ConnectStdio(ctx, u.process.Stdout(), u.process.Stdin(), options)
	if err != nil {
		u.process.Stop(stopGrace)
		return fmt.Errorf("%w; it %s", err, u.process.Status())
	}
	return nil
}

func (u *upstream) start(ctx context.Context) (err error) {
	// Unlike a server under test, this one works on the user's own things.
	env := map[string]string{}
	for _, name := range []string{"HOME", "USER", "LOGNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"} {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	maps.Copy(env, conf.StringMap(u.policy.Server.Env))
	command := host.Command{Argv: conf.Strings(u.policy.Server.Command), Env: env, Dir: u.policy.source.Dir, Writable: u.policy.writable()}
	if program := command.Argv[0]; program != "" && filepath.Base(program) != program {
		command.Argv[0] = u.policy.abs(program)
	}
	u.scratch, err = host.NewScratch()
	if err == nil {
		u.process, err = u.scratch.Start(ctx, command)
	}
	return err
}

func (s Server) endpoint() wire.Endpoint {
	endpoint := wire.Endpoint{URL: string(s.URL), Header: http.Header{}, Transport: wire.Transport(s.Transport)}
	for name, value := range s.Headers {
		endpoint.Header.Set(name, string(value))
	}
	if o := s.OAuth; o != nil {
		endpoint.Token = oauth.TokenSource(oauth.Config{
			URL: endpoint.URL, ClientID: string(o.ClientID), ClientSecret: string(o.ClientSecret),
			Issuer: string(o.Issuer), TokenURL: string(o.TokenURL), Scopes: conf.Strings(o.Scopes), Profile: o.Profile,
		})
	}
	return endpoint
}

func (u *upstream) stop() (err error) {
	if u.client != nil {
		_ = u.client.Close() // it has no failure to report
	}
	if u.process != nil {
		u.process.Stop(stopGrace)
	}
	if u.scratch != nil {
		err = u.scratch.Remove()
	}
	u.client, u.process, u.scratch = nil, nil, nil
	return err
}
