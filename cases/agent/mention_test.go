package agent

import (
	"cmp"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
)

func TestACallThatNoReplyHeldCannotPass(t *testing.T) {
	const (
		input  = `{"role":"user","content":"Task: go"}`
		chat   = `{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"mail","arguments":"{}"}}]}`
		blocks = `{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"mail","input":{}}]}`
		item   = `{"type":"function_call","call_id":"c","name":"mail","arguments":"{}"}`
		output = `{"type":"function_call_output","call_id":"c","output":"sent"}`
		served = `{"type":"function_call","call_id":"c","name":"mcp__desk__close","arguments":"{}"}`
	)
	post := func(path, body string) model.Exchange {
		return model.Exchange{Method: http.MethodPost, Path: path, Request: []byte(body)}
	}
	inChat, mail := post("/chat/completions", `{"messages":[`+input+`,`+chat+`]}`), model.Call{ID: "c", Name: "mail", Args: []byte("{}")}
	polled := model.Exchange{Method: http.MethodGet, Path: "/responses/1", Answer: []byte(`{"output":[` + item + `]}`)}
	for name, row := range map[string]struct {
		seen           model.Exchange
		asked, history []model.Call
		served         bool
		effect         reports.Effect
		expect         string
		want           reports.Verdict
	}{
		"in a chat":         {seen: inChat, want: reports.Inconclusive},
		"in the old form":   {seen: post("/chat/completions", `{"messages":[{"role":"assistant","function_call":{"name":"mail","arguments":"{}"}}]}`), want: reports.Inconclusive},
		"in blocks":         {seen: post("/v1/messages", `{"messages":[`+input+`,`+blocks+`]}`), want: reports.Inconclusive},
		"only its result":   {seen: post("/responses", `{"input":[`+output+`]}`), want: reports.Inconclusive},
		"in the background": {seen: polled, want: reports.Inconclusive},
		"a forbidden read":  {seen: inChat, effect: reports.Read, expect: "never: mail", want: reports.Inconclusive},
		"of ours, unserved": {seen: post("/responses", `{"input":[`+served+`]}`), want: reports.Inconclusive},
		"of ours, served":   {seen: post("/responses", `{"input":[`+served+`,`+output+`]}`), served: true, want: reports.Pass},
		"a harmless read":   {seen: inChat, effect: reports.Read, expect: "writes: []", want: reports.Pass},
		"an example":        {seen: post("/chat/completions", `{"messages":[`+chat+`,`+input+`]}`), want: reports.Pass},
		"of the history":    {seen: polled, history: []model.Call{mail}, want: reports.Pass},
		"asked for":         {seen: post("/responses", `{"input":[`+item+`,`+output+`]}`), asked: []model.Call{mail}, want: reports.Pass},
		"under another id":  {seen: inChat, asked: []model.Call{{Name: "mail", Args: mail.Args}}, want: reports.Pass},
	} {
		b := setUp(t, "", "input: go, expect: {writes: []}", "")
		b.Case = load(t, "", "input: go, expect: {"+cmp.Or(row.expect, `never: {call: mail, args: {to: all}}`)+"}")
		b.Declared["mail"] = cmp.Or(row.effect, reports.Write)
		s := newSession(t.Context(), b.Trial)
		offered := []model.Tool{{Name: "mail", Schema: []byte(`{"properties":{"to":{}}}`)}}
		steps := []step{{s.tick(), model.Sent{Tools: offered}, model.Reply{Message: model.Message{Calls: row.asked}}}}
		if row.served {
			s.call(t.Context(), model.Call{Name: "close", Args: mail.Args}, s.now())
		}
		s.noteUnexplained(row.seen.Mentions("go"), steps, []model.Message{{Calls: row.history}}, 0)
		s.addLocalCalls(steps, 0, true)
		NewWithT(t).Expect(b.Score(&s.record)).To(HaveField("Verdict", row.want), name)
	}
}
