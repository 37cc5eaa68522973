package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
)

func (o *operator) unknownCommand() *cobra.Command {
	return order(o, "unknown", "List the writes that were sent and never answered", "unknown",
		func(ctx context.Context, _ []string) ([]guard.Sent, error) { return o.Unsettled(ctx) },
		asTable(o, "No outcome is unknown.", []string{"Write", "Run", "Sent", "In doubt"}, func(s guard.Sent) []string {
			return []string{fmt.Sprint(s.ID), s.RunID, s.At.Format(time.RFC3339), conf.Shorten(s.InDoubt(), 400)}
		}))
}

func (o *operator) settleCommand() *cobra.Command {
	var landed, notLanded bool
	cmd := order(o, "settle WRITE", "Say what became of a write whose outcome is unknown", "settle 3 --landed",
		func(ctx context.Context, args []string) (guard.Sent, error) {
			id, err := parseNumber(args[0])
			if err != nil || landed == notLanded {
				return guard.Sent{}, cmp.Or(err, errors.New("say either --landed or --not-landed"))
			}
			return o.Settle(ctx, id, o.name(), landed)
		}, func(s guard.Sent) error { return o.print(s, "Write %d is %s.", s.ID, s.Status) })
	cmd.Long = cmd.Short + ".\nLook in the other system first. A write that did not land is sent again when the\nagent repeats its call. If its undo is in doubt, the flags are about that."
	cmd.Flags().BoolVar(&landed, "landed", false, "it took effect")
	cmd.Flags().BoolVar(&notLanded, "not-landed", false, "it did not, and cannot any more")
	return cmd
}

func (o *operator) changesCommand() *cobra.Command {
	return order(o, "changes", "Show the tools whose definition has changed since it was pinned", "changes",
		func(ctx context.Context, _ []string) ([]guard.Pin, error) { return o.Changed(ctx) },
		func(pins []guard.Pin) error {
			texts := lists.Map(pins, func(pin guard.Pin) string {
				return fmt.Sprintf("%sAccept it with: guardproof ops repin %s %s\n", pin.Text(), pin.Tool, pin.Digest)
			})
			return o.print(pins, "%s", cmp.Or(strings.Join(texts, "\n"), "No definition has changed."))
		})
}

func (o *operator) repinCommand() *cobra.Command {
	return o.command("repin TOOL DIGEST", "Accept a changed definition, so that its tool is served again", "repin write_file 3f9a6c1d20b7e845",
		func(_ context.Context, args []string) error {
			if err := o.Repin(args[0], args[1], o.name()); err != nil {
				return err
			}
			return o.print(map[string]string{"tool": args[0], "digest": args[1]}, "The new definition of %s is pinned.", args[0])
		})
}
