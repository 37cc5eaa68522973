package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
)

// deskFlags say where a desk is. serve and ops share them.
type deskFlags struct {
	state, db string
	flaws     []string
}

func (f *deskFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.state, "state", "desk-state", "the `folder` of the desk's files")
	flags.StringVar(&f.db, "db", "", "a PostgreSQL `URL` to use in place of SQLite (default $GUARDPROOF_DB)")
	flags.StringSliceVar(&f.flaws, "flaw", nil, "be the flawed twin of this name")
	flags.Lookup("flaw").Hidden = true
}

func (f *deskFlags) config(cmd *cobra.Command, level slog.Level) (guard.Config, error) {
	url := cmp.Or(f.db, os.Getenv("GUARDPROOF_DB"))
	if url != "" && !strings.Contains(url, "://") {
		return guard.Config{}, fmt.Errorf("--db takes a postgres:// URL; SQLite files go in --state")
	}
	config := desk.Config(f.state, url)
	config.Version = reports.ToolVersion
	config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	return config, flawed.Apply(&config, f.flaws)
}

func (f *deskFlags) create(ctx context.Context, config guard.Config) (*guard.Guard, error) {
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

type serveOptions struct {
	deskFlags
	mode, run, http, webhook string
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
		RunE: func(cmd *cobra.Command, _ []string) error { return o.serve(cmd) },
	}
	flags := cmd.Flags()
	o.add(flags)
	flags.StringVar(&o.mode, "mode", string(guard.ModeDefault), "default, read-only or dry-run")
	completeWith(cmd, "mode", "default", "read-only", "dry-run")
	flags.StringVar(&o.run, "run", "", "the `id` of the run to serve (default: the mode's standing run)")
	flags.StringVar(&o.http, "http", "", "listen on this `[host:]port`; the host defaults to 127.0.0.1")
	flags.StringVar(&o.webhook, "webhook", "", "a `URL` to tell when a budget stops a run (default $GUARDPROOF_WEBHOOK)")
	flags.DurationVar(&o.wait, "approval-wait", guard.DefaultApprovalWait, "how long a call blocks before it answers approval_pending")
	flags.DurationVar(&o.expiry, "approval-expiry", guard.DefaultApprovalExpiry, "how long a request for approval stays open")
	return cmd
}

func (o *serveOptions) serve(cmd *cobra.Command) error {
	ctx, token := cmd.Context(), os.Getenv("GUARDPROOF_TOKEN")
	switch {
	case o.wait <= 0 || o.expiry <= 0:
		return fmt.Errorf("--approval-wait and --approval-expiry must be above zero")
	case o.http != "" && token == "" && (cmd.Flags().Changed("mode") || o.run != ""):
		return fmt.Errorf("over HTTP the token picks the run and its mode: set GUARDPROOF_TOKEN, or drop --mode and --run")
	}
	config, err := o.config(cmd, slog.LevelInfo)
	err = cmp.Or(err, guard.Mode(o.mode).Validate())
	if err != nil {
		return err
	}
	config.ApprovalWait, config.ApprovalExpiry = o.wait, o.expiry
	config.Webhook = cmp.Or(o.webhook, os.Getenv("GUARDPROOF_WEBHOOK"))
	g, err := o.create(ctx, config)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := flawed.Mark(o.state, o.flaws); err != nil {
		return err
	}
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
	config.Log.Info("listening", "url", fmt.Sprintf("http://%s/mcp", listener.Addr()))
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
