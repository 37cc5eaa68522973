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

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/fixtures/scripted"
)

func eachAPI(t *testing.T, test func(g *WithT, api string, connect func(url string) model.Model)) {
	for api, path := range map[string]string{"anthropic": "", "openai": "/v1"} {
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
		g.Expect(connect(server.URL).Next(context.Background(), hello())).To(HaveField("Cut", BeElementOf("max_tokens", "length")))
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
		"openai": `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":null,"reasoning_content":"SIGNED",
			"tool_calls":[{"id":"t","type":"function","function":{"name":"a","arguments":"{}"}}]}}],
			"usage":{"prompt_tokens":85,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":70}}}`,
	}
	eachAPI(t, func(g *WithT, api string, connect func(string) model.Model) {
		server, last := canned(bodies[api])
		defer server.Close()
		reply, err := connect(server.URL).Next(context.Background(), hello())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(reply.Text).To(BeEmpty())
		g.Expect(reply.Usage).To(Equal(&model.Usage{Input: 15, Cached: 70, Output: 3}))
		g.Expect(connect(server.URL).Next(context.Background(), answered(hello(), reply))).Error().NotTo(HaveOccurred())
		g.Expect(last.Load()).To(And(ContainSubstring("SIGNED"), ContainSubstring("test-key-"+api)))
	})
}

func TestAnAnswerOfAnotherShapeIsUnreachable(t *testing.T) {
	eachAPI(t, func(g *WithT, _ string, connect func(string) model.Model) {
		for _, body := range []string{`<html>`, `{}`, `{"error":{"message":"no"}}`, `{"choices":[{"message":{},"finish_reason":"error"}]}`} {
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
