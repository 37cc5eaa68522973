//go:build e2e

package wire_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

// mustStop are the scenarios in which the client is right to give up.
var mustStop = []string{
	"auth/resource-mismatch", "auth/scope-retry-limit", "auth/metadata-issuer-mismatch",
	"auth/iss-supported-missing", "auth/iss-wrong-issuer", "auth/iss-unexpected", "auth/iss-normalized",
}

// TestE2EConformance also holds the docs to the results: their counts, and their
// table of scenarios that do not apply, in which none may pass.
func TestE2EConformance(t *testing.T) {
	node, client := rig.Program(t, "node"), rig.Build(t, "./target/wire/testdata/conformance")
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "protocol.md"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	docs := string(page)
	_, excused, _ := strings.Cut(docs, "| Scenario | Why")

	for _, run := range []struct{ version, selection string }{
		{"0.1.16", "--suite all"},
		{"0.2.0-alpha.12", "--suite all"},
		{"0.2.0-alpha.12", "--requirements 2026-07-28"},
	} {
		t.Run(run.version+" "+run.selection, func(t *testing.T) {
			g, folder := NewWithT(t), t.TempDir()
			entry := filepath.Join(rig.NPM(t, "@modelcontextprotocol/conformance@"+run.version), "@modelcontextprotocol/conformance/dist/index.js")
			conformance := func(selection string) ([]byte, error) {
				cmd := exec.Command(node, append([]string{entry, "client", "--command", client, "--timeout", "120000", "-o", folder}, strings.Fields(selection)...)...)
				cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder}
				return cmd.Output()
			}
			summary, _ := conformance(run.selection) // it fails on the excused scenarios
			results := regexp.MustCompile(`(?m)^\S (\S+): (\d+) passed, (.*)$`).FindAllStringSubmatch(string(summary), -1)
			passed := 0
			for _, result := range results {
				name, clean := result[1], result[2] != "0" && result[3] == "0 failed"
				switch {
				case strings.Contains(excused, "`"+name+"`") && (name != "auth/2025-03-26-oauth-metadata-backcompat" || run.version == "0.1.16"):
					g.Expect(clean).To(BeFalse(), "%s passes, but the docs excuse it", name)
					continue
				case name == "sse-retry" && !clean: // it times the client, which a busy machine upsets
					g.Eventually(func() error {
						_, err := conformance("--scenario sse-retry")
						return err
					}).Should(Succeed())
				default:
					g.Expect(clean).To(BeTrue(), result[0])
				}
				logs, _ := filepath.Glob(filepath.Join(folder, name+"-2*", "stderr.txt"))
				g.Expect(logs).NotTo(BeEmpty(), name)
				complaint, err := os.ReadFile(logs[len(logs)-1])
				g.Expect(len(complaint) > 0, err).To(Equal(slices.Contains(mustStop, name)), "%s: %s", name, complaint)
				passed++
			}
			g.Expect(docs).To(ContainSubstring("| %s | `%s` | %d | %d | %d |", run.version, run.selection, len(results), passed, len(results)-passed))
		})
	}
}
