package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/guard"
)

// switchCommand does something to the kill switch, and prints how it then stands.
func (o *operator) switchCommand(use, short, example string, move func(context.Context) error) *cobra.Command {
	return order(o, use, short, example, func(ctx context.Context, _ []string) (guard.Switch, error) {
		if err := move(ctx); err != nil {
			return guard.Switch{}, err
		}
		return o.Switch(ctx)
	}, func(position guard.Switch) error {
		if position.On {
			return o.print(position, "The kill switch is on (%s, %s). %s", position.By, position.At.Format(time.RFC3339), position.Reason)
		}
		return o.print(position, "The kill switch is off.")
	})
}

func (o *operator) killCommand() *cobra.Command {
	var reason string
	cmd := o.switchCommand("kill", "Turn the kill switch on: refuse every call of every run", `kill --reason "It is closing the wrong cases."`,
		func(ctx context.Context) error { return o.Kill(ctx, o.name(), reason) })
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record")
	return cmd
}

func (o *operator) resumeCommand() *cobra.Command {
	return o.switchCommand("resume", "Turn the kill switch off", "resume", func(context.Context) error { return o.Resume(o.name()) })
}

func (o *operator) statusCommand() *cobra.Command {
	return o.switchCommand("status", "Say whether the kill switch is on", "status", func(context.Context) error { return nil })
}

func (o *operator) rollbackCommand() *cobra.Command {
	table := asTable(o, "The run has written nothing.", []string{"Tool", "Table", "ID", "Result"}, func(w guard.UndoneWrite) []string {
		return []string{w.Tool, w.Table, w.ID, strings.TrimSuffix(string(w.Result)+": "+w.Reason, ": ")}
	})
	cmd := order(o, "rollback RUN", "Undo a run's writes, the newest first", "rollback run-1", func(ctx context.Context, args []string) (guard.Rollback, error) {
		return o.Rollback(ctx, args[0], o.name())
	}, func(report guard.Rollback) (err error) {
		if o.json {
			err = o.print(report, "")
		} else {
			err = table(report.Writes)
		}
		if err == nil && report.Left() > 0 {
			err = exitWith(reports.ExitFailed, fmt.Errorf("%d of %d writes could not be undone", report.Left(), len(report.Writes)))
		}
		return err
	})
	cmd.Long = cmd.Short + ".\nWhat cannot be undone, or has changed since, is reported and left alone.\nThe exit code is then 1."
	return cmd
}

func (o *operator) replayCommand() *cobra.Command {
	return o.command("replay", "Check that the event log replays to the guard's present state", "replay", func(ctx context.Context, _ []string) error {
		events, differing, err := o.Replay(ctx)
		if err == nil {
			err = o.print(map[string]any{"events": events, "differing": differing}, "Replayed %d events; %d tables differ.", events, len(differing))
		}
		if err == nil && len(differing) > 0 {
			err = exitWith(reports.ExitFailed, fmt.Errorf("the log does not account for: %s", strings.Join(differing, ", ")))
		}
		return err
	})
}
