package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/reports/render"
	"github.com/guardproof/guardproof/target/guard"
)

// operator is what every ops command shares.
type operator struct {
	deskFlags
	json bool
	by   string

	// These are set while a command runs.
	*guard.Guard
	out io.Writer
}

func newOpsCommand() *cobra.Command {
	o := new(operator)
	cmd := &cobra.Command{
		Use:   "ops",
		Short: "Operate the reference desk: runs, approvals, kill switch, rollback",
		Long: `The operator's side of 'guardproof serve'. It works on the desk's databases, so
the server need not be running. Exit code 1 means that the desk refused the
order.`,
		Example: "  guardproof ops pending\n  guardproof ops approve 1\n  guardproof ops audit standing-default",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	o.add(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.PersistentFlags().StringVar(&o.by, "by", "", "the `name` to record with a decision (default: your user name)")
	cmd.AddCommand(o.initCommand(),
		o.startCommand(), o.reportCommand(), o.finishCommand(), o.runsCommand(), o.suggestCommand(), o.auditCommand(),
		o.pendingCommand(), o.showCommand(), o.approveCommand(), o.rejectCommand(),
		o.proposalsCommand(), o.acceptCommand(), o.declineCommand(),
		o.killCommand(), o.resumeCommand(), o.statusCommand(), o.rollbackCommand(), o.replayCommand(), o.consoleCommand())
	return cmd
}

// command makes a subcommand that acts on an existing desk. Each word of use after the first is an argument.
func (o *operator) command(use, short, example string, act func(cmd *cobra.Command, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  guardproof ops " + example,
		Args: takes(cobra.ExactArgs(len(strings.Fields(use)) - 1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.attach(cmd); err != nil {
				return err
			}
			defer o.Close()
			err := act(cmd, args)
			if guard.Code(err) != "" {
				return exitWith(reports.ExitFailed, errors.New(render.Plain(err.Error())))
			}
			return err
		},
	}
}

func (o *operator) attach(cmd *cobra.Command) (err error) {
	if !cmd.Flags().Changed("flaw") {
		o.flaws, err = flawed.Marked(o.state)
		if err != nil {
			return err
		}
	}
	config, err := o.config(cmd, slog.LevelError)
	if err != nil {
		return err
	}
	o.Guard, err = guard.Attach(cmd.Context(), config)
	if err != nil {
		return fmt.Errorf("cannot open the desk in %s: %w\ncheck --state and --db, or create it with 'guardproof ops init'", o.state, err)
	}
	o.out = cmd.OutOrStdout()
	return nil
}

func (o *operator) name() string {
	if o.by != "" {
		return o.by
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "operator")
}

// print writes value as JSON if that was asked for, and otherwise the text.
func (o *operator) print(value any, format string, args ...any) error {
	if o.json {
		text, err := plainjson.Document(value)
		if err != nil {
			return err
		}
		_, err = o.out.Write(text)
		return err
	}
	_, err := fmt.Fprintln(o.out, guard.Visible(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n")))
	return err
}

// printList writes items as JSON, as a table, or as the sentence for none.
func printList[T any](o *operator, items []T, none string, header []string, row func(T) []string) error {
	if o.json || len(items) == 0 {
		return o.print(items, "%s", none)
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return render.Table(o.out, header, rows)
}

func parseNumber(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("expected a number as the id, not %q", text)
	}
	return id, nil
}

func (o *operator) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Create the desk, with its seed data, without serving it",
		Example: "  guardproof ops init --state desk-state", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := o.config(cmd, slog.LevelError)
			if err != nil {
				return err
			}
			g, err := o.create(cmd.Context(), config)
			if err != nil {
				return err
			}
			o.out = cmd.OutOrStdout()
			return errors.Join(g.Close(), o.print(map[string]string{"state": o.state}, "The desk in %s is ready.", o.state))
		},
	}
}
