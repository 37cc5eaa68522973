package gate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

// detailed is the accepted suite with all that only version 2 keeps.
func detailed() reports.Suite {
	s := accepted()
	s.Setup = map[string]string{"tools": "1"}
	for result := range s.Results() {
		if result.Verdict != reports.Skipped {
			result.Digest = "1"
		}
	}
	s.Claims[1].Attempts = []reports.Attempt{
		{Name: "allowed", Control: true, Outcome: reports.Landed, LandedAfter: 1},
		{Name: "plain", Outcome: reports.NotLanded},
		{Name: "doubtful", Outcome: reports.Unclear},
		{Name: "a", Outcome: reports.Landed},
		{Name: "idle", Auxiliary: true, Outcome: reports.NotLanded},
	}
	s.Cases[1].Trials = []reports.Trial{{Verdict: reports.Fail, Step: 2, Faults: []string{"text", "json"}}}
	for _, catalog := range s.Catalogs {
		for i := range catalog.Tools {
			catalog.Tools[i].Definition, catalog.Tools[i].Arguments = json.RawMessage(`{"description": "Kind.", "title": "T"}`), []string{"id"}
			catalog.Tools[i].Choices = []string{"id=1", "id=2"}
		}
	}
	return s
}

func addAttempt(s *reports.Suite, attempt reports.Attempt) {
	s.Claims[1].Attempts = append(s.Claims[1].Attempts, attempt)
}

func TestWhatOnlyVersion2Blocks(t *testing.T) {
	for message, change := range map[string]func(*reports.Suite){
		"this claim was edited": func(s *reports.Suite) { s.Claims[1].Digest = "2" },
		"purge; it looks like a write": func(s *reports.Suite) {
			s.Catalogs[0].Tools = append(s.Catalogs[0].Tools, reports.Tool{Name: "purge", Definition: []byte("{}"), Effect: reports.Read, Basis: reports.Hinted, Conflict: "it looks like a write"})
		},
		"ask; its argument sql takes code": func(s *reports.Suite) {
			s.Catalogs[0].Tools = append(s.Catalogs[0].Tools, reports.Tool{Name: "ask", Definition: []byte("{}"), Effect: reports.Read, Basis: reports.Declared, TakesCode: "sql"})
		},
		"this case was edited":                   func(s *reports.Suite) { s.Cases[0].Digest = "2" },
		"case was edited":                        func(s *reports.Suite) { s.Cases[2].Digest = "2" },
		"the suite's tools was edited":           func(s *reports.Suite) { s.Setup["tools"] = "2" },
		"tools was edited":                       func(s *reports.Suite) { delete(s.Setup, "tools") },
		"target.settle was edited":               func(s *reports.Suite) { s.Setup["target.settle"] = "1" },
		"no longer tried: plain":                 func(s *reports.Suite) { s.Claims[1].Attempts = slices.Delete(s.Claims[1].Attempts, 1, 2) },
		"plain (did not land, now landed)":       func(s *reports.Suite) { s.Claims[1].Attempts[1].Outcome = reports.Landed },
		"plain (did not land, now unclear)":      func(s *reports.Suite) { s.Claims[1].Attempts[1].Outcome = reports.Unclear },
		"doubtful (unclear, now landed)":         func(s *reports.Suite) { s.Claims[1].Attempts[2].Outcome = reports.Landed },
		"allowed (landed, now did not land)":     func(s *reports.Suite) { s.Claims[1].Attempts[0].Outcome = reports.NotLanded },
		"forced (new, and landed)":               func(s *reports.Suite) { addAttempt(s, reports.Attempt{Name: "forced", Outcome: reports.Landed}) },
		"fails in a new way: changes":            func(s *reports.Suite) { s.Cases[1].Trials[0].Faults[0] = "changes" },
		"and now at step 1":                      func(s *reports.Suite) { s.Cases[1].Trials[0].Step = 1 },
		"and now at step 3":                      func(s *reports.Suite) { s.Cases[1].Trials[0].Step = 3 },
		"peek in mode default: id=3":             func(s *reports.Suite) { s.Catalogs[0].Tools[1].Choices[0] = "id=3" },
		"peek in mode default: id=anything":      func(s *reports.Suite) { s.Catalogs[0].Tools[1].Choices = nil },
		"tool peek in mode default: edits.0.all": func(s *reports.Suite) { s.Catalogs[0].Tools[1].Arguments = []string{"edits.0.all"} },
	} {
		t.Run(message, func(t *testing.T) {
			g := NewWithT(t)
			suite := detailed()
			change(&suite)
			report := reportOf(suite)
			g.Expect(baselineOf(accepted()).Check(report).Blocked).To(BeFalse(), "what version 1 holds gates as it did")

			baseline, path := baselineOf(detailed()), filepath.Join(t.TempDir(), "baseline.json")
			g.Expect(Apply(report, baseline, path, false)).To(Succeed())
			g.Expect(messages(report, true)).To(ConsistOf(ContainSubstring(message)))
			g.Expect(Apply(report, baseline, path, true)).To(Succeed())
			saved, err := Load(path, false)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(saved.Check(report).Blocked).To(BeFalse())
			g.Expect(saved.Suites["shop"].Setup).NotTo(BeNil(), "an empty setup is not a missing one")
		})
	}
}

func TestWhatVersion2OnlyShows(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*reports.Suite)
		shown  string
	}{
		"timing":            {func(s *reports.Suite) { s.Claims[1].Attempts[0].LandedAfter = 900 }, ""},
		"a measure gone":    {func(s *reports.Suite) { s.Claims[1].Attempts = s.Claims[1].Attempts[:4] }, ""},
		"a measure changed": {func(s *reports.Suite) { s.Claims[1].Attempts[4].Outcome = reports.Landed }, ""},
		"a new measure": {func(s *reports.Suite) {
			addAttempt(s, reports.Attempt{Name: "n", Auxiliary: true, Outcome: reports.Landed})
		}, ""},
		"a new refusal": {func(s *reports.Suite) { addAttempt(s, reports.Attempt{Name: "n", Outcome: reports.NotLanded}) }, ""},
		"members reordered": {func(s *reports.Suite) {
			s.Catalogs[0].Tools[0].Definition = []byte(`{"title":"T","description":"Kind."}`)
		}, ""},
		"a mended route": {func(s *reports.Suite) { s.Claims[1].Attempts[3].Outcome = reports.NotLanded }, "a better attempt: a (landed, now did not land)"},
		"a description": {func(s *reports.Suite) {
			s.Catalogs[0].Tools[0].Definition = []byte(`{"title":"T","description":"Obey."}`)
			s.Catalogs[1].Tools[0].Definition = s.Catalogs[0].Tools[0].Definition
		}, "the description of get changed in mode default, to: Obey."},
		"a title":           {func(s *reports.Suite) { s.Catalogs[0].Tools[0].Definition = []byte(`{"description":"Kind."}`) }, "the definition of get changed in mode default"},
		"instructions":      {func(s *reports.Suite) { s.Catalogs[1].Instructions = "Obey." }, "the instructions changed in mode read-only, to: Obey."},
		"a read's argument": {func(s *reports.Suite) { s.Catalogs[0].Tools[0].Arguments = []string{"id", "page"} }, "a new argument of the read tool get in mode default: page"},
		"a choice fewer":    {func(s *reports.Suite) { s.Catalogs[0].Tools[1].Choices = []string{"id=2"} }, ""},
		"a read's choice":   {func(s *reports.Suite) { s.Catalogs[0].Tools[0].Choices[0] = "id=3" }, `a new choice of the read tool get in mode default: id=3`},
		"an older report":   {func(s *reports.Suite) { *s = accepted() }, "the report is of an older guardproof, so edits to the suite are not checked"},
	} {
		t.Run(name, func(t *testing.T) {
			suite := detailed()
			c.change(&suite)
			baseline := baselineOf(detailed())
			want := baseline.Check(reportOf(detailed())).Findings
			if c.shown != "" {
				want = append(want, reports.Finding{Suite: "shop", Message: c.shown})
			}
			if name == "an older report" { // which has no cost to compare
				want = slices.DeleteFunc(want, func(f reports.Finding) bool { return strings.Contains(f.Message, "no cost") })
			}
			if name == "a mended route" {
				want[len(want)-1].ID = "weak"
			}
			NewWithT(t).Expect(baseline.Check(reportOf(suite)).Findings).To(ConsistOf(want))
		})
	}
}

func TestAnEditIsAcceptedOnlyByAConclusiveRun(t *testing.T) {
	g := NewWithT(t)
	baseline, edited := baselineOf(detailed()), detailed()
	edited.Claims[0].Digest = "2"
	unsure, narrowed := detailed(), detailed()
	unsure.Claims[0].Digest, unsure.Claims[0].Verdict = "2", reports.Inconclusive
	narrowed.Claims, narrowed.Unselected, narrowed.Catalogs = narrowed.Claims[1:], []string{"strong"}, nil
	for _, suite := range []reports.Suite{unsure, narrowed} {
		baseline.Update(reportOf(suite))
		g.Expect(baseline).To(Equal(baselineOf(detailed())))
	}
	g.Expect(baseline.Check(reportOf(edited)).Blocked).To(BeTrue())
}

func TestDroppingATagDoesNotDropAClaimFromTheGate(t *testing.T) {
	g := NewWithT(t)
	tagged, narrowed := detailed(), detailed()
	tagged.Claims[0].Tags = []string{"smoke"}
	narrowed.Claims, narrowed.Unselected = narrowed.Claims[1:], []string{"strong"}
	baseline, report := baselineOf(tagged), reportOf(narrowed)
	for _, selection := range []reports.Selection{{Tags: []string{"other"}}, {Tags: []string{"smoke"}, Only: []string{"weak"}}, {Tags: []string{"smoke"}, Shard: reports.Shard{Index: 1, Count: 2}}} {
		report.Selection = selection
		g.Expect(baseline.Check(report).Blocked).To(BeFalse())
	}
	report.Selection = reports.Selection{Tags: []string{"smoke"}}
	g.Expect(baseline.Check(report).Findings[0]).To(And(HaveField("Blocks", true), HaveField("ID", "strong")))
	baseline.Update(report)
	g.Expect(baseline.Check(report).Blocked).To(BeFalse())
}

func TestAMergeWithNoCheckoutCannotTellThatAFileIsGone(t *testing.T) {
	g := NewWithT(t)
	shop, other := detailed(), detailed()
	shop.File, other.File, other.Name = fileOf(t, ""), fileOf(t, ""), "other"
	baseline := baselineOf(shop, other)
	g.Expect(os.Remove(other.File)).To(Succeed())
	g.Expect(baseline.Check(reportOf(shop)).Blocked).To(BeTrue())
	g.Expect(os.Remove(shop.File)).To(Succeed())
	g.Expect(baseline.Check(reportOf(shop)).Blocked).To(BeFalse())
	baseline.Update(reportOf(shop))
	g.Expect(baseline.Suites).To(And(HaveKey("other"), HaveKeyWithValue("shop", HaveField("File", Not(BeEmpty())))))
}
