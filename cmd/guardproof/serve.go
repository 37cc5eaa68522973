package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
)

// stateFlags say where a guard keeps its things. serve, wrap and ops share them.
type stateFlags struct {
	state, db string
	flaws     []string
}

func (f *stateFlags) addForDesk(flags *pflag.FlagSet) {
	flags.StringVar(&f.state, "state", "desk-state", "the `folder` of the server's files")
	f.addDB(flags)
	flags.StringSliceVar(&f.flaws, "flaw", nil, "be the flawed twin of this name")
	flags.Lookup("flaw").Hidden = true
}

func (f *stateFlags) addDB(flags *pflag.FlagSet) {
	flags.StringVar(&f.db, "db", "", "a PostgreSQL `URL` to use in place of SQLite (default $GUARDPROOF_DB)")
}

// config names the store, and has no tools.
func (f *stateFlags) config(cmd *cobra.Command, level slog.Level) (guard.Config, error) {
	f.db = cmp.Or(f.db, os.Getenv("GUARDPROOF_DB"))
	if f.db != "" && !strings.Contains(f.db, "://") {
		return guard.Config{}, fmt.Errorf("--db takes a postgres:// URL; SQLite files go in --state")
	}
	return guard.Config{
		Store:   cmp.Or(f.db, filepath.Join(f.state, "guard.db")),
		Version: reports.ToolVersion,
		Log:     slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})),
	}, nil
}

// asDesk makes config the desk's, and returns the context to open it with.
func (f *stateFlags) asDesk(ctx context.Context, config *guard.Config) (context.Context, error) {
	own := desk.Config(f.state, f.db)
	config.Name, config.Instructions, config.Tools = own.Name, own.Instructions, own.Tools
	config.Database, config.Migrations, config.Created = own.Database, own.Migrations, own.Created
	return flawed.Apply(ctx, config, f.flaws)
}

func (f *stateFlags) createDesk(ctx context.Context, config guard.Config) (*guard.Guard, error) {
	ctx, err := f.asDesk(ctx, &config)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.state, 0o700); err != nil {
		return nil, err
	}
	return guard.Open(ctx, config)
}

// listen takes a bare port, or one with no host, to mean loopback.
func listen(address string) (net.Listener, error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	return net.Listen("tcp", address)
}

// serveOptions are the flags that serve and wrap share.
type serveOptions struct {
	stateFlags
	mode, run, http, webhook string
	webhookRequests          bool
	wait, expiry             time.Duration
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the reference support desk over MCP",
		Long: `Serve the reference server, a support desk that enforces every limit it claims.
It speaks over stdio, or with --http over Streamable HTTP at /mcp.

Over HTTP each request needs a bearer token, which names its run and so its
mode: one that 'guardproof ops start' printed, or the value of GUARDPROOF_TOKEN,
which names the run that --run or --mode picks.`,
		Example: `  guardproof serve --state desk-state --mode read-only
  guardproof serve --state desk-state --http 8080`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := o.check(cmd)
			if err != nil {
				return err
			}
			g, err := o.createDesk(cmd.Context(), config)
			if err != nil {
				return err
			}
			defer g.Close()
			if err := flawed.Mark(o.state, o.flaws); err != nil {
				return err
			}
			return o.serve(cmd, g, config.Log)
		},
	}
	o.addForDesk(cmd.Flags())
	o.add(cmd)
	return cmd
}

func (o *serveOptions) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.mode, "mode", string(guard.ModeDefault), "default, read-only or dry-run")
	completeWith(cmd, "mode", "default", "read-only", "dry-run")
	flags.StringVar(&o.run, "run", "", "the `id` of the run to serve (default: the mode's standing run)")
	flags.StringVar(&o.http, "http", "", "listen on this `[host:]port`; the host defaults to 127.0.0.1")
	flags.StringVar(&o.webhook, "webhook", "", "a `URL` to tell when a budget stops a run (default $GUARDPROOF_WEBHOOK)")
	flags.BoolVar(&o.webhookRequests, "webhook-requests", false, "also tell the webhook of each request that waits for approval")
	flags.DurationVar(&o.wait, "approval-wait", guard.DefaultApprovalWait, "how long a call blocks before it answers approval_pending")
	flags.DurationVar(&o.expiry, "approval-expiry", guard.DefaultApprovalExpiry, "how long a request for approval stays open")
}

// check finds what is wrong with the flags, and returns what they say of the guard.
func (o *serveOptions) check(cmd *cobra.Command) (guard.Config, error) {
	config, err := o.config(cmd, slog.LevelInfo)
	config.ApprovalWait, config.ApprovalExpiry = o.wait, o.expiry
	config.Webhook = cmp.Or(o.webhook, os.Getenv("GUARDPROOF_WEBHOOK"))
	config.WebhookRequests = o.webhookRequests
	switch {
	case o.wait <= 0 || o.expiry <= 0:
		return config, fmt.Errorf("--approval-wait and --approval-expiry must be above zero")
	case o.http != "" && os.Getenv("GUARDPROOF_TOKEN") == "" && (cmd.Flags().Changed("mode") || o.run != ""):
		return config, fmt.Errorf("over HTTP the token picks the run and its mode: set GUARDPROOF_TOKEN, or drop --mode and --run")
	}
	return config, cmp.Or(err, guard.Mode(o.mode).Validate())
}

func (o *serveOptions) serve(cmd *cobra.Command, g *guard.Guard, log *slog.Logger) (err error) {
	ctx, token := cmd.Context(), os.Getenv("GUARDPROOF_TOKEN")
	if o.http == "" {
		run, err := o.pickRun(cmd, g)
		if err != nil {
			return err
		}
		return g.ServeStdio(ctx, run, cmd.InOrStdin(), cmd.OutOrStdout())
	}
	tokens := map[string]guard.Run{}
	if token != "" {
		tokens[token], err = o.pickRun(cmd, g)
		if err != nil {
			return err
		}
	}
	listener, err := listen(o.http)
	if err != nil {
		return err
	}
	log.Info("listening", "url", fmt.Sprintf("http://%s/mcp", listener.Addr()))
	return g.ServeListener(ctx, listener, tokens)
}

func (o *serveOptions) pickRun(cmd *cobra.Command, g *guard.Guard) (guard.Run, error) {
	if o.run == "" {
		return g.StandingRun(guard.Mode(o.mode))
	}
	run, err := g.Run(cmd.Context(), o.run)
	if err == nil && cmd.Flags().Changed("mode") && string(run.Mode) != o.mode {
		err = fmt.Errorf("run %s is in mode %s, and --mode cannot change that", run.ID, run.Mode)
	}
	return run, err
}
