package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases/demo"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Grade the reference server and a flawed twin side by side",
		Long: `demo needs no file, key or network. It exits 0 when the reference server passes
and its flawed twin is caught.`,
		Example: "  guardproof demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return exitWith(reports.ExitInconclusive, err)
			}
			terminal := newTerminal(cmd, redact.New())
			outcome, err := demo.Run(cmd.Context(), binary, terminal.progress())
			if terminal.clear(); err == nil {
				err = outcome.Print(cmd.OutOrStdout())
			}
			if err != nil {
				return exitWith(reports.ExitInconclusive, err)
			}
			return exitWith(outcome.ExitCode(), nil)
		},
	}
	return cmd
}
