package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/gateway"
	"github.com/guardproof/guardproof/target/guard"
)

// attach opens the store, and with it the tools if it can tell whose they are.
func (o *operator) attach(cmd *cobra.Command) error {
	ctx := cmd.Context()
	config, err := o.storeConfig(cmd)
	if err != nil {
		return err
	}
	bare, err := guard.Attach(ctx, config)
	if err != nil {
		place := o.state
		if o.db != "" {
			place = "PostgreSQL"
		}
		return fmt.Errorf("cannot open the guard's store in %s: %w\ncheck --state and --db, or create it with 'guardproof ops init'", place, err)
	}
	o.Guard, o.closer = bare, bare
	origin, err := bare.Origin(ctx)
	source, wraps := gateway.SourceOf(origin)
	switch {
	case err != nil:
		return errors.Join(err, bare.Close())
	case origin.Name == "" || origin.Name == desk.Name && !wraps:
		return errors.Join(o.attachDesk(cmd, config), bare.Close())
	case wraps && needsTools(cmd):
		return errors.Join(o.attachGateway(ctx, source, config), bare.Close())
	}
	return nil
}

// needsTools spares the other commands a policy that may not load: the kill switch must always work.
func needsTools(cmd *cobra.Command) bool {
	return cmd.Name() == "rollback" || cmd.Name() == "console" || cmd.Flags().Changed("edit")
}

func (o *operator) storeConfig(cmd *cobra.Command) (guard.Config, error) {
	o.out = cmd.OutOrStdout()
	if o.policy != "" && !cmd.Flags().Changed("state") {
		o.state = stateBeside(o.policy)
	}
	return o.config(cmd, slog.LevelError)
}

func (o *operator) attachDesk(cmd *cobra.Command, config guard.Config) (err error) {
	if !cmd.Flags().Changed("flaw") {
		o.flaws, err = flawed.Marked(o.state)
		if err != nil {
			return err
		}
	}
	ctx, err := o.asDesk(cmd.Context(), &config)
	if err != nil {
		return err
	}
	o.Guard, err = guard.Attach(ctx, config)
	o.closer = o.Guard
	return err
}

func (o *operator) attachGateway(ctx context.Context, source gateway.Source, config guard.Config) error {
	policy, err := gateway.Load(cmp.Or(o.policy, source.Policy), source.Dir)
	if err != nil {
		return fmt.Errorf("this calls the server, so it needs the policy and its variables: %w", err)
	}
	g, err := gateway.Attach(ctx, policy, config)
	if err == nil {
		o.Guard, o.closer = g.Guard, g
	}
	return err
}

func (o *operator) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Create the desk, or a policy's store, without serving it",
		Example: "  guardproof ops init --state desk-state\n  guardproof ops init --policy files.yaml", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := o.storeConfig(cmd)
			if err != nil {
				return err
			}
			made, err := o.create(cmd.Context(), config)
			if err != nil {
				return err
			}
			return o.print(map[string]string{"state": o.state}, "The %s in %s is ready.", made, o.state)
		},
	}
}

func (o *operator) create(ctx context.Context, config guard.Config) (made string, err error) {
	if o.policy == "" {
		g, err := o.createDesk(ctx, config)
		if err != nil {
			return "", err
		}
		return "desk", g.Close()
	}
	policy, err := o.loadPolicy(o.policy)
	if err != nil {
		return "", err
	}
	return "store", gateway.Create(ctx, policy, config)
}
