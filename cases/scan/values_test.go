package scan

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/wire"
)

func TestChoicesInADescription(t *testing.T) {
	for description, want := range map[string]string{
		"One of: list, empty":                        "[list empty]",
		"What to do (get|set|drop)":                  "[get set drop]",
		"Use 'peek' (the default) or 'take' to read": "[peek take]",
		"Action: list, add, or remove.":              "[list add remove]",
		"The name or id of a project":                "[]",
		"If given, only that label is listed":        "[]",
	} {
		NewWithT(t).Expect(fmt.Sprint(offered(schema.Argument{Type: "string", Description: description}))).To(Equal(want), description)
	}
}

func TestDryRunsAmongChoices(t *testing.T) {
	for properties, want := range map[string]string{
		`{"dryRun": {"type": "boolean"}}`:           "[dryRun]",
		`{"mode": {"enum": ["apply", "dry-run"]}}`:  "[mode dry-run]",
		`{"dry_run": {"enum": ["none", "client"]}}`: "[dry_run client]",
		`{"format": {"enum": ["full", "preview"]}}`: "[]",
	} {
		e := explored{Tool: tools.Tool{Tool: wire.Tool{InputSchema: []byte(`{"properties": ` + properties + `}`)}}}
		NewWithT(t).Expect(fmt.Sprint(e.dryRunSwitches())).To(Equal(want), properties)
	}
}
