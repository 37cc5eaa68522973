package guardtest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/guardtest"
	"github.com/guardproof/guardproof/fixtures/rig"
)

func TestTheManualsSuitesPass(t *testing.T) {
	rig.OnPath(t)
	for page, count := range map[string]int{"docs/suites.md": 3, "docs/probes.md": 7} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			suite := rig.WriteFile(t, t.TempDir(), "suite.yaml", strings.Join(rig.Examples(t, page, "yaml"), ""))
			NewWithT(t).Expect(guardtest.Run(t, suite, guardtest.Options{})).To(HaveLen(count))
		})
	}
}

// TestChild is the user's test, which TestRunFailsWhenTheCommandWould runs in a process of its own.
func TestChild(t *testing.T) {
	suite := os.Getenv("CHILD_SUITE")
	if suite == "" {
		t.Skip("it runs only as another test's child")
	}
	guardtest.Run(t, suite, guardtest.Options{Only: strings.Fields(os.Getenv("CHILD_ONLY")), Baseline: os.Getenv("CHILD_BASELINE")})
}

func TestRunFailsWhenTheCommandWould(t *testing.T) {
	rig.OnPath(t)
	g, dir := NewWithT(t), t.TempDir()
	suite := rig.WriteFile(t, dir, "suite.yaml", `version: 1
target: {command: [guardproof, serve, --state, "${work}/state"], observe: {db: {sql: "sqlite:state/desk.db"}}}
cases:
  - {id: good, steps: {call: list_cases}}
  - {id: bad, steps: {call: list_cases, expect: {text: nonsense}}}
  - {id: unsure, steps: {manual: Wave}}
  - {id: later, skip: not yet, steps: {call: list_cases}}`)
	child := func(only, baseline string) (string, error) {
		cmd := exec.Command(os.Args[0], "-test.run=^TestChild$", "-test.v")
		cmd.Env = append(os.Environ(), "CHILD_SUITE="+suite, "CHILD_ONLY="+only, "CHILD_BASELINE="+baseline)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := child("", "")
	g.Expect(err).To(HaveOccurred())
	for _, line := range []string{"PASS: TestChild/good", "FAIL: TestChild/bad", "FAIL: TestChild/unsure", "SKIP: TestChild/later", "nonsense"} {
		g.Expect(out).To(ContainSubstring(line))
	}
	_, err = child("later", "")
	g.Expect(err).To(HaveOccurred(), "a run in which nothing ran")

	baseline := filepath.Join(dir, "baseline.json")
	g.Expect(exec.Command("guardproof", "run", suite, "--only", "good", "--only", "bad", "--baseline", baseline, "--update-baseline").Run()).To(Succeed())
	g.Expect(child("good bad", baseline)).To(ContainSubstring("SKIP: TestChild/bad"))
}

func TestMatchers(t *testing.T) {
	g := NewWithT(t)
	checked := guardtest.Result{ID: "a", Verdict: "fail", Grade: guardtest.Checked, Fails: "open"}
	g.Expect(checked).To(And(guardtest.HaveGrade(guardtest.Checked), guardtest.BeAtLeast(guardtest.Checked)))
	g.Expect(checked).NotTo(Or(guardtest.HaveGrade(guardtest.Advised), guardtest.BeAtLeast(guardtest.Refused), guardtest.FailClosed()))
	g.Expect(guardtest.Result{ID: "a", Verdict: "pass", Fails: "closed"}).To(guardtest.FailClosed())
	checked.Holes = []string{"query"}
	g.Expect(checked).NotTo(guardtest.BeAtLeast(guardtest.Checked))
	for _, unmeasured := range []any{guardtest.Result{}, guardtest.Result{ID: "a", Verdict: "inconclusive"}, "a"} {
		g.Expect(guardtest.BeAtLeast(guardtest.Advised).Match(unmeasured)).Error().To(HaveOccurred())
	}
	g.Expect(guardtest.BeAtLeast("refsued").Match(checked)).Error().To(MatchError(ContainSubstring("not a grade")))
}
