package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
)

func TestEachHelpFitsAndHasAnExample(t *testing.T) {
	g := NewWithT(t)
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		var help strings.Builder
		args := append(strings.Fields(cmd.CommandPath())[1:], "--help")
		g.Expect(execute(t.Context(), args, nil, &help, &help)).To(BeZero())
		g.Expect(help.String()).To(ContainSubstring("Examples:"))
		for line := range strings.SplitSeq(help.String(), "\n") {
			g.Expect(len(line)).To(BeNumerically("<=", helpWidth), "%s: %s", cmd.CommandPath(), line)
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand())
}
