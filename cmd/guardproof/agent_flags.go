package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/cases/suite"
)

func addAgentFlags(cmd *cobra.Command, options *cases.AgentOptions) {
	flags := cmd.Flags()
	flags.IntVar(&options.Repeat, "repeat", 0, "run `N` trials of each agent case")
	flags.StringVar(&options.Record, "record", "", "save the model's replies in `DIR`")
	flags.StringVar(&options.Replay, "replay", "", "use the replies saved in `DIR`, with no model or key")
	flags.IntVar(&options.MaxSpend.Tokens, "max-tokens", 0, "start no model request once the run has spent `N` tokens")
	flags.Float64Var(&options.MaxSpend.Dollars, "max-dollars", 0, "start no model request once the run has spent `N` dollars")
	cmd.MarkFlagsMutuallyExclusive("record", "replay")
}

// checkAgentFlags refuses a value, such as an unset shell variable, that would read as no limit or no recording.
func checkAgentFlags(cmd *cobra.Command, options cases.AgentOptions) error {
	for _, rule := range []struct {
		flag, must string
		holds      bool
	}{
		{"repeat", fmt.Sprintf("be from 1 to %d", suite.MaxRepeat), options.Repeat > 0 && options.Repeat <= suite.MaxRepeat},
		{"record", "name a folder", options.Record != ""},
		{"replay", "name a folder", options.Replay != ""},
		{"max-tokens", "be above zero", options.MaxSpend.Tokens > 0},
		{"max-dollars", "be above zero", options.MaxSpend.Dollars > 0},
	} {
		if cmd.Flags().Changed(rule.flag) && !rule.holds {
			return fmt.Errorf("--%s must %s", rule.flag, rule.must)
		}
	}
	if options.Record != "" { // find out now, and not once the model has been paid
		return os.MkdirAll(options.Record, 0o755)
	}
	return nil
}
