package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports/gate"
	"github.com/guardproof/guardproof/reports/render"
)

func newCompareCommand() *cobra.Command {
	markdown, html := destination{flag: "markdown"}, destination{flag: "html"}
	var names []string
	cmd := &cobra.Command{
		Use:   "compare A.json B.json...",
		Short: "Set the reports of vendors, versions or agents side by side",
		Long: `compare shows saved JSON reports side by side, with a row for each claim and
case. They are ranked over what all of them were asked: by measured grade, so a
modest claim earns nothing, and then by pass rate.
It judges nothing itself: it exits 0, or 2 for bad input.`,
		Example: `  guardproof compare acme.json globex.json
  guardproof compare a.json b.json --name 1.4 --name 2.0 --html compare.html`,
		Args: takes(cobra.MinimumNArgs(2)),
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(names) > 0 && len(names) != len(files) {
				return fmt.Errorf("give --name once for each report: there are %d reports and %d names", len(files), len(names))
			}
			destinations := []destination{markdown, html}
			if err := checkDestinations(destinations, files); err != nil {
				return err
			}
			parts, err := gate.LoadReports(files)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				names = render.ShortNames(files)
			}
			columns := make([]render.Column, len(parts))
			for i, part := range parts {
				if shard := part.Report.Selection.Shard; shard.Partial() {
					return fmt.Errorf("%s is only shard %s: join the shards with 'guardproof merge' first", part.File, shard)
				}
				columns[i] = render.Column{Name: names[i], Report: part.Report}
			}
			comparison := render.Compare(columns...)
			return errors.Join(
				markdown.write(cmd, comparison.Markdown),
				html.write(cmd, comparison.HTML),
				comparison.Table(humanOutput(cmd, destinations)),
			)
		},
	}
	markdown.addFlag(cmd, "a Markdown table")
	html.addFlag(cmd, "one HTML page")
	cmd.Flags().StringArrayVar(&names, "name", nil, "head the next report's column with `TEXT` instead of its file's name")
	return cmd
}
