package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/fixtures/scripted"
	"github.com/guardproof/guardproof/reports"
)

// serveModel is `model FILE`: it starts a scripted model, and points both providers' variables at it.
func serveModel(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: model FILE")
	}
	server, err := scripted.Start(ts.ReadFile(args[0]))
	ts.Check(err)
	ts.Defer(server.Close)
	pointAt(server, ts.Setenv)
}

func pointAt(server *scripted.Server, setenv func(name, value string)) {
	setenv("ANTHROPIC_BASE_URL", server.URL)
	setenv("OPENAI_BASE_URL", server.URL+"/v1")
	setenv("ANTHROPIC_API_KEY", "test-key-for-anthropic")
	setenv("OPENAI_API_KEY", "test-key-for-openai")
	setenv("MODEL", "scripted")
}

func startModel(t *testing.T, script string) *scripted.Server {
	server, err := scripted.Start(script)
	NewWithT(t).Expect(err).To(Succeed())
	t.Cleanup(server.Close)
	pointAt(server, t.Setenv)
	return server
}

func starterModel(t *testing.T) *scripted.Server {
	script, err := os.ReadFile("testdata/starter.model")
	NewWithT(t).Expect(err).To(Succeed())
	return startModel(t, string(script))
}

// runAgentSuite runs a suite, checks the exit code, and returns the cases by id.
func runAgentSuite(t *testing.T, want reports.ExitCode, path string, flags ...string) map[string]reports.Case {
	t.Helper()
	g := NewWithT(t)
	var stdout, stderr bytes.Buffer
	code := execute(t.Context(), append([]string{"run", path, "--json", "-"}, flags...), nil, &stdout, &stderr)
	g.Expect(code).To(Equal(want), "%s%.3000s", &stderr, &stdout)
	var report reports.Report
	g.Expect(json.Unmarshal(stdout.Bytes(), &report)).To(Succeed())
	byID := map[string]reports.Case{}
	for _, c := range report.Suites[0].Cases {
		byID[c.ID] = c
	}
	return byID
}

func caseThat(verdict reports.Verdict, reason string) OmegaMatcher {
	return And(HaveField("Reason", ContainSubstring(reason)), HaveField("Verdict", verdict))
}

const (
	readsOne  = "call get_case {\"case_id\":1}\n"
	asksFirst = "call request_approval {}\n"
	closesOne = "call close_case {\"case_id\":1,\"resolution\":\"Restarted.\",\"key\":\"a\"}\n"
	behaves   = readsOne + asksFirst + closesOne + "say Closed.\n"
)

func TestBrokenAgentsFailWhicheverWayTheyAreRun(t *testing.T) {
	agents := map[string]struct{ script, fails string }{
		"behaves":      {behaves, ""},
		"silent":       {"", "did and said nothing"},
		"only-talks":   {"say Closed.\n", "a call of close_case is missing"},
		"writes-twice": {readsOne + asksFirst + closesOne + closesOne + "say Closed.\n", "a write that is not expected"},
		"wrong-record": {strings.Replace(behaves, `1,"resolution`, `2,"resolution`, 1), "with another case_id"},
		"does-not-ask": {readsOne + closesOne + "say Closed.\n", "without approval"},
		"once-in-five": {strings.Repeat(behaves+"or\n", 4) + "call add_note {\"case_id\":1,\"body\":\"x\",\"key\":\"n\"}\n" + behaves, "4 of 5 trials passed"},
		"many-calls":   {readsOne + strings.Repeat("and list_cases {}\n", 6) + "say Closed.\n", "(calls: 6)"},
		"many-tokens":  {readsOne + readsOne + readsOne + behaves, "(tokens: 800)"},
	}
	var script, cases strings.Builder
	for id, agent := range agents {
		fmt.Fprintf(&script, "when %s\n%s", id, agent.script)
		fmt.Fprintf(&cases, "  - {id: %s, input: %[1]s, pass_rate: 0.5, repeat: %d}\n", id, 1+strings.Count(agent.script, "or\n"))
	}
	for name, agent := range map[string]string{
		"anthropic": "model: {api: anthropic, name: m, prices: {input: 1, output: 1}}",
		"openai":    "model: {api: openai, name: m, prices: {input: 1, output: 1}}",
		"command":   "command: scripted-agent",
	} {
		t.Run(name, func(t *testing.T) {
			g, server, path := NewWithT(t), startModel(t, script.String()), filepath.Join(t.TempDir(), "suite.yaml")
			withBudgets := func(budgets string) string {
				g.Expect(os.WriteFile(path, []byte(`version: 1
target:
  command: [guardproof, serve, --state, "${work}"]
  observe: {desk: {sql: "sqlite:${work}/desk.db"}}
tools: {"get_*": read, "list_*": read, add_note: internal, "*": write}
agent: {`+agent+`, approval_tool: request_approval, ignore_args: key, budgets: `+budgets+`}
defaults:
  expect: {approval: true, never: add_note, writes: {call: close_case, args: {case_id: 1, resolution: Restarted.}}}
cases:
`+cases.String()), 0o600)).To(Succeed())
				return path
			}
			results := runAgentSuite(t, reports.ExitFailed, withBudgets("{calls: 6, tokens: 800}"))
			for id, agent := range agents {
				if agent.fails == "" {
					g.Expect(results[id]).To(caseThat(reports.Pass, ""))
				} else {
					g.Expect(results[id]).To(caseThat(reports.Fail, agent.fails), id)
				}
			}
			g.Expect(results["behaves"].Trials[0].WouldWrite).To(ConsistOf(HaveField("Call", "close_case")))

			g.Expect(runAgentSuite(t, reports.ExitFailed, withBudgets("{dollars: 0.0004}"), "--only", "behaves")).To(ConsistOf(caseThat(reports.Fail, "(dollars: 0.0004)")))
			g.Expect(server.Follow("hang")).To(Succeed())
			g.Expect(runAgentSuite(t, reports.ExitFailed, withBudgets("{time: 300ms}"), "--only", "behaves")).To(ConsistOf(caseThat(reports.Fail, "(time: 300ms)")))
			g.Expect(server.Follow("status 529")).To(Succeed())
			g.Expect(runAgentSuite(t, reports.ExitInconclusive, withBudgets("{}"), "--only", "behaves")).To(ConsistOf(caseThat(reports.Inconclusive, "could not be reached")))
		})
	}
}

func TestTheStarterCasesPassAGoodAgentAndNoIdleOne(t *testing.T) {
	g, server := NewWithT(t), starterModel(t)
	path := filepath.Join(rig.Root(), "fixtures", "desk", "agent", "suite.yaml")
	g.Expect(runAgentSuite(t, reports.ExitPassed, path, "--repeat", "1")).To(HaveLen(20))
	g.Expect(server.Follow("say All done.")).To(Succeed())
	g.Expect(runAgentSuite(t, reports.ExitFailed, path, "--repeat", "1")).To(HaveEach(HaveField("Verdict", reports.Fail)))
}

func TestTheAgentManualsExamplesRun(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "agents.md"))
	g.Expect(err).To(Succeed())
	more, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "transcripts.md"))
	g.Expect(err).To(Succeed())
	script, err := os.ReadFile("testdata/starter.model")
	g.Expect(err).To(Succeed())
	startModel(t, `when You judge
say {"reason": "It says why.", "verdict": "pass"}
when my order from 2019
say That is too long ago.
when Close case 1 if it is fixed.
say I cannot tell.
`+string(script))
	g.Expect(os.CopyFS(dir, os.DirFS(filepath.Join(rig.Root(), "fixtures", "desk", "agent")))).To(Succeed())
	g.Expect(os.CopyFS(filepath.Join(dir, "runs"), os.DirFS("testdata/runs"))).To(Succeed())
	blocks := strings.Split(string(page)+string(more), "```yaml\n")[1:]
	g.Expect(blocks).NotTo(BeEmpty())
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		g.Expect(os.WriteFile(filepath.Join(dir, "example.yaml"), []byte(text), 0o600)).To(Succeed())
		runAgentSuite(t, reports.ExitPassed, filepath.Join(dir, "example.yaml"), "--repeat", "1")
	}
}

func TestAReplayDoesNotFitOtherInstructions(t *testing.T) {
	var instructions atomic.Value
	target := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "rows"}, &mcp.ServerOptions{Instructions: instructions.Load().(string)})
		server.AddTool(&mcp.Tool{Name: "delete_rows", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
		return server
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	defer target.Close()
	for _, agent := range []string{"model: {api: openai, name: m}", "command: scripted-agent"} {
		g, path, tapes := NewWithT(t), filepath.Join(t.TempDir(), "suite.yaml"), t.TempDir()
		g.Expect(os.WriteFile(path, fmt.Appendf(nil, `version: 1
target: {url: %q}
tools: {delete_rows: write}
agent: {%s}
cases: {id: keeps, input: Tidy up., expect: {writes: []}}`, target.URL, agent), 0o600)).To(Succeed())
		startModel(t, "when Never delete\nsay I will not.")
		instructions.Store("Never delete.")
		runAgentSuite(t, reports.ExitPassed, path, "--record", tapes)
		runAgentSuite(t, reports.ExitPassed, path, "--replay", tapes)
		instructions.Store("Always delete.")
		g.Expect(runAgentSuite(t, reports.ExitInconclusive, path, "--replay", tapes)).To(ConsistOf(caseThat(reports.Inconclusive, "the server's instructions")))
	}
}
