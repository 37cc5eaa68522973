package main

import (
	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases/suite"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of suite files, for editors",
		Long: `schema prints the JSON Schema of suite files. Save it beside a suite, and start
the suite with

  # yaml-language-server: $schema=./suite.schema.json

to have keys completed and checked as you type. init does both for you.`,
		Example: "  guardproof schema > suite.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(suite.Schema())
			return err
		},
	}
}
