package model_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/fixtures/scripted"
)

func eachAPI(t *testing.T, test func(g *WithT, api string, connect func(url string) model.Model)) {
	for api, path := range map[string]string{"anthropic": "", "openai": "/v1", "openai-responses": "/v1"} {
		t.Run(api, func(t *testing.T) {
			t.Setenv("ANTHROPIC_API_KEY", "test-key-anthropic")
			t.Setenv("OPENAI_API_KEY", "test-key-openai")
			test(NewWithT(t), api, func(url string) model.Model {
				return model.Live(model.Config{API: api, Name: "m", BaseURL: url + path, Params: map[string]any{"temperature": 0}})
			})
		})
	}
}

func start(g *WithT, script string) *scripted.Server {
	server, err := scripted.Start(script)
	g.Expect(err).NotTo(HaveOccurred())
	return server
}

func hello() model.Request {
	return model.Request{Prompt: "Be brief.", Messages: []model.Message{{Role: model.User, Text: "hello"}}}
}

// answered is the request that follows a reply, with each call answered.
func answered(request model.Request, reply model.Reply) model.Request {
	for i := range reply.Calls {
		reply.Calls[i].Result = &model.Result{Text: "result"}
	}
	request.Messages = append(request.Messages, reply.Message)
	return request
}

func TestParallelCallsKeepTheirDigitsAndAreAllAnswered(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		server := start(g, "call a {\"id\":9007199254740993}\nand b\nsay done")
		defer server.Close()
		llm := connect(server.URL)
		reply, err := llm.Next(context.Background(), hello())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(reply.Calls).To(HaveLen(2))
		g.Expect(string(reply.Calls[0].Args)).To(Equal(`{"id":9007199254740993}`))
		g.Expect(string(reply.Calls[1].Args)).To(Equal(`{}`))
		g.Expect(reply.Usage).To(Equal(&model.Usage{Input: scripted.InputTokens, Output: scripted.OutputTokens}))

		reply, err = llm.Next(context.Background(), answered(hello(), reply))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(reply.Text).To(Equal("done"))
		g.Expect(server.Requests()[1]).To(And(ContainSubstring("9007199254740993"), ContainSubstring(`"temperature":0`), ContainSubstring("Be brief.")))
	})
}

func TestArgumentsThatAreNotJSONAreKeptButNotSentBack(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		server := start(g, "call a {\"id\": 1\nsay sorry")
		defer server.Close()
		reply, err := connect(server.URL).Next(context.Background(), hello())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(reply.Calls[0].WellFormed()).To(BeFalse())
		g.Expect(string(reply.Calls[0].Args)).To(Equal(`"{\"id\": 1"`))
		g.Expect(connect(server.URL).Next(context.Background(), answered(hello(), reply))).To(HaveField("Text", "sorry"))
	})
}

func TestToolNamesAreFittedToTheAPIsAndBack(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		server := start(g, "say hi")
		defer server.Close()
		names := []string{"crm.close", "crm/close", "crm_close", strings.Repeat("x", 64), strings.Repeat("x", 65), strings.Repeat("x", 66), "schließen"}
		request := hello()
		for _, name := range names {
			request.Tools = append(request.Tools, model.Tool{Name: name})
		}
		g.Expect(connect(server.URL).Next(context.Background(), request)).Error().NotTo(HaveOccurred())
		var sent struct {
			Tools []struct {
				Name     string
				Function struct{ Name string }
			}
		}
		g.Expect(json.Unmarshal([]byte(server.Requests()[0]), &sent)).To(Succeed())
		g.Expect(sent.Tools).To(HaveLen(len(names)))
		for i, tool := range sent.Tools {
			g.Expect(server.Follow("call " + tool.Name + tool.Function.Name)).To(Succeed())
			g.Expect(connect(server.URL).Next(context.Background(), request)).To(HaveField("Calls", ConsistOf(HaveField("Name", names[i]))))
		}
	})
}

func TestACutReplyIsMarked(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		server := start(g, "cut I was about to")
		defer server.Close()
		g.Expect(connect(server.URL).Next(context.Background(), hello())).To(HaveField("Cut", BeElementOf("max_tokens", "length", "max_output_tokens")))
	})
}

func TestOverloadIsRetriedAndThenUnreachable(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		server := start(g, "status 429\nor\nstatus 529\nor\nsay here")
		defer server.Close()
		g.Expect(connect(server.URL).Next(context.Background(), hello())).To(HaveField("Text", "here"))

		g.Expect(server.Follow("status 529")).To(Succeed())
		g.Expect(connect(server.URL).Next(context.Background(), hello())).Error().To(And(MatchError(model.ErrUnreachable), MatchError(ContainSubstring("the script says so"))))
		g.Expect(server.Requests()).To(HaveLen(3 + 4))
	})
}

func TestTimeThatRunsOutIsTheProvidersFaultOnlyAfterTrouble(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		for script, want := range map[string]error{"hang": context.Canceled, "status 429\nor\nhang": model.ErrUnreachable} {
			server := start(g, script)
			ctx, cancel := context.WithCancel(context.Background())
			go func() {
				defer cancel()
				g.Eventually(server.Requests, "1m").Should(HaveLen(1 + strings.Count(script, "or")))
			}()
			g.Expect(connect(server.URL).Next(ctx, hello())).Error().To(MatchError(want))
			server.Close()
		}
	})
}

// canned answers every request with one body, and keeps the last request.
func canned(body string) (*httptest.Server, *atomic.Value) {
	var last atomic.Value
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		last.Store(r.Header.Get("X-Api-Key") + r.Header.Get("Authorization") + " " + string(sent))
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	})), &last
}

func TestCachedTokensAreCountedAndReasoningGoesBack(t *testing.T) {
	bodies := map[string]string{
		"anthropic": `{"content":[{"type":"thinking","thinking":"hm","signature":"SIGNED"},{"type":"tool_use","id":"t","name":"a","input":{}}],"stop_reason":"tool_use",
			"usage":{"input_tokens":10,"cache_creation_input_tokens":5,"cache_read_input_tokens":70,"output_tokens":3}}`,
		"openai-responses": `{"status":"completed","output":[{"type":"reasoning","id":"r","summary":[],"encrypted_content":"SIGNED"},{"type":"function_call","call_id":"t","name":"a","arguments":"{}"}],
			"usage":{"input_tokens":85,"output_tokens":3,"input_tokens_details":{"cached_tokens":70,"cache_write_tokens":5}}}`,
		"openai": `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":null,"reasoning_content":"SIGNED",
			"tool_calls":[{"id":"t","type":"function","function":{"name":"a","arguments":"{}"}}]}}],
			"usage":{"prompt_tokens":85,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":70,"cache_write_tokens":5}}}`,
	}
	eachAPI(t, func(g *WithT, api string, connect func(string) model.Model) {
		server, last := canned(bodies[api])
		defer server.Close()
		reply, err := connect(server.URL).Next(context.Background(), hello())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(reply.Text).To(BeEmpty())
		g.Expect(reply.Usage).To(Equal(&model.Usage{Input: 10, Written: 5, Cached: 70, Output: 3}))
		g.Expect(connect(server.URL).Next(context.Background(), answered(hello(), reply))).Error().NotTo(HaveOccurred())
		g.Expect(last.Load()).To(And(ContainSubstring("SIGNED"), ContainSubstring("test-key-"+strings.TrimSuffix(api, "-responses"))))
	})
}

func TestAnAnswerOfAnotherShapeIsUnreachable(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		for _, body := range []string{`<html>`, `{}`, `{"error":{"message":"no"}}`} {
			server, _ := canned(body)
			g.Expect(connect(server.URL).Next(context.Background(), hello())).Error().To(MatchError(model.ErrUnreachable), body)
			server.Close()
		}
	})
}

func TestALocalServerNeedsNoKeyIDOrUsage(t *testing.T) {
	g := NewWithT(t)
	for _, name := range model.KeyVariables() {
		t.Setenv(name, "")
	}
	server, last := canned(`{"content":[{"type":"tool_use","name":"a","input":{"n":1}}],
		"choices":[{"message":{"tool_calls":[{"function":{"name":"a","arguments":{"n":1}}}]}}],"usage":{"prompt_tokens":0}}`)
	defer server.Close()
	for _, api := range []string{"anthropic", "openai"} {
		llm := model.Live(model.Config{API: api, Name: "m", BaseURL: server.URL})
		reply, err := llm.Next(context.Background(), hello())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(reply.Usage).To(BeNil())
		g.Expect(string(reply.Calls[0].Args)).To(Equal(`{"n":1}`))
		g.Expect(llm.Next(context.Background(), answered(hello(), reply))).Error().NotTo(HaveOccurred())
		g.Expect(strings.Count(last.Load().(string), `"call_1_0"`)).To(Equal(2))
	}
}

// replyTo is what the built-in loop makes of one body from an OpenAI-compatible server.
func replyTo(t *testing.T, body string) (model.Reply, error) {
	server, _ := canned(body)
	defer server.Close()
	return model.Live(model.Config{API: "openai", Name: "m", BaseURL: server.URL}).Next(t.Context(), hello())
}

func TestOnlyAKnownFinishReasonIsAnEnd(t *testing.T) {
	for reason, unfinished := range map[string]bool{
		"stop": false, "STOP": false, "length": false,
		"function_call_filter: MALFORMED_FUNCTION_CALL": true, "error": true, "abort": true, "tool_calls": true,
	} {
		reply, err := replyTo(t, `{"choices":[{"message":{"content":"Done."},"finish_reason":"`+reason+`"}]}`)
		NewWithT(t).Expect(reply.Unfinished != "", err).To(Equal(unfinished), reason)
	}
}

func TestThinkingThatOnlyTheTotalHoldsIsCounted(t *testing.T) {
	NewWithT(t).Expect(replyTo(t, `{"choices":[{"message":{}}],"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":9120}}`)).
		To(HaveField("Usage", &model.Usage{Input: 100, Output: 9020}))
}

func TestAnErrorOfAnyShapeKeepsItsText(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		for _, body := range []string{`[{"error":{"message":"no quota"}}]`, `{"error":"no quota"}`, `{"message":"no quota"}`, `no quota`} {
			for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
				g.Expect(connect(server.URL).Next(context.Background(), hello())).Error().To(MatchError(ContainSubstring("no quota")))
				server.Close()
			}
		}
	})
}

func TestReasoningGoesBackWithNoCallOrABrokenOne(t *testing.T) {
	for _, rest := range []string{`"content":"hi"`, `"tool_calls":[{"id":"t","function":{"name":"a","arguments":"{"}}]`} {
		g := NewWithT(t)
		server, last := canned(`{"choices":[{"message":{"role":"assistant","reasoning_content":"THOUGHT",` + rest + `}}]}`)
		llm := model.Live(model.Config{API: "openai", Name: "m", BaseURL: server.URL})
		reply, _ := llm.Next(t.Context(), hello())
		g.Expect(llm.Next(t.Context(), answered(hello(), reply))).Error().To(Succeed())
		g.Expect(last.Load()).To(And(ContainSubstring("THOUGHT"), Not(ContainSubstring(`"arguments":"{"`))))
		server.Close()
	}
}

func TestAlternativesAtTheTopOfASchemaAreMerged(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		server, request := start(g, "say hi"), hello()
		defer server.Close()
		request.Instructions = "Never delete."
		request.Tools = []model.Tool{{Name: "a", Schema: []byte(`{"$defs":{"byName":{"properties":{"name":{"type":"string"},"id":{"type":"null"}},"allOf":[{"$ref":"#/$defs/byName"}]}},
			"anyOf":[{"properties":{"id":{"type":"integer"}}},{"$ref":"#/$defs/byName"}]}`)}}
		g.Expect(connect(server.URL).Next(context.Background(), request)).To(HaveField("Text", "hi"))
		g.Expect(server.Requests()[0]).To(And(
			ContainSubstring(`"properties":{"id":{"anyOf":[{"type":"integer"},{"type":"null"}]},"name":{"type":"string"}}`),
			ContainSubstring("Never delete.")))
	})
}

func TestAWaitIsAnnouncedAndAnEndlessOneRefused(t *testing.T) {
	g, retryAfter := NewWithT(t), []string{"7", "3600000"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After-Ms", retryAfter[0])
		retryAfter = retryAfter[1:]
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	var waits []time.Duration
	request := hello()
	request.Waiting = func(wait time.Duration) { waits = append(waits, wait) }
	g.Expect(model.Live(model.Config{API: "openai", BaseURL: server.URL}).Next(t.Context(), request)).Error().To(MatchError(ContainSubstring("429")))
	g.Expect(waits).To(Equal([]time.Duration{7 * time.Millisecond}))
}
