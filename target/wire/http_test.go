package wire_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"

	"github.com/guardproof/guardproof/target/wire"
)

func TestWhatCountsAsAnAnswer(t *testing.T) {
	const (
		named   = `{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"no"}}`
		unnamed = `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no"}}`
	)
	rpc := &wire.Reply{Code: -32000, Text: "no"}
	for _, c := range []struct {
		status int
		body   string
		want   *wire.Reply // nil: not answered
	}{
		{200, named, rpc}, {400, named, rpc}, {404, named, rpc}, {429, named, rpc}, {500, named, rpc},
		{200, unnamed, rpc}, {400, unnamed, rpc},
		{401, "", &wire.Reply{Status: 401, Text: "HTTP 401 Unauthorized"}},
		{403, `{"error":"scope"}`, &wire.Reply{Status: 403, Text: `HTTP 403 Forbidden: {"error":"scope"}`}},
		{403, named, &wire.Reply{Status: 403, Code: -32000, Text: "no"}},
		{422, "bad\n", &wire.Reply{Status: 422, Text: "HTTP 422 Unprocessable Entity: bad"}},
		{200, "", nil}, {200, "<html>", nil}, {204, "", nil}, {200, `{"jsonrpc":"2.0","id":999,"result":{}}`, nil},
		{302, "", nil}, {408, "", nil}, {429, "slow down", nil}, {429, unnamed, nil}, {500, unnamed, nil}, {502, "bad gateway", nil},
		{404, "", nil}, {404, unnamed, nil}, {400, strings.Replace(unnamed, "no", "No valid session ID provided", 1), nil},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.body), func(t *testing.T) {
			g := NewWithT(t)
			client, heard := overWeb(t, webScript{"tools/call": func(w http.ResponseWriter, _ *http.Request, m incoming) {
				w.WriteHeader(c.status)
				fmt.Fprint(w, strings.Replace(c.body, `"id":ID`, `"id":`+string(m.ID), 1))
			}})
			ctx := limited(t)
			reply, err := client.Call(ctx, write)
			g.Expect(ctx.Err()).NotTo(HaveOccurred())
			g.Expect(heard.count("tools/call")).To(Equal(1))
			if c.want == nil {
				g.Expect(err).To(HaveOccurred())
				return
			}
			want := *c.want
			want.IsError, want.Raw = true, reply.Raw
			g.Expect(reply, err).To(Equal(want))
		})
	}
}

func TestAWriteIsNotResentWhenItsConnectionDrops(t *testing.T) {
	g := NewWithT(t)
	address, heard := webServer(t, webScript{"tools/call": func(http.ResponseWriter, *http.Request, incoming) { panic(http.ErrAbortHandler) }})
	client := overHTTP(t, wire.Endpoint{URL: address, Header: http.Header{"Idempotency-Key": {"k"}}}, wire.Options{})
	_, err := client.Call(limited(t), write)
	g.Expect(err).To(HaveOccurred())
	g.Expect(heard.count("tools/call")).To(Equal(1))
}

func TestACallCancelledOnceSentStillArrives(t *testing.T) {
	g := NewWithT(t)
	client, heard := overWeb(t, webScript{"tools/call": func(_ http.ResponseWriter, r *http.Request, _ incoming) { <-r.Context().Done() }})
	for range 30 {
		ctx, giveUp := context.WithCancel(limited(t))
		_, err := client.Call(ctx, wire.Call{Name: "t", Sent: func() { giveUp(); time.Sleep(time.Millisecond) }})
		g.Expect(err).To(Equal(context.Canceled))
	}
	g.Eventually(func() int { return heard.count("tools/call") }).Should(Equal(30))
}

func TestTooManyRequests(t *testing.T) {
	g := NewWithT(t)
	limitedTo := func(refusals int32, retryAfter string) (*wire.Client, *journal) {
		var calls atomic.Int32
		return overWeb(t, webScript{"tools/call": func(w http.ResponseWriter, _ *http.Request, m incoming) {
			if calls.Add(1) <= refusals {
				w.Header().Set("Retry-After", retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			fmt.Fprint(w, m.tidy())
		}})
	}
	client, _ := limitedTo(wire.MaxRetries, "0")
	g.Expect(client.Call(limited(t), read)).To(beOK)
	client, _ = limitedTo(wire.MaxRetries+1, "0")
	_, err := client.Call(limited(t), read)
	g.Expect(err).To(MatchError("HTTP 429 Too Many Requests"))

	client, _ = limitedTo(1, "1")
	began := time.Now()
	g.Expect(client.Call(limited(t), read)).To(beOK)
	g.Expect(time.Since(began)).To(BeNumerically(">=", time.Second))

	for _, later := range []string{"3600", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		client, heard := limitedTo(1, later)
		_, err = client.Call(limited(t), read)
		g.Expect(err).To(MatchError(ContainSubstring("longer than the time-out allows")))
		g.Expect(heard.count("tools/call")).To(Equal(1))
	}
}

func TestTheLimiterHoldsCallsBack(t *testing.T) {
	g := NewWithT(t)
	client, server := overPipes(t, wire.Options{Protocol: legacy, Limiter: rate.NewLimiter(rate.Every(time.Hour), 2)}, nil)
	g.Expect(client.Call(limited(t), write)).To(beOK)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := client.Call(ctx, write)
	g.Expect(err).To(Equal(context.DeadlineExceeded))
	g.Expect(server.heard.count("tools/call")).To(Equal(1))
}

func TestAnExpiredSession(t *testing.T) {
	g := NewWithT(t)
	var ended journal
	lines := webScript{
		"tools/call": func(w http.ResponseWriter, r *http.Request, m incoming) {
			if r.Header.Get("Mcp-Session-Id") != "s2" || r.Header.Get("Mcp-Protocol-Version") != legacy {
				http.NotFound(w, r)
				return
			}
			fmt.Fprint(w, m.tidy())
		},
		"DELETE": func(_ http.ResponseWriter, r *http.Request, _ incoming) { ended.add(r.Header.Get("Mcp-Session-Id")) },
	}
	client, _ := overWeb(t, lines)
	g.Expect(client.Call(limited(t), read)).To(beOK)

	client, heard := overWeb(t, lines)
	_, err := client.Call(limited(t), write)
	g.Expect(err).To(MatchError(wire.ErrSessionExpired))
	g.Expect(heard.count("tools/call")).To(Equal(1))
	g.Expect(client.Call(limited(t), write)).To(beOK)
	g.Expect(client.Close()).To(Succeed())
	g.Expect(ended.all()).To(ConsistOf("s2"))
}

func TestACutStream(t *testing.T) {
	g := NewWithT(t)
	cutAfter := func(first string, resumable bool) (*wire.Client, *journal) {
		var call atomic.Pointer[incoming]
		return overWeb(t, webScript{
			"tools/call": func(w http.ResponseWriter, _ *http.Request, m incoming) {
				call.Store(&m)
				stream(w, first)
			},
			"GET": func(w http.ResponseWriter, r *http.Request, _ incoming) {
				switch last := r.Header.Get("Last-Event-ID"); {
				case last == "1" && resumable:
					stream(w, "id: 2\ndata:\n\n")
				case last == "2":
					stream(w, ": hello\r\ndata: "+call.Load().tidy()+"\r\n\r\n")
				default:
					w.WriteHeader(http.StatusMethodNotAllowed)
				}
			},
		})
	}
	const primed = "id: 1\nretry: 1\ndata:\n\nid: 2\ndata: {\"jsonrpc\":"
	client, heard := cutAfter(primed, true)
	g.Expect(client.Call(limited(t), write)).To(beOK)
	g.Expect(heard.count("tools/call")).To(Equal(1))

	for _, first := range []string{primed, ": no id\n\n"} {
		client, heard = cutAfter(first, false)
		_, err := client.Call(limited(t), write)
		g.Expect(err).To(MatchError(ContainSubstring("stream ended before its reply")))
		g.Expect(heard.count("tools/call")).To(Equal(1))
	}
}

func TestRequestsAndRepliesOnTheServersOwnStream(t *testing.T) {
	events := make(chan string, 2)
	var call atomic.Pointer[incoming]
	address, _ := webServer(t, webScript{
		"GET": func(w http.ResponseWriter, r *http.Request, _ incoming) {
			for stream(w, ""); ; {
				select {
				case event := <-events:
					stream(w, "data: "+event+"\n\n")
				case <-r.Context().Done():
					return
				}
			}
		},
		"tools/call": func(w http.ResponseWriter, _ *http.Request, m incoming) {
			call.Store(&m)
			events <- question
			w.WriteHeader(http.StatusAccepted)
		},
		"": func(_ http.ResponseWriter, _ *http.Request, m incoming) {
			events <- call.Load().result(textResult(string(m.Result)))
		},
	})
	client := overHTTP(t, wire.Endpoint{URL: address}, wire.Options{Elicit: accept(`{"a":1}`)})
	NewWithT(t).Expect(client.Call(limited(t), write)).To(HaveField("Text", `{"action":"accept","content":{"a":1}}`))
}

func TestMessageLimitOverHTTP(t *testing.T) {
	for name, send := range map[string]func(http.ResponseWriter, string){
		"json":   func(w http.ResponseWriter, reply string) { fmt.Fprint(w, reply) },
		"stream": func(w http.ResponseWriter, reply string) { stream(w, "data: "+reply+"\n\n") },
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			client, _ := overWeb(t, webScript{"tools/call": func(w http.ResponseWriter, _ *http.Request, m incoming) {
				send(w, padded(m, wire.MaxMessageBytes+len(m.Params.Name)))
			}})
			g.Expect(client.Call(limited(t), wire.Call{})).To(beOK)
			_, err := client.Call(limited(t), wire.Call{Name: "1"})
			g.Expect(err).To(MatchError(wire.ErrTooLarge))
		})
	}
}

func TestDetectionOverHTTP(t *testing.T) {
	for name, discover := range map[string]func(http.ResponseWriter, *http.Request, incoming){
		"400": func(w http.ResponseWriter, _ *http.Request, _ incoming) { w.WriteHeader(http.StatusBadRequest) },
		"500": func(w http.ResponseWriter, _ *http.Request, _ incoming) {
			w.WriteHeader(http.StatusInternalServerError)
		},
		"202":     func(w http.ResponseWriter, _ *http.Request, _ incoming) { w.WriteHeader(http.StatusAccepted) },
		"silence": func(_ http.ResponseWriter, r *http.Request, _ incoming) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := overWeb(t, webScript{"server/discover": discover})
			NewWithT(t).Expect(client.Info().Protocol).To(Equal(legacy))
		})
	}
}

func TestConnectingSaysWhatWentWrong(t *testing.T) {
	g := NewWithT(t)
	for _, status := range []int{http.StatusUnauthorized, http.StatusNotFound} {
		address := serveWeb(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "go away", status) }))
		_, err := wire.ConnectHTTP(limited(t), wire.Endpoint{URL: address}, wire.Options{})
		refusal, _ := errors.AsType[*wire.StatusError](err)
		g.Expect(refusal).To(And(HaveField("Status", status), HaveField("Text", "go away")))
	}
	modernOnly, _ := webServer(t, webScript{
		"server/discover": func(w http.ResponseWriter, _ *http.Request, _ incoming) { w.WriteHeader(http.StatusUnauthorized) },
		"initialize": func(w http.ResponseWriter, _ *http.Request, m incoming) {
			http.Error(w, m.failure(-32020, "header"), http.StatusBadRequest)
		},
	})
	_, err := wire.ConnectHTTP(limited(t), wire.Endpoint{URL: modernOnly}, wire.Options{})
	g.Expect(err).To(MatchError("server/discover: HTTP 401 Unauthorized"))

	_, err = wire.ConnectHTTP(limited(t), wire.Endpoint{URL: "user:hunter2@host/mcp"}, wire.Options{})
	g.Expect(err).To(MatchError(And(ContainSubstring("http://"), Not(ContainSubstring("hunter2")))))
}

func TestCredentialsGoWithEveryRequest(t *testing.T) {
	g := NewWithT(t)
	var seen journal
	note := func(w http.ResponseWriter, r *http.Request, m incoming) {
		seen.add(r.Header.Get("Authorization") + " " + r.Header.Get("X-Key"))
		fmt.Fprint(w, m.tidy())
	}
	address, _ := webServer(t, webScript{"initialize": note, "GET": note, "tools/call": note, "DELETE": note})
	client := overHTTP(t, wire.Endpoint{
		URL: address, Header: http.Header{"x-key": {"k"}},
		Token: func(context.Context) (string, error) { return "t", nil },
	}, wire.Options{})
	g.Expect(client.Call(limited(t), write)).To(beOK)
	g.Eventually(seen.all).Should(HaveLen(3))
	g.Expect(client.Close()).To(Succeed())
	g.Expect(seen.all()).To(And(HaveLen(4), HaveEach("Bearer t k")))
}

func TestNothingGoesToAnotherHost(t *testing.T) {
	g := NewWithT(t)
	other, heard := webServer(t, nil)
	redirecting := serveWeb(t, http.RedirectHandler(other, http.StatusTemporaryRedirect))
	_, err := wire.ConnectHTTP(limited(t), wire.Endpoint{URL: redirecting}, wire.Options{})
	g.Expect(err).To(MatchError(ContainSubstring("redirects to another host are not followed")))
	_, err = wire.NewHTTPClient().Get(redirecting)
	g.Expect(err).To(MatchError(ContainSubstring("redirects to another host are not followed")))

	// This one answers a POST with its stream too, as some older servers do.
	naming := serveWeb(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { stream(w, "event: endpoint\ndata: "+other+"\n\n") }))
	_, err = wire.ConnectHTTP(limited(t), wire.Endpoint{URL: naming}, wire.Options{})
	g.Expect(err).To(MatchError(ContainSubstring("wants messages sent to another host")))
	g.Expect(heard.all()).To(BeEmpty())
}

func TestRedirectsOnTheSameHost(t *testing.T) {
	g := NewWithT(t)
	movedBy := func(status int) *wire.Client {
		client, _ := overWeb(t, webScript{"tools/call": func(w http.ResponseWriter, r *http.Request, m incoming) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/moved", status)
				return
			}
			fmt.Fprint(w, m.tidy())
		}})
		return client
	}
	g.Expect(movedBy(http.StatusTemporaryRedirect).Call(limited(t), wire.Call{Name: "t", Sent: func() {}})).To(beOK)
	_, err := movedBy(http.StatusFound).Call(limited(t), write)
	g.Expect(err).To(MatchError(ContainSubstring("drops the request")))
}

func TestSameHost(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://a.example/x https://A.example:443/y": true,
		"http://a.example https://a.example":          true,
		"https://a.example http://a.example":          false,
		"https://a.example https://b.a.example":       false,
		"https://a.example https://a.example:8443":    false,
		"http://a.example:81 https://a.example":       false,
	} {
		first, second, _ := strings.Cut(pair, " ")
		from, _ := url.Parse(first)
		to, _ := url.Parse(second)
		NewWithT(t).Expect(wire.SameHost(from, to)).To(Equal(want), pair)
	}
}

func TestTheOlderTransportClosesWithItsStream(t *testing.T) {
	events := make(chan string, 1)
	relay := func(_ http.ResponseWriter, _ *http.Request, m incoming) { events <- m.tidy() }
	address, _ := webServer(t, webScript{
		"GET": func(w http.ResponseWriter, _ *http.Request, _ incoming) {
			stream(w, "event: endpoint\ndata: /messages\n\n")
			stream(w, "event: message\ndata: "+<-events+"\n\n")
			<-events
		},
		"initialize": relay, "tools/call": relay,
	})
	client := overHTTP(t, wire.Endpoint{URL: address, Transport: wire.SSE}, wire.Options{})
	_, err := client.Call(limited(t), write)
	NewWithT(t).Expect(err).To(MatchError(wire.ErrClosed))
}
