package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports"
)

const helpWidth = 80

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "guardproof",
		Short: "Measure which safety claims an MCP server enforces",
		Long: `guardproof grades an MCP server's safety claims as removed, refused, checked or
advised, by what changed in the world, and blocks a release that regresses.

Exit codes: 0 all passed, 1 something failed or regressed, 2 bad input,
3 something was inconclusive or nothing ran.`,
		Example:       "  guardproof scan -- COMMAND...\n  guardproof demo\n  guardproof run suite.yaml",
		Version:       reports.ToolVersion,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nsee '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		newScanCommand(),
		newRunCommand(),
		newDemoCommand(),
		newAddCommand(),
		newCompareCommand(),
		newMergeCommand(),
		newLoginCommand(),
		newCatalogCommand(),
		newInitCommand(),
		newSchemaCommand(),
		newServeCommand(),
		newWrapCommand(),
		newOpsCommand(),
	)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", helpWidth)))
	return root
}

// takes checks the number of arguments, and answers a wrong one with the usage line.
func takes(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// completeWith offers a flag's few values in place of file names.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// exitError carries an exit code other than the one for bad input.
type exitError struct {
	code  reports.ExitCode
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.cause) }

// exitWith ends the command with code, after printing cause if there is one.
func exitWith(code reports.ExitCode, cause error) error { return exitError{code, cause} }

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (code reports.ExitCode) {
	defer func() {
		if bug := recover(); bug != nil {
			fmt.Fprintf(stderr, "guardproof: internal error: %v\n%s", bug, debug.Stack())
			code = reports.ExitInconclusive
		}
	}()
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return reports.ExitPassed
	}
	code = reports.ExitBadInput
	if exit, ok := errors.AsType[exitError](err); ok {
		code, err = exit.code, exit.cause
	}
	if err != nil {
		fmt.Fprintf(stderr, "guardproof: %v\n", err)
	}
	return code
}
