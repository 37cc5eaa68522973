//go:build e2e

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
)

const filesystemServer = "@modelcontextprotocol/server-filesystem"

// filesystemEntry installs a release of that server, and returns its program.
func filesystemEntry(t *testing.T, version string) string {
	return filepath.Join(rig.NPM(t, filesystemServer+"@"+version), filesystemServer, "dist/index.js")
}

func TestE2ETheReadmeAsWritten(t *testing.T) {
	if !rig.Published(t, filesystemServer+"@2026.8.31", filesystemServer+"@2026.7.10") {
		return
	}
	rig.OnPath(t)
	g, dir := NewWithT(t), t.TempDir()
	shell := func(script string) (string, error) {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	g.Expect(shell(rig.Examples(t, "README.md", "sh")[0])).To(ContainSubstring(rig.Examples(t, "README.md", "text")[0]))
	g.Expect(shell("guardproof demo")).To(ContainSubstring(rig.Examples(t, "README.md", "text")[1]))

	suite := rig.Examples(t, "README.md", "yaml")[0]
	rig.WriteFile(t, dir, "suite.yaml", suite)
	g.Expect(shell(rig.Examples(t, "README.md", "sh")[2])).To(MatchRegexp(`move-never-overwrites +refused +refused +pass`))
	g.Expect(filepath.Join(dir, "worksheet.html")).To(BeARegularFile())

	rig.WriteFile(t, dir, "suite.yaml", strings.Replace(suite, "2026.8.31", "2026.7.10", 1))
	out, err := shell("guardproof run suite.yaml --baseline baseline.json")
	g.Expect(err).To(MatchError("exit status 1"))
	g.Expect(out).To(MatchRegexp(`move-never-overwrites +refused +advised +fail`))
}
