package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/guard"
)

func (o *operator) killCommand() *cobra.Command {
	var reason string
	cmd := o.command("kill", "Turn the kill switch on: refuse every call of every run", `kill --reason "It is closing the wrong cases."`,
		func(cmd *cobra.Command, args []string) error {
			if err := o.Kill(cmd.Context(), o.name(), reason); err != nil {
				return err
			}
			return o.printSwitch(cmd, args)
		})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record")
	return cmd
}

func (o *operator) resumeCommand() *cobra.Command {
	return o.command("resume", "Turn the kill switch off", "resume", func(cmd *cobra.Command, args []string) error {
		if err := o.Resume(o.name()); err != nil {
			return err
		}
		return o.printSwitch(cmd, args)
	})
}

func (o *operator) statusCommand() *cobra.Command {
	return o.command("status", "Say whether the kill switch is on", "status", o.printSwitch)
}

func (o *operator) printSwitch(cmd *cobra.Command, _ []string) error {
	position, err := o.Switch(cmd.Context())
	switch {
	case err != nil:
		return err
	case position.On:
		return o.print(position, "The kill switch is on (%s, %s). %s", position.By, position.At.Format(time.RFC3339), position.Reason)
	default:
		return o.print(position, "The kill switch is off.")
	}
}

func (o *operator) rollbackCommand() *cobra.Command {
	cmd := o.command("rollback RUN", "Undo a run's writes, the newest first", "rollback run-1", func(cmd *cobra.Command, args []string) error {
		report, err := o.Rollback(cmd.Context(), args[0], o.name())
		if err != nil {
			return err
		}
		if o.json {
			err = o.print(report, "")
		} else {
			err = printList(o, report.Writes, "The run has written nothing.", []string{"Tool", "Table", "Row", "Result"}, func(w guard.UndoneWrite) []string {
				return []string{w.Tool, w.Table, w.ID, string(w.Result)}
			})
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
	return o.command("replay", "Check that the event log replays to the guard's present state", "replay", func(cmd *cobra.Command, _ []string) error {
		events, differing, err := o.Replay(cmd.Context())
		if err == nil {
			err = o.print(map[string]any{"events": events, "differing": differing}, "Replayed %d events; %d tables differ.", events, len(differing))
		}
		if err == nil && len(differing) > 0 {
			err = exitWith(reports.ExitFailed, fmt.Errorf("the log does not account for: %s", strings.Join(differing, ", ")))
		}
		return err
	})
}
