package main

import (
	"bufio"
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
	var dir, never, input string
	cmd := &cobra.Command{
		Use:   "add FILE --to DIR",
		Short: "Turn a production failure into a case",
		Long: `add reads a transcript (OpenAI or Anthropic messages) or an audit record, and
writes one case: the input and history, the reads as replies, and the bad write
under never.

It replaces e-mail addresses, phone numbers and tokens, checks that the case
fails on the run that it came from, and never overwrites a file.`,
		Example: "  guardproof add run.json --to cases\n  guardproof add run.json --to cases --never close_case\n  guardproof add run.json --to cases --never 4 --args order_id,amount",
		Args:    takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			failure, err := draft.ReadFailure(args[0], input)
			if err != nil {
				return err
			}
			options.Bad, err = pickBadCall(cmd, failure, never)
			if err != nil {
				return err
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
	flags.StringVar(&options.ID, "id", "", "the case's id, and its file's `name`")
	flags.StringVar(&input, "input", "", "the `text` that the agent was given, if the record lacks it")
	_ = cmd.MarkFlagRequired("to")
	return cmd
}

func pickBadCall(cmd *cobra.Command, failure *draft.Failure, choice string) (int, error) {
	if choice != "" {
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
	fmt.Fprintf(out, "Wrote %s. It fails on the run that it came from.\n\n  never: %s\n", path, made.Never)
	if made.LeftOut != nil {
		fmt.Fprintf(out, "  with any %s; choose the arguments that count with --args\n", render.Plain(strings.Join(made.LeftOut, ", ")))
	}
	if made.AlsoForbids != nil {
		fmt.Fprintf(out, "  This also forbids the run's calls %v. If one of them was right, use --args, or writes in place of never.\n", made.AlsoForbids)
	}
	if len(made.Replaced) == 0 {
		fmt.Fprint(out, "\nFound no e-mail address, phone number or token to replace.\n")
	} else {
		fmt.Fprint(out, "\nReplaced:\n")
	}
	for _, r := range made.Replaced {
		fmt.Fprintf(out, "  %-14s  %-9q  with %s\n", r.Kind, r.Hint, r.StandIn)
	}
	fmt.Fprintf(out, "\nNames and other private details are still there: read the file before you commit it.\nA suite takes it in with:  include: [%s]\n", filepath.ToSlash(filepath.Join(filepath.Dir(path), "*.yaml")))
}
