package target

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// connected is a world on a server with no tools, which answers every call with an error.
func connected(t *testing.T, described spec.Target) *World {
	server := mcp.NewServer(&mcp.Implementation{Name: "empty"}, nil)
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(listener.Close)
	described.URL, described.Timeout = conf.Text(listener.URL), time.Minute
	w, err := New(&described, Options{Secrets: redact.New()}).NewWorld(t.Context(), Setup{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { w.Close(context.Background()) })
	NewWithT(t).Expect(w.Connect(t.Context())).To(Succeed())
	return w
}

func TestCallsThatMustRaceAreNotSpacedOut(t *testing.T) {
	g := NewWithT(t)
	w := connected(t, spec.Target{Rate: 1000})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	together := w.AtOnce(ctx, 2)
	w.target.limiter.SetLimit(1e-6) // from here on, a turn would take days
	w.target.limiter.Reserve()
	call := wire.Call{Name: "any", ReadOnly: true}
	for range 2 {
		g.Expect(w.Call(together, "", call)).To(HaveField("Reply", Not(BeNil())))
	}
	_, err := w.Call(ctx, "", call)
	g.Expect(err).To(MatchError(ContainSubstring("rate")))
}

func TestAWorldSendsNoWriteWithoutConsent(t *testing.T) {
	g := NewWithT(t)
	write := wire.Call{Name: "any"}
	_, err := connected(t, spec.Target{}).Call(t.Context(), "", write)
	g.Expect(err).To(MatchError(ContainSubstring("any may write")))
	g.Expect(connected(t, spec.Target{AllowWrites: spec.AllowWrites{Local: true}}).Call(t.Context(), "", write)).To(HaveField("Reply", Not(BeNil())))
}

func TestProgressExtendsTheWaitUpToALimit(t *testing.T) {
	w := &World{target: &Target{Spec: &spec.Target{Timeout: 10 * time.Second}}}
	for reports, want := range map[int]time.Duration{0: 10 * time.Second, 3: 37 * time.Second, 50: 100 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, progress, stop := w.limitedBetweenProgress(t.Context())
			defer stop()
			for i := range reports {
				defer time.AfterFunc(time.Duration(i+1)*9*time.Second, progress).Stop()
			}
			<-ctx.Done()
			NewWithT(t).Expect(time.Since(began)).To(Equal(want))
			NewWithT(t).Expect(context.Cause(ctx)).To(MatchError(HavePrefix("timed out after")))
		})
	}
}

func TestAFolderIsCopiedIntoItselfOnce(t *testing.T) {
	g, w := NewWithT(t), connected(t, spec.Target{})
	g.Expect(w.Place("${work}/data/kept/nothing", "", false)).To(Succeed())
	g.Expect(w.Place("${work}/data-other/work", "${work}", false)).To(Succeed())
	copied, err := conf.Text("${work}/data-other/work").Expand(w.Vars())
	g.Expect(err).To(Succeed())
	g.Expect(copied + "/data/kept").To(BeADirectory())
	g.Expect(copied + "/data-other").NotTo(BeAnExistingFile())
}
