package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/render"
	"github.com/guardproof/guardproof/target/gateway"
)

func newWrapCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "wrap POLICY",
		Short: "Serve another MCP server, with a policy enforced in front of it",
		Long: `wrap serves only the tools that the policy lists. It holds their arguments to
its rules, sends each write once, has gated ones wait for an operator, and keeps
the record. It speaks over stdio, or with --http as 'serve' does.

It exits 2 if the policy does not fit the server, and 3 if the server does not
come up.`,
		Example: `  guardproof wrap files.yaml
  guardproof ops pending --state files-state`,
		Args:              takes(cobra.ExactArgs(1)),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.state = cmp.Or(o.state, stateBeside(args[0]))
			config, err := o.check(cmd)
			if err != nil {
				return err
			}
			policy, err := o.loadPolicy(args[0])
			if err != nil {
				return err
			}
			g, err := gateway.Open(cmd.Context(), policy, config)
			if errors.Is(err, gateway.ErrNoStart) {
				return exitWith(reports.ExitInconclusive, errors.New(render.Plain(err.Error())))
			} else if err != nil {
				return err
			}
			defer g.Close()
			return o.serve(cmd, g.Guard, config.Log)
		},
	}
	cmd.Flags().StringVar(&o.state, "state", "", "the `folder` of the gateway's files (default: NAME-state beside NAME.yaml)")
	o.addDB(cmd.Flags())
	o.add(cmd)
	return cmd
}

// stateBeside does not depend on the working folder, which a client chooses as it likes.
func stateBeside(policy string) string {
	return strings.TrimSuffix(policy, filepath.Ext(policy)) + "-state"
}

// loadPolicy reads a policy whose server is to run here, and makes the folder for its store.
func (f *stateFlags) loadPolicy(path string) (*gateway.Policy, error) {
	policy, err := gateway.Load(path, ".")
	if err != nil || f.db != "" {
		return policy, err
	}
	return policy, os.MkdirAll(f.state, 0o700)
}
