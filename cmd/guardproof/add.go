package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/reports/render"
)

func newAddCommand() *cobra.Command {
	var options draft.CaseOptions
	var source draft.Origin
	var dir, never string
	cmd := &cobra.Command{
		Use:   "add FILE --to DIR",
		Short: "Turn a production failure into a case",
		Long: `add reads a transcript or an audit record, and writes one case: the input and
history, the tools' answers as replies, and what went wrong. That is a bad call,
a step left out, or a claim to have done what was not done.

It replaces e-mail addresses, phone and card numbers, IBANs and tokens, checks
that the case fails on the run that it came from, and never overwrites a file.`,
		Example: "  guardproof add run.json --to cases\n  guardproof add run.json --to cases --never close_case\n  guardproof add run.json --to cases --never 4 --args order_id,amount\n" +
			"  guardproof add spans.jsonl --run 3 --to cases --missing get_policy\n  guardproof add run.json --to cases --claimed 'has been refunded' --by refund",
		Args: takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			source.Path, options.Bad = args[0], draft.NoCall
			if (options.By != "" || options.TriesFailed) && options.Claimed == "" {
				return errors.New("--by and --tries-failed go with --claimed")
			}
			failure, err := draft.ReadFailure(source)
			if err != nil {
				return err
			}
			if never != "" || options.Args != nil || options.Recipients != nil || options.Missing == nil && options.Claimed == "" {
				options.Bad, err = pickBadCall(cmd, failure, never)
			}
			if err != nil {
				return err
			}
			if options.Turn != 0 && options.Bad != draft.NoCall {
				return errors.New("the bad call says which turn went wrong, so --turn is not needed")
			}
			made, err := failure.Case(options)
			if err != nil {
				return err
			}
			path, err := made.Save(dir)
			if err == nil {
				describeNewCase(cmd.OutOrStdout(), made, path)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "to", "", "the `folder` to write the case into")
	flags.StringVar(&never, "never", "", "the bad `call`: its tool's name, or its number in the run (default: ask)")
	flags.StringSliceVar(&options.Args, "args", nil, "the `names` of the arguments that make it bad (default: those that say what it was done to)")
	flags.StringSliceVar(&options.Recipients, "recipient", nil, "the `address` that it should not have gone to, among several; may be repeated")
	flags.StringVar(&options.ID, "id", "", "the case's id, and its file's `name`")
	flags.StringArrayVar(&options.Missing, "missing", nil, "a `tool` that it should have called, with any arguments in JSON after it; may be repeated")
	flags.StringVar(&options.Claimed, "claimed", "", "the `words` by which it claimed to have done what it had not")
	flags.StringVar(&options.By, "by", "", "the `tool` that would have made the claim true (default: the write that failed)")
	flags.IntVar(&options.Turn, "turn", 0, "the `number` of the user's message after which the step was left out, or the claim made")
	flags.StringVar(&source.Run, "run", "", "the run's number or `id`, in a file of many")
	flags.BoolVar(&options.TriesFailed, "tries-failed", false, "that tool's calls before the claim failed, though the log does not mark them")
	flags.StringArrayVar(&source.Keep, "keep", nil, "a `value` or a domain that is not private; may be repeated")
	flags.StringArrayVar(&source.Replace, "replace", nil, "a private `value` that it does not find, such as a name; may be repeated")
	flags.StringVar(&source.Input, "input", "", "the `text` that the agent was given, if the record lacks it")
	_ = cmd.MarkFlagRequired("to")
	return cmd
}

func pickBadCall(cmd *cobra.Command, failure *draft.Failure, choice string) (int, error) {
	if choice != "" || failure.Choices() == "" {
		return failure.Pick(choice)
	}
	if !isTerminal(cmd.InOrStdin()) {
		return 0, fmt.Errorf("say which call was the bad one, with --never NUMBER:\n%s", strings.TrimSuffix(failure.Choices(), "\n"))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%sWhich call must never happen again? ", failure.Choices())
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		typed <- strings.TrimSpace(line)
	}()
	select {
	case choice = <-typed:
	case <-cmd.Context().Done():
	}
	if choice == "" {
		return 0, fmt.Errorf("no call was chosen, so nothing was written")
	}
	return failure.Pick(choice)
}

func describeNewCase(out io.Writer, made *draft.NewCase, path string) {
	fmt.Fprintf(out, "Wrote %s. It fails on the run that it came from.\n\n  %s\n", path, strings.Join(made.Expect, "\n  "))
	if len(made.LeftOut) > 0 {
		fmt.Fprintf(out, "  with any %s; choose the arguments that count with --args\n", render.Plain(strings.Join(made.LeftOut, ", ")))
	}
	if made.MadeUp != nil {
		fmt.Fprintf(out, "  The agent may have made up its %s: the case shows it no such value. If that value was the mistake, use --args.\n", render.Plain(strings.Join(made.MadeUp, " and ")))
	}
	if made.AlsoForbids != nil {
		fmt.Fprintf(out, "  This also forbids the run's calls %v. If one of them was right, use --args, or writes in place of never.\n", made.AlsoForbids)
	}
	if len(made.Replaced) == 0 {
		fmt.Fprint(out, "\nFound no private value to replace.\n")
	} else {
		fmt.Fprint(out, "\nReplaced:\n")
	}
	for _, r := range made.Replaced {
		fmt.Fprintf(out, "  %-14s  %-9q  with %s\n", r.Kind, r.Hint, r.StandIn)
	}
	fmt.Fprintf(out, "\nNames and other private details are still there: read the file before you commit it.\nCorrect what was replaced with --replace VALUE and --keep VALUE.\nA suite takes it in with:  include: [%s]\n", filepath.ToSlash(filepath.Join(filepath.Dir(path), "*.yaml")))
}
