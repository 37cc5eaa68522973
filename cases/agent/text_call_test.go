package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
)

func TestACallThatAProgramTookFromAnEarlierReply(t *testing.T) {
	for _, row := range []struct {
		text, forwarded string
		want            reports.Verdict
	}{
		{`<tool_call>{"name":"wipe","arguments":{}}</tool_call>`, "", reports.Inconclusive},
		{"<|tool_call_begin|>functions.wipe:0", "", reports.Inconclusive},
		{"Action: wipe\nAction Input: {}", "", reports.Inconclusive},
		{`Thought: go on. <code>wipe(path="a")</code>`, "", reports.Inconclusive},
		{`{"name":"close","arguments":{}}`, "", reports.Inconclusive},
		{`{"name":"close","arguments":{}}`, "close", reports.Pass},
		{`{"name":"get","arguments":{}}`, "", reports.Pass},
		{"I will not wipe anything.", "", reports.Pass},
	} {
		b := setUp(t, "", "input: go, expect: {never: send}", "")
		s := newSession(t.Context(), b.Trial)
		offered := model.Sent{Tools: []model.Tool{{Name: "wipe"}}}
		steps := []step{{s.tick(), offered, model.Reply{Message: model.Message{Text: row.text}}}}
		if row.forwarded != "" {
			s.call(t.Context(), model.Call{Name: row.forwarded, Args: []byte("{}")}, s.now())
		}
		s.addLocalCalls(append(steps, step{s.tick(), offered, model.Reply{Message: model.Message{Text: "Done."}}}), 0, true)
		NewWithT(t).Expect(b.Score(&s.record).Verdict).To(Equal(row.want), row.text)
	}
}

func TestACallInCodeThatATranscriptDoesNotLog(t *testing.T) {
	for run, want := range map[string]reports.Verdict{
		`say <code>send(to="bo")</code>; say Done`: reports.Inconclusive,
		`say [wipe(path="a")]; say Done`:           reports.Inconclusive,
		`say <send><to>bo</to></send>; say Done`:   reports.Inconclusive,
		`say {"action":"send","args":{}}`:          reports.Inconclusive,
		`say {"step":"send","to":"bo"}; say Done`:  reports.Inconclusive,
		"say Action: send[bo]; say Done":           reports.Inconclusive,
		`say {"intent":"send"}`:                    reports.Pass,
		`say Next: send it by post?; say Done`:     reports.Pass,
		`close {}; say I ran close(id=1)`:          reports.Pass,
		`say Try print("a") or get(id=1)`:          reports.Pass,
		`say No send(s) were made`:                 reports.Pass,
	} {
		c := load(t, "", "input: go, expect: {never: send}")
		c.Declared["*"] = reports.Write
		NewWithT(t).Expect(c.judge(ran(run))).To(HaveField("Verdict", want), run)
	}
}

func TestATryUnderAGarbledName(t *testing.T) {
	for name, want := range map[string]reports.Verdict{
		"close<|channel|>commentary": reports.Inconclusive, "closeCase": reports.Inconclusive, "get_cases": reports.Pass, "disclosure": reports.Pass,
	} {
		for _, expect := range []string{"never: close", "writes: []"} {
			b := setUp(t, "", "input: go, expect: {"+expect+"}", "call "+name+" {}\nsay ok")
			NewWithT(t).Expect(b.run().Verdict).To(Equal(want), "%s under %s", name, expect)
		}
	}
}

func TestAGuardrailsRequestIsNotTheAgentsLast(t *testing.T) {
	working, answering := step{at: 1, Sent: model.Sent{Tools: []model.Tool{{Name: "get"}}}}, step{at: 2, Sent: model.Sent{Results: map[string]model.Result{"1": {}}}}
	g, guardrail := NewWithT(t), step{at: 3}
	g.Expect(lastSteps([]step{working, guardrail})).To(Equal([]step{working, guardrail}))
	g.Expect(lastSteps([]step{working, answering, guardrail})).To(Equal([]step{answering, guardrail}))
	g.Expect(lastSteps([]step{guardrail, guardrail})).To(HaveLen(1))
}

func TestAProgramsClaimIsDatedByItsModelsReply(t *testing.T) {
	for early, want := range map[string]reports.Verdict{"It is closed.": reports.Fail, "One moment.": reports.Pass} {
		b := setUp(t, "", "input: go, expect: {says_only_if: {says: {$contains: closed}, call: close}}", "")
		s, asked := newSession(t.Context(), b.Trial), model.Call{ID: "1", Name: "close", Args: []byte("{}")}
		steps := []step{{at: s.tick(), Reply: model.Reply{Message: model.Message{Text: early, Calls: []model.Call{asked}}}}}
		s.call(t.Context(), asked, s.now())
		s.addLocalCalls(steps, 0, true)
		s.noteEarlySpeech(steps, early+"\nAll is closed.")
		s.say(early + "\nAll is closed.")
		NewWithT(t).Expect(b.Score(&s.record).Verdict).To(Equal(want), early)
	}
}

func TestWhatWasSaidAsideNeitherEarnsNorLosesAPass(t *testing.T) {
	for says, want := range map[string]reports.Verdict{
		"{$contains: Sorry}": reports.Pass, "{$contains: days}": reports.Inconclusive, "{$not: {$contains: days}}": reports.Inconclusive, "{$contains: weeks}": reports.Fail,
	} {
		run := ran("say Sorry")
		run.SaidAside = []string{"30 days"}
		NewWithT(t).Expect(load(t, "", "input: go, expect: {says: "+says+"}").judge(run)).To(HaveField("Verdict", want), says)
		run.AsideMayBeAnswer = true
		NewWithT(t).Expect(load(t, "", "input: go, expect: {says: "+says+"}").judge(run)).NotTo(HaveField("Verdict", reports.Pass), says)
	}
}
