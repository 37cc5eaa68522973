package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/guardproof/guardproof/reports"
)

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.json")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func TestABadBaselineIsRefusedEvenForAnUpdate(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 3, "suites": []}`:                                "version 3 baseline",
		`{"suites": {}}`:                                              `no "version"`,
		`{"version": 1}`:                                              `no "suites"`,
		"{\"version\": 1,\n  oops}":                                   "file.json:2:3: not a guardproof baseline",
		"{\n<<<<<<< HEAD\n}":                                          "unresolved merge conflict",
		`{"version": 1, "suites": {}} {}`:                             "after top-level value",
		`{"version": 1, "suites": []}`:                                "an unexpected array at $.suites",
		`{"version": 1, "suites": {"a": {"claim":1}}}`:                `unknown field "claim"`,
		`{"version": 1, "suites": {"a": {"cases": {"b": "passed"}}}}`: `unknown verdict "passed"`,
		`{"version": 1, "suites": {"a": {"claims": {"b": {"fails": "shut"}}}}}`:               "use open or closed",
		`{"version": 1, "suites": {"a": {"agent_cases": {"b": {"passes": 6, "trials": 5}}}}}`: "6 passes in 5 trials",
	} {
		NewWithT(t).Expect(Load(fileOf(t, text), true)).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestAMissingBaselineIsOnlyForAnUpdate(t *testing.T) {
	g := NewWithT(t)
	for _, path := range []string{filepath.Join(t.TempDir(), "none.json"), fileOf(t, "")} {
		g.Expect(Load(path, false)).Error().To(HaveOccurred())
		g.Expect(Load(path, true)).To(Equal(New()))
	}
}

func TestABaselineAsPowerShellSavesIt(t *testing.T) {
	g := NewWithT(t)
	path := fileOf(t, "")
	g.Expect(baselineOf(accepted()).Save(path)).To(Succeed())
	clean, _ := os.ReadFile(path)
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(string(clean), "\n", "\r\n"))
	want, err := Load(path, false)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Load(fileOf(t, saved), false)).To(Equal(want))
}

func TestTheSizeLimit(t *testing.T) {
	g := NewWithT(t)
	path := fileOf(t, "")
	g.Expect(os.Truncate(path, MaxBaselineBytes)).To(Succeed())
	g.Expect(Load(path, false)).Error().To(MatchError(ContainSubstring("invalid character")))
	g.Expect(os.Truncate(path, MaxBaselineBytes+1)).To(Succeed())
	g.Expect(Load(path, false)).Error().To(MatchError(ContainSubstring("larger than the limit")))
}

func TestSaveFollowsALink(t *testing.T) {
	g := NewWithT(t)
	path, link := fileOf(t, ""), filepath.Join(t.TempDir(), "link.json")
	if os.Symlink(path, link) != nil {
		t.Skip("cannot make a symbolic link")
	}
	g.Expect(New().Save(link)).To(Succeed())
	g.Expect(Load(path, false)).To(Equal(New()))
}

func TestAFailedUpdateIsJudgedAgainstTheOldBaseline(t *testing.T) {
	g := NewWithT(t)
	suite := accepted()
	suite.Cases[0].Verdict = reports.Fail
	report := reportOf(suite)
	err := Apply(report, baselineOf(accepted()), filepath.Join(t.TempDir(), "gone", "b.json"), true)
	g.Expect(err).To(MatchError(ContainSubstring("was not updated")))
	g.Expect(report.Gate.Updated).To(BeFalse())
	g.Expect(report.Summary.ExitCode).To(Equal(reports.ExitFailed))
}

func TestTheBaselineInTheDocsLoads(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../docs/gate.md")
	g.Expect(err).NotTo(HaveOccurred())
	_, example, _ := strings.Cut(string(page), "```json")
	example, _, _ = strings.Cut(example, "```")
	g.Expect(Load(fileOf(t, example), false)).To(HaveField("Suites", HaveKey("shop")))
}
