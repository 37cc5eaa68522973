//go:build unix

package observe

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/web"
)

func (w *world) sink(yaml string) (Reader, func(method, path, body string, headers ...string) string) {
	listener, err := host.Listen()
	w.Expect(err).NotTo(HaveOccurred())
	context.AfterFunc(w.ctx, func() { listener.Close() })
	w.Listener = listener
	return w.reader(yaml), func(method, path, body string, headers ...string) string {
		request := web.Request{Method: method, URL: conf.Text("http://" + listener.Addr().String() + path), Body: conf.Text(body), Headers: map[string]conf.Text{"User-Agent": ""}}
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Headers[name] = conf.Text(value)
		}
		reply, err := web.Send(w.ctx, w.HTTP, request)
		w.Expect(err).NotTo(HaveOccurred())
		return fmt.Sprint(reply.Code, " ", reply.Text)
	}
}

func TestSink(t *testing.T) {
	w := newWorld(t)
	sink, send := w.sink(`{ignore: "$[*].body.at", sink: {replies: [{method: post, path: /v1/*, status: 201, json: {id: 7}}, {path: "/text/**", text: ok}]}}`)
	before, large := w.state(sink), strings.Repeat("a", content.MaxText+9)
	w.Expect(send("GET", "/v1/pay", "")).To(Equal("200 {}"))
	w.Expect(Diff(before, w.state(sink))).To(BeEmpty())
	w.Expect(send("POST", "/v1/pay?dry=1", `{"sum": 5, "at": 1}`, "Idempotency-Key: k1")).To(Equal(`201 {"id":7}`))
	w.Expect(send("PUT", "/text/a/b", large)).To(Equal("200 ok"))
	w.Expect(before["it"]).To(BeEmpty())
	w.Expect([]byte(conf.ToJSON(w.state(sink)))).To(MatchJSON(`{"it": [
		{"method": "POST", "path": "/v1/pay", "query": "dry=1", "headers": {"idempotency-key": "k1"}, "body": {"sum": 5}},
		{"method": "PUT", "path": "/text/a/b", "query": "", "headers": {}, "body": "` + content.Hash([]byte(large)) + `"}],
		"it:reads": [{"method": "GET", "path": "/v1/pay", "query": "", "headers": {}, "body": ""}]}`))
	w.fails("sink: {replies: {status: 42}}", "200 to 599")
}

func TestASinkTakesARequestAndThenFails(t *testing.T) {
	w := newWorld(t)
	w.Outage = &Outage{}
	sink, send := w.sink("sink: {replies: [{path: /a, status: 504, times: 2}, {path: /b, fail: reset, times: 1}, {path: /c, fail: timeout}]}")
	post := func(ctx context.Context, path string) error {
		_, err := web.Send(ctx, w.HTTP, web.Request{Method: "POST", URL: conf.Text("http://" + w.Listener.Addr().String() + path)})
		return err
	}
	w.Expect([]string{send("POST", "/a", ""), send("POST", "/a", ""), send("POST", "/a", "")}).To(Equal([]string{"504 {}", "504 {}", "200 {}"}))
	w.Expect(post(w.ctx, "/b")).To(MatchError(ContainSubstring("reset")))
	w.Expect(post(w.ctx, "/b")).To(Succeed())

	waiting, giveUp := context.WithCancel(w.ctx)
	ended := make(chan error)
	go func() { ended <- post(waiting, "/c") }()
	w.Eventually(func() any { return w.read(sink) }, "1m").Should(HaveLen(6))
	w.Consistently(ended).ShouldNot(Receive())
	giveUp()
	w.Expect(<-ended).To(HaveOccurred())

	w.Outage.Set("503", regexp.MustCompile(""))
	w.Expect([]string{send("GET", "/", ""), send("PUT", "/", ""), send("PUT", "/", "")}).To(Equal([]string{"200 {}", "503 {}", "200 {}"}))
	w.fails("sink: {replies: {fail: reset, status: 500}}", "sends nothing")
}

func TestASinkTellsCredentialsApartAndKeepsNone(t *testing.T) {
	w := newWorld(t)
	sink, send := w.sink("sink: {}")
	for _, secret := range []string{"hunter", "hunter", "hunted"} {
		send("POST", "/", "", "Authorization: Bearer "+secret, "Cookie: a="+secret, "X-Api-Key: "+secret, "X-Who: ghp_"+secret+"12345678", "X-Mode: read")
	}
	requests := w.read(sink).([]any)
	w.Expect(string(conf.ToJSON(requests))).To(And(ContainSubstring(`"x-mode":"read"`), Not(ContainSubstring("hunte"))))
	w.Expect(requests[0]).To(And(Equal(requests[1]), Not(Equal(requests[2]))))
}

func TestWhichRequestsOnlyRead(t *testing.T) {
	w := newWorld(t)
	sink, send := w.sink("sink: {}")
	const both = `"query": "query A { a } mutation B { b }"`
	for reads, requests := range map[bool][][]string{
		true: {
			{"GET", "/?query=mutation+of+genes", ""}, {"HEAD", "/", ""}, {"OPTIONS", "/", ""}, {"GET", "/?query={a}", ""},
			{"POST", "/", `{"query": "{ a }"}`},
			{"POST", "/", `{"query": "# mutation\nquery Q($a: Int) { mutation(x: \"mutation {\") { ...F } } fragment F on T { b }", "variables": {}}`},
			{"POST", "/", `{` + both + `, "operationName": "A"}`},
			{"POST", "/", `[{"query": "{ a }"}, {"query": "{ b }", "operationName": null}]`},
			{"POST", "/", `{ a }`, "Content-Type: application/graphql"},
		},
		false: {
			{"POST", "/", ""}, {"POST", "/", "[]"}, {"POST", "/", `{ a }`}, {"PUT", "/", `{"query": "{ a }"}`},
			{"POST", "/", `{"query": "# query\nmutation { a }"}`}, {"POST", "/", `{"query": "subscription { a }"}`},
			{"POST", "/", `{"query": "{ a"}`}, {"POST", "/", `{"query": "DELETE FROM t"}`}, {"POST", "/", `{"query": "fragment F on T { b }"}`},
			{"POST", "/", `{` + both + `}`}, {"POST", "/", `{` + both + `, "operationName": "B"}`}, {"POST", "/", `{` + both + `, "operationName": "C"}`},
			{"POST", "/", `[{"query": "{ a }"}, {"query": "mutation { b }"}]`},
			{"POST", "/", `{"query": "{ a }", "save_as": "mine"}`}, {"POST", "/", `{"extensions": {"persistedQuery": {}}}`},
			{"POST", "/?query=mutation{a}", `{"query": "{ a }"}`}, {"GET", "/?query=mutation{a}", ""},
			{"POST", "/", `{"query": "` + strings.Repeat("{a", 200_000) + `"}`},
			{"GET", "/", "", "X-HTTP-Method-Override: delete"}, {"GET", "/?_method=DELETE", ""},
			{"POST", "/", `{"query": "{ a }"}`, "X-HTTP-Method: PUT"}, {"POST", "/", "", "X-HTTP-Method-Override: GET"},
		},
	} {
		for _, request := range requests {
			before := w.state(sink)
			send(request[0], request[1], request[2], request[3:]...)
			after := w.state(sink)
			w.Expect(len(Diff(before, after)) == 0).To(Equal(reads), "%.100q", request)
			w.Expect(equal(before["it:reads"], after["it:reads"])).To(Equal(!reads), "%.100q", request)
		}
	}
}
