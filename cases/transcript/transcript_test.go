package transcript

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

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
			transcript, err := Parse([]byte(text))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(transcript.Prompt).To(Equal("Be brief."))
			g.Expect(json.Marshal(transcript.Messages)).To(MatchJSON(want))
		}
	}
}

func TestAnIDUsedTwiceGoesToTheNearestCall(t *testing.T) {
	g := NewWithT(t)
	const call = `{"role":"assistant","tool_calls":[{"id":"x","function":{"name":"%s"}}]}`
	transcript, err := Parse(fmt.Appendf(nil, call+call+`{"role":"tool","tool_call_id":"x","content":"r"}`, "lost", "answered"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(transcript.Messages[0].Calls[0].Result).To(BeNil())
	g.Expect(transcript.Messages[1].Calls[0].Result).To(Equal(&model.Result{Text: "r"}))
}

func TestAnAuditRecordsApprovalsGoToTheirOwnCalls(t *testing.T) {
	g := NewWithT(t)
	transcript, err := Parse([]byte(auditRun))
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
		" \n":          "the file is empty",
		"[]":           "it holds no message",
		`{"tools":[]}`: "this is not a transcript",
		`{"messages":[{"role":"user","content":"hi"}],"response":{"content":[{"type":"tool_use","name":"close"}]}}`: `outside "messages"`,
		`17`:                             "this is not a transcript",
		`[17]`:                           "message 1: expected an object, found a JSON number",
		"[\n{\"role\":\"user\",}]":       "line 2, column 16: not valid JSON",
		"{\"role\":\"user\"}\n{\"role":   "line 2",
		`{"messages":[]}{"messages":[]}`: "it holds 2 runs",
		`[{"type":"function_call","name":"close"}]`:                              `message 1: its role is ""`,
		`[{"role":"model","parts":[]}]`:                                          `its role is "model"`,
		`[{"role":"assistant","parts":[{"type":"tool-close"}]}]`:                 `"parts" belongs to neither`,
		`[{"role":"assistant","content":[{"type":"tool-call","toolName":"x"}]}]`: "unknown kind, tool-call",
		`[{"role":"assistant","content":[{"toolUse":{"name":"x"}}]}]`:            "unknown kind",
		`[{"role":"assistant","tool_calls":[{"name":"close","args":{}}]}]`:       "a tool call with no name",
		`[{"role":"assistant","content":"hi","toolCalls":[{"name":"close"}]}]`:   "toolCalls",
		`[{"role":"assistant","tool_calls":"close"}]`:                            `"tool_calls" cannot be a JSON string`,
		`[{"role":"user","content":"hi"},{"role":"tool","tool_call_id":"gone"}]`: `message 2: it answers the tool call "gone"`,
		`{"version":2,"run_id":"r","tool_calls":{}}`:                             "has version 2",
		`{"version":1,"run_id":"r","tool_calls":null}`:                           "does not hold its tool calls",
		`{"version":1,"run_id":"r","tool_calls":[{"tool":"close"}]}`:             "tool call 1 has no name",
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
	f.Fuzz(func(t *testing.T, data []byte) {
		transcript, err := Parse(data)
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
