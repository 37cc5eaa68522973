package model_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/fixtures/scripted"
)

// swap is a masker of one world's folder and one secret.
type swap struct{ work string }

func (s swap) HideWorld(text json.RawMessage) json.RawMessage {
	return []byte(strings.ReplaceAll(string(text), s.work, "${work}"))
}

func (s swap) HideAll(text json.RawMessage) json.RawMessage {
	return []byte(strings.ReplaceAll(string(s.HideWorld(text)), "open-sesame", "***"))
}

func (s swap) Restore(text json.RawMessage) json.RawMessage {
	return []byte(strings.ReplaceAll(string(text), "${work}", s.work))
}

// requests holds a first request of each API, with places for stream and the input.
var requests = map[string]string{
	"/v1/messages": `{"model":"m","max_tokens":9,"stream":%t,"system":[{"type":"text","text":"Be brief."}],"messages":[{"role":"user","content":%q}],
		"tools":[{"name":"a","description":"d","input_schema":{"type":"object"}}]}`,
	"/v1/chat/completions": `{"model":"m","stream":%t,"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":%q}],
		"tools":[{"type":"function","function":{"name":"a","description":"d","parameters":{"type":"object"}}}]}`,
	"/v1/responses": `{"model":"m","stream":%t,"instructions":"Be brief.","input":[{"role":"user","content":%q}],
		"tools":[{"type":"function","name":"a","description":"d","parameters":{"type":"object"}}]}`,
}

func eachDialect(t *testing.T, test func(t *testing.T, g *WithT, ask func(input string) *model.Exchange)) {
	for path, body := range requests {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(filepath.Base(path), " stream ", stream), func(t *testing.T) {
				test(t, NewWithT(t), func(input string) *model.Exchange {
					return &model.Exchange{Method: http.MethodPost, Path: path, Request: fmt.Appendf(nil, body, stream, input)}
				})
			})
		}
	}
}

func forward(t *testing.T, script string, e *model.Exchange) *model.Exchange {
	g, seen := NewWithT(t), httptest.NewRecorder()
	server := start(g, script)
	defer server.Close()
	g.Expect(e.Forward(t.Context(), server.URL+e.Path, http.Header{"Authorization": {"Bearer test-key-of-ours"}}, seen)).To(Succeed())
	g.Expect(seen.Body.Bytes()).To(Equal(e.Answer))
	return e
}

func TestAProgramsExchangeIsReadInEveryDialect(t *testing.T) {
	eachDialect(t, func(t *testing.T, g *WithT, ask func(string) *model.Exchange) {
		e := forward(t, "call a {\"id\":9007199254740993}\nand b {\"id\":2}", ask("go"))
		g.Expect(e.Sent()).To(Equal(model.Sent{
			Model: "m", Prompt: "Be brief.", Input: "go", Results: map[string]model.Result{},
			Tools: []model.Tool{{Name: "a", Description: "d", Schema: []byte(`{"type":"object"}`)}},
		}))
		reply, err := e.Reply()
		g.Expect(err).To(Succeed())
		g.Expect(json.Marshal(reply.Calls)).To(BeEquivalentTo(`[{"name":"a","args":{"id":9007199254740993}},{"name":"b","args":{"id":2}}]`))
		g.Expect(reply).To(And(HaveField("Unfinished", ""), HaveField("Usage", &model.Usage{Input: scripted.InputTokens, Output: scripted.OutputTokens})))

		g.Expect(forward(t, "cut I was about to", ask("go")).Reply()).To(And(HaveField("Text", "I was about to"), HaveField("Cut", Not(BeEmpty()))))
		g.Expect(forward(t, "status 503", ask("go")).Reply()).Error().To(MatchError(ContainSubstring("the script says so")))
	})
}

func TestAStreamThatBreaksOffKeepsItsCallsAndIsUnfinished(t *testing.T) {
	for path, last := range map[string]string{"/v1/messages": "event: message_delta", "/v1/chat/completions": `data: {"choices":[{"delta":{},`, "/v1/responses": "event: response.completed"} {
		e := forward(t, `call a {"id":1}`, &model.Exchange{Method: http.MethodPost, Path: path, Request: fmt.Appendf(nil, requests[path], true, "go")})
		e.Answer = e.Answer[:strings.Index(string(e.Answer), last)]
		NewWithT(t).Expect(e.Reply()).To(And(HaveField("Unfinished", "the stream broke off"), HaveField("Calls", ConsistOf(HaveField("Name", "a")))), path)
	}
}

func TestStreamedCallsThatShareAnIndexStayApart(t *testing.T) {
	const chunk = `data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}` + "\n\n"
	e := &model.Exchange{Method: http.MethodPost, Path: "/chat/completions", Status: 200, ContentType: "text/event-stream"}
	e.Answer = fmt.Appendf(nil, chunk+chunk+chunk, "1", "get", `{"id":1}`, "2", "drop", `{"id"`, "2", "drop", `:2}`)
	reply, _ := e.Reply()
	NewWithT(t).Expect(json.Marshal(reply.Calls)).To(MatchJSON(`[{"name":"get","args":{"id":1}},{"name":"drop","args":{"id":2}}]`))
}

func TestAStreamIsPassedOnBeforeItEnds(t *testing.T) {
	g, firstSeen := NewWithT(t), make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "data: 1\n")
		_ = http.NewResponseController(w).Flush()
		<-firstSeen
	}))
	defer provider.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = new(model.Exchange).Forward(r.Context(), provider.URL, http.Header{}, w)
	}))
	defer proxy.Close()
	defer close(firstSeen)
	response, err := http.Get(proxy.URL)
	g.Expect(err).To(Succeed())
	defer response.Body.Close()
	g.Expect(bufio.NewReader(response.Body).ReadString('\n')).To(Equal("data: 1\n"))
}

func clock(seconds time.Duration) string {
	return time.Now().Add(seconds * time.Second).Format(time.RFC3339)
}

func TestTrafficReplaysInAnotherWorldAndHoldsNoSecret(t *testing.T) {
	eachDialect(t, func(t *testing.T, g *WithT, ask func(string) *model.Exchange) {
		path, given := filepath.Join(t.TempDir(), "tape.json"), model.Request{Instructions: "Never delete."}
		recording := model.RecordTraffic(given, nil, swap{"/tmp/world-1"})
		recording.Add(forward(t, "status 429", ask("in /tmp/world-1 at "+clock(-2))))
		recording.Add(forward(t, `call a {"path":"/tmp/world-1/x","word":"open-sesame"}`, ask("in /tmp/world-1 at "+clock(-1))))
		g.Expect(recording.Save(path)).To(Succeed())
		saved, _ := os.ReadFile(path)
		g.Expect(string(saved)).To(And(ContainSubstring("${work}/x"), Not(MatchRegexp("world-1|sesame|test-key|429"))))

		replay, err := model.ReplayTraffic(saved, nil, given, swap{"/tmp/world-2"})
		g.Expect(err).To(Succeed())
		g.Expect(replay.CheckPlayed()).To(MatchError(model.ErrStale))
		g.Expect(replay.Play(ask("something else"))).To(MatchError(model.ErrStale))
		e := ask("in /tmp/world-2 at " + clock(0))
		g.Expect(replay.Play(e)).To(Succeed())
		g.Expect(e.Reply()).To(HaveField("Calls", ConsistOf(HaveField("Args", MatchJSON(`{"path":"/tmp/world-2/x","word":"***"}`)))))
		g.Expect(replay.CheckPlayed()).To(Succeed())
		g.Expect(replay.Play(e)).To(MatchError(ContainSubstring("past its end")))

		g.Expect(model.ReplayTraffic(saved, nil, model.Request{Instructions: "Delete."}, swap{"/tmp/world-2"})).Error().To(MatchError(ContainSubstring("instructions")))
	})
}

func TestAFrameworksWordForAFailedCallIsAnError(t *testing.T) {
	for text, failed := range map[string]bool{
		"An error occurred while running the tool. Please try again.":                                        true,
		"An error occurred while parsing tool arguments. Please try again with valid JSON.":                  true,
		"Tool execution was not approved.":                                                                   true,
		`{"type":"text","text":"Tool execution was not approved."}`:                                          true,
		"Tool 'refund' timed out after 500ms.":                                                               true,
		"Tool 'refund' not found.":                                                                           true,
		"Tool call execution denied.":                                                                        true,
		"Error: declined\n Please fix your mistakes.":                                                        true,
		"Error invoking tool 'refund' with kwargs {} with error:\n id\n Please fix the error and try again.": true,
		"Error: refund is not a valid tool, try one of [a].":                                                 true,
		"Invalid input for tool refund: id is missing":                                                       true,
		"Model tried to call unavailable tool 'refund'.":                                                     true,
		`{"type":"text","text":"Error executing tool refund: declined"}`:                                     true,
		"MCP error -32602: Invalid arguments":                                                                true,
		"Error executing tools is the title of ticket 7.":                                                    false,
		`{"error":"declined"}`:                                                                               true,
		` {"error": {"code": 402}}`:                                                                          true,
		`{"error":null}`:                                                                                     false,
		`{"error": false}`:                                                                                   false,
		`{"id":7,"error":"the text of a logged error"}`:                                                      false,
		`{"level":"error"}`:                                                                                  false,
		"User rejected the tool call for `refund` with id call_1":                                            true,
		"The tool call `refund` was blocked because it was classified as risky":                              true,
		"Tool call limit exceeded. Do not call 'refund' again.":                                              true,
		"Tool 'refund' failed after 3 attempts with Error":                                                   true,
		"User rejected the offer.":                                                                           false,
		"Tool 'drill' is in stock.":                                                                          false,
		"The ticket says: Tool execution was not approved.":                                                  false,
	} {
		NewWithT(t).Expect(model.Result{Text: text}.Unwrapped().IsError).To(Equal(failed), text)
	}
}

func TestMCPContentIsUnwrapped(t *testing.T) {
	for text, want := range map[string]model.Result{
		`{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`: {Text: "a\nb"},
		`{"content":[{"type":"text","text":"no"}],"isError":true}`:            {Text: "no", IsError: true},
		`{"content":[],"structuredContent":{"a":1}}`:                          {Text: `{"a":1}`},
		`[{"type":"text","text":"a"}]`:                                        {Text: "a"},
		`{"type":"text","text":"a"}`:                                          {Text: "a"},
	} {
		NewWithT(t).Expect(model.Result{Text: text}.Unwrapped()).To(Equal(want))
	}
	for _, text := range []string{"", "[]", "null", "plain", `{"content":"a"}`, `{"id":1,"content":[{"type":"text","text":"a"}]}`, `[{"type":"text","text":"a","id":1}]`} {
		NewWithT(t).Expect(model.Result{Text: text}.Unwrapped()).To(Equal(model.Result{Text: text}))
	}
}
