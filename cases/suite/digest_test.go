package suite_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const digested = `version: 1
target:
  command: [server@1]
  env: {TOKEN: "${env.TOKEN}"}
  settle: 1s
  seed: [{write: {path: a, text: "1"}}]
  observe: {files: {dir: "${work}", ignore: [$.log]}}
  faults: {store: {file: a, as: empty}}
tools: {get: read, put: write}
agent: {model: {api: openai, name: m1}, prompt: Be kind., ignore_args: [key]}
defaults: {expect: {never: [{call: drop}]}, isolate: false}
claims:
  - id: c
    says: Never.
    code: "a.go:1"
    claimed: refused
    probe: guard
    allowed: {call: put, args: {n: 1, to: x, key: "${env.TOKEN}"}}
    forbidden: [{call: put, args: {n: 2, to: x}}]
    refusal: {$contains: too many}
cases:
  - {id: s, steps: [{call: get, expect: {text: one}}]}
  - {id: a, input: Go., repeat: 3, expect: {calls: [{call: get}], never: [{call: put}]}}
`

// digests is the digests of the setup and of each claim and case, after an edit of the text.
func digests(t *testing.T, from, to string) map[string]string {
	g := NewWithT(t)
	g.Expect(digested).To(ContainSubstring(from))
	s, err := loadFiles(t, "suite.yaml", strings.ReplaceAll(digested, from, to))
	g.Expect(err).NotTo(HaveOccurred())
	s.Setup["c"], s.Setup["s"], s.Setup["a"] = s.Claims[0].Digest, s.Cases[0].Digest, s.Cases[1].Digest
	return s.Setup
}

func TestWhatCountsAsAnEdit(t *testing.T) {
	t.Setenv("TOKEN", "the-first-secret")
	before := digests(t, "", "")
	t.Setenv("TOKEN", "the-second-secret")
	for _, edit := range []struct{ from, to, changes string }{
		{"\n", " # a comment\r\n", ""},
		{"{n: 2, to: x}", `{"to": 'x', n: 2}`, ""},
		{"refusal: {$contains: too many}", "refusal:\n      $contains: >-\n        too\n        many", ""},
		{"{n: 1, to: x, key: \"${env.TOKEN}\"}}\n    forbidden: [{call: put, args: {n: 2, to: x}}]",
			"{<<: &base {to: x}, n: 1, key: \"${env.TOKEN}\"}}\n    forbidden: {call: put, args: {<<: *base, n: 2}}", ""},
		{`text: "1"`, "text: 1", ""},
		{"calls: [{call: get}]", "calls: get", ""},
		{"settle: 1s", "settle: 1000ms", ""},
		{"server@1]", "server@2, --flag]\n  timeout: 1m\n  allow_writes: true", ""},
		{"name: m1}, prompt: Be kind.", "name: m2}, prompt: Be brief.", ""},
		{`"a.go:1"`, "b.go\n    tags: smoke", ""},

		{"n: 2", "n: 3", "c"},
		{"n: 2", `n: "2"`, "c"},
		{"n: 2, to: x", "n: [2], to: x", "c"},
		{"n: 2, to: x", "n: 2, to: x, force: null", "c"},
		{"too many", "too", "c"},
		{"Never.", "Seldom.", "c"},
		{"key: \"${env.TOKEN}\"", "key: \"${env.OTHER:-}\"", "c"},
		{", expect: {text: one}", "", "s"},
		{"repeat: 3", "repeat: 3, pass_rate: 0.5", "a"},
		{"isolate: false", "isolate: true", "a s"},
		{"call: drop", "call: other", "defaults.expect"},
		{"put: write", "put: read", "tools"},
		{"[$.log]", "[$.log, $.a]", "target.observe"},
		{"settle: 1s", "settle: 0s", "target.settle"},
		{"  settle: 1s\n", "", "target.settle"},
		{"path: a, text", "path: b, text", "target.seed"},
		{"as: empty", "as: missing", "target.faults"},
		{"[key]", "[key, amount]", "agent.ignore_args"},
	} {
		after := digests(t, edit.from, edit.to)
		var changed []string
		for key := range before {
			if before[key] != after[key] {
				changed = append(changed, key)
			}
		}
		NewWithT(t).Expect(changed).To(ConsistOf(strings.Fields(edit.changes)), "%q to %q", edit.from, edit.to)
		NewWithT(t).Expect(len(after)).To(BeNumerically("<=", len(before)), "%q to %q", edit.from, edit.to)
	}
}

// Users' baselines hold digests. If these change, an upgrade blocks every gate.
func TestDigestsAreTheSameInEveryVersion(t *testing.T) {
	t.Setenv("TOKEN", "any")
	NewWithT(t).Expect(fmt.Sprint(digests(t, "", ""))).To(Equal("map[a:431cc98853192e17 agent.ignore_args:13a2a20a6a9d51a1 c:e63a92b7d0ee72ae " +
		"defaults.expect:b2d3bc69c2b747b3 s:2e6cd3fd817de38d target.faults:415079e01d01d38b target.observe:9caf16a1e1f58307 " +
		"target.seed:9d50bdb1303fcab9 target.settle:11219036cc9d6cf3 tools:3da6d75b67491e66]"))
}
