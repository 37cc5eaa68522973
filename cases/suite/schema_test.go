package suite_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	published, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "suite.schema.json"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if string(published) != string(suite.Schema()) {
		t.Fatal("run: go run ./cmd/guardproof schema > docs/suite.schema.json")
	}
}

func compiledSchema(t *testing.T) func(any) error {
	validate, err := match.CompileSchema(suite.Schema())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return validate
}

// yamlAsData is a YAML text as an editor would hand it to a validator, or nil.
func yamlAsData(text []byte) map[string]any {
	var data conf.Data
	decoder := conf.Decoder{Draft: true}
	if root, ok := decoder.Parse(&conf.File{Text: text}); ok {
		decoder.Decode(root, &data)
	}
	return data.Object()
}

func TestTheSchemaAcceptsEverySuiteInTheRepository(t *testing.T) {
	g, validate, found := NewWithT(t), compiledSchema(t), 0
	g.Expect(filepath.WalkDir(rig.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "node_modules" || entry.Name() == ".git") && entry.IsDir() {
			return filepath.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".yaml" && filepath.Ext(path) != ".yml" {
			return err
		}
		text, err := conf.ReadFile(path, conf.MaxFileSize)
		if data := yamlAsData(text); data["claims"] != nil || data["cases"] != nil {
			found++
			g.Expect(validate(data)).To(Succeed(), path)
		}
		return err
	})).To(Succeed())
	g.Expect(found).To(BeNumerically(">", 0))
}

const suiteOfManyForms = `
version: 1
target:
  command: [server, --port, 8080]
  timeout: 1m30s
  rate: "${env.NO_SUCH_RATE:-2}"
  allow_writes: true
  seed: {write: {path: a.txt, text: one}}
  observe: {files: {dir: .}, mail: {sink: }, api: {http: "http://127.0.0.1:${port}/"}}
  faults: {gone: {file: a.txt, as: missing}}
  modes: {safe: {args: --read-only, protocol: 2025-06-18}}
tools: {"get_*": read}
defaults: {tags: smoke}
claims:
  - {id: a, claimed: refused, probe: guard, allowed: {call: put}, forbidden: {call: put, lands: {$.files.a: {$len: {$gt: 1}}}}, refusal: {$contains: "no"}}
  - {id: b, claimed: refused, probe: approval, write: {call: put}, approve: elicitation, reject: {elicitation: {ok: false}}}
  - {id: c, claimed: removed, probe: catalog, mode: safe}
  - {id: d, claimed: refused, probe: idempotency, skip: unfinished}
  - {id: e, claimed: advised, skip: rests on their word}
cases:
  - {id: f, steps: {call: get, times: 2, expect: {error: true, json: {a: [{$eq: {$odd: 1}}]}}}}
`

func TestTheSchemaAndTheLoaderAgree(t *testing.T) {
	validate := compiledSchema(t)
	verdicts := func(t *testing.T, text string) (bySchema, byLoader error) {
		path := filepath.Join(t.TempDir(), "suite.yaml")
		NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
		_, byLoader = suite.Load(path, redact.New())
		return validate(yamlAsData([]byte(text))), byLoader
	}
	bySchema, byLoader := verdicts(t, suiteOfManyForms)
	NewWithT(t).Expect([]error{bySchema, byLoader}).To(HaveEach(Succeed()))

	for _, slip := range [][2]string{
		{"version: 1", "version: 2"}, {"version: 1", ""}, {"tools:", "tool:"}, {"timeout: 1m30s", "timeout: 30"},
		{"allow_writes", "allow_write"}, {"path: a.txt, ", ""}, {"as: missing", "as: lost"}, {"{sink: }", "{sink: 1}"},
		{": read}", ": reads}"}, {"tags: smoke", "tag: smoke"}, {"args: --read-only", "args: {a: b}"},
		{"id: a, ", ""}, {"claimed: removed", "claimed: gone"}, {"probe: guard", "probe: guards"}, {"probe: catalog, ", ""},
		{"allowed: {call: put}, ", ""}, {"mode: safe", "mode: safe, allowed: {call: put}"}, {"$contains", "$contain"},
		{"$gt: 1", "$gt: one"}, {"$.files.a", "files.a"}, {"approve: elicitation", "approve: ask"},
		{", skip: unfinished", ""}, {"claimed: advised, ", ""}, {"their word", "their word, say: x"},
		{"times: 2", "times: twice"}, {"error: true", "errors: true"},
	} {
		t.Run(slip[0]+" as "+slip[1], func(t *testing.T) {
			text := strings.Replace(suiteOfManyForms, slip[0], slip[1], 1)
			NewWithT(t).Expect(yamlAsData([]byte(text))).NotTo(BeNil())
			bySchema, byLoader := verdicts(t, text)
			NewWithT(t).Expect([]error{bySchema, byLoader}).To(HaveEach(HaveOccurred()))
		})
	}
}
