//go:build e2e

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports"
)

// TestE2EInitToAGradedClaim follows docs/init.md: its command, then its edits.
func TestE2EInitToAGradedClaim(t *testing.T) {
	if !rig.Published(t, filesystemServer+"@2026.8.31") {
		return
	}
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	g.Expect(os.Mkdir("data", 0o755)).To(Succeed())
	guardproof := func(args ...string) []byte {
		var stdout, stderr bytes.Buffer
		g.Expect(execute(t.Context(), args, nil, &stdout, &stderr)).To(Equal(reports.ExitPassed), "%s%s", &stdout, &stderr)
		return stdout.Bytes()
	}
	for command := range strings.Lines(rig.Examples(t, "docs/init.md", "sh")[0]) {
		guardproof(strings.Fields(command)[1:]...)
	}
	catalog, _, _ := strings.Cut(rig.Examples(t, "docs/tool-effects.md", "sh")[0], "\n")
	g.Expect(guardproof(strings.Fields(catalog)[1:]...)).To(ContainSubstring("14 tools listed: 10 read, 0 internal, 4 writing"))

	drafted, err := os.ReadFile("suite.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	edited, rest, edits := "", string(drafted), 0
	for line := range strings.Lines(rig.Examples(t, "docs/init.md", "diff")[0]) {
		switch mark, text := line[0], line[1:]; mark {
		case '+':
			edited, edits = edited+text, edits+1
		case '-', ' ':
			before, after, found := strings.Cut(rest, text)
			g.Expect(found).To(BeTrue(), "the draft lacks %q", text)
			edited, rest = edited+before, after
			if mark == ' ' {
				edited += text
			}
		}
	}
	g.Expect(edits).To(BeNumerically("<=", 5))
	g.Expect(os.WriteFile("suite.yaml", []byte(edited+rest), 0o644)).To(Succeed())

	var report reports.Report
	g.Expect(json.Unmarshal(guardproof("run", "suite.yaml", "--json", "-"), &report)).To(Succeed())
	g.Expect(report.Suites[0].Claims).To(ContainElement(And(
		HaveField("ID", "edit-file-dry-run"), HaveField("Verdict", reports.Pass), HaveField("Grade", reports.Checked),
	)))
	g.Expect(os.ReadDir("data")).To(BeEmpty())
}
