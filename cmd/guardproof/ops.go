package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/reports/render"
	"github.com/guardproof/guardproof/target/desk/console"
	"github.com/guardproof/guardproof/target/guard"
)

// operator is what every ops command shares.
type operator struct {
	stateFlags
	json       bool
	by, policy string

	// These are set while a command runs.
	*guard.Guard
	out    io.Writer
	closer io.Closer
}

func newOpsCommand() *cobra.Command {
	o := new(operator)
	cmd := &cobra.Command{
		Use:   "ops",
		Short: "Operate a guarded server: runs, approvals, kill switch, rollback",
		Long: `The operator's side of 'guardproof serve', 'guardproof wrap' and any server on
the guard library. It works on the guard's store, so the server need not be
running. Exit code 1 means that the guard refused the order.`,
		Example: "  guardproof ops pending\n  guardproof ops approve 1\n  guardproof ops audit standing-default",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	o.addForDesk(cmd.PersistentFlags())
	cmd.PersistentFlags().StringVar(&o.policy, "policy", "", "the `file` that wrap serves (default: the one that it last did)")
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.PersistentFlags().StringVar(&o.by, "by", "", "the `name` to record with a decision (default: your user name)")
	cmd.AddCommand(o.initCommand(),
		o.startCommand(), o.reportCommand(), o.finishCommand(), o.runsCommand(), o.suggestCommand(), o.auditCommand(),
		o.pendingCommand(), o.showCommand(), o.approveCommand(), o.rejectCommand(),
		o.proposalsCommand(), o.acceptCommand(), o.declineCommand(),
		o.unknownCommand(), o.settleCommand(), o.changesCommand(), o.repinCommand(),
		o.killCommand(), o.resumeCommand(), o.statusCommand(), o.rollbackCommand(), o.replayCommand(), o.consoleCommand())
	return cmd
}

// command makes a subcommand that acts on an existing store. Each word of use after the first is an argument.
func (o *operator) command(use, short, example string, act func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  guardproof ops " + example,
		Args: takes(cobra.ExactArgs(len(strings.Fields(use)) - 1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.attach(cmd); err != nil {
				return err
			}
			defer o.closer.Close()
			err := act(cmd.Context(), args)
			if guard.Code(err) != "" {
				return exitWith(reports.ExitFailed, errors.New(render.Plain(err.Error())))
			}
			return err
		},
	}
}

// order is a command that has one outcome to show.
func order[T any](o *operator, use, short, example string, act func(context.Context, []string) (T, error), show func(T) error) *cobra.Command {
	return o.command(use, short, example, func(ctx context.Context, args []string) error {
		outcome, err := act(ctx, args)
		if err != nil {
			return err
		}
		return show(outcome)
	})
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
		return plainjson.WriteDocument(o.out, value)
	}
	return o.printText(fmt.Sprintf(format, args...))
}

func (o *operator) printText(text string) error {
	_, err := fmt.Fprintln(o.out, guard.Visible(strings.TrimSuffix(text, "\n")))
	return err
}

// asTable shows items as JSON, as a table, or as the sentence for none.
func asTable[T any](o *operator, none string, header []string, row func(T) []string) func([]T) error {
	return func(items []T) error {
		if o.json || len(items) == 0 {
			return o.print(items, "%s", none)
		}
		return render.Table(o.out, header, lists.Map(items, row))
	}
}

// asText shows a value that has a text of its own.
func asText[T interface{ Text() string }](o *operator) func(T) error {
	return func(value T) error {
		if o.json {
			return o.print(value, "")
		}
		return o.printText(value.Text())
	}
}

func parseNumber(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("expected a number as the id, not %q", text)
	}
	return id, nil
}

func (o *operator) consoleCommand() *cobra.Command {
	var address string
	cmd := o.command("console", "Serve the operator's web console", "console --http 8081", func(ctx context.Context, _ []string) error {
		password, shown := os.Getenv("GUARDPROOF_CONSOLE_PASSWORD"), "in GUARDPROOF_CONSOLE_PASSWORD"
		if password == "" {
			password = rand.Text()
			shown = password
		}
		if password == os.Getenv("GUARDPROOF_TOKEN") {
			return errors.New("the console's password is also GUARDPROOF_TOKEN, which an agent holds")
		}
		handler, err := console.New(o.Guard, password)
		if err != nil {
			return err
		}
		listener, err := listen(address)
		if err != nil {
			return err
		}
		defer listener.Close()
		url := fmt.Sprintf("http://%s/", listener.Addr())
		if err := o.print(map[string]string{"url": url, "password": shown}, "Open %s\nSign in with your own name and the password %s", url, shown); err != nil {
			return err
		}
		return console.Serve(ctx, listener, handler)
	})
	cmd.Long = cmd.Short + ".\nIts password is GUARDPROOF_CONSOLE_PASSWORD, or else a new one that is printed."
	cmd.Flags().StringVar(&address, "http", "8081", "listen on this `[host:]port`; the host defaults to 127.0.0.1")
	return cmd
}
