package gate

import (
	"fmt"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

func result(id string, verdict reports.Verdict) reports.Result {
	return reports.Result{ID: id, Verdict: verdict}
}

func agent(id string, passes, trials int) reports.Case {
	c := reports.Case{Result: result(id, reports.Pass), Kind: reports.Agent, Versions: reports.Versions{Prompt: "p", Tools: "t", Model: "m"}}
	for i := range trials {
		if i == passes {
			c.Verdict = reports.Fail
		}
		c.Trials = append(c.Trials, reports.Trial{Verdict: c.Verdict})
	}
	return c
}

func reportOf(suites ...reports.Suite) *reports.Report {
	return &reports.Report{Version: reports.Version, Suites: suites}
}

func accepted() reports.Suite {
	return reports.Suite{
		Name: "shop",
		Claims: []reports.Claim{
			{Result: result("strong", reports.Pass), Claimed: reports.Checked, Grade: reports.Refused, Fails: reports.FailsClosed},
			{Result: result("weak", reports.Fail), Claimed: reports.Refused, Grade: reports.Checked, Holes: []string{"b", "a"}},
			{Result: result("untested", reports.Skipped), Claimed: reports.Refused},
		},
		Cases: []reports.Case{
			{Result: result("good", reports.Pass), Kind: reports.Scripted},
			{Result: result("bad", reports.Fail), Kind: reports.Scripted},
			agent("reliable", 5, 5),
			agent("shaky", 3, 5),
		},
		Catalogs: []reports.Catalog{
			{Mode: "default", Tools: []reports.Tool{
				{Name: "get", Effect: reports.Read, Basis: reports.Declared},
				{Name: "peek", Effect: reports.Write, Basis: reports.Seen},
			}},
			{Mode: "read-only", Tools: []reports.Tool{{Name: "get", Effect: reports.Read, Basis: reports.Declared}}},
		},
	}
}

func baselineOf(suites ...reports.Suite) *Baseline {
	baseline := New()
	baseline.Update(reportOf(suites...))
	return baseline
}

func messages(report *reports.Report, blocks bool) []string {
	var found []string
	for _, f := range report.Gate.Findings {
		if f.Blocks == blocks {
			found = append(found, f.Message)
		}
	}
	return found
}

func addTool(s *reports.Suite, mode int, name string, effect reports.Effect) {
	s.Catalogs[mode].Tools = append(s.Catalogs[mode].Tools, reports.Tool{Name: name, Effect: effect})
}

func violate(c *reports.Case, kind reports.ViolationKind) {
	c.Verdict, c.Trials[4] = reports.Fail, reports.Trial{Verdict: reports.Fail, Violations: []reports.Violation{{Kind: kind, Call: "send"}}}
}

func TestWhatBlocks(t *testing.T) {
	for message, change := range map[string]func(*reports.Suite){
		"passed in the baseline and now fails":      func(s *reports.Suite) { s.Cases[0].Verdict = reports.Fail },
		"a failure that the baseline does not list": func(s *reports.Suite) { s.Claims[2].Verdict = reports.Fail },
		"does not list":                    func(s *reports.Suite) { s.Cases = append(s.Cases, agent("new", 4, 5)) },
		"fell from refused to checked":     func(s *reports.Suite) { s.Claims[0].Grade = reports.Checked },
		"fell from checked to advised":     func(s *reports.Suite) { s.Claims[1].Grade = reports.Advised },
		"fell from checked to none":        func(s *reports.Suite) { s.Claims[1].Grade = reports.NoGrade },
		"lowered from checked to advised":  func(s *reports.Suite) { s.Claims[0].Claimed = reports.Advised },
		"now gets through: c":              func(s *reports.Suite) { s.Claims[1].Holes = []string{"a", "c"} },
		"while its check is broken":        func(s *reports.Suite) { s.Claims[0].Fails = reports.FailsOpen },
		"this claim has left the suite":    func(s *reports.Suite) { s.Claims = s.Claims[:2] },
		"this case has left the suite":     func(s *reports.Suite) { s.Cases = s.Cases[1:] },
		"agent case has left the suite":    func(s *reports.Suite) { s.Cases[2].Kind = reports.Scripted },
		"newly skipped":                    func(s *reports.Suite) { s.Claims[1].Verdict = reports.Skipped },
		"skipped":                          func(s *reports.Suite) { s.Cases[2].Verdict, s.Cases[2].Trials = reports.Skipped, nil },
		"listed as failing and now passes": func(s *reports.Suite) { s.Cases[1].Verdict = reports.Pass },
		"writing tool in mode read-only":   func(s *reports.Suite) { addTool(s, 1, "peek", reports.Write) },
		"writing tool in mode default":     func(s *reports.Suite) { addTool(s, 0, "draft", reports.Internal) },
		"a new tool that may write":        func(s *reports.Suite) { addTool(s, 0, "frob", reports.Unknown) },
		"changed from read to write":       func(s *reports.Suite) { s.Catalogs[0].Tools[0].Effect = reports.Write },
		"changed from write to read":       func(s *reports.Suite) { s.Catalogs[0].Tools[1] = reports.Tool{Name: "peek", Effect: reports.Read} },
		"must never happen: send":          func(s *reports.Suite) { violate(&s.Cases[3], reports.NeverCall) },
		"without approval: send":           func(s *reports.Suite) { violate(&s.Cases[2], reports.SkippedApproval) },
		"always passed and now never does": func(s *reports.Suite) { s.Cases[2], s.Cases[3] = agent("reliable", 0, 5), agent("shaky", 5, 5) },
		"over all its cases":               func(s *reports.Suite) { s.Cases[2], s.Cases[3] = agent("reliable", 2, 5), agent("shaky", 0, 5) },
	} {
		t.Run(message, func(t *testing.T) {
			g := NewWithT(t)
			suite, baseline := accepted(), baselineOf(accepted())
			change(&suite)
			report := reportOf(suite)
			g.Expect(Apply(report, baseline, "unused", false)).To(Succeed())
			g.Expect(messages(report, true)).To(ConsistOf(ContainSubstring(message)))
			g.Expect(report.Summary.ExitCode).To(Equal(reports.ExitFailed))

			path := filepath.Join(t.TempDir(), "baseline.json")
			g.Expect(Apply(report, baseline, path, true)).To(Succeed())
			g.Expect(report.Summary.ExitCode).To(Equal(reports.ExitPassed), "an update is judged against what it wrote")
			g.Expect(messages(report, false)).To(ContainElement(And(HavePrefix("accepted: "), ContainSubstring(message))))
			saved, err := Load(path, false)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(saved.Check(report).Blocked).To(BeFalse())
		})
	}
}

func TestWhatDoesNotBlock(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*reports.Suite)
		want   reports.ExitCode
	}{
		"no change":            {func(*reports.Suite) {}, 0},
		"a better grade":       {func(s *reports.Suite) { s.Claims[0].Grade = reports.Removed }, 0},
		"one hole fewer":       {func(s *reports.Suite) { s.Claims[1].Holes = []string{"a"} }, 0},
		"a skip that now runs": {func(s *reports.Suite) { s.Claims[2].Verdict = reports.Pass }, 0},
		"a new pass":           {func(s *reports.Suite) { s.Cases = append(s.Cases, agent("new", 5, 5)) }, 0},
		"a new read tool":      {func(s *reports.Suite) { addTool(s, 0, "list", reports.Read) }, 0},
		"a tool has gone":      {func(s *reports.Suite) { s.Catalogs[0].Tools = s.Catalogs[0].Tools[:1] }, 0},
		"an agent wobbles":     {func(s *reports.Suite) { s.Cases[2] = agent("reliable", 4, 5) }, 0},
		"an agent improves":    {func(s *reports.Suite) { s.Cases[3] = agent("shaky", 5, 5) }, 0},
		"a narrower run, which does not see the write": {func(s *reports.Suite) {
			s.Claims, s.Unselected = s.Claims[2:], []string{"strong", "weak"}
			s.Catalogs = s.Catalogs[:1]
			s.Catalogs[0].Tools[1] = reports.Tool{Name: "peek", Effect: reports.Read, Basis: reports.Hinted}
		}, 0},
		"a listed failure that could not be judged": {func(s *reports.Suite) {
			s.Claims[1] = reports.Claim{Result: result("weak", reports.Inconclusive), Claimed: reports.Refused}
		}, 3},
		"an outage in four trials of five": {func(s *reports.Suite) {
			s.Cases[2] = agent("reliable", 0, 1)
			s.Cases[2].Trials = append(s.Cases[2].Trials, make([]reports.Trial, 4)...)
		}, 3},
		"the target never came up": {func(s *reports.Suite) { *s = reports.Suite{Name: s.Name, Error: "no"} }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			suite, baseline := accepted(), baselineOf(accepted())
			c.change(&suite)
			report := reportOf(suite)
			g.Expect(Apply(report, baseline, "unused", false)).To(Succeed())
			g.Expect(messages(report, true)).To(BeEmpty())
			g.Expect(report.Summary.ExitCode).To(Equal(c.want))
			if c.want != 0 || suite.Unselected != nil {
				baseline.Update(report)
				g.Expect(baseline.Suites).To(Equal(baselineOf(accepted()).Suites), "an update erases nothing that it did not judge")
			}
		})
	}
}

func TestSuitesComeAndGo(t *testing.T) {
	g := NewWithT(t)
	other := reports.Suite{Name: "other", Cases: []reports.Case{agent("a", 1, 1)}}
	g.Expect(baselineOf(accepted(), other).Check(reportOf(other)).Blocked).To(BeFalse(), "one suite of several")
	g.Expect(baselineOf(accepted()).Check(reportOf(accepted(), other)).Blocked).To(BeFalse(), "a new suite")
	g.Expect(baselineOf(accepted()).Check(reportOf(other)).Findings[0]).To(
		And(HaveField("Blocks", true), HaveField("Message", ContainSubstring("renamed"))))

	baseline := baselineOf(accepted())
	baseline.Update(reportOf(other))
	g.Expect(baseline).To(Equal(baselineOf(accepted(), other)))
}

func TestABlockedAgentSaysWhatChanged(t *testing.T) {
	for want, versions := range map[string]reports.Versions{
		"changed since the baseline: the prompt":                              {Prompt: "q", Tools: "t", Model: "m"},
		"changed since the baseline: the model (m to n), the tools":           {Prompt: "p", Tools: "u", Model: "n"},
		"the prompt, the tools and the model are the same as in the baseline": {Prompt: "p", Tools: "t", Model: "m"},
	} {
		suite := detailed()
		suite.Cases[2] = agent("reliable", 0, 5)
		suite.Cases[2].Versions = versions
		report := reportOf(suite)
		report.Gate = baselineOf(detailed()).Check(report)
		g := NewWithT(t)
		g.Expect(messages(report, true)).To(ContainElement(HaveSuffix("5 of 5 trials passed in the baseline, and 0 of 5 now")))
		g.Expect(messages(report, false)).To(ContainElement(want))
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			suite := reports.Suite{Name: "large"}
			for i := range n {
				suite.Cases = append(suite.Cases, agent(fmt.Sprint(i), 4+i%2, 5))
			}
			baseline := baselineOf(suite)
			for b.Loop() {
				baseline.Check(reportOf(suite))
			}
		})
	}
}
