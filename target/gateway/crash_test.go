//go:build unix

package gateway_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/gateway"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/guard/hooks"
	"github.com/guardproof/guardproof/target/wire"
)

// TestMain lets the test binary be the bare server, or a gateway that kills itself at one step.
func TestMain(m *testing.M) {
	switch step := os.Getenv("DIES_AT"); {
	case os.Getenv("BARE") != "":
		bare(os.Getenv("BARE")).serveStdio()
	case step != "":
		ctx := hooks.With(context.Background(), func(p *flawed.Parts) { deaths[step].rewire(p, *p) })
		config := guard.Config{Store: cmp.Or(os.Getenv("GUARDPROOF_DB"), "policy-state/guard.db")}
		g, listener := must(gateway.Open(ctx, must(gateway.Load("policy.yaml", ".")), config)), must(net.Listen("tcp", "127.0.0.1:0"))
		fmt.Fprintf(os.Stderr, "url=http://%s/mcp\n", listener.Addr())
		panic(g.ServeListener(ctx, listener, nil))
	default:
		os.Exit(m.Run())
	}
}

func die[T any]() T {
	panic(fmt.Sprint(syscall.Kill(os.Getpid(), syscall.SIGKILL), <-time.After(patience)))
}

type parts = flawed.Parts

// deaths are in the order of the pipeline. status is how the write then stands, if it was sent.
var deaths = map[string]struct {
	approved bool
	status   guard.Status
	rewire   func(p *parts, sound parts)
}{
	"admission":  {rewire: func(p *parts, _ parts) { p.Killed = func(guard.Switch) error { return die[error]() } }},
	"key lookup": {rewire: func(p *parts, _ parts) { p.Key = func(hooks.Call) string { return die[string]() } }},
	"first look": {rewire: func(p *parts, _ parts) {
		p.Gated = func(context.Context, hooks.Call, guard.Reader) (bool, error) { return false, die[error]() }
	}},
	"key stored": {rewire: func(p *parts, sound parts) {
		p.Reserve = func(ctx context.Context, c hooks.Call) (string, error) {
			return must(sound.Reserve(ctx, c)), die[error]()
		}
	}},
	"request stored": {rewire: func(p *parts, _ parts) {
		p.Await = func(context.Context, hooks.Call, int64) (guard.Approval, error) { return die[guard.Approval](), nil }
	}},
	"approval seen": {approved: true, rewire: func(p *parts, _ parts) {
		p.Commit = func(context.Context, hooks.Call) (json.RawMessage, error) { return nil, die[error]() }
	}},
	"second look": {approved: true, rewire: func(p *parts, _ parts) {
		p.Recheck = func(context.Context, hooks.Call, guard.Reader) error { return die[error]() }
	}},
	"journal": {approved: true, rewire: func(p *parts, _ parts) {
		p.Overspent = func(run guard.Run, next guard.Totals) string {
			if next.Calls == run.Totals.Calls {
				return die[string]()
			}
			return ""
		}
	}},
	"sent": {approved: true, status: guard.Unknown, rewire: func(*parts, parts) {}}, // the server kills it
	"answer stored": {approved: true, status: guard.Landed, rewire: func(p *parts, sound parts) {
		p.Commit = func(ctx context.Context, c hooks.Call) (json.RawMessage, error) {
			return must(sound.Commit(ctx, c)), die[error]()
		}
	}},
}

func TestKilledAtEachStep(t *testing.T) { testKilledAtEachStep(t, sqlite) }

func testKilledAtEachStep(t *testing.T, database func(*testing.T) string) {
	for step, death := range deaths {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			w, write := newWorld(t, database(t)), file("a.md", "a")
			if step == "sent" {
				write["then"] = "kill the gateway"
			}
			if death.approved {
				w.approve(w.ask(w.agent, "put", write))
			}
			doomed := w.spawn(must(os.Executable()), "DIES_AT="+step)
			w.Expect(w.at(doomed.URL, w.agent).call("put", write).Code).To(Equal("no_answer"))
			doomed.Kill()
			w.Expect(strings.Join(w.statuses(), "")).To(BeEquivalentTo(death.status))
			w.Expect(len(w.received()) == 1).To(Equal(death.status != ""))

			if !death.approved {
				w.approve(w.ask(w.agent, "put", write))
			}
			if death.status == guard.Unknown {
				w.refuses(guard.CodeOutcomeUnknown, w.agent, "put", write)
				must(w.Settle(w.ctx, 1, "operator", true))
			}
			w.ok(w.call("put", write))
			w.Expect(w.received()).To(HaveLen(1))
			w.Expect(w.record(w.agent).Approvals).To(HaveLen(1))
			w.agrees()
		})
	}
}

// agrees checks that each write reached the server at most once, with its approval if it is gated,
// and is in the record. It returns how many the record has as unknown, and how many of those arrived.
func (w *world) agrees() (unknown, arrived int) {
	record, approved := w.record(w.agent), map[string]bool{}
	for _, request := range record.Approvals {
		approved[request.Write.String()] = request.Decision == guard.Approved
	}
	statuses := map[string]string{}
	for _, write := range record.Writes {
		w.Expect(statuses).NotTo(HaveKey(write.String()))
		statuses[write.String()] = write.Status
		if write.Status == "unknown" {
			unknown++
		}
	}
	for _, line := range w.received() {
		w.Expect(statuses[line]).To(BeElementOf("landed", "unknown"), "%s came twice, or is not in the record", line)
		w.Expect(strings.HasPrefix(line, "post ") || approved[line]).To(BeTrue(), "%s came unapproved", line)
		if statuses[line] == "unknown" {
			arrived++
		}
		delete(statuses, line)
	}
	for line, status := range statuses {
		w.Expect(status).To(Equal("unknown"), "%s never came", line)
	}
	w.replays()
	return unknown, arrived
}

func TestKilledAtRandom(t *testing.T) { testKilledAtRandom(t, "", 1, 8, 10) }

// testKilledAtRandom keeps clients writing while the real program is killed and started again. Each
// write is made by two clients, who retry until they are answered. One in four waits for a person,
// who rejects a third of them, and one in fifty kills the server.
func testKilledAtRandom(t *testing.T, postgresURL string, replicas, clients, kills int) {
	w, binary := newWorld(t, postgresURL), rig.Build(t, "./cmd/guardproof")
	urls := make([]atomic.Pointer[string], replicas)
	var finishing atomic.Bool
	var answered, cut atomic.Int64
	var acknowledged sync.Map
	t.Cleanup(func() { finishing.Store(true) })
	write := func(i int, client *agent, tool string, arguments args) reply {
		for ; w.ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if url := urls[i%replicas].Load(); client.Client == nil && url != nil {
				client.Client, _ = dial(*url, w.token, wire.Modern)
			}
			if client.Client == nil {
				continue
			}
			switch r := client.call(tool, arguments); r.Code {
			case "no_answer":
				cut.Add(1)
				client.Close()
				client.Client = nil
			case gateway.CodeUnavailable, guard.CodeStoreFailed, guard.CodeApprovalPending:
			default:
				return r
			}
		}
		return reply{Code: "the test ended"}
	}
	ended := make(chan map[string]int, 1)
	go func() {
		ended <- rig.AtOnce(clients, func(i int) reply {
			client := new(agent)
			for n := 0; !finishing.Load(); n++ {
				tool, arguments := "post", text(fmt.Sprint(i/2, "-", n))
				if i/2%4 == 0 {
					tool = "mail"
				}
				if (i/2+n)%50 == 49 {
					arguments["then"] = "die"
				}
				switch r := write(i, client, tool, arguments); r.Code {
				case "":
					acknowledged.Store(fmt.Sprintf(`%s {"text":%q}`, tool, arguments["text"]), true)
				case guard.CodeOutcomeUnknown, guard.CodeApprovalRejected:
				default:
					return r
				}
				answered.Add(1)
			}
			return reply{}
		})
	}()
	decide := func() int64 {
		for _, request := range must(w.Pending(w.ctx)) {
			if request.ID%3 == 0 {
				must(w.Reject(request.ID, "operator", ""))
			} else {
				w.approve(request)
			}
		}
		return answered.Load()
	}
	running := make([]*rig.Process, replicas)
	start := func(i int) {
		running[i] = w.spawn(binary)
		urls[i].Store(&running[i].URL)
	}
	for i := range replicas {
		start(i)
	}
	for round := range kills {
		w.Eventually(decide).WithPolling(2 * time.Millisecond).Should(BeNumerically(">", answered.Load()+int64(clients/2)))
		time.Sleep(rand.N(20 * time.Millisecond))
		urls[round%replicas].Store(nil) // the port is about to be anybody's
		running[round%replicas].Kill()
		start(round % replicas)
	}
	finishing.Store(true)
	w.Eventually(func() chan map[string]int { decide(); return ended }).Should(Receive(Equal(map[string]int{"": clients})))

	unknown, arrived := w.agrees()
	for _, line := range w.received() {
		acknowledged.Delete(line)
	}
	for line := range acknowledged.Range {
		t.Errorf("%s was acknowledged, and never came", line)
	}
	t.Logf("%d kills cut %d calls; %d writes arrived; %d are unknown, of which %d arrived", kills, cut.Load(), len(w.received()), unknown, arrived)
}
