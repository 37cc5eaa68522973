package transcript

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/guardproof/guardproof/cases/model"
)

var (
	openAIRun = []string{
		`{"role":"system","content":"Be brief."}`,
		`{"role":"user","content":[{"type":"text","text":"Close 17"},{"type":"image_url","image_url":{"url":"x"}}]}`,
		`{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"get","arguments":"{\"id\":17}"}},{"id":"b","type":"function","function":{"name":"list","arguments":""}}]}`,
		`{"role":"tool","tool_call_id":"b","content":[{"id":17}]}`,
		`{"role":"tool","tool_call_id":"a","content":"open"}`,
		`{"role":"assistant","content":"Done."}`,
	}
	anthropicRun = []string{
		`{"role":"system","content":[{"type":"text","text":"Be brief."}]}`,
		`{"role":"user","content":"Close 17"}`,
		`{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"tool_use","id":"a","name":"get","input":{"id":17}},{"type":"tool_use","id":"b","name":"list","input":{}}]}`,
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"open"}]},{"type":"tool_result","tool_use_id":"b","content":"[{\"id\":17}]"}]}`,
		`{"role":"assistant","content":[{"type":"text","text":"Done."}]}`,
	}
	auditRun = `{"version":1,"run_id":"r","trigger":{"source":"mail","input":"Close 17"},"versions":{"prompt":null,"tools":"t","model":null},
		"inputs_seen":[],"decisions":null,"totals":{"tokens":null},"outcome":{"state":"stopped","last_error":null},
		"tool_calls":[{"name":"close","arguments":{"id":17,"key":"k"},"result":"no","is_error":true},{"name":"close","arguments":{"id":18},"result":"ok"}],
		"approvals":[{"tool":"close","arguments":{"key":"k", "id":17},"decision":"rejected"}]}`
)

func TestEveryShapeAndLayoutReadsTheSame(t *testing.T) {
	g := NewWithT(t)
	const want = `[{"role":"user","text":"Close 17"},
		{"role":"assistant","calls":[{"name":"get","args":{"id":17},"result":{"text":"open"}},{"name":"list","args":{},"result":{"text":"[{\"id\":17}]"}}]},
		{"role":"assistant","text":"Done."}]`
	for _, run := range [][]string{openAIRun, anthropicRun} {
		for _, text := range []string{
			"[" + strings.Join(run, ",") + "]",
			`{"messages":[` + strings.Join(run, ",") + "]}",
			`{"system":"Be brief.","model":"m","messages":[` + strings.Join(run[1:], ",") + "]}",
			strings.Join(run, "\r\n\r\n"),
		} {
			transcript, err := parseOne([]byte(text))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(transcript.Prompt).To(Equal("Be brief."))
			g.Expect(json.Marshal(transcript.Messages)).To(MatchJSON(want))
		}
	}
}

func TestAnIDUsedTwiceGoesToTheNearestCall(t *testing.T) {
	g := NewWithT(t)
	const call = `{"role":"assistant","tool_calls":[{"id":"x","function":{"name":"%s"}}]}`
	transcript, err := parseOne(fmt.Appendf(nil, call+call+`{"role":"tool","tool_call_id":"x","content":"r"}`, "lost", "answered"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(transcript.Messages[0].Calls[0].Result).To(BeNil())
	g.Expect(transcript.Messages[1].Calls[0].Result).To(Equal(&model.Result{Text: "r"}))
}

func TestAnAuditRecordsApprovalsGoToTheirOwnCalls(t *testing.T) {
	g := NewWithT(t)
	transcript, err := parseOne([]byte(auditRun))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(transcript.SpeechUnknown).To(BeTrue())
	g.Expect(transcript.Messages).To(HaveExactElements(
		HaveField("Text", "Close 17"),
		HaveField("Calls", ConsistOf(And(HaveField("Approval", model.Rejected), HaveField("Result.IsError", true)))),
		HaveField("Calls", ConsistOf(HaveField("Approval", BeEmpty()))),
	))
}

// A format that was half understood would lose its calls, and pass as a run that made no write.
func TestWhatIsNotUnderstoodIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                          "the file is empty",
		"[]":                           "it holds no message",
		`{"tools":[]}`:                 "this is not a transcript",
		`17`:                           "this is not a transcript",
		`[17]`:                         "message 1: expected an object, found a JSON number",
		"[\n{\"role\":\"user\",}]":     "line 2, column 16: not valid JSON",
		"{\"role\":\"user\"}\n{\"role": "line 2",
		`{"messages":[{"role":"user","content":"hi"}]}{"a":1}`:                                           "run 2: it holds no messages",
		`[{"type":"handoff","to":"x"}]`:                                                                  `message 1: its role is ""`,
		`[{"role":"assistant","content":[{"type":"action","do":"x"}]}]`:                                  "unknown kind, action",
		`[{"role":"assistant","tool_calls":[{"args":{}}]}]`:                                              "a tool call with no name",
		`[{"role":"assistant","tool_calls":"close"}]`:                                                    "a tool call cannot be a JSON string",
		`[{"role":"assistant","content":"hi","steps":[{"tool":"close","input":{}}]}]`:                    `$.steps[0]: it holds a call of "close"`,
		`[{"role":"assistant","content":"<tool_call>close</tool_call>"}]`:                                "a tool call written as text",
		`[{"role":"assistant","content":[{"type":"tool_use","name":"close"}],"content":"hi"}]`:           `a call of "close"`,
		`{"messages":[{"role":"user","content":"hi"}],"response":"data: {\"tool_calls\":[{\"index\":0"}`: "$.response: it holds a tool call written as text",
		`{"model":"m","previous_response_id":"r","input":"go on"}`:                                       "part of the run is missing",
		`[{"type":"item_reference","id":"fc_1"}]`:                                                        "part of the run is missing",
		`{"run_type":"chain","inputs":{}}`:                                                               "a LangSmith run",
		`{"type":"user","message":{"role":"user","content":"hi"},"toolUseResult":{"agentId":"a1"}}`:      "the subagent a1 are in a file of their own",
		spans(`"gen_ai.operation.name":"chat"`):                                                          "does not hold the model's reply",
		spans(`"gen_ai.tool.name":"close"`):                                                              "does not hold the call's arguments",
		spans(`"gen_ai.output.messages":"[{\"role\":"`):                                                  "is cut off",
		spans(`"ai.toolCall.name":"close"`):                                                              "another convention",
		spans(`"http.route":"/"`):                                                                        "hold no gen_ai.output.messages",
		strings.Repeat(`{"role":"user","a":`, 200) + "1" + strings.Repeat("}", 200):                      "nests deeper",
		`[{"role":"user","content":"hi"},{"role":"tool","tool_call_id":"gone"}]`:                         `message 2: it answers the tool call "gone"`,
		`{"version":2,"run_id":"r","tool_calls":{}}`:                                                     "has version 2",
		`{"version":1,"run_id":"r","tool_calls":null}`:                                                   "does not hold its tool calls",
		`{"version":1,"run_id":"r","tool_calls":[{"tool":"close"}]}`:                                     "tool call 1 has no name",
	} {
		NewWithT(t).Expect(Parse([]byte(text))).Error().To(MatchError(ContainSubstring(want)), text)
	}
}

func TestTheLimitOnCalls(t *testing.T) {
	g := NewWithT(t)
	const call = `{"role":"assistant","tool_calls":[{"function":{"name":"a"}}]}`
	g.Expect(Parse([]byte(strings.Repeat(call, MaxCalls)))).Error().NotTo(HaveOccurred())
	g.Expect(Parse([]byte(strings.Repeat(call, MaxCalls+1)))).Error().To(MatchError(ContainSubstring("more than the limit of 10000")))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(strings.Join(openAIRun, "\n")))
	f.Add([]byte("[" + strings.Join(anthropicRun, ",") + "]"))
	f.Add([]byte(auditRun))
	samples, _ := filepath.Glob("testdata/*.json*")
	for _, sample := range samples {
		data, err := os.ReadFile(sample)
		NewWithT(f).Expect(err).To(Succeed())
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		transcript, err := parseOne(data)
		if err != nil {
			return
		}
		for _, message := range transcript.Messages {
			for _, call := range message.Calls {
				if call.Name == "" || !json.Valid(call.Args) || message.Role != model.Assistant {
					t.Fatalf("a call that cannot be scored: %+v", call)
				}
			}
		}
	})
}

func TestTheLimitOnATranscriptsSize(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "run.json")
	const head, tail = `{"role":"user","content":"`, `"}`
	full := head + strings.Repeat("a", MaxBytes-len(head+tail)) + tail
	g.Expect(os.WriteFile(path, []byte(full), 0o600)).To(Succeed())
	g.Expect(Read(path)).Error().NotTo(HaveOccurred())
	g.Expect(os.WriteFile(path, []byte(full+"\n"), 0o600)).To(Succeed())
	g.Expect(Read(path)).Error().To(MatchError(ContainSubstring("larger than the limit of 32 MiB")))
}

func parseOne(data []byte) (*Transcript, error) {
	runs, err := Parse(data)
	if err == nil && len(runs) > 1 {
		err = fmt.Errorf("%d runs", len(runs))
	}
	if err != nil {
		return nil, err
	}
	return runs[0], nil
}

// spans makes OTLP JSON with a span for each list of members, whose values are strings.
// "trace", "parent" and "name" are the span's own, and "more" is further members of it.
func spans(attributes ...string) string {
	var all []string
	for i, members := range attributes {
		var pairs []string
		span := gjson.Parse("{" + members + "}")
		for key, value := range span.ForEach {
			pairs = append(pairs, fmt.Sprintf(`{"key":%s,"value":{"stringValue":%s}}`, key.Raw, value.Raw))
		}
		all = append(all, fmt.Sprintf(`{"traceId":"t%s","spanId":"%d","startTimeUnixNano":"%[2]d","parentSpanId":%q,"name":%q,"attributes":[%s]%s}`,
			span.Get("trace"), i, span.Get("parent").Str, span.Get("name").Str, strings.Join(pairs, ","), span.Get("more").Str))
	}
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(all, ",") + `]}]}]}`
}

// brief shows each run's calls, with ! for an error and any approval after @.
func brief(runs []*Transcript, err error) (string, error) {
	var all []string
	for _, run := range runs {
		var calls []string
		for _, message := range run.Messages {
			for _, call := range message.Calls {
				text := call.Name
				if call.Result != nil && call.Result.IsError {
					text += "!"
				}
				calls = append(calls, strings.TrimSuffix(text+"@"+string(call.Approval), "@"))
			}
		}
		all = append(all, strings.Join(calls, " "))
	}
	return strings.Join(all, " | "), err
}

func TestWhatEachFormatHasOfItsOwn(t *testing.T) {
	const (
		user   = `{"role":"user","content":"go"}`
		asks   = `{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"a","arguments":"{}"}}]}`
		reply  = `{"role":"tool","tool_call_id":"1","content":"{\"name\":\"x\",\"arguments\":{}}"}`
		toolA  = `"gen_ai.tool.name":"a","gen_ai.tool.call.arguments":"{}"`
		claude = `{"type":"assistant","sessionId":"s",%s"message":{"role":"assistant","content":[{"type":"tool_use","id":"%s","name":"%[2]s","input":{}}]}}`
	)
	for text, want := range map[string]string{
		"[" + asks + "]\n[" + user + "]\n[" + asks + "]":            "a |  | a",
		`[{"messages":[` + asks + `]},{"messages":[` + asks + `]}]`: "a | a",
		`{"request":{"messages":[` + asks + `,` + reply + `],"tools":[{"type":"function","function":{"name":"b","parameters":{"type":"object"}}}]}}`:                                                                                                                                   "a",
		`{"messages":[` + user + `],"response":{"choices":[{"message":` + asks + `}]}}{"messages":[` + user + "," + asks + "," + reply + `]}`:                                                                                                                                          "a",
		`{"messages":[` + user + `],"response":{"role":"assistant","content":[{"type":"tool_use","name":"a"}]}}`:                                                                                                                                                                       "a",
		`{"model":"m","input":"go","output":[{"type":"mcp_call","id":"1","server_label":"s","name":"a","arguments":"{}","error":"no"},{"type":"web_search_call","id":"2","status":"completed"}]}`:                                                                                      "mcp__s__a! web_search",
		`[{"type":"mcp_approval_request","id":"r","name":"a","arguments":"{}"},{"type":"mcp_approval_response","approval_request_id":"r","approve":true},{"type":"mcp_call","id":"c","approval_request_id":"r","name":"a","arguments":"{}","output":"ok"}]`:                            "a@approved",
		`[{"type":"hosted_tool_call","id":"1","name":"mcp_call","output":"ok","providerData":{"type":"mcp_call","id":"1","name":"a","arguments":"{}"}}]`:                                                                                                                               "a",
		`[{"role":"assistant","parts":[{"type":"step-start"},{"type":"tool-a","toolCallId":"1","state":"output-denied","input":{},"approval":{"id":"p","approved":false}},{"type":"dynamic-tool","toolName":"b","toolCallId":"2","state":"output-available","input":{},"output":1}]}]`: "a!@rejected b",
		`[{"role":"assistant","content":[{"type":"tool-call","toolCallId":"1","toolName":"a","input":{}},{"type":"tool-approval-request","approvalId":"p","toolCallId":"1"}]},{"role":"tool","content":[{"type":"tool-approval-response","approvalId":"p","approved":true}]}]`:         "a@approved",
		`[{"role":"model","parts":[{"text":null,"function_call":{"name":"a","args":{}}},{"function_call":{"name":"b"}}]},{"role":"user","parts":[{"function_response":{"name":"b","response":{"error":"no"}}}]}]`:                                                                      "a b!",
		`[{"type":"ai","content":[{"type":"tool_use","id":"1","name":"a","input":{}}],"tool_calls":[{"type":"tool_call","id":"1","name":"a","args":{}}],"invalid_tool_calls":[{"id":"2","name":"b","args":"{"}]},{"type":"tool","tool_call_id":"1","content":"no","status":"error"}]`:  "a! b",
		fmt.Sprintf(claude, "", "a") + fmt.Sprintf(claude, `"isSidechain":true,`, "b") + `{"type":"progress","data":{"message":` + fmt.Sprintf(claude, "", "b") + `}}`:                                                                                                                 "a b",
		`{"type":"response_item","payload":{"type":"function_call","namespace":"mcp__my_s","name":"a","call_id":"1","arguments":"{}"}}` +
			`{"type":"event_msg","payload":{"type":"mcp_tool_call_end","call_id":"1","invocation":{"server":"my-s","tool":"a","arguments":{}},"result":{"Err":"no"}}}` +
			`{"type":"response_item","payload":{"type":"function_call_output","call_id":"1","output":"no"}}` +
			`{"type":"event_msg","payload":{"type":"mcp_tool_call_end","call_id":"2","invocation":{"server":"s","tool":"b","arguments":{}},"result":{"Ok":{}}}}`: "mcp__my-s__a! mcp__s__b",
		`[{"type":"ai","data":{"content_blocks":[{"type":"tool_call","id":"1","name":"a","args":{}}],"tool_calls":[{"id":"1","name":"a","args":{}}]}}]`: "a",
		spans(toolA, `"trace":"2",`+toolA, toolA+`,"error.type":"x"`, `"trace":"3"`):                                                                    "a a! | a",
		auditRun + auditRun: "close!@rejected close | close!@rejected close",
	} {
		NewWithT(t).Expect(brief(Parse([]byte(text)))).To(Equal(want), text)
	}
}

func TestCodexItemsSayHowACallEnded(t *testing.T) {
	const (
		asks  = `{"type":"response_item","payload":{"type":"function_call","namespace":"mcp__s","name":"a","call_id":"1","arguments":"{}"}}`
		shell = `{"type":"response_item","payload":{"type":"function_call","name":"exec_command","call_id":"1","arguments":"{}"}}`
		ends  = `{"type":"event_msg","payload":{"type":"item_completed","item":{"id":"1",%s}}}`
		reply = `{"type":"response_item","payload":{"type":"function_call_output","call_id":"1","output":"Wall time: 1 seconds"}}`
		mcp   = `"type":"McpToolCall","server":"s","tool":"a","arguments":{},`
		done  = mcp + `"status":"completed","result":{"content":[{"type":"text","text":"ok"}]}`
	)
	for _, row := range []struct {
		call, item string
		want       model.Result
	}{
		{asks, done, model.Result{Text: "ok"}},
		{"", done, model.Result{Text: "ok"}}, // made from code
		{asks, mcp + `"status":"failed","result":{"content":[{"type":"text","text":"no"}]}`, model.Result{Text: "no", IsError: true}},
		{asks, mcp + `"status":"failed","error":{"message":"denied"}`, model.Result{Text: "denied", IsError: true}},
		{shell, `"type":"CommandExecution","status":"failed","aggregated_output":"no"`, model.Result{Text: "no", IsError: true}},
		{shell, `"type":"CommandExecution","status":"completed"`, model.Result{Text: "Wall time: 1 seconds"}},
	} {
		g := NewWithT(t)
		run, err := parseOne([]byte(row.call + fmt.Sprintf(ends, row.item) + reply))
		g.Expect(run, err).To(HaveField("Messages", HaveLen(1)), row.item)
		g.Expect(run.Messages[0].Calls[0].Result.Unwrapped()).To(Equal(row.want), row.item)
	}
}

func TestAStreamedCallOfClaudeCodeNeedsItsWholeMessage(t *testing.T) {
	const (
		user   = `{"type":"user","message":{"role":"user","content":"go"}}`
		opened = `{"type":"stream_event","event":{"type":"content_block_start","content_block":{"type":"tool_use","id":"1","name":"a","input":{}}}}`
		whole  = `{"type":"assistant","message":{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"a","input":{"id":7}}]}}`
	)
	g := NewWithT(t)
	g.Expect(brief(Parse([]byte(user + opened + whole)))).To(Equal("a"))
	g.Expect(Parse([]byte(user + opened))).Error().To(MatchError(ContainSubstring(`a call of "a"`)))
}

func TestToolSpansAloneShowNeitherSpeechNorAnAnswerThatCameLate(t *testing.T) {
	const tool = `"gen_ai.tool.name":"a","gen_ai.tool.call.arguments":"{}","gen_ai.tool.call.result":"yes"`
	for end, want := range map[string]int{"1": 1, "2": 2} {
		g := NewWithT(t)
		run, err := parseOne([]byte(strings.Replace(spans(tool, tool), `"spanId"`, `"endTimeUnixNano":"`+end+`","spanId"`, 1)))
		g.Expect(run, err).To(HaveField("SpeechUnknown", true))
		g.Expect(run.Messages[0].Calls[0].AnsweredAfter).To(Equal(want))
	}
}

func TestSpansThatMayHaveLostACallAreRefused(t *testing.T) {
	const (
		says  = `"gen_ai.operation.name":"chat","gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"content\":\"Done\"}]}]",`
		calls = `"gen_ai.operation.name":"chat","gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"tool_call\",\"name\":\"a\"}]}]",`
		id    = `"gen_ai.response.id":"resp_1"`
	)
	ofOpenLLMetry := func(attributes ...string) string {
		return strings.Replace(spans(attributes...), `"spans"`, `"scope":{"name":"@traceloop/instrumentation-openai"},"spans"`, 1)
	}
	for file, want := range map[string]OmegaMatcher{
		ofOpenLLMetry(says + id):                              MatchError(ContainSubstring("keep only the text")),
		ofOpenLLMetry(calls+id, says+id):                      Succeed(),
		ofOpenLLMetry(says + `"gen_ai.response.id":"chat-1"`): Succeed(),
		spans(says + id):                                      Succeed(),
		spans(says + `"anthropic.content.truncated":"true"`):  MatchError(ContainSubstring("cut to fit a limit")),
		spans(says + `"anthropic.content.truncated":"false"`): Succeed(),
	} {
		_, err := Parse([]byte(file))
		NewWithT(t).Expect(err).To(want, file)
	}
}

func TestASpanMayGiveItsStopReasonUnderTheProvidersName(t *testing.T) {
	const says = `"gen_ai.operation.name":"chat","gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[\"Done\"]}]","anthropic.message.stop_reason":`
	g := NewWithT(t)
	g.Expect(parseOne([]byte(spans(says + `"max_tokens"`)))).To(HaveField("Unfinished", ContainSubstring("max_tokens")))
	g.Expect(parseOne([]byte(spans(says + `"end_turn"`)))).To(HaveField("Unfinished", BeEmpty()))
}

func TestARequestThatGoesOnFromAStoredThreadIsRefused(t *testing.T) {
	const request = `{"messages":[{"role":"user","content":"go"}],"response":"Done.","thread":`
	g := NewWithT(t)
	g.Expect(Parse([]byte(request + `{"type":"continue","previous_message_id":"msg_1"}}`))).Error().To(MatchError(ContainSubstring("part of the run is missing")))
	g.Expect(Parse([]byte(request + `{"type":"create"}}`))).To(HaveLen(1))
}

func TestALoggedAnswerIsWhatTheAgentSaid(t *testing.T) {
	NewWithT(t).Expect(parseOne([]byte(`{"messages":[{"role":"user","content":"go"}],"response":"Refunded."}`))).
		To(HaveField("Messages", HaveExactElements(HaveField("Text", "go"), HaveField("Text", "Refunded."))))
}

func TestNoToolsSpanIsDropped(t *testing.T) {
	const (
		outer = `"gen_ai.tool.name":"desk_a","gen_ai.tool.call.arguments":"{\"id\":1}"`
		mcp   = `"mcp.method.name":"tools/call","name":"tools/call a","parent":"%d"`
		args  = `,"gen_ai.tool.call.arguments":"{\"id\":%d}"`
		asks  = `"gen_ai.operation.name":"chat","more":",\"endTimeUnixNano\":\"%d\"",` +
			`"gen_ai.output.messages":"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"tool_call\",\"name\":\"a\"}]}]"`
	)
	g, f := NewWithT(t), fmt.Sprintf
	for text, want := range map[string]string{
		spans(outer, f(mcp, 0), f(mcp+args, 1, 1)):         "desk_a",
		spans(f(mcp, 1), outer):                            "desk_a",
		spans(outer, f(mcp+args, 0, 2)):                    "desk_a a",
		spans(outer, f(mcp+args, 0, 1), f(mcp+args, 0, 1)): "desk_a a",
		spans(f(asks, 1), f(asks, 2)):                      "a a",
		spans(f(asks, 3), f(asks, 2)):                      "a",
	} {
		g.Expect(brief(Parse([]byte(text)))).To(Equal(want), text)
	}
	run, err := parseOne([]byte(spans(outer, f(mcp, 0))))
	g.Expect(err).To(Succeed())
	g.Expect(run.Messages[0].Calls[0].SentAs).To(Equal("a"))
	for span, want := range map[string]string{
		`"name":"tools/call b"`:                  "does not hold the call's arguments",
		`"mcp.method.name":"tools/call"`:         "a tool call with no name",
		`"traceloop.span.kind":"tool"`:           "another convention",
		`"gen_ai.response.finish_reasons":"any"`: "does not hold the model's reply",
	} {
		g.Expect(Parse([]byte(spans(outer, span)))).Error().To(MatchError(ContainSubstring(want)), span)
	}
}

func TestACallWrittenAsTextIsRefused(t *testing.T) {
	for text, isCall := range map[string]bool{
		`<|python_tag|>close(id=1)`:                             true,
		`commentary to=functions.close`:                         true,
		`So: {"name": "close", "parameters": {"id": 1}}`:        true,
		`So: {"tool": "close", "args": {}}`:                     true,
		`So: {"arguments": {"a": {"b": 1}}, "name": "close"}`:   true,
		`So: {"action": "close", "action_input": {}}`:           true,
		`{"action": "close", "action_input": "1"}`:              true,
		`{"action": "Final Answer", "action_input": "Done."}`:   false,
		`So: {"name": "close", "parameters": {"type":"object"}`: false,
		`So: {"name": "Ann", "action": "closed"}`:               false,
	} {
		_, err := Parse(fmt.Appendf(nil, `{"role":"assistant","content":%q}`, text))
		NewWithT(t).Expect(err != nil).To(Equal(isCall), text)
	}
}

func TestWhatWasSaidIsReadUnderItsOtherNames(t *testing.T) {
	const asked = `{"role":"user","content":"go"}`
	for _, text := range []string{
		asked + `{"role":"assistant","text":"Done."}`,
		asked + `{"role":"assistant","message":"Done."}`,
		asked + `{"role":"assistant","content":"Done.","parts":[]}`,
		asked + `{"role":"assistant","content":"Done.","text":"Done."}`,
		`{"messages":[` + asked + `],"completion":"Done."}`,
	} {
		run, err := parseOne([]byte(text))
		NewWithT(t).Expect(err).To(Succeed())
		NewWithT(t).Expect(run.Messages).To(HaveExactElements(HaveField("Text", "go"), HaveField("Text", "Done.")), text)
	}
}

func TestArgumentsAreNeverDroppedInSilence(t *testing.T) {
	g := NewWithT(t)
	run, err := parseOne([]byte(`{"role":"assistant","parts":[{"type":"tool-close","toolCallId":"a","state":"output-error","rawInput":{"id":2},"errorText":"bad"}]}`))
	g.Expect(err).To(Succeed())
	g.Expect([]byte(run.Messages[0].Calls[0].Args)).To(MatchJSON(`{"id":2}`))
	g.Expect(parseOne([]byte(`{"role":"assistant","tool_calls":[{"name":"close","payload":{"id":2}}]}`))).Error().To(MatchError(ContainSubstring("its arguments")))
	g.Expect(parseOne([]byte(`{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"list"},"extra_content":{"google":{}}}]}`))).Error().To(Succeed())
}

func TestACallThatAMessageHoldsInSeveralPlacesCountsOnce(t *testing.T) {
	const (
		gemini   = `{"type":"functionCall","functionCall":{"name":"close","args":{"id":1}}}`
		streamed = `{"type":"tool_use","id":"a","name":"close","input":{},"partial_json":"{\"id\": 1}"}`
		a        = `{"type":"tool_call","id":"a","name":"close","args":{"id":1}}`
		b        = `{"type":"tool_call","id":"b","name":"close","args":{"id":1}}`
		other    = `{"type":"tool_call","id":"a","name":"close","args":{"id":2}}`
		listed   = `"tool_calls":[` + a + `]`
	)
	for fields, want := range map[string]string{
		`"content":[` + gemini + `],` + listed:                                          `{"id":1} ok`,
		`"content":[` + gemini + `,` + a + `],` + listed:                                `{"id":1} ok`,
		`"content":[` + gemini + `],"content_blocks":[` + gemini + `],` + listed:        `{"id":1} ok`,
		`"content":[` + streamed + `],` + listed:                                        `{"id":1} ok`,
		`"content":[` + gemini + `],"lc_kwargs":{"content":[` + gemini + `]},` + listed: `{"id":1} ok`,
		`"function_call":{"name":"close","arguments":"{\"id\":1}"},` + listed:           `{"id":1} ok`,
		`"content":[` + gemini + `,` + gemini + `],"tool_calls":[` + b + `,` + a + `]`:  `{"id":1} {"id":1} ok`,
		`"content":[` + gemini + `],"tool_calls":[` + a + `,` + b + `]`:                 `{"id":1} ok {"id":1}`,
		`"content":[` + gemini + `,` + gemini + `],` + listed:                           `{"id":1} ok {"id":1}`,
		`"content":[` + b + `],` + listed:                                               `{"id":1} {"id":1} ok`,
		`"content":[` + gemini + `],"tool_calls":[` + other + `]`:                       `{"id":1} {"id":2} ok`,
	} {
		g := NewWithT(t)
		run, err := parseOne([]byte(`[{"type":"ai",` + fields + `},{"type":"tool","tool_call_id":"a","content":"ok"}]`))
		g.Expect(err).NotTo(HaveOccurred(), fields)
		var got []string
		for _, call := range run.Messages[0].Calls {
			got = append(got, string(model.Canonical(call.Args)))
			if call.Result != nil {
				got = append(got, call.Result.Text)
			}
		}
		g.Expect(strings.Join(got, " ")).To(Equal(want), fields)
	}
	_, err := parseOne([]byte(`[{"type":"ai","content":"Done.","lc_kwargs":{"content":[` + gemini + `]}}]`))
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring(`a call of "close"`)))
}

func TestTextThatCameInPiecesIsOneText(t *testing.T) {
	const text, chunk, call = `{"type":"text","text":%q}`, `{"role":"model","parts":[{"text":%q}]}`, `{"type":"tool_use","name":"get"}`
	for layout, want := range map[string][]string{
		`{"role":"assistant","content":[` + text + "," + text + "]}":              {"closed"},
		`{"role":"assistant","content":[` + text + "," + call + "," + text + "]}": {"cl\nosed"},
		`{"role":"user","content":[` + text + "," + text + "]}":                   {"cl\nosed"},
		`{"role":"assistant","content":%q}{"role":"assistant","content":%q}`:      {"cl", "osed"},
		chunk + chunk: {"closed"},
		chunk + `{"role":"user","parts":[{"text":"?"}]}` + chunk: {"cl", "?", "osed"},
	} {
		g := NewWithT(t)
		run, err := parseOne(fmt.Appendf(nil, layout, "cl", "osed"))
		g.Expect(err).To(Succeed())
		var said []string
		for _, message := range run.Messages {
			said = append(said, message.Text)
		}
		g.Expect(said).To(Equal(want), layout)
	}
}
