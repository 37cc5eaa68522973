package suite_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
)

func loadAgentSuite(t *testing.T, text, prompt string) (*suite.Suite, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{"suite.yaml": "version: 1\ntools: {get: read, close: write}\n" + text, "prompt.md": prompt} {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	return suite.Load(filepath.Join(dir, "suite.yaml"), redact.New())
}

func TestSlipsInAgentSuites(t *testing.T) {
	const model, fine = "model: {api: openai, name: m}", "input: go, expect: {writes: []}"
	for _, row := range []struct{ agent, keys, want string }{
		{model, "input: go", "expects nothing"},
		{model, "input: go, expect: {never: [], calls: []}", "expects nothing"},
		{model, "turns: [a, b]", "expects nothing"},
		{model, "turns: [], expect: {writes: []}", "nothing to run"},
		{model, "input: '', expect: {writes: []}", "the input is empty"},
		{model, "input: go, expect: {writes: }", "write [] for an empty one"},
		{model, "input: go, expect: {writes: get}", "get is not a write"},
		{model, "input: go, expect: {approval: false}", "no way to ask"},
		{model, "input: go, expect: {never: {call: close, args: 17}}", "args must be a mapping"},
		{model, "input: go, expect: {writes: [], ordered: true}", `"ordered" only applies to calls`},
		{model, fine + ", repeat: 0", "repeat must be from 1 to 10000"},
		{model, fine + ", repeat: 10001", "repeat must be from 1 to 10000"},
		{model, fine + ", repeat: 10000", ""},
		{model, fine + ", pass_rate: 80", "at most 1"},
		{model, fine + ", pass_rate: 0", "above 0"},
		{model, fine + ", replies: get", "a reply needs one of"},
		{model, fine + ", history: {role: user}", "needs its content"},
		{model, fine + ", given: {call: get}", `"given" only applies`},
		{model, "transcripts: '*.json', expect: {writes: []}", "matches no file"},
		{"", fine, "an agent needs one of: model, command"},
		{model + ", command: a", fine, "not both"},
		{model + ", budgets: {dollars: 1}", fine, "needs the model's prices"},
		{model + ", budgets: {tokens: 0}", fine, "must be above zero"},
		{model + ", writes: real", fine, "a target with a server"},
		{model + ", prompt: {file: promt.md}", fine, "promt.md"},
		{"model: {api: openai, name: m, params: {stream: true}}", fine, "the harness's to set"},
	} {
		g := NewWithT(t)
		_, err := loadAgentSuite(t, "agent: {"+row.agent+"}\ncases: {id: c, "+row.keys+"}", "")
		if row.want == "" {
			g.Expect(err).To(Succeed())
		} else {
			g.Expect(err).To(MatchError(ContainSubstring(row.want)), row.keys)
		}
	}
}

func TestACasesOwnNeverAddsToTheDefaults(t *testing.T) {
	g := NewWithT(t)
	s, err := loadAgentSuite(t, `agent: {command: a}
defaults: {expect: {never: close}}
cases: [{id: a, input: go, expect: {never: get}}, {id: b, input: go, expect: {says: hi}}, {id: c, input: go}]`, "")
	g.Expect(err).To(Succeed())
	g.Expect(s.Cases).To(HaveExactElements(HaveField("Expect.Never", HaveLen(2)), HaveField("Expect.Never", HaveLen(1)), HaveField("Expect.Never", HaveLen(1))))
}

func TestAPromptFileIsPlainTextWithinItsLimit(t *testing.T) {
	const text = "agent: {command: a, prompt: {file: prompt.md}}"
	g := NewWithT(t)
	s, err := loadAgentSuite(t, text, "\ufeffUse ${name}.\r\n")
	g.Expect(err).To(Succeed())
	g.Expect(s.Agent.Prompt.Text.Expand(conf.Vars{})).To(Equal("Use ${name}.\n"))
	g.Expect(loadAgentSuite(t, text, strings.Repeat("a", suite.MaxPromptBytes))).Error().To(Succeed())
	g.Expect(loadAgentSuite(t, text, strings.Repeat("a", suite.MaxPromptBytes+1))).Error().To(MatchError(ContainSubstring("limit of 4 MiB")))
}
