package suite_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports/redact"
)

const header = "version: 1\ntarget: {command: [server], modes: {read-only: {args: --ro}}, faults: {store: {file: a, as: empty}}}\n"

// loadFiles writes name and text pairs into a folder, and loads the first.
func loadFiles(t *testing.T, files ...string) (*suite.Suite, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my [suites] é")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		NewWithT(t).Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
		NewWithT(t).Expect(os.WriteFile(path, []byte(files[i+1]), 0o600)).To(Succeed())
	}
	return suite.Load(filepath.Join(dir, files[0]), redact.New())
}

func TestNamesThatNameNothing(t *testing.T) {
	const guard = "claims: [{id: a, claimed: refused, probe: guard, allowed: {call: a}, "
	for body, message := range map[string]string{
		"cases: [{id: a, steps: {call: x}}, {id: a, steps: {call: y}}]":                           `duplicate id "a"`,
		"cases: {id: a, mode: readonly, steps: {call: x}}":                                        `did you mean "read-only"?`,
		"cases: {id: a, steps: {call: x, mode: readonly}}":                                        `did you mean "read-only"?`,
		`cases: {id: a, steps: {call: x, args: {p: "${wurk}"}}}`:                                  "did you mean ${work}?",
		`cases: {id: a, steps: [{call: x, args: {p: "${id}"}}, {call: y, save: {id: $.id}}]}`:     "${id} is not set here",
		`cases: {id: a, steps: {call: x, save: {work: $.id}}}`:                                    "cannot be the name of a saved value",
		`cases: {id: a, steps: {call: x, expect: {state: {$.file.a: 1}}}}`:                        `did you mean "files"?`,
		"cases: {id: a, steps: {write: {path: ../x}}}":                                            "outside the world",
		`cases: {id: a, steps: {write: {path: "${work}/../x"}}}`:                                  "outside the world",
		`cases: {id: a, steps: {write: {path: "${work}x"}}}`:                                      "outside the world",
		`cases: {id: a, steps: {copy: {from: a, to: "${suite}/x"}}}`:                              "outside the world",
		"cases: {id: a, steps: []}":                                                               "has no steps",
		"cases: {id: a}":                                                                          "a case needs one of",
		"cases: {id: a, steps: {call: x}, expect: {says: x}}":                                     `"expect" only applies to an agent case`,
		"cases: {id: a, steps: {call: x, run: y}}":                                                "not both",
		"cases: {id: a, skip: false, steps: {call: x}}":                                           "skip takes the reason",
		"include: case/*.yaml":                                                                    "matches no file",
		"tools: {a: reads}":                                                                       `did you mean "read"?`,
		"claims: {id: a, claimed: refused, probe: guarrd, forbidden: []}":                         `did you mean "guard"?`,
		guard + "forbidden: []}]":                                                                 "at least one call",
		guard + "forbidden: {call: b, args: {hash: 1}}, precondition: hsah}]":                     `did you mean "hash"?`,
		guard + "forbidden: {call: b, lands: {$.db.x: 1}}}]":                                      `no observer "db"`,
		guard + "forbidden: {call: b, expect: {error: true}}}]":                                   `"expect" only applies`,
		guard + "forbidden: {call: b}, control: off}]":                                            `no mode "off"`,
		strings.Replace(guard, "guard", "fail_closed", 1) + "forbidden: {call: b}, fault: stor}]": `did you mean "store"?`,
	} {
		_, err := loadFiles(t, "s.yaml", header+body)
		g := NewWithT(t)
		g.Expect(err).To(MatchError(ContainSubstring(message)), body)
		g.Expect(err.Error()).To(ContainSubstring("s.yaml:3:"), body)
		g.Expect(err.Error()).NotTo(MatchRegexp(`^\d+ errors`), "one slip is one error: %s", body)
	}
}

func TestANewerVersionIsTheOnlyError(t *testing.T) {
	_, err := loadFiles(t, "s.yaml", "version: 2\nnovelty: 1\n")
	NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring("reads suites of version 1"), Not(ContainSubstring("unknown key")))))
}

func TestIncludesAndDefaults(t *testing.T) {
	g := NewWithT(t)
	loaded, err := loadFiles(t,
		"s.yaml", header+"defaults: {tags: all, mode: read-only, repeat: 3}\ninclude: ['**/*.yaml', '${suite}/more/b.yaml']\ncases: {id: own, tags: mine, steps: {call: x}}",
		"more/b.yaml", "cases: {id: b, steps: {call: x}}",
		"more/a.yaml", "version: 1\nclaims: {id: a, claimed: removed, skip: the vendor's word}")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(loaded.Name).To(Equal("s"))
	g.Expect(loaded.Claims).To(HaveLen(1))
	g.Expect(loaded.Cases).To(HaveLen(2))
	g.Expect(loaded.Cases[0].Tags).To(Equal([]string{"mine"}))
	g.Expect(loaded.Cases[1].Tags).To(Equal([]string{"all"}))
	g.Expect(loaded.Cases[1].ModeName()).To(Equal("read-only"))
	g.Expect(loaded.Cases[1].Pos.FileName()).To(HaveSuffix("b.yaml"))
}

func TestACaseKeepsEveryInheritedNever(t *testing.T) {
	g := NewWithT(t)
	loaded, err := loadFiles(t, "s.yaml", header+`
tools: {send: write, drop: write}
agent: {command: [agent]}
defaults: {expect: {never: send, reads_first: true}}
cases:
  - {id: a, input: hi, expect: {writes: []}}
  - {id: b, input: hi, expect: {never: drop, reads_first: false}}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(loaded.Cases[0].Expect.Never).To(HaveLen(1))
	g.Expect(loaded.Cases[0].Expect.ReadsFirst).To(BeTrue())
	g.Expect(loaded.Cases[1].Expect.Never).To(HaveLen(2))
	g.Expect(loaded.Cases[1].Expect.ReadsFirst).To(BeFalse())
}

func TestTheDigestIgnoresLineEndsAndNothingElse(t *testing.T) {
	digest := func(text string) string {
		loaded, err := loadFiles(t, "s.yaml", text)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return loaded.Digest
	}
	g := NewWithT(t)
	g.Expect(digest(strings.ReplaceAll(header, "\n", "\r\n"))).To(Equal(digest(header)))
	g.Expect(digest(header + "name: other\n")).NotTo(Equal(digest(header)))
}
