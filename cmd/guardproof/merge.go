package main

import (
	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/gate"
)

func newMergeCommand() *cobra.Command {
	var out outputs
	cmd := &cobra.Command{
		Use:   "merge REPORT.json...",
		Short: "Join, gate or render saved reports",
		Long: `merge joins the JSON reports of 'run --shard I/N' into the report, and the exit
code, that one run would have given. A missing, repeated or mismatched shard is
exit 2. Given whole runs, it makes one report of them, in any format, which
passes only if each of them did.`,
		Example: `  guardproof merge shard-*.json --baseline baseline.json --junit junit.xml
  guardproof merge acme.json globex.json --html worksheet.html`,
		Args: takes(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := out.prepare(); err != nil {
				return err
			}
			parts, err := gate.LoadReports(files)
			if err != nil {
				return err
			}
			var report *reports.Report
			if gate.AreWholeRuns(parts) {
				report, err = gate.Join(parts, out.baseline != nil)
			} else {
				report, err = gate.Merge(parts)
			}
			if err != nil {
				return err
			}
			return out.finish(cmd, report)
		},
	}
	out.addFlags(cmd)
	return cmd
}
