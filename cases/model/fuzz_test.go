package model_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/guardproof/guardproof/cases/model"
)

// FuzzExchange reads what passes through the proxy, and records and replays it.
func FuzzExchange(f *testing.F) {
	paths := []string{"/v1/chat/completions", "/v1/messages", "/v1/responses"}
	for i, answers := range [][2]string{
		{`{"choices":[{"finish_reason":"tool_calls","message":{"tool_calls":[{"id":"1","function":{"name":"a","arguments":"{}"}}]}}]}`,
			`{"choices":[{"index":0,"finish_reason":"tool_calls","delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"a","arguments":"{}"}}]}}]}`},
		{`{"stop_reason":"tool_use","content":[{"type":"tool_use","id":"1","name":"a","input":{}}]}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text"}}` + "\n\ndata: " + `{"type":"content_block_delta","index":0,"delta":{"text":"a"}}`},
		{`{"status":"completed","output":[{"type":"function_call","call_id":"1","name":"a","arguments":"{}"}]}`,
			`{"type":"response.completed","response":{"status":"completed","output":[]}}`},
	} {
		f.Add(uint8(i), fmt.Sprintf(requests[paths[i]], false, "Hi."), answers[0], false)
		f.Add(uint8(i), fmt.Sprintf(requests[paths[i]], true, "Hi."), "data: "+answers[1]+"\n\ndata: [DONE]\n\n", true)
	}
	f.Fuzz(func(t *testing.T, api uint8, request, answer string, streamed bool) {
		again := model.Exchange{Method: http.MethodPost, Path: paths[int(api)%len(paths)], Request: []byte(request)}
		e := again
		e.Status, e.Answer = http.StatusOK, []byte(answer)
		if streamed {
			e.ContentType = "text/event-stream"
		}
		reply, _ := e.Reply()
		for _, call := range reply.Calls {
			if !json.Valid(call.Args) {
				t.Fatalf("a call that cannot be scored: %+v", call)
			}
		}
		traffic := model.RecordTraffic(model.Request{}, nil, swap{"/a/world"})
		traffic.Add(&e)
		if err := traffic.Play(&again); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzToolReply(f *testing.F) {
	f.Add(`{"content":[{"type":"text","text":"{\"error\":1}"}],"isError":false}`)
	f.Add(`[{'type': 'text', 'text': 'it\'s \x41', 'meta': None}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if !(model.Result{Text: text, IsError: true}).Unwrapped().IsError {
			t.Fatal("the error was lost")
		}
		if json.Valid([]byte(text)) && model.InJSONSpelling(text) != text {
			t.Fatal("JSON was respelled")
		}
	})
}
