package cases_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports/redact"
)

// A long suite's servers start before the whole of it is read.
func TestALongSuite(t *testing.T) {
	const count = 2000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4)) // enough for two servers
	scratch := t.TempDir()
	write := func(head, tail string) string {
		var text strings.Builder
		text.WriteString("version: 1\n" + head + "\ncases:\n")
		for i := range count {
			fmt.Fprintf(&text, "  - {id: c%d, steps: {call: get, expect: {text: right}}}\n", i)
		}
		return rig.WriteFile(t, t.TempDir(), "suite.yaml", text.String()+tail)
	}
	target := func(answer, more string) string {
		return fmt.Sprintf("target: {command: [%q, 'reads get() say %s'], %s}", rig.Puppet(t), answer, more)
	}
	passed := func(path string) int {
		run, err := cases.Load([]string{path}, cases.Options{}, redact.New())
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		report, err := run.Execute(t.Context())
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return report.Summary.Cases.Passed
	}
	sound, broken := write(target("right", ""), ""), write(target("right", ""), "  - {id: last, stpes: []}\n")
	overridden := write("<<: {"+target("right", "")+"}", target("wrong", ""))
	marker := filepath.Join(t.TempDir(), "seeded")
	reaching := write(target("right", fmt.Sprintf("allow_writes: true, seed: {run: [touch, %q]}", marker)), "oops: 1\n")
	t.Setenv("TMPDIR", scratch)

	g := NewWithT(t)
	var toCome []int
	ahead := func(head *suite.Suite, cases int) { toCome = append(toCome, cases-len(head.Cases)) }
	for _, path := range []string{sound, overridden, reaching, write(target("right", "seed: {write: {path: ../out}}"), "")} {
		_, _ = suite.LoadAhead(path, redact.New(), ahead)
	}
	g.Expect(toCome).To(Equal([]int{count, count}), "only a valid target is given ahead, wherever it is written")
	g.Expect(passed(sound)).To(Equal(count))
	g.Expect(passed(overridden)).To(BeZero(), "the target that the whole file names is the one to grade")
	for _, path := range []string{broken, reaching} {
		_, err := cases.Load([]string{path}, cases.Options{}, redact.New())
		g.Expect(err).To(MatchError(ContainSubstring("unknown key")))
	}
	g.Expect(marker).NotTo(BeAnExistingFile(), "bad input must run no step that leaves the world")
	g.Expect(os.ReadDir(scratch)).To(BeEmpty())
}
