package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports/render"
)

func newCatalogCommand() *cobra.Command {
	var server serverFlags
	asJSON := destination{flag: "json"}
	cmd := &cobra.Command{
		Use:   "catalog [flags] [-- COMMAND...]",
		Short: "Count a server's tools, and say which of them write",
		Long: `catalog lists every tool of a server with its likely effect: by the server's own
readOnlyHint, or else inferred from name, description and schema. It calls no
tool, so these are suggestions. It exits 0, 2 for bad input, or 3 if the server
never finished its list.`,
		Example: `  guardproof catalog -- npx -y @modelcontextprotocol/server-filesystem .
  guardproof catalog --url https://mcp.vendor.example/mcp \
    --header 'Authorization: Bearer ${env.TOKEN}'
  guardproof catalog --config .mcp.json --server github
  guardproof catalog --from tools.json --json -`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if err := checkDestinations([]destination{asJSON}, []string{server.Saved, server.Config}); err != nil {
				return err
			}
			_, listing, err := server.list(cmd, command, ".")
			if err != nil {
				return err
			}
			catalog := listing.Tools.Catalog("")
			return errors.Join(
				asJSON.write(cmd, func(w io.Writer) error { return render.CatalogJSON(w, catalog) }),
				render.Catalog(humanOutput(cmd, []destination{asJSON}), catalog),
			)
		},
	}
	server.addFlags(cmd)
	cmd.Flags().StringVar(&server.Saved, "from", "", "read a saved tools/list result from `FILE`")
	asJSON.addFlag(cmd, "the list as JSON")
	return cmd
}
