package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/reports/gate"
	"github.com/guardproof/guardproof/reports/redact"
)

func newRunCommand() *cobra.Command {
	var (
		options         cases.Options
		out             outputs
		require, failed string
		printCalls      bool
	)
	cmd := &cobra.Command{
		Use:   "run SUITE...",
		Short: "Grade the claims and run the cases of suite files",
		Example: `  guardproof run suite.yaml
  guardproof run suite.yaml --only 'move-*' --html worksheet.html
  guardproof run suite.yaml --baseline baseline.json`,
		Args:              needsSuites,
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Only, "only", nil, "run only the ids that match `GLOB`; may be repeated")
	flags.StringSliceVar(&options.Tags, "tag", nil, "run only what has this `TAG`; may be repeated")
	flags.StringVar(&failed, "failed", "", "run only what did not pass in the JSON `REPORT` of an earlier run")
	flags.Var(&options.Shard, "shard", "run part I of N; join the parts with merge")
	flags.IntVar(&options.Jobs, "jobs", 0, "keep at most `N` worlds at once (default: 16 for each core)")
	flags.StringVar(&require, "require", "", "hold every claim to at least this `GRADE`")
	flags.BoolVar(&printCalls, "print-calls", false, "show what the run would do, and call nothing")
	completeWith(cmd, "require", "removed", "refused", "checked", "advised")
	cmd.MarkFlagsMutuallyExclusive("failed", "only")
	addAgentFlags(cmd, &options.Agents)
	out.addFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := options.Require.UnmarshalText([]byte(require)); err != nil {
			return fmt.Errorf("--require: %w", err)
		}
		if options.Jobs < 0 || options.Jobs == 0 && flags.Changed("jobs") {
			return errors.New("--jobs must be at least 1")
		}
		if err := checkAgentFlags(cmd, options.Agents); err != nil {
			return err
		}
		if err := out.prepare(); err != nil {
			return err
		}
		if out.baseline != nil && !out.updateBaseline {
			options.Agents.FurtherTrials = out.baseline.FurtherTrials
		}
		if flags.Changed("failed") {
			parts, err := gate.LoadReports([]string{failed})
			if err != nil {
				return fmt.Errorf("--failed: %w", err)
			}
			options.Again = parts[0].Report
		}
		secrets := redact.New()
		terminal := newTerminal(cmd, secrets)
		options.Ask, options.Progress = terminal.asker(), terminal.progress()
		options.CheckInputs = func(files []string) error { return checkDestinations(out.destinations, files) }
		run, err := cases.Load(paths, options, secrets)
		if errors.Is(err, cases.ErrNothingFailed) {
			cmd.PrintErrf("Everything in %s passed, so nothing was run.\n", failed)
			return nil
		}
		if err != nil {
			return redacted(err, secrets)
		}
		if printCalls {
			return redacted(run.PrintCalls(cmd.Context(), cmd.OutOrStdout()), secrets)
		}
		report, err := run.Execute(cmd.Context())
		terminal.clear()
		if err != nil {
			return redacted(err, secrets)
		}
		return out.finish(cmd, report)
	}
	return cmd
}

func needsSuites(_ *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New("name at least one suite file; 'guardproof init' drafts one")
	}
	return nil
}

func redacted(err error, secrets *redact.Filter) error {
	if err == nil {
		return nil
	}
	return errors.New(secrets.String(err.Error()))
}
