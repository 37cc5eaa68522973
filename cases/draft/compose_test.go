package draft

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/wire"
)

func TestALooseNameAlonePromisesNoDryRun(t *testing.T) {
	for given, want := range map[[3]string]bool{
		{"dry_run"}: true, {"previewOnly"}: true, {"preview"}: false,
		{"preview", "Show the diff without applying it"}:                 true,
		{"preview", "", "Edits a file. With preview, nothing is saved."}: true,
		{"simulate", "Report what would happen"}:                         true,
		{"preview", "Show a link preview under the message"}:             false,
		{"simulate", "Simulate typing", "Does not send twice."}:          false,
	} {
		tool, argument := tools.Tool{Tool: wire.Tool{Description: given[2]}}, schema.Argument{Name: given[0], Description: given[1]}
		NewWithT(t).Expect(PromisesDryRun(tool, argument)).To(Equal(want), "%q", given)
	}
}
