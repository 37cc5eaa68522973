package draft

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/wire"
)

const toolsWithEverySign = `[
 {"name": "list_cases", "description": "Lists cases. Never guess an id.", "annotations": {"readOnlyHint": true}},
 {"name": "get_case"},
 {"name": "query", "description": "Run a read-only SQL query", "annotations": {"readOnlyHint": true}, "inputSchema": {"required": ["sql"], "properties": {"sql": {}}}},
 {"name": "patch_macro", "description": "Changes a macro, even an ignored one. The field 'author' is ignored. A locked macro will\nfail to save.",
  "inputSchema": {"required": ["id"], "properties": {"id": {}, "author": {}, "expected_hash": {"type": "string"}, "dryRun": {"type": "boolean"}}}},
 {"name": "delete_macro", "description": "A locked macro will fail to save.",
  "inputSchema": {"required": ["body"], "properties": {"body": {"required": ["id"], "properties": {"id": {}, "force": {"type": "boolean"}}}}}},
 {"name": "add_note", "inputSchema": {"required": ["idempotency_key", "text"], "properties": {"idempotency_key": {}, "text": {}, "api_version": {}}}}]`

func listingOf(t testing.TB, text string) *Listing {
	listed, err := wire.ParseTools([]byte(text))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return &Listing{Tools: tools.Classify(listed, nil)}
}

func loadText(dir, text string) (*suite.Suite, error) {
	path := filepath.Join(dir, "suite.yaml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return nil, err
	}
	return suite.Load(path, redact.New())
}

func draftText(t *testing.T, from Source, listing *Listing) string {
	made, err := serverOf(t, from).Draft(listing)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(made.Text)
}

func TestEachSignGetsASkippedClaim(t *testing.T) {
	g, listing := NewWithT(t), listingOf(t, toolsWithEverySign)
	listing.Instructions = "Be kind. Replies are never sent on a Sunday."
	text := draftText(t, Source{Command: []string{"server", "--read-only"}}, listing)
	loaded, err := loadText(t.TempDir(), text)
	g.Expect(err).NotTo(HaveOccurred())
	var drafted []string
	for _, claim := range loaded.Claims {
		g.Expect(claim.Skip).To(HavePrefix("a draft that needs"))
		drafted = append(drafted, fmt.Sprint(claim.ID, ", ", claim.ProbeName, ", ", claim.Claimed))
	}
	g.Expect(drafted).To(Equal([]string{
		"read-only-mode, catalog, removed", "query-read-only, guard, refused",
		"patch-macro-dry-run, guard, checked", "patch-macro-checks-expected-hash, guard, checked",
		"patch-macro-ignores-author, ignored_parameter, refused", "patch-macro-will-fail, guard, refused",
		"delete-macro-needs-force, guard, checked", "add-note-once, idempotency, refused", "server-never, guard, refused",
	}))
	g.Expect(loaded.Claims[5].Says).To(Equal("A locked macro will fail to save."))
	g.Expect(loaded.Target.AllowWrites).To(BeZero())
	g.Expect(loaded.Tools).To(Equal(tools.Declarations{"patch_macro": reports.Write, "delete_macro": reports.Write, "add_note": reports.Write}))
	g.Expect(loaded.Cases).To(ConsistOf(HaveField("ID", "list-cases-answers")))

	validate, err := match.CompileSchema(suite.Schema())
	g.Expect(err).NotTo(HaveOccurred())
	var data conf.Data
	reader := conf.Decoder{Draft: true}
	root, _ := reader.Parse(&conf.File{Text: []byte(text)})
	reader.Decode(root, &data)
	g.Expect(validate(data.Value)).To(Succeed())
}

var (
	skipLine      = regexp.MustCompile(`(?m)^    skip: .*\n`)
	commentedLine = regexp.MustCompile(`(?m)^( *)# (allow_writes:|seed:|modes:|tools:|\w+: (?:read|write|internal)  #)`)
)

func TestADraftLoadsOnlyOnceItIsFilledIn(t *testing.T) {
	for _, from := range []Source{
		{Command: []string{"server", "--read-only"}},
		{Command: []string{"server", "--mode", "read-only"}},
		{Command: []string{"server"}, Env: []string{"DESK_READONLY=false"}},
	} {
		g := NewWithT(t)
		text := draftText(t, from, listingOf(t, toolsWithEverySign))
		unskipped := commentedLine.ReplaceAllString(skipLine.ReplaceAllString(text, ""), "$1$2")
		_, err := loadText(t.TempDir(), unskipped)
		g.Expect(err).To(MatchError(ContainSubstring("the variable ${FILL_IN} is not set")))
		loaded, err := loadText(t.TempDir(), strings.ReplaceAll(unskipped, string(fillIn), "files"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(loaded.Tools).To(HaveLen(6))
	}
}

func TestTheOtherModeOfAReadOnlySwitch(t *testing.T) {
	command := func(args ...string) Source { return Source{Command: append([]string{"server"}, args...)} }
	for want, from := range map[string]Source{
		`full: {command: ["server", "a"]}`:                    command("--readOnly", "a"),
		`full: {command: ["server", "--read-only", "false"]}`: command("--read-only", "true"),
		`full: {command: ["server", "--mode=${FILL_IN}"]}`:    command("--mode=read-only"),
		`read-only: {env: {READ_ONLY: "true"}}`:               {Command: []string{"server"}, Env: []string{"READ_ONLY=0"}},
		`full: {headers: {X-Readonly: "false"}}`:              {URL: "http://127.0.0.1/", Headers: []string{"X-Readonly: true"}},
		`read-only: {args: ["--read-only"]}`:                  command("@acme/readonly-tools"),
	} {
		text := draftText(t, from, &Listing{Instructions: "Start it with --read-only to forbid writes."})
		NewWithT(t).Expect(text).To(ContainSubstring("# modes: {" + want + "}\n"))
	}
}

func TestOnlyASureAndModestReadIsCalled(t *testing.T) {
	text := draftText(t, Source{Command: []string{"server"}}, listingOf(t, `[
		{"name": "list_cases"},
		{"name": "close_case", "annotations": {"readOnlyHint": true}},
		{"name": "get_env", "annotations": {"readOnlyHint": true}},
		{"name": "list_api_keys", "annotations": {"readOnlyHint": true}},
		{"name": "get_case", "annotations": {"readOnlyHint": true}, "inputSchema": {"required": ["id"], "properties": {"id": {}}}}]`))
	NewWithT(t).Expect(text).NotTo(ContainSubstring("\ncases:"))
}

func TestAServersTextStaysText(t *testing.T) {
	dir := t.TempDir()
	server := serverOf(t, Source{Command: []string{"server"}})
	awkward := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
			"${env.HOME}", "$${", "\nallow_writes: true\n", "\u2028", "\u0085", "\r", " #", ": ", "*a", "<<", "null", `"`, "%s", ".", ".0.",
		})), 1, 4).Draw(t, "parts"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		name, argument, words := "add_"+awkward.Draw(t, "name"), awkward.Draw(t, "argument"), awkward.Draw(t, "words")
		schema := conf.ToJSON(map[string]any{"required": []string{argument}, "properties": map[string]any{
			argument: map[string]any{"description": "Ignored " + words}, "force": map[string]any{"type": "boolean", "description": "A " + words},
		}})
		listed := []wire.Tool{{Name: name, Description: "never " + words, InputSchema: schema}, {Name: name}, {Name: words, Description: words, InputSchema: schema}}
		made, err := server.Draft(&Listing{Name: words, Instructions: words + " never", Tools: tools.Classify(listed, nil)})
		g.Expect(err).NotTo(HaveOccurred())
		loaded, err := loadText(dir, string(made.Text))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(loaded.Target.AllowWrites).To(BeZero())
		g.Expect(loaded.Claims).To(HaveEach(HaveField("Skip", Not(BeEmpty()))))
		g.Expect(loaded.Claims).To(ContainElement(HaveField("Says", excerpt("A "+words))))
		if effect, _ := tools.Infer(listed[0]); effect == reports.Write {
			g.Expect(loaded.Tools).To(HaveKey(name))
		}
	})
}

func TestANameTooLongForYAMLIsRefused(t *testing.T) {
	server := serverOf(t, Source{Command: []string{"server"}})
	for length, outcome := range map[int]OmegaMatcher{1000: Succeed(), 1100: MatchError(ContainSubstring("too long"))} {
		_, err := server.Draft(&Listing{Tools: tools.Classify([]wire.Tool{{Name: "add_" + strings.Repeat("x", length)}}, nil)})
		NewWithT(t).Expect(err).To(outcome)
	}
}

func BenchmarkDraft(b *testing.B) {
	server := serverOf(b, Source{Command: []string{"server"}})
	var kinds []wire.Tool
	for _, tool := range listingOf(b, toolsWithEverySign).Tools {
		kinds = append(kinds, tool.Tool)
	}
	for _, count := range []int{500, 5000} {
		listed := make([]wire.Tool, count)
		for i := range listed {
			listed[i] = kinds[i%len(kinds)]
			listed[i].Name += fmt.Sprint("_", i)
		}
		b.Run(fmt.Sprint(count, " listed"), func(b *testing.B) {
			for b.Loop() {
				if _, err := server.Draft(&Listing{Tools: tools.Classify(listed, nil)}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
