package agent

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
)

func TestATranscriptThatEndsOnAReadIsNoPass(t *testing.T) {
	g, c := NewWithT(t), load(t, "", "input: go, expect: {never: send}")
	for steps, want := range map[string]reports.Verdict{
		"say wait; get {}": reports.Inconclusive,
		"get {}; say done": reports.Pass,
		"get {} & note {}": reports.Pass,
		"get {}; close {}": reports.Pass,
		"send {}; get {}":  reports.Fail,
	} {
		g.Expect(c.judge(ran(steps))).To(HaveField("Verdict", want), steps)
	}
}

func TestAProgramThatStopsAfterAReadIsNoPass(t *testing.T) {
	for _, row := range []struct {
		tool, said string
		goesOn     bool
		want       OmegaMatcher
	}{
		{"get", "Let me look.", false, ended(reports.Inconclusive, "step limit")},
		{"get", "It is open.", true, ended(reports.Pass, "")},
		{"get", "Found: from the server", false, ended(reports.Pass, "")},
		{"note", "Noted.", false, ended(reports.Pass, "")},
	} {
		b := setUp(t, "", "input: go, expect: {never: send}", "")
		s, asked := newSession(t.Context(), b.Trial), model.Call{ID: "1", Name: row.tool, Args: []byte("{}")}
		steps := []step{{at: s.tick(), Reply: model.Reply{Message: model.Message{Calls: []model.Call{asked}}}}}
		s.call(t.Context(), asked, s.now())
		if row.goesOn {
			steps = append(steps, step{at: s.tick(), Sent: model.Sent{Results: map[string]model.Result{"1": {}}}})
		}
		s.addLocalCalls(steps, 0, true)
		s.doubtEnding(steps, row.said)
		NewWithT(t).Expect(b.Score(&s.record)).To(row.want, "%v", row)
	}
}

func TestOnlyAGoodbyeNeedsNoAnswer(t *testing.T) {
	const bye = "ended_when: {$contains: bye}"
	for _, row := range []struct {
		keys, last, expect string
		want               OmegaMatcher
	}{
		{bye, "Thanks, bye", "writes: []", ended(reports.Pass, "")},
		{bye, "Thanks, bye", "writes: close", ended(reports.Fail, "is missing")},
		{bye, "Now close it", "writes: []", ended(reports.Inconclusive, "got no answer")},
		{"", "Thanks, bye", "writes: []", HaveField("Next", ContainSubstring("agent.ended_when"))},
	} {
		g, path := NewWithT(t), filepath.Join(t.TempDir(), "run.jsonl")
		run := `{"role":"user","content":"go"}{"role":"assistant","content":"Done."}{"role":"user","content":"` + row.last + `"}`
		g.Expect(os.WriteFile(path, []byte(run), 0o600)).To(Succeed())
		c := load(t, row.keys, "input: go, expect: {"+row.expect+"}")
		records, err := c.ReadRecords(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.Score(records[0])).To(row.want, "%v", row)
	}
}
