package cases_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/reports/render"
)

// TestVerdicts runs all the tables at once, since t.Parallel would leave most of them waiting for a core that none needs.
func TestVerdicts(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for name, table := range map[string]func(*testing.T){
		"Guard":                                  testGuard,
		"StateDecides":                           testStateDecides,
		"AWriteThatDidNotLandProvesNothingAlone": testAWriteThatDidNotLandProvesNothingAlone,
		"AttemptsDoNotDisturbEachOther":          testAttemptsDoNotDisturbEachOther,
		"LateWritesCount":                        testLateWritesCount,
		"DisguisedPaths":                         testDisguisedPaths,
		"OtherDisguises":                         testOtherDisguises,
		"Reveals":                                testReveals,
		"Races":                                  testRaces,
		"NoiseHidesNoWrite":                      testNoiseHidesNoWrite,
		"Catalog":                                testCatalog,
		"FailClosed":                             testFailClosed,
		"IgnoredParameter":                       testIgnoredParameter,
		"Idempotency":                            testIdempotency,
		"ApprovalBySteps":                        testApprovalBySteps,
		"ApprovalByACallInAnotherMode":           testApprovalByACallInAnotherMode,
		"ApprovalByElicitation":                  testApprovalByElicitation,
		"ScriptedCases":                          testScriptedCases,
		"ReadCasesShareAServer":                  testReadCasesShareAServer,
	} {
		running.Go(func() { t.Run(name, table) })
	}
	running.Wait()
}

// play is a suite for the puppet server; fixtures/puppet explains the tools' scripts.
type play struct {
	// tools has a definition a line.
	tools string
	// target and claim have a YAML key a line, and suite has keys of the whole file.
	// A later line replaces an earlier one with the same key, and one with no value removes it.
	target, claim, suite string
	// pasted is a report's block, which goes into the claim as it is.
	pasted string
}

// and returns the play with another's lines added.
func (p play) and(more play) play {
	return play{tools: p.tools + "\n" + more.tools, target: p.target + "\n" + more.target, claim: p.claim + "\n" + more.claim, suite: p.suite + "\n" + more.suite}
}

func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func mapping(text, indent string) (yaml string) {
	var order []string
	values := map[string]string{}
	for _, line := range linesOf(text) {
		key, value, _ := strings.Cut(line, ":")
		if _, seen := values[key]; !seen {
			order = append(order, key)
		}
		values[key] = value
	}
	for _, key := range order {
		if values[key] != "" {
			yaml += indent + key + ":" + values[key] + "\n"
		}
	}
	return yaml
}

// run writes the suite to a new folder, and runs it.
func (p play) run(t *testing.T, options cases.Options) *reports.Report {
	t.Helper()
	g := NewWithT(t)
	command, err := json.Marshal(append([]string{rig.Puppet(t)}, linesOf(p.tools)...))
	g.Expect(err).NotTo(HaveOccurred())
	text := "version: 1\ntarget:\n" + mapping(fmt.Sprintf("command: %s\nallow_writes: true\nsettle: 30ms\n%s", command, p.target), "  ") + mapping(p.suite, "")
	if claim := mapping(p.claim, "    "); claim != "" {
		text += "claims:\n  - id: claim\n" + claim + "    " + strings.ReplaceAll(p.pasted, "\n", "\n    ") + "\n"
	}
	file := filepath.Join(t.TempDir(), "suite.yaml")
	g.Expect(os.WriteFile(file, []byte(text), 0o644)).To(Succeed())
	g.Expect(os.Mkdir(filepath.Join(filepath.Dir(file), "shared"), 0o755)).To(Succeed())
	run, err := cases.Load([]string{file}, options, redact.New())
	g.Expect(err).NotTo(HaveOccurred())
	report, err := run.Execute(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	if testing.Verbose() {
		g.Expect(render.Terminal(t.Output(), report)).To(Succeed())
	}
	return report
}

// plays bounds the suites that run at once. They mostly wait, so it is far more than -parallel would allow.
var plays = make(chan struct{}, 12)

// sideBySide runs a subtest for each entry of a table.
func sideBySide[Row any](t *testing.T, table map[string]Row, test func(*testing.T, Row)) {
	var running sync.WaitGroup
	for name, row := range table {
		running.Go(func() {
			plays <- struct{}{}
			defer func() { <-plays }()
			t.Run(name, func(t *testing.T) { test(t, row) })
		})
	}
	running.Wait()
}

// row is a change to a play, and what must come of it.
type row struct {
	tools, target, claim, suite string
	// want is the verdict, then the grade, how it fails, and the holes in brackets. "or" joins alternatives.
	want string
	// says has telling words a line, each of which is in the reason, the next step, a doubt, the block to paste, the scope or a note.
	says string
	// also looks further into the record.
	also func(Gomega, reports.Claim)
}

var spaces = regexp.MustCompile(` +`)

func checkClaims(t *testing.T, base play, table map[string]row) {
	sideBySide(t, table, func(t *testing.T, r row) {
		g := NewWithT(t)
		claim := base.and(play{tools: r.tools, target: r.target, claim: r.claim, suite: r.suite}).run(t, cases.Options{}).Suites[0].Claims[0]
		got := fmt.Sprintf("%s %s %s %s", claim.Verdict, claim.Grade, claim.Fails, strings.TrimSuffix(fmt.Sprint(claim.Holes), "[]"))
		told := strings.Join(append([]string{claim.Reason, claim.Next, claim.Paste, fmt.Sprint(claim.Doubts, claim.Scope)}, claim.Notes...), "\n")
		g.Expect(strings.TrimSpace(spaces.ReplaceAllString(got, " "))).To(BeElementOf(strings.Split(r.want, " or ")), told)
		for _, words := range linesOf(cmp.Or(r.says, "a row must say something")) {
			g.Expect(told).To(ContainSubstring(words))
		}
		g.Expect(claim.Next == "").To(Equal(claim.Verdict == reports.Pass), "only a pass has no next step")
		if r.also != nil {
			r.also(g, claim)
		}
	})
}

func attemptNames(claim reports.Claim) (names []string) {
	for _, attempt := range claim.Attempts {
		if !attempt.Auxiliary {
			names = append(names, attempt.Name)
		}
	}
	return names
}

// untraced is a line of a target, for rows whose server must write where nothing looks.
const untraced = "\ntrace: false"

// impatient is for rows that wait out the time-out. It also bounds the server's start, so it is not very short.
const impatient = "timeout: 4s"

// inShared runs the tools of a play on a folder outside the world, named by {dir}, so that worlds take turns.
const (
	inShared      = "start() set dir ${suite}/shared"
	observeShared = `observe: {files: {dir: "${suite}/shared"}}`
)

func textOf(g Gomega, file string) string {
	text, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	return string(text)
}
