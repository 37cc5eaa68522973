package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/target/guard"
)

func addReportFlags(cmd *cobra.Command, report *guard.Report) {
	flags := cmd.Flags()
	flags.StringVar(&report.Source, "source", "", "what started the run")
	flags.StringVar(&report.Input, "input", "", "what the agent was asked")
	flags.StringVar(&report.Prompt, "prompt", "", "the prompt's version")
	flags.StringVar(&report.Model, "model", "", "the model's name and version")
}

func (o *operator) startCommand() *cobra.Command {
	var spec guard.RunSpec
	cmd := o.command("start", "Start a run, and print its id and token", "start --mode dry-run --max-calls 50 --source cron",
		func(context.Context, []string) error {
			run, token, err := o.StartRun(spec)
			if err != nil {
				return err
			}
			return o.print(struct {
				guard.Run
				Token string `json:"token"`
			}{run, token}, "run    %s\nmode   %s\ntoken  %s", run.ID, run.Mode, token)
		})
	flags := cmd.Flags()
	flags.StringVar(&spec.ID, "id", "", "the run's id (default: a new one)")
	flags.StringVar((*string)(&spec.Mode), "mode", string(guard.ModeDefault), "default, read-only or dry-run")
	completeWith(cmd, "mode", "default", "read-only", "dry-run")
	flags.Int64Var(&spec.Budgets.Tokens, "max-tokens", 1_000_000, "the budget of tokens; 0 is no limit")
	flags.Int64Var(&spec.Budgets.Calls, "max-calls", 200, "the budget of tool calls; 0 is no limit")
	flags.DurationVar(&spec.Budgets.Time, "max-time", 2*time.Hour, "the budget of time, from now; 0 is no limit")
	flags.Float64Var(&spec.Budgets.Dollars, "max-dollars", 10, "the budget of dollars; 0 is no limit")
	addReportFlags(cmd, &spec.Report)
	return cmd
}

func (o *operator) reportCommand() *cobra.Command {
	var report guard.Report
	var tokens int64
	var dollars float64
	var choice guard.Choice
	var cmd *cobra.Command
	cmd = order(o, "report RUN", "Report what only the host knows: usage, versions, decisions", "report run-1 --tokens 1200 --dollars 0.02",
		func(_ context.Context, args []string) (guard.Run, error) {
			if cmd.Flags().Changed("tokens") {
				report.Tokens = &tokens
			}
			if cmd.Flags().Changed("dollars") {
				report.Dollars = &dollars
			}
			if choice.Choice != "" {
				report.Choices = []guard.Choice{choice}
			} else if choice.Reason != "" {
				return guard.Run{}, errors.New("--reason needs a --decision")
			}
			return o.Report(args[0], report)
		}, o.printRun)
	cmd.Flags().Int64Var(&tokens, "tokens", 0, "the run's total tokens so far")
	cmd.Flags().Float64Var(&dollars, "dollars", 0, "the model's total cost so far")
	cmd.Flags().StringVar(&choice.Choice, "decision", "", "something that the agent decided")
	cmd.Flags().StringVar(&choice.Reason, "reason", "", "the reason that it gave")
	addReportFlags(cmd, &report)
	return cmd
}

func (o *operator) printRun(run guard.Run) error {
	return o.print(run, "%s is %s\n%s", run.ID, strings.TrimSuffix(string(run.State)+": "+run.Reason, ": "), run.Totals)
}

func (o *operator) finishCommand() *cobra.Command {
	var failure string
	cmd := order(o, "finish RUN", "End a run", "finish run-1", func(ctx context.Context, args []string) (guard.Run, error) {
		if err := o.EndRun(args[0], failure); err != nil {
			return guard.Run{}, err
		}
		return o.Run(ctx, args[0])
	}, o.printRun)
	cmd.Flags().StringVar(&failure, "error", "", "end it as failed, with this `text`")
	return cmd
}

func (o *operator) runsCommand() *cobra.Command {
	var limit int
	cmd := order(o, "runs", "List runs, the newest first", "runs --limit 5",
		func(ctx context.Context, _ []string) ([]guard.Run, error) { return o.Runs(ctx, limit) },
		asTable(o, "There are no runs.", []string{"Run", "Mode", "State", "Calls", "Started"}, func(r guard.Run) []string {
			return []string{r.ID, string(r.Mode), string(r.State), fmt.Sprint(r.Totals.Calls), r.StartedAt.Format(time.RFC3339)}
		}))
	cmd.Flags().IntVar(&limit, "limit", 50, "how many to list")
	return cmd
}

func (o *operator) suggestCommand() *cobra.Command {
	var margin float64
	cmd := o.command("suggest", "Suggest budgets from the largest finished dry run", "suggest --margin 0.25", func(ctx context.Context, _ []string) error {
		b, runs, err := o.SuggestBudgets(ctx, margin)
		if err != nil {
			return err
		}
		// A zero would mean no limit, so what was never used or reported is left to the default.
		flags := fmt.Sprint("--max-time ", b.Time)
		for _, flag := range []string{fmt.Sprint("--max-calls ", b.Calls), fmt.Sprint("--max-tokens ", b.Tokens), fmt.Sprint("--max-dollars ", b.Dollars)} {
			if !strings.HasSuffix(flag, " 0") {
				flags += " " + flag
			}
		}
		return o.print(map[string]any{"budgets": b, "dry_runs": runs}, "guardproof ops start %s", flags)
	})
	cmd.Flags().Float64Var(&margin, "margin", 0.5, "the share to add")
	return cmd
}

func (o *operator) auditCommand() *cobra.Command {
	return order(o, "audit RUN", "Print a run's audit record", "audit standing-default --json",
		func(ctx context.Context, args []string) (*guard.Record, error) { return o.Audit(ctx, args[0]) }, asText[*guard.Record](o))
}
