package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/wire/oauth"
)

func newLoginCommand() *cobra.Command {
	var (
		cfg            oauth.Config
		secretVariable string
		port           int
		noBrowser      bool
		timeout        time.Duration
	)
	cmd := &cobra.Command{
		Use:   "login URL",
		Short: "Log in to a hosted server, and keep the token for later runs",
		Long: `Log in to a hosted MCP server with OAuth. The tokens are kept in your
configuration folder, readable only by you, and refreshed as needed. A target
with "oauth" and no client secret uses them. Log in under several profiles to
give modes different users.`,
		Example: `  guardproof login https://mcp.vendor.example/mcp
  guardproof login https://mcp.vendor.example/mcp --profile viewer \
    --scope cases:read`,
		Args: takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg.URL = args[0]
			secrets := redact.New()
			if secretVariable != "" {
				cfg.ClientSecret = os.Getenv(secretVariable)
				if cfg.ClientSecret == "" {
					return errors.New("--client-secret-env must name a variable that is set")
				}
				secrets.AddSecret(cfg.ClientSecret)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			file, err := oauth.Login(ctx, cfg, oauth.Browser{Port: port, Open: func(address string) {
				fmt.Fprintf(cmd.ErrOrStderr(), "Log in at this address:\n\n  %s\n\n", address)
				if !noBrowser {
					go func() { _ = browser.OpenURL(address) }() // with no browser, the address above will do
				}
			}})
			if err != nil {
				return fmt.Errorf("login: %w", redacted(err, secrets))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Logged in. To log out, delete %s\n", file)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Profile, "profile", "default", "keep the login under this `name`")
	flags.StringSliceVar(&cfg.Scopes, "scope", nil, "ask for these `scopes` in place of those that the server suggests")
	flags.StringVar(&cfg.ClientID, "client-id", "", "use the registered client with this `id`, where the server registers none by itself")
	flags.StringVar(&secretVariable, "client-secret-env", "", "read that client's secret from this environment `variable`")
	flags.StringVar(&cfg.Issuer, "issuer", "", "the `URL` of the authorization server that knows that client; needed with a secret")
	flags.IntVar(&port, "port", 0, "have the browser return to http://127.0.0.1:`PORT`/callback (default: a free port)")
	flags.BoolVar(&noBrowser, "no-browser", false, "only print the address")
	flags.DurationVar(&timeout, "timeout", 5*time.Minute, "give up after this long")
	return cmd
}
