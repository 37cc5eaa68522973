package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases/draft"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/render"
)

func newInitCommand() *cobra.Command {
	var (
		flags serverFlags
		path  string
	)
	cmd := &cobra.Command{
		Use:   "init [flags] [-- COMMAND...]",
		Short: "Draft a suite from a live server",
		Long: `init lists a server's tools and writes a suite for it, with a skipped draft of
each claim that the tools suggest. It calls no tool, replaces no file, and
writes secrets as ${env.NAME}. The suite allows no write until you edit it.`,
		Example: `  guardproof init -- npx -y @modelcontextprotocol/server-filesystem '${work}'
  guardproof init --url https://mcp.vendor.example/mcp --oauth
  guardproof init --config .vscode/mcp.json --server github --output github.yaml`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if err := checkNewFile(path); err != nil {
				return err
			}
			server, listing, err := flags.list(cmd, command, filepath.Dir(path))
			if err != nil {
				return err
			}
			made, err := server.Draft(listing)
			if err != nil {
				return err
			}
			if path == stdoutPath {
				tellNeeds(cmd.ErrOrStderr(), server)
				_, err := cmd.OutOrStdout().Write(made.Text)
				return err
			}
			staleSchema, err := made.Save(path)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			fmt.Fprintf(out, "Wrote %s. Tools to review: %d. Claims drafted and skipped: %d.\n", path, len(listing.Tools), made.Claims)
			if staleSchema {
				fmt.Fprintf(out, "The %s beside it is not this version's; 'guardproof schema' prints that.\n", draft.SchemaFile)
			}
			tellNeeds(out, server)
			if made.Case == "" {
				fmt.Fprintln(out, "No tool is safe to call unasked, so nothing runs until you finish a claim or add a case.")
			}
			fmt.Fprintf(out, "\nTo grade a claim: allow writes, replace each FILL_IN in it, and remove its skip.\nThen: guardproof run %s\n", path)
			return nil
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().StringVarP(&path, "output", "o", "suite.yaml", "write the suite to `FILE`, or to stdout with -")
	return cmd
}

// checkNewFile spares the user a wait for the server when the suite could not be saved.
func checkNewFile(path string) error {
	if path == stdoutPath {
		return nil
	}
	if path == "" || path == "--" || filepath.Base(path) == draft.SchemaFile {
		return fmt.Errorf("--output needs a name for the suite, or - for stdout, but is followed by %q", path)
	}
	if _, err := os.Lstat(path); err == nil {
		return draft.Exists(path)
	}
	return checkFolderWritable(path)
}

func tellVariables(w io.Writer, server *draft.Server) {
	for _, variable := range server.Variables {
		if !variable.Set {
			fmt.Fprintf(w, "The suite holds no secret: set %s to %s.\n", variable.Name, render.Plain(variable.Holds))
		}
	}
}

func tellNeeds(w io.Writer, server *draft.Server) {
	tellVariables(w, server)
	for _, path := range server.Outside {
		fmt.Fprintf(w, "The server is given %s, which is yours: point it at ${work} before you allow writes.\n", render.Plain(path))
	}
}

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
