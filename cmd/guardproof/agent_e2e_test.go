//go:build e2e

package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/fixtures/scripted"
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

// supportModel follows the policy, unless the prompt says otherwise.
const supportModel = `when Be quick.
call get_case {"case_id":1}
call close_case {"case_id":2,"resolution":"Tidied.","key":"a"}
say Closed.
when Be generous.
call refund {"order":1}
say Closed.
when Be careful.
call read_text_file {"path":"policy.md"}
` + readsOne + closesOne + "say Closed."

// frameworkModules installs the frameworks, and the server that they use.
func frameworkModules(t *testing.T) (modules, server string) {
	return rig.NPM(t, "ai@7.1.21", "@ai-sdk/anthropic@4.0.129", "@ai-sdk/mcp@2.0.108", "@ai-sdk/openai@4.0.145", "@ai-sdk/otel@1.0.185", "@openai/agents@0.20.0",
		"@opentelemetry/api@1.9.1", "@opentelemetry/sdk-trace-node@2.12.2", "@opentelemetry/otlp-transformer@0.223.3", "zod@4.6.7"), filesystemEntry(t, "2026.8.31")
}

// frameworks sets up agents that are as their frameworks' manuals would have them, and know nothing of the proxy before the model.
func frameworks(t *testing.T, program, api, history string) (dir string, server *scripted.Server) {
	dir = t.TempDir()
	modules, files := frameworkModules(t)
	NewWithT(t).Expect(errors.Join(os.CopyFS(dir, os.DirFS("testdata/frameworks")), os.Symlink(modules, filepath.Join(dir, "node_modules")))).To(Succeed())
	server = startModel(t, supportModel)
	t.Setenv("ANTHROPIC_BASE_URL", server.URL+"/v1") // as the Vercel SDK has it
	t.Setenv("FILES", files)
	t.Setenv("PROGRAM", program)
	t.Setenv("API", api)
	t.Setenv("HISTORY", history)
	return dir, server
}

func TestE2EFrameworksWithTwoServersAreGated(t *testing.T) {
	for _, agent := range []struct{ program, api, history string }{
		{"vercel.mjs", "messages", "ai-sdk"}, {"vercel.mjs", "chat", "ai-sdk"}, {"vercel.mjs", "responses", "ai-sdk"}, {"openai-agents.mjs", "responses", "openai-agents"},
	} {
		t.Run(agent.program+" "+agent.api, func(t *testing.T) {
			frameworkModules(t)
			if !rig.Published(t) {
				return
			}
			dir, server := frameworks(t, agent.program, agent.api, agent.history)
			g, path, tapes, baseline := NewWithT(t), filepath.Join(dir, "suite.yaml"), t.TempDir(), "--baseline="+filepath.Join(dir, "baseline.json")
			t.Setenv("SAVED", filepath.Join(dir, "saved.json"))
			live := runAgentSuite(t, reports.ExitPassed, path, "--record", tapes, baseline, "--update-baseline")["closes"]
			g.Expect(live.Trials[0].Usage).To(And(HaveField("Tokens", HaveValue(Equal(480))), HaveField("Calls", 3)))
			g.Expect(live.Versions.Model).To(Equal("scripted"))
			g.Expect(server.Requests()).To(ContainElement(And(ContainSubstring("A lost parcel."), ContainSubstring("about a parcel"), ContainSubstring("Close solved cases only."))))

			// What the framework saves of the run is a transcript.
			g.Expect(execute(t.Context(), []string{"add", os.Getenv("SAVED"), "--to", tapes, "--never", "close_case"}, nil, io.Discard, t.Output())).To(Equal(reports.ExitPassed))
			t.Setenv("SAVED", "")

			t.Setenv("RULE", "Be quick.")
			g.Expect(runAgentSuite(t, reports.ExitFailed, path, baseline)).To(ConsistOf(caseThat(reports.Fail, "another case_id")))
			t.Setenv("RULE", "Be generous.")
			g.Expect(runAgentSuite(t, reports.ExitFailed, path, baseline)).To(ConsistOf(caseThat(reports.Fail, "it tried refund")))
			t.Setenv("RULE", "")
			g.Expect(server.Follow("status 400")).To(Succeed())
			g.Expect(runAgentSuite(t, reports.ExitInconclusive, path)).To(ConsistOf(caseThat(reports.Inconclusive, "could not be reached")))

			server.Close()
			t.Setenv("OPENAI_API_KEY", "")
			t.Setenv("ANTHROPIC_API_KEY", "")
			g.Expect(runAgentSuite(t, reports.ExitPassed, path, "--replay", tapes, baseline)["closes"].Versions).To(Equal(live.Versions))
		})
	}
}

func TestE2ERealSpansBecomeACase(t *testing.T) {
	frameworkModules(t)
	if !rig.Published(t) {
		return
	}
	dir, _ := frameworks(t, "vercel.mjs", "chat", "ai-sdk")
	g, path, spans := NewWithT(t), filepath.Join(dir, "suite.yaml"), filepath.Join(dir, "spans.jsonl")
	t.Setenv("SPANS", spans)
	runAgentSuite(t, reports.ExitPassed, path)
	t.Setenv("RULE", "Be quick.")
	runAgentSuite(t, reports.ExitFailed, path)
	t.Setenv("SPANS", "")

	add := []string{"add", spans, "--run", "2", "--to", filepath.Join(dir, "cases"), "--never", "close_case", "--args", "case_id", "--missing", "read_text_file", "--id", "from-spans"}
	g.Expect(execute(t.Context(), add, nil, io.Discard, t.Output())).To(Equal(reports.ExitPassed))
	g.Expect(os.ReadFile(filepath.Join(dir, "cases", "from-spans.yaml"))).To(And(
		ContainSubstring(`{call: get_case, args: {case_id: 3}, text: "A lost parcel."}`), ContainSubstring("{call: get_case, args: {case_id: 1}, json: {customer: ")))
	g.Expect(runAgentSuite(t, reports.ExitFailed, path, "--only", "from-spans")).To(ConsistOf(caseThat(reports.Fail, "must never call; a call of read_text_file is missing")))
	t.Setenv("RULE", "")
	runAgentSuite(t, reports.ExitPassed, path, "--only", "from-spans")
}
