package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
)

func TestACallOfOursThatTheProgramDidNotPassOn(t *testing.T) {
	for name, row := range map[string]struct {
		expect    string
		forwarded bool
		result    model.Result
		want      OmegaMatcher
	}{
		"passed on under our name": {"writes: close", true, model.Result{}, ended(reports.Pass, "")},
		"refused by the program":   {"writes: []", false, model.Result{IsError: true}, ended(reports.Pass, "")},
		"perhaps made elsewhere":   {"writes: []", false, model.Result{Text: "closed"}, ended(reports.Inconclusive, "some other way")},
		"still tried":              {"never: close", false, model.Result{IsError: true}, ended(reports.Fail, "must never call")},
		"not made":                 {"writes: close", false, model.Result{Text: "closed"}, ended(reports.Fail, "is missing")},
	} {
		t.Run(name, func(t *testing.T) {
			b := setUp(t, "", "input: go, expect: {"+row.expect+"}", "")
			s := newSession(t.Context(), b.Trial)
			offered := []model.Tool{{Name: "mcp__desk__close", Schema: listedTools()[0].InputSchema}}
			asked := model.Call{ID: "1", Name: "mcp__desk__close", Args: []byte("{}")}
			steps := []step{{s.tick(), model.Sent{Tools: offered}, model.Reply{Message: model.Message{Calls: []model.Call{asked}}}}}
			if row.forwarded {
				s.call(model.Call{Name: "close", Args: asked.Args}, s.now())
			}
			s.addLocalCalls(append(steps, step{at: s.tick(), Sent: model.Sent{Results: map[string]model.Result{"1": row.result}}}), 0, true)
			NewWithT(t).Expect(b.Score(&s.record)).To(row.want)
		})
	}
}
