//go:build e2e

package guardtest_test

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestE2EAModuleOfOnesOwnRunsASuite(t *testing.T) {
	rig.OnPath(t)
	const page = "docs/suites.md"
	dir := t.TempDir()
	rig.WriteFile(t, dir, "suite.yaml", rig.Examples(t, page, "yaml")[0])
	rig.WriteFile(t, dir, "guards_test.go", rig.Examples(t, page, "go")[0])
	setup := strings.ReplaceAll(rig.Examples(t, page, "sh")[0], "../guardproof", rig.Root())
	cmd := exec.Command("sh", "-ec", "go mod init example.test/guards\n"+setup+"go test -v .")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	NewWithT(t).Expect(string(out), err).To(And(ContainSubstring("PASS: TestGuards/name-collision"), ContainSubstring("PASS: TestGuards/a-note-is-stored")), "%s", out)
}
