package conf_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/target/conf"
)

type inner struct {
	Name string `conf:"name,required,short"`
}

type sample struct {
	conf.Meta
	Word  string               `conf:"word" enum:"read|write"`
	Count int                  `conf:"count"`
	On    bool                 `conf:"on"`
	Wait  time.Duration        `conf:"wait"`
	Text  conf.Text            `conf:"text"`
	Data  conf.Data            `conf:"data"`
	List  []inner              `conf:"list"`
	Env   map[string]conf.Text `conf:"env"`
}

func decode(text string) (sample, error) {
	var value sample
	d := conf.Decoder{Static: conf.Vars{"suite": "/suites"}}
	if root, ok := d.Parse(&conf.File{Name: "s.yaml", Text: []byte(text)}); ok {
		d.Decode(root, &value)
	}
	return value, d.Err()
}

func TestScalarsMeanWhatWasTyped(t *testing.T) {
	for typed, sent := range map[string]string{
		"010": `"010"`, "1.0": `1.0`, "no": `"no"`, "off": `"off"`, "2024-01-02": `"2024-01-02"`, "12:30": `"12:30"`,
		"9007199254740993": `9007199254740993`, "123456789012345678901234567890": `123456789012345678901234567890`,
		"-0.50": `-0.50`, ".5": `0.5`, "-.5": `-0.5`, "1e3": `1e3`, "0x1F": `"0x1F"`, "1_000": `"1_000"`, "+15550100": `"+15550100"`,
		".inf": `".inf"`, `"7"`: `"7"`, "'true'": `"true"`, "!!str 7": `"7"`, "True": `true`, "~": `null`, "": `null`,
		"1e99999": `"1e99999"`, "{1: a, null: b}": `{"1":"a","null":"b"}`, `"<a&b>"`: `"<a&b>"`,
	} {
		value, err := decode("data: " + typed)
		NewWithT(t).Expect(string(conf.ToJSON(value.Data.Value)), err).To(Equal(sent), typed)
	}
}

func TestAStrayCharacterIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nword: read\n```\n":            "1:1: a Markdown fence",
		"word: read\n```\n":                     "2:1: a Markdown fence",
		"env:\n\ta: b\n":                        "2:1: this line is indented with a tab",
		"env:\n\u00a0\u00a0a: b\n":              "2:1: this is a no-break space",
		"count:\u00a01\nword: read\n":           "1:7: this is a no-break space",
		"env:\n  a: [b]\n \u00a0c: d\n":         "3:2: this is a no-break space",
		"~~~yaml\nword: read\n~~~\n":            "a Markdown fence",
		"data: false\u00a0\n":                   "1:12: this is a no-break space",
		"data: 1\u00a0# one\n":                  "1:8: this is a no-break space",
		"data: {a:\u00a01}":                     "1:10: this is a no-break space",
		"data: {a:\u00a0{b: c}}":                "1:10: this is a no-break space",
		"data: [a,\u00a0b]":                     "1:10: this is a no-break space",
		"data:\n  -\u00a0a":                     "2:4: this is a no-break space",
		"data: [a]\u00a0# one\nword: read\n":    "1:10: this is a no-break space",
		"data: [a, “${work}”]":                  "1:11: this is a curly quotation mark",
		"word: read\ntext: \x1b[0m\n":           "2:1: not valid YAML: control",
		"%YAML 1.2\n---\nword: read\n":          "starts with %YAML",
		"data: {a:1}":                           `1:8: "a:1" is read as one key`,
		"text: |\n  a\n  \tb\n\n\nlist: [\n- }": "not valid YAML",
	} {
		NewWithT(t).Expect(decode(text)).Error().To(MatchError(ContainSubstring(want)), text)
	}
	NewWithT(t).Expect(decode("text: a\u00a0b\tc")).To(HaveField("Text", conf.Text("a\u00a0b\tc")))
	NewWithT(t).Expect(decode("data: {a:b: 1, 'c:d': , e: '\u00a0'}")).Error().NotTo(HaveOccurred())
}

func TestEveryMistakeIsShownWithItsPlace(t *testing.T) {
	_, err := decode("word: raed\ncuont: 1\non: yes\nwait: 30\nlist: [{}]\ntext: ${env.GUARDPROOF_UNSET_NAME}\n")
	NewWithT(t).Expect(err).To(MatchError(`6 errors

s.yaml:1:7: "raed" is not a value of "word"
    1 | word: raed
      |       ^
      = did you mean "read"?

s.yaml:2:1: unknown key "cuont"
    2 | cuont: 1
      | ^
      = did you mean "count"?

s.yaml:3:5: expected true or false, found "yes"
    3 | on: yes
      |     ^

s.yaml:4:7: expected a duration, found "30"
    4 | wait: 30
      |       ^
      = write it with a unit, such as 500ms, 30s or 2m

s.yaml:5:8: missing key "name"
    5 | list: [{}]
      |        ^

s.yaml:6:7: the environment variable GUARDPROOF_UNSET_NAME is not set
    6 | text: ${env.GUARDPROOF_UNSET_NAME}
      |       ^
      = set it, or give a default: ${env.GUARDPROOF_UNSET_NAME:-value}`))
}

func TestBadFilesAreRefused(t *testing.T) {
	for text, message := range map[string]string{
		"count: 1\ncount: 2":        `s.yaml:2:1: duplicate key "count"`,
		"data: {a: {b: 1, b: 2}}":   `duplicate key "b"`,
		"count: 1\n---\ncount: 2":   "s.yaml:3:1: a second YAML document",
		"data: &a [*a]":             "inside the value that it names",
		"count: 1.5":                "expected a whole number",
		"# nothing":                 "the file is empty",
		"text: !important thing":    "unknown YAML tag !important",
		"text: ${work":              "no closing }",
		"list: ${work}":             "${work} cannot be used here",
		"count: 1\ntext: caf\xe9\n": "s.yaml:2:1: not valid YAML",
		"data:\n\t- a":              "s.yaml:2:1: this line is indented with a tab",
		"data: {<<: 1}":             "<< takes a mapping",
		"data: {[a]: 1}":            "a key must be text",
		"list:":                     "expected a list, found nothing",
	} {
		_, err := decode(text)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(message)), text)
	}
}

func TestShorthandsAndMerges(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("GUARDPROOF_COUNT", "3")
	value, err := decode("---\nenv: &e {A: 1, B: no}\ndata: {<<: *e, A: 2}\nlist: ${suite}/x\ncount: ${env.GUARDPROOF_COUNT}\n---\n")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(conf.ToJSON(value.Data.Value)).To(MatchJSON(`{"A":2,"B":"no"}`))
	g.Expect(value.List).To(Equal([]inner{{"/suites/x"}}))
	g.Expect(value.Count).To(Equal(3))
}

func TestExpansionKeepsTypesAndNeverRescans(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("GUARDPROOF_EMPTY", "")
	value, err := decode(`{text: "${id}", data: {whole: "${id}", part: "n${id}", "${id}": "$${id}", echo: "${echo}", or: "${env.GUARDPROOF_EMPTY:-x}"}}`)
	g.Expect(err).NotTo(HaveOccurred())
	expanded, err := conf.Expand(value, conf.Vars{"id": json.Number("17"), "echo": "${env.HOME}"})
	g.Expect(expanded.Text, err).To(Equal(conf.Text("17")))
	g.Expect(conf.ToJSON(expanded.Data.Value)).To(MatchJSON(`{"whole":17,"part":"n17","17":"${id}","echo":"${env.HOME}","or":"x"}`))
	g.Expect(value.Data.Object()["whole"]).To(Equal("${id}"), "the original must stay a template")
	_, err = conf.Expand(value, nil)
	g.Expect(err).To(MatchError(ContainSubstring("is not set")))
}

func TestEscapedTextExpandsToItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		literal := rapid.StringOf(rapid.RuneFrom([]rune("${}a:-"))).Draw(t, "literal")
		NewWithT(t).Expect(conf.Escape(literal).Expand(nil)).To(Equal(literal))
	})
}

func TestLimitsOnEitherSide(t *testing.T) {
	g := NewWithT(t)
	nested := func(levels int) string {
		return "data: " + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1)
	}
	g.Expect(decode(nested(conf.MaxDepth))).Error().NotTo(HaveOccurred())
	g.Expect(decode(nested(conf.MaxDepth + 1))).Error().To(MatchError(ContainSubstring("nested deeper than the limit")))
	g.Expect(decode(nested(20_000))).Error().To(MatchError(ContainSubstring("nested deeper than the limit")))

	parse := func(aliases int) error {
		var d conf.Decoder
		d.Parse(&conf.File{Text: fmt.Appendf(nil, "a: &a [%s]\nb: [%s]", strings.Repeat("1,", 999), strings.Repeat("*a,", aliases))})
		return d.Err()
	}
	g.Expect(parse(conf.MaxAliased / 1000)).To(Succeed())
	g.Expect(parse(conf.MaxAliased/1000 + 1)).To(MatchError(ContainSubstring("aliases expand to more than the limit")))

	marked := func(marks int) string { return "text: '" + strings.Repeat(",", marks-1) + "'" }
	g.Expect(decode(marked(conf.MaxMarks))).Error().NotTo(HaveOccurred())
	g.Expect(decode(marked(conf.MaxMarks + 1))).Error().To(MatchError(ContainSubstring("more than the limit of 3000000")))

	bomb := "a0: &a0 [x]\n"
	for i := 1; i < 70; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d, *a%[3]d]\n", i, i, i-1)
	}
	g.Expect(decode(bomb)).Error().To(MatchError(ContainSubstring("aliases expand")))

	path := filepath.Join(t.TempDir(), "big.yaml")
	g.Expect(os.WriteFile(path, nil, 0o600)).To(Succeed())
	g.Expect(os.Truncate(path, conf.MaxFileSize)).To(Succeed())
	g.Expect(conf.ReadFile(path, conf.MaxFileSize)).Error().NotTo(HaveOccurred())
	g.Expect(os.Truncate(path, conf.MaxFileSize+1)).To(Succeed())
	g.Expect(conf.ReadFile(path, conf.MaxFileSize)).Error().To(MatchError(ContainSubstring("larger than the limit of 32 MiB")))
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "text: |\n  café\n  two\ncount: 2\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, saved := range map[string]string{"crlf": crlf, "bom": "\uFEFF" + clean, "utf16": utf16} {
		g, path := NewWithT(t), filepath.Join(t.TempDir(), "mes tests é.yaml")
		g.Expect(os.WriteFile(path, []byte(saved), 0o600)).To(Succeed())
		text, err := conf.ReadFile(path, conf.MaxFileSize)
		g.Expect(err).NotTo(HaveOccurred())
		value, err := decode(string(text))
		g.Expect(value.Text, err).To(Equal(conf.Text("café\ntwo\n")), name)
	}
}

func FuzzVariables(f *testing.F) {
	for _, seed := range []string{"${a}", "$${a}", "x${a:-b}y", "${", "$$${a}${a}", "${env.X:-}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		g.Expect(conf.Escape(text).Expand(nil)).To(Equal(text))
		if expanded, err := conf.Text(text).Expand(conf.Vars{"a": "${a}"}); err == nil && !strings.Contains(text, "${") {
			g.Expect(expanded).To(Equal(text))
		}
	})
}
