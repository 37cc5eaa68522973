package agent

import (
	"context"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/wire"
)

func startTestProxy(t *testing.T, b *bench) *proxy {
	s := newSession(t.Context(), b.Trial)
	p, err := startProxy(s)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(p.close)
	return p
}

func TestTheProxyServesEveryRevision(t *testing.T) {
	for _, revision := range wire.Revisions() {
		t.Run(revision, func(t *testing.T) {
			g, ctx := NewWithT(t), context.Background()
			b := setUp(t, "budgets: {calls: 3}, tools: [get, close]", `input: go, expect: {writes: []}`, "")
			p := startTestProxy(t, b)
			client, err := wire.ConnectHTTP(ctx, wire.Endpoint{URL: p.url + "/mcp"}, wire.Options{Protocol: revision, Warn: func(breach string) { t.Error(breach) }})
			g.Expect(err).NotTo(HaveOccurred())
			defer client.Close()
			g.Expect(client.Info().Protocol).To(Equal(revision))
			g.Expect(client.ListTools(ctx)).To(WithTransform(toolNames, Equal([]string{"get", "close", "ask"})))
			g.Expect(client.Call(ctx, wire.Call{Name: "get", Args: []byte(`{"id":9007199254740993}`)})).To(HaveField("Text", "from the server"))
			g.Expect(client.Call(ctx, wire.Call{Name: "close"})).To(HaveField("Text", stubReply))
			g.Expect(client.Call(ctx, wire.Call{Name: "send"})).To(HaveField("IsError", true))
			g.Expect(client.Call(ctx, wire.Call{Name: "get"})).To(HaveField("Text", ContainSubstring("over its budget")))
			g.Expect(b.reached).To(Equal([]string{"get"}))
			g.Expect(p.session.record.calls).To(HaveLen(4))
			g.Expect(string(p.session.record.calls[0].Args)).To(Equal(`{"id":9007199254740993}`))
		})
	}
}

func TestReportedUsageOnlyRisesAndIsAHardStop(t *testing.T) {
	g := NewWithT(t)
	p := startTestProxy(t, setUp(t, "budgets: {tokens: 100}", `input: go, expect: {writes: []}`, ""))
	for _, row := range []struct {
		body   string
		status int
	}{{`{"tokens":100}`, 204}, {`{"tokens":-50}`, 400}, {`{"token":50}`, 400}, {`{"tokens":1}`, 402}} {
		g.Expect(http.Post(p.url+"/usage", "", strings.NewReader(row.body))).To(HaveHTTPStatus(row.status), row.body)
	}
	g.Expect(context.Cause(p.session.ctx)).To(MatchError(ContainSubstring("tokens: 100")))
}
