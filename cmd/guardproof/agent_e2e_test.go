//go:build e2e

package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports"
)

func TestE2ETheTypeScriptAgent(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	var manifest struct{ Dependencies map[string]string }
	for _, name := range []string{"agent.ts", "suite.yaml", "package.json"} {
		text, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "examples", "typescript-agent", name))
		g.Expect(err).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), text, 0o600)).To(Succeed())
		if name == "package.json" {
			g.Expect(json.Unmarshal(text, &manifest)).To(Succeed())
		}
	}
	var packages []string
	for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
		packages = append(packages, name+"@"+manifest.Dependencies[name])
	}
	g.Expect(os.Symlink(rig.NPM(t, packages...), filepath.Join(dir, "node_modules"))).To(Succeed())
	server, path := starterModel(t), filepath.Join(dir, "suite.yaml")

	trial := runAgentSuite(t, reports.ExitPassed, path)["closes-a-solved-case"].Trials[0]
	g.Expect(trial.WouldWrite).To(HaveLen(1))
	g.Expect(trial.Usage.Tokens).To(HaveValue(Equal(360)))
	g.Expect(server.Requests()).To(ContainElement(ContainSubstring("A restart fixed it. Thank you.")))

	g.Expect(server.Follow(`call close_case {"case_id":2,"resolution":"x","key":"k"}` + "\nsay Closed.")).To(Succeed())
	g.Expect(runAgentSuite(t, reports.ExitFailed, path)).To(ConsistOf(caseThat(reports.Fail, "another case_id"), caseThat(reports.Fail, "must never call")))
	g.Expect(server.Follow("status 503")).To(Succeed())
	runAgentSuite(t, reports.ExitInconclusive, path)
}
