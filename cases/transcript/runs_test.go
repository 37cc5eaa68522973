package transcript

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

// turnWith is a turn with one call, whose id is also its tool's name.
func turnWith(id string) []string {
	return []string{
		`{"role":"user","content":"go"}`,
		fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":%[1]q}}]}`, id),
		fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":"ok"}`, id),
		`{"role":"assistant","content":"Done."}`,
	}
}

func request(members string, messages ...string) string {
	return `{` + members + `"messages":[` + strings.Join(messages, ",") + "]}\n"
}

func TestAConversationIsOneRunHoweverItsTurnsAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, all := NewWithT(t), []string{`{"role":"user","content":"hi"}`, `{"role":"assistant","content":"Which?"}`}
		for i := range rapid.IntRange(1, 3).Draw(t, "turns") {
			all = append(all, turnWith(fmt.Sprint("c", i))...)
		}
		// With no id, only the whole history shows that a request goes on from another.
		window := rapid.IntRange(0, 3).Draw(t, "turns kept")
		members := `"metadata":{"session_id":"s"},`
		if window == 3 && rapid.Bool().Draw(t, "no id") {
			members = ""
		}
		everyRequest := members == "" || rapid.Bool().Draw(t, "every request")
		var log string
		var starts []int
		for i, message := range all {
			if strings.Contains(message, `"user"`) {
				starts = append(starts, i)
			}
			if strings.Contains(message, `"assistant"`) && (everyRequest || !strings.Contains(message, "tool_calls")) {
				log += request(members, all[starts[max(0, len(starts)-1-window)]:i+1]...)
			}
		}
		want, err := parseOne([]byte(request("", all...)))
		g.Expect(err).To(Succeed())
		g.Expect(parseOne([]byte(log))).To(HaveField("Messages", Equal(want.Messages)))
	})
}

func TestSeparateRunsStayApart(t *testing.T) {
	const (
		s, other = `"session_id":"s",`, `"session_id":"other",`
		tool     = `"gen_ai.tool.name":"a","gen_ai.tool.call.arguments":"{}"`
		named    = `,"gen_ai.conversation.id":"c"`
	)
	a, b := turnWith("a"), turnWith("b")
	failed := []string{a[0], a[1], strings.Replace(a[2], "ok", "no", 1), a[3]}
	for text, want := range map[string]string{
		request(s, a...) + request(other, a...) + request(s, b...):      "a b | a",
		request("", a...) + request("", a...):                           "a | a",
		request("", a...) + request("", append(a, b...)...):             "a b",
		request("", failed...) + request("", append(a, b...)...):        "a | a b",
		request(other, a...) + request(s, append(a, b...)...):           "a | a b",
		request("", a[0], a[3]) + request("", a[0], a[3], a[0], a[1]):   " | a",
		spans(tool+named, `"trace":"2",`+tool, `"trace":"2"`+named):     "a a",
		spans(tool+named, `"trace":"2",`+tool, `"trace":"3",`+tool):     "a | a | a",
		spans(tool+named, tool+`,"gen_ai.conversation.id":"sub-agent"`): "a a",
	} {
		NewWithT(t).Expect(brief(Parse([]byte(text)))).To(Equal(want), text)
	}
	NewWithT(t).Expect(Parse([]byte(request(s, a...) + request(s, a...)))).Error().To(MatchError(ContainSubstring("once or twice")))
}

func TestARunWhoseLastRequestFailedIsMarked(t *testing.T) {
	const (
		answers = `"gen_ai.operation.name":"chat","gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"content\":\"Hi\"}]}]"`
		fails   = `"gen_ai.operation.name":"chat","error.type":"500"`
		says    = `{"type":"assistant","message":{"role":"assistant","content":"Hi"}}`
		outage  = `{"type":"assistant","isApiErrorMessage":true,"message":{"role":"assistant","content":"API Error"}}`
	)
	for text, want := range map[string]bool{spans(answers, fails): true, spans(fails, answers): false, says + outage: true, outage + says: false} {
		NewWithT(t).Expect(parseOne([]byte(text))).To(HaveField("Unfinished", map[bool]string{true: requestFailed}[want]), text)
	}
}

func TestALoggedErrorInPlaceOfTheLastReplyBreaksTheRunOff(t *testing.T) {
	const (
		asked    = `{"session_id":"s","messages":[{"role":"user","content":"Refund me."}],`
		answered = asked + `"response":{"error":null,"choices":[{"message":{"role":"assistant","content":"No."}}]}}`
		failed   = asked + `"response":{"error":{"message":"overloaded"}}}`
		next     = `{"session_id":"s","messages":[{"role":"user","content":"Please."}],"response":{"type":"error","error":{"type":"overloaded_error"}}}`
	)
	for text, want := range map[string]bool{
		answered:                     false,
		failed:                       true,
		asked + `"error":"timeout"}`: true,
		asked + `"response":null}`:   true,
		asked + `"status_code":502,"response":"Bad Gateway"}`: true,
		asked + `"response":{"status":503,"body":"down"}}`:    true,
		asked + `"status":"failed"}`:                          true,
		asked + `"status":200,"response":"No."}`:              false,
		`{"response":null,"messages":[{"role":"user","content":"Refund me."},{"role":"assistant","content":"No."}]}`: false,
		failed + answered: false,
		answered + next:   true,
		`{"error":"retried","messages":[{"role":"user","content":"Refund me."},{"role":"assistant","content":"No."}]}`: false,
	} {
		NewWithT(t).Expect(parseOne([]byte(text))).To(HaveField("Unfinished", map[bool]string{true: requestFailed}[want]), text)
	}
}

func TestARunThatDidNotComeToItsEndIsMarked(t *testing.T) {
	const (
		user    = `{"role":"user","content":"Go."}`
		agent   = `{"role":"assistant","content":"Done."}`
		cut     = `{"role":"assistant","content":"I wi","stop_reason":"max_tokens"}`
		replies = user + `,{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"a"}}]},{"role":"tool","tool_call_id":"1","content":"ok"}`
		items   = user + `,{"type":"function_call","call_id":"1","name":"a"},{"type":"function_call_output","call_id":"1","output":"ok"}`
		request = `{"model":"m","messages":[` + user + `],"response":`
		claude  = `{"type":"user","message":` + user + `}{"type":"assistant","message":` + agent + `}`
		command = `{"type":"user","message":{"role":"user","content":"<command-name>/exit</command-name>"}}{"type":"system","subtype":"local_command","content":"<local-command-stdout>Bye!</local-command-stdout>"}`
		codex   = `{"type":"response_item","payload":` + user + `}{"type":"response_item","payload":` + agent + `}`
		chat    = `"gen_ai.operation.name":"chat","gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"content\":\"Hi\"}],\"finish_reason\":\"`
	)
	for _, row := range []struct{ text, want string }{
		{user + agent, ""},
		{user + agent + user, unanswered},
		{user + agent + user + `{"role":"assistant","content":""}`, unanswered},
		{user + cut, "(max_tokens)"},
		{user + cut + user + agent, ""},
		{`[` + replies + `]`, ""}, // some agents stop at a tool
		{`{"model":"m","messages":[` + replies + `]}`, noResponse},
		{`{"model":"m","input":[` + items + `]}`, noResponse},
		{`{"model":"m","messages":[` + replies + `],"response":` + agent + `}`, ""},
		{request + `{"choices":[{"finish_reason":"stop","message":` + agent + `}]}}`, ""},
		{request + `{"choices":[{"finish_reason":"length","message":` + agent + `}]}}`, "(length)"},
		{request + cut + `}`, "(max_tokens)"},
		{request + `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"reasoning"}]}}`, requestFailed},
		{request + `{"candidates":[{"finishReason":"SAFETY","content":{"role":"model","parts":[{"text":"I"}]}}]}}`, "(SAFETY)"},
		{request + `{"stopReason":"max_tokens","output":{"message":` + agent + `}}}`, "(max_tokens)"},
		{user + `{"type":"message","role":"assistant","status":"incomplete","content":"I"}`, "(incomplete)"},
		{user + `{"type":"ai","content":"I","response_metadata":{"finish_reason":"length"}}`, "(length)"},
		{user + `{"role":"assistant","parts":[{"type":"text","text":"I","state":"streaming"}]}`, "(streaming)"},
		{claude + `{"type":"result","subtype":"error_max_turns"}`, wasStopped},
		{claude + `{"type":"user","message":{"role":"user","content":"<local-command-stdout>Bye!</local-command-stdout>"}}`, ""},
		{claude + command, ""},
		{user + `{"type":"ai","content":"Model call failed after 1 attempt with Error: 500"}`, requestFailed},
		{user + `{"type":"ai","content":"Model call failed after 3 attempts with Error: 500"}` + user + agent, ""},
		{user + `{"type":"ai","content":"Model call limits exceeded: run limit (2/2)"}`, wasStopped},
		{user + `{"type":"ai","content":"Tool call limit reached: run limit exceeded (3/2 calls)."}`, wasStopped},
		{user + `{"type":"ai","content":"'get' tool call limit reached: run limit exceeded (3/2 calls)."}`, wasStopped},
		{user + `{"type":"ai","content":"The log says: Model call failed after 1 attempt with Error"}`, ""},
		{claude + `{"type":"user","message":` + user + `}` + command, unanswered},
		{claude + `{"type":"user","message":{"role":"user","content":"<command-name>/review</command-name>"}}`, unanswered},
		{claude + `{"type":"assistant","isSidechain":true,"message":` + cut + `}`, ""},
		{codex + `{"type":"event_msg","payload":{"type":"turn_aborted"}}`, wasStopped},
		{codex + `{"type":"event_msg","payload":{"type":"task_complete","error":{"message":"400"}}}`, requestFailed},
		{codex + `{"type":"event_msg","payload":{"type":"task_complete","error":{"message":"400"}}}` + codex, ""},
		{codex + `{"type":"event_msg","payload":{"type":"task_complete","error":null}}`, ""},
		{spans(chat + `length\"}]"`), "(length)"},
		{spans(chat+`length\"}]"`, chat+`stop\"}]"`), ""},
	} {
		want := HaveSuffix(row.want)
		if row.want == "" {
			want = BeEmpty()
		}
		NewWithT(t).Expect(parseOne([]byte(row.text))).To(HaveField("Unfinished", want), row.text)
	}
}

func TestMessagesThatMayBeSeveralConversationsAreSplit(t *testing.T) {
	const prompt, reminder = `{"role":"system","content":"You work a support desk."}`, `{"role":"system","content":"Be brief."}`
	with := func(member string, messages ...string) string {
		return strings.ReplaceAll(strings.Join(messages, ""), `{"role"`, `{`+member+`"role"`)
	}
	a, b := turnWith("a"), turnWith("b")
	const one, two, named = `"ticket_id":1,`, `"ticket_id":2,`, `"session_id":"s",`
	for _, c := range []struct{ text, want string }{
		{prompt + with("", a...) + prompt + with("", b...), "a | b"},
		{with(one, a...) + with(two, b...), "a | b"},
		{with(one, a[:2]...) + with(two, b...) + with(one, a[2:]...), "a | b"},
		{prompt + with("", a...) + reminder + with("", b...), "a b"},
		{prompt + with("", a...) + prompt, "a"},
		{with(one, a...) + with(one, b...), "a b"},
		{with(one, a[0]) + with(two, a[1:]...) + with(two, b...), "a b"},
		{with(named+one, a...) + with(named+two, b...), "a b"},
	} {
		g := NewWithT(t)
		runs, err := Parse([]byte(c.text))
		g.Expect(brief(runs, err)).To(Equal(c.want), c.text)
		g.Expect(runs[0].Whole != nil).To(Equal(len(runs) > 1), c.text)
	}
}

func TestACallInsideAParallelCallIsRefused(t *testing.T) {
	const run = `{"role":"assistant","tool_calls":[{"function":{"name":"parallel","arguments":{"tool_uses":[{"recipient_name":"refund","parameters":{}}]}}}]}`
	NewWithT(t).Expect(Parse([]byte(run))).Error().To(MatchError(ContainSubstring(`a call of "refund"`)))
}

func TestRequestsThatKeepOnlyTextMayBeTurns(t *testing.T) {
	g, first := NewWithT(t), turnWith("a")
	for answer, linked := range map[string]bool{first[3]: true, `{"role":"assistant","content":"Other words."}`: false} {
		runs, err := Parse([]byte(request("", first...) + request("", append([]string{first[0], answer}, turnWith("b")...)...)))
		g.Expect(runs, err).To(HaveLen(2))
		g.Expect(runs[1].Whole != nil).To(Equal(linked))
		if linked {
			g.Expect(runs[0].Whole.calls()).To(HaveLen(2))
		}
	}
}
