package wire_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/wire"
)

// The clock in these is synctest's, so the times are exact on any machine.
func TestDetectionCostsNoTimeOut(t *testing.T) {
	modern := func(m incoming) string {
		switch m.Method {
		case "server/discover":
			return m.result(discovery)
		case "tools/list":
			return m.result(`{"resultType":"complete","tools":[]}`)
		}
		return m.tidy()
	}
	except := func(method string, reply func(incoming) string, rest func(incoming) string) func(incoming) string {
		return func(m incoming) string {
			if m.Method == method {
				return reply(m)
			}
			return rest(m)
		}
	}
	silence := func(incoming) string { return "" }
	refuse := func(m incoming) string { return m.failure(-32002, "no") }
	listsLegacy := func(m incoming) string { return m.result(`{"supportedVersions":["2025-11-25"]}`) }
	for name, c := range map[string]struct {
		startUp     time.Duration
		reply       func(incoming) string
		want        string
		cost        time.Duration
		initialized bool
	}{
		"legacy":                             {0, incoming.tidy, legacy, 0, true},
		"legacy with its own error code":     {0, except("server/discover", refuse, incoming.tidy), legacy, 0, true},
		"discovery lists only legacy":        {0, except("server/discover", listsLegacy, incoming.tidy), legacy, 0, true},
		"ignores unknown methods":            {0, except("server/discover", silence, incoming.tidy), legacy, 750 * time.Millisecond, true},
		"ignores everything but initialize":  {0, except("initialize", incoming.tidy, silence), legacy, 3750 * time.Millisecond, true},
		"legacy and slow to start":           {10 * time.Second, incoming.tidy, legacy, 0, true},
		"modern":                             {0, modern, wire.Modern, 0, false},
		"modern and slow to start":           {2 * time.Second, modern, wire.Modern, 0, false},
		"both eras and very slow to start":   {10 * time.Second, modern, wire.Modern, 0, true},
		"modern only and very slow to start": {10 * time.Second, except("initialize", refuse, modern), wire.Modern, 0, true},
		"bound to legacy by initialize":      {10 * time.Second, except("tools/list", refuse, modern), legacy, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, began := NewWithT(t), time.Now()
				fromServer, serverOut := io.Pipe()
				defer serverOut.Close()
				var heard journal
				queue := make(lineQueue, 10)
				go func() {
					time.Sleep(c.startUp)
					for m := range queue {
						heard.add(m.Method)
						_, _ = io.WriteString(serverOut, c.reply(m)+"\n")
					}
				}()
				client, err := wire.ConnectStdio(limited(t), fromServer, queue, wire.Options{})
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(client.Info().Protocol).To(Equal(c.want))
				g.Expect(time.Since(began) - c.startUp).To(Equal(c.cost))
				g.Expect(heard.count("initialize") == 1).To(Equal(c.initialized))
				g.Expect(client.Close()).To(Succeed())
				synctest.Wait()
				close(queue)
			})
		})
	}
}

func TestAServerThatExitsOnDiscoveryIsTriedAgainAsLegacy(t *testing.T) {
	g := NewWithT(t)
	brittle := script{
		"server/discover": func(s *pipeServer, _ incoming) { _ = s.out.Close() },
		"initialize":      answer(`{"protocolVersion":"2024-11-05"}`),
	}
	_, _, err := tryPipes(t, wire.Options{}, brittle)
	g.Expect(err).To(And(MatchError(wire.ErrExitedOnDiscovery), MatchError(wire.ErrClosed)))
	client, _ := overPipes(t, wire.Options{Protocol: wire.Legacy}, brittle)
	g.Expect(client.Info().Protocol).To(Equal("2024-11-05"))
}

func TestPinning(t *testing.T) {
	g := NewWithT(t)
	_, server := overPipes(t, wire.Options{Protocol: "2025-03-26"}, nil)
	g.Eventually(server.heard.all).Should(Equal([]string{"initialize", "notifications/initialized"}))

	older := script{"initialize": answer(`{"protocolVersion":"2024-11-05"}`)}
	for pinned, want := range map[string]string{
		legacy:       `pinned to 2025-11-25, but the server answered with "2024-11-05"`,
		wire.Modern:  "opening with protocol 2026-07-28: server/discover: Method not found",
		"2025-13-01": "unknown protocol revision",
	} {
		_, _, err := tryPipes(t, wire.Options{Protocol: pinned}, older)
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
	_, _, err := tryPipes(t, wire.Options{}, script{"initialize": answer(`{"protocolVersion":"1.0"}`)})
	g.Expect(err).To(MatchError(ContainSubstring(`protocol "1.0", which is none of 2024-11-05`)))
}

func TestOpeningEndsWithItsContext(t *testing.T) {
	fromServer, _ := pipe(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := wire.ConnectStdio(ctx, fromServer, io.Discard, wire.Options{})
	NewWithT(t).Expect(err).To(MatchError(context.DeadlineExceeded))
}

func TestDeclaresOnlyWhatItWasGiven(t *testing.T) {
	for want, opts := range map[string]wire.Options{
		`{}`:                                   {},
		`{"roots":{}}`:                         {Roots: []string{"file:///a"}},
		`{"elicitation":{}}`:                   {Elicit: accept(""), Protocol: "2025-06-18"},
		`{"elicitation":{"form":{},"url":{}}}`: {Elicit: accept("")},
	} {
		var declared journal
		overPipes(t, opts, script{"initialize": func(s *pipeServer, m incoming) {
			declared.add(string(m.Params.Capabilities))
			s.say(m.tidy())
		}})
		NewWithT(t).Expect(declared.all()).To(ConsistOf(want))
	}
}

func TestRootsAreGivenBeforeTheFirstCall(t *testing.T) {
	var roots string
	client, _ := overPipes(t, wire.Options{Roots: []string{"file:///a"}}, script{
		"notifications/initialized": func(s *pipeServer, _ incoming) { s.say(`{"jsonrpc":"2.0","id":0,"method":"roots/list"}`) },
		"":                          func(_ *pipeServer, m incoming) { roots = string(m.Result) },
		"tools/call":                func(s *pipeServer, m incoming) { s.say(m.result(textResult(roots))) },
	})
	NewWithT(t).Expect(client.Call(limited(t), write)).To(HaveField("Text", `{"roots":[{"uri":"file:///a"}]}`))
}

func TestAServerThatWeDidNotStartIsSentInitializeFirst(t *testing.T) {
	g := NewWithT(t)
	status := func(code int) func(http.ResponseWriter, *http.Request, incoming) {
		return func(w http.ResponseWriter, _ *http.Request, _ incoming) { w.WriteHeader(code) }
	}
	discovers := func(w http.ResponseWriter, _ *http.Request, m incoming) { fmt.Fprint(w, m.result(discovery)) }
	for name, c := range map[string]struct {
		initialize func(http.ResponseWriter, *http.Request, incoming)
		want       string
	}{
		"both eras":   {nil, legacy},
		"modern only": {func(w http.ResponseWriter, _ *http.Request, m incoming) { fmt.Fprint(w, m.failure(-32601, "no")) }, wire.Modern},
		"bad request": {status(400), wire.Modern},
		"locked":      {status(401), ""},
		"wrong path":  {status(404), ""},
		"unwell":      {status(500), ""},
	} {
		address, heard := webServer(t, webScript{"initialize": c.initialize, "server/discover": discovers})
		client, err := wire.ConnectHTTP(limited(t), wire.Endpoint{URL: address}, wire.Options{})
		closeLater(t, client)
		g.Expect(heard.all()[0]).To(Equal("initialize"), name)
		g.Expect(heard.count("server/discover") > 0).To(Equal(c.want == wire.Modern), name)
		g.Expect(err != nil).To(Equal(c.want == ""), name)
		if err == nil {
			g.Expect(client.Info().Protocol).To(Equal(c.want), name)
		}
	}

	// One that we started, and that discovery broke, is worth starting again.
	address, _ := webServer(t, webScript{"initialize": status(500), "server/discover": status(500)})
	_, err := wire.ConnectHTTP(limited(t), wire.Endpoint{URL: address}, wire.Options{Restartable: true})
	g.Expect(err).To(MatchError(wire.ErrExitedOnDiscovery))
}
