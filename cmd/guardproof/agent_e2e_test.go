//go:build e2e

package main

import (
	"encoding/json"
	"errors"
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

// The programs are as their frameworks' manuals would have them, and know nothing of the proxy before the model.
func TestE2EFrameworksGoThroughTheModelProxy(t *testing.T) {
	dir := t.TempDir()
	modules := rig.NPM(t, "ai@7.1.21", "@ai-sdk/anthropic@4.0.129", "@ai-sdk/mcp@2.0.108", "@ai-sdk/openai@4.0.145", "@openai/agents@0.20.0", "zod@4.6.7")
	NewWithT(t).Expect(errors.Join(os.CopyFS(dir, os.DirFS("testdata/frameworks")), os.Symlink(modules, filepath.Join(dir, "node_modules")))).To(Succeed())
	for _, agent := range []struct{ program, api string }{
		{"vercel.mjs", "messages"}, {"vercel.mjs", "chat"}, {"vercel.mjs", "responses"}, {"openai-agents.mjs", "responses"},
	} {
		t.Run(agent.program+" "+agent.api, func(t *testing.T) {
			g, path, tapes := NewWithT(t), filepath.Join(dir, "suite.yaml"), t.TempDir()
			server := startModel(t, readsOne+closesOne+"say Closed.")
			t.Setenv("ANTHROPIC_BASE_URL", server.URL+"/v1") // as the Vercel SDK has it
			t.Setenv("PROGRAM", agent.program)
			t.Setenv("API", agent.api)
			live := runAgentSuite(t, reports.ExitPassed, path, "--record", tapes)["closes"]
			g.Expect(live.Trials[0].Usage).To(And(HaveField("Tokens", HaveValue(Equal(360))), HaveField("Calls", 2)))
			g.Expect(live.Versions.Model).To(Equal("scripted"))

			g.Expect(server.Follow(readsOne + `call refund {"order":1}` + "\n" + closesOne + "say Closed.")).To(Succeed())
			g.Expect(runAgentSuite(t, reports.ExitFailed, path)).To(ConsistOf(caseThat(reports.Fail, "it tried refund")))
			g.Expect(server.Follow("status 400")).To(Succeed())
			g.Expect(runAgentSuite(t, reports.ExitInconclusive, path)).To(ConsistOf(caseThat(reports.Inconclusive, "could not be reached")))

			server.Close()
			t.Setenv("OPENAI_API_KEY", "")
			t.Setenv("ANTHROPIC_API_KEY", "")
			g.Expect(runAgentSuite(t, reports.ExitPassed, path, "--replay", tapes)["closes"].Versions).To(Equal(live.Versions))
		})
	}
}
