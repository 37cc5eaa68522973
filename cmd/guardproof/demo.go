package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases/demo"
	"github.com/guardproof/guardproof/fixtures/desk"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
)

func newDemoCommand() *cobra.Command {
	var export string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Grade the reference server and a flawed twin side by side",
		Long: `demo needs no file, key or network. It exits 0 when the reference server passes
and its flawed twin is caught.`,
		Example: "  guardproof demo\n  guardproof demo --export desk-suite && guardproof run desk-suite/suite.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if export != "" {
				return exportDeskSuite(cmd, export)
			}
			binary, err := os.Executable()
			if err != nil {
				return exitWith(reports.ExitInconclusive, err)
			}
			terminal := newTerminal(cmd, redact.New())
			outcome, err := demo.Run(cmd.Context(), binary, terminal.progress())
			terminal.clear()
			if err == nil {
				err = outcome.Print(cmd.OutOrStdout())
			}
			if err != nil {
				return exitWith(reports.ExitInconclusive, err)
			}
			return exitWith(outcome.ExitCode(), nil)
		},
	}
	cmd.Flags().StringVar(&export, "export", "", "write the reference server's whole suite into `DIR` instead, to read and copy")
	return cmd
}

func exportDeskSuite(cmd *cobra.Command, dir string) error {
	if err := os.CopyFS(dir, desk.Suite); err != nil { // it overwrites nothing
		return err
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "Wrote", filepath.Join(dir, desk.SuiteFile), "and the files that it includes.")
	return err
}
