package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/reports/render"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// serverFlags name a server without a suite, for catalog and init.
type serverFlags struct {
	draft.Source
	login                                               bool
	profile, clientID, secretVariable, issuer, tokenURL string
	scopes                                              []string
}

func (f *serverFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the server's
	flags.StringVar(&f.URL, "url", "", "connect to the server at `URL`; with a command too, start it and wait for the URL")
	flags.StringVar(&f.Config, "config", "", "take the server from this `FILE` of Claude, Cursor or VS Code")
	flags.StringVar(&f.Entry, "server", "", "the server's `NAME` in that file, if it has several")
	flags.StringArrayVar(&f.Env, "env", nil, "give the server the variable `NAME`, or NAME=VALUE; may be repeated")
	flags.StringArrayVar(&f.Headers, "header", nil, "send this `HEADER`, written 'Name: value'; may be repeated")
	flags.BoolVar(&f.login, "oauth", false, "use the token that 'guardproof login' stored")
	flags.StringVar(&f.profile, "profile", "", "use the login that is stored under this `NAME`")
	flags.StringVar(&f.clientID, "client-id", "", "the OAuth client's `ID`")
	flags.StringVar(&f.secretVariable, "client-secret-env", "", "get a token by client credentials, with the secret in this `VARIABLE`")
	flags.StringVar(&f.issuer, "issuer", "", "the `URL` of the authorization server that may be given the secret")
	flags.StringVar(&f.tokenURL, "token-url", "", "the token endpoint's `URL`, which is otherwise discovered")
	flags.StringSliceVar(&f.scopes, "scope", nil, "ask for these OAuth `SCOPES`")
	flags.StringVar(&f.Protocol, "protocol", "", "pin the protocol `REVISION`, which is otherwise detected")
	flags.StringVar(&f.Transport, "transport", "", "pin a URL's `TRANSPORT`, http or sse, which is otherwise detected")
	completeWith(cmd, "transport", "http", "sse")
	flags.DurationVar(&f.Timeout, "timeout", spec.DefaultTimeout, "the limit on the start, and on the listing")
}

func (f *serverFlags) oauth() *spec.OAuth {
	if !f.login && f.profile+f.clientID+f.secretVariable+f.issuer+f.tokenURL == "" && f.scopes == nil {
		return nil
	}
	oauth := &spec.OAuth{ClientID: conf.Escape(f.clientID), Issuer: conf.Escape(f.issuer), TokenURL: conf.Escape(f.tokenURL), Profile: f.profile}
	if f.secretVariable != "" {
		oauth.ClientSecret = conf.Text("${env." + f.secretVariable + "}")
	}
	for _, scope := range f.scopes {
		oauth.Scopes = append(oauth.Scopes, conf.Escape(scope))
	}
	return oauth
}

// server checks the flags.
func (f *serverFlags) server(cmd *cobra.Command, command []string, suiteDir string, secrets *redact.Filter) (*draft.Server, error) {
	f.Command, f.OAuth = command, f.oauth()
	ways := 0
	for _, given := range []bool{len(command) > 0 || f.URL != "", f.Config != "", f.Saved != ""} {
		if given {
			ways++
		}
	}
	switch {
	case ways != 1:
		return nil, fmt.Errorf("name one server, as in:\n%s", cmd.Example)
	case f.Entry != "" && f.Config == "":
		return nil, errors.New("--server needs --config")
	case f.Timeout <= 0:
		return nil, errors.New("--timeout must be more than zero")
	}
	return f.Server(suiteDir, secrets)
}

func printable(err error, secrets *redact.Filter) error {
	return errors.New(render.Plain(secrets.String(err.Error())))
}

// list reaches the server and lists its tools. Its errors are ready to print.
func (f *serverFlags) list(cmd *cobra.Command, command []string, suiteDir string) (*draft.Server, *draft.Listing, error) {
	secrets := redact.New()
	server, err := f.server(cmd, command, suiteDir, secrets)
	if err != nil {
		return nil, nil, printable(err, secrets)
	}
	listing, err := server.List(cmd.Context())
	if err != nil && f.Saved != "" {
		return nil, nil, printable(err, secrets)
	} else if err != nil {
		return nil, nil, exitWith(reports.ExitInconclusive, printable(err, secrets))
	}
	for _, warning := range listing.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", render.Plain(warning))
	}
	return server, listing, nil
}
