package desk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/flawed"
	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/guard/hooks"
)

// TestMain lets the test binary be a desk that kills itself at one step of the pipeline, so that
// the product needs no hook for it.
func TestMain(m *testing.M) {
	step := os.Getenv("DESK_DIES_AT")
	if step == "" {
		os.Exit(m.Run())
	}
	config := desk.Config(os.Getenv("DESK_STATE"), os.Getenv("GUARDPROOF_DB"))
	ctx := hooks.With(context.Background(), func(p *flawed.Parts) { deaths[step].rewire(p, *p) })
	g, listener := must(guard.Open(ctx, config)), must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Fprintf(os.Stderr, "url=http://%s/mcp\n", listener.Addr())
	panic(g.ServeListener(context.Background(), listener, nil))
}

func die[T any]() T {
	panic(fmt.Sprint(must(os.FindProcess(os.Getpid())).Kill(), <-time.After(patience)))
}

// deaths are in the order of the pipeline. approved is whether a person has said yes by then.
var deaths = map[string]struct {
	approved, landed bool
	rewire           func(p *flawed.Parts, sound flawed.Parts)
}{
	"admission":  {rewire: func(p *flawed.Parts, _ flawed.Parts) { p.Killed = func(guard.Switch) error { return die[error]() } }},
	"key lookup": {rewire: func(p *flawed.Parts, _ flawed.Parts) { p.Key = func(hooks.Call) string { return die[string]() } }},
	"first checks": {rewire: func(p *flawed.Parts, _ flawed.Parts) {
		p.Gated = func(context.Context, hooks.Call, guard.Reader) (bool, error) { return false, die[error]() }
	}},
	"key stored": {rewire: func(p *flawed.Parts, sound flawed.Parts) {
		p.Reserve = func(ctx context.Context, c hooks.Call) (string, error) {
			return must(sound.Reserve(ctx, c)), die[error]()
		}
	}},
	"request stored": {rewire: func(p *flawed.Parts, _ flawed.Parts) {
		p.Await = func(context.Context, hooks.Call, int64) (guard.Approval, error) { return die[guard.Approval](), nil }
	}},
	"approval seen": {approved: true, rewire: func(p *flawed.Parts, _ flawed.Parts) {
		p.Commit = func(context.Context, hooks.Call) (json.RawMessage, error) { return nil, die[error]() }
	}},
	"second checks": {approved: true, rewire: func(p *flawed.Parts, _ flawed.Parts) {
		p.Recheck = func(context.Context, hooks.Call, guard.Reader) error { return die[error]() }
	}},
	"journal": {approved: true, rewire: func(p *flawed.Parts, _ flawed.Parts) {
		p.Overspent = func(run guard.Run, next guard.Totals) string {
			if next.Calls == run.Totals.Calls {
				return die[string]()
			}
			return ""
		}
	}},
	"journalled and written": {approved: true, rewire: func(p *flawed.Parts, _ flawed.Parts) {
		p.Result = func(hooks.Call, guard.Row) (json.RawMessage, error) { return nil, die[error]() }
	}},
	"committed": {approved: true, landed: true, rewire: func(p *flawed.Parts, sound flawed.Parts) {
		p.Commit = func(ctx context.Context, c hooks.Call) (json.RawMessage, error) {
			return must(sound.Commit(ctx, c)), die[error]()
		}
	}},
}

// serve starts a server on the world's databases.
func (w *world) serve(binary string, env ...string) *rig.Process {
	cmd := exec.Command(binary, "serve", "--state", w.state, "--http", "0")
	cmd.Env = append(env, "GUARDPROOF_DB="+w.url, "DESK_STATE="+w.state)
	return rig.Listening(w.t, cmd)
}

// agrees checks the audit record against the desk's rows, in a world with one run and these tools.
func (w *world) agrees() {
	var recorded, stored []string
	record := w.record(w.agent)
	for _, write := range record.Writes {
		recorded = append(recorded, fmt.Sprint(write.Table, write.ID, write.Fields["body"]))
		w.Expect(record.ToolCalls[write.Call]).To(And(HaveField("IsError", false), HaveField("Name", write.Tool)))
	}
	for _, table := range []string{"notes", "outbox"} {
		for _, row := range w.rows("SELECT id, body FROM " + table) {
			stored = append(stored, fmt.Sprint(table, fmt.Sprint(row["id"]), row["body"]))
		}
	}
	w.Expect(tally(recorded)).To(Equal(tally(stored)))
	w.replays()
}

func tally(items []string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[item]++
	}
	return counts
}

func TestKilledAtEachStep(t *testing.T) { testKilledAtEachStep(t, sqlite) }

func testKilledAtEachStep(t *testing.T, database func(*testing.T) string) {
	for step, death := range deaths {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, database(t))
			w.ok(w.call("get_case", args{"case_id": 1}))
			if death.approved {
				w.approve(w.ask(w.agent, "send_reply", answer("a")))
			}
			doomed, server := w.agent, w.serve(must(os.Executable()), "DESK_DIES_AT="+step)
			doomed.url = func() string { return server.URL }
			w.Expect(doomed.call("send_reply", answer("a")).Code).To(Equal("no_answer"))
			server.Kill()
			w.Expect(w.count("outbox") == 1).To(Equal(death.landed))
			w.agrees()

			w.restart()
			if !death.approved {
				w.approve(w.ask(w.agent, "send_reply", answer("a")))
			}
			w.Expect(w.ok(w.call("send_reply", answer("a"))).JSON).To(HaveKeyWithValue("body", "reply a"))
			w.Expect(w.count("outbox")).To(Equal(1))
			w.Expect(w.record(w.agent)).To(And(HaveField("Approvals", HaveLen(1)), HaveField("Totals.ToolDollars", 0.01)))
			w.agrees()
		})
	}
}

func TestKilledAtRandom(t *testing.T) { testKilledAtRandom(t, "", 15) }

// testKilledAtRandom keeps eight clients writing, each retrying until it is answered, while the
// real program is killed and started again.
func testKilledAtRandom(t *testing.T, postgresURL string, kills int) {
	w, binary := newWorld(t, postgresURL), rig.Build(t, "./cmd/guardproof")
	w.ok(w.call("get_case", args{"case_id": 1}))
	var url atomic.Value
	var finishing atomic.Bool
	var acknowledged sync.Map // body to id
	var answered, cut atomic.Int64
	url.Store("")
	client := agent{func() string { return url.Load().(string) }, w.token, w.run}

	ended := make(chan map[string]int, 1)
	t.Cleanup(func() { finishing.Store(true) })
	go func() {
		ended <- rig.AtOnce(8, func(i int) reply {
			for n := 0; !finishing.Load(); n++ {
				tool, arguments := "add_note", note(1, fmt.Sprint(i, "-", n))
				if i < 2 {
					tool, arguments = "send_reply", answer(fmt.Sprint(i, "-", n))
				}
				r := client.call(tool, arguments)
				if r.Code == "no_answer" {
					cut.Add(1)
				}
				for ; r.Code == "no_answer" && w.ctx.Err() == nil; r = client.call(tool, arguments) {
					time.Sleep(2 * time.Millisecond)
				}
				if r.Code != "" {
					return r
				}
				acknowledged.Store(arguments["body"], int64(r.JSON["id"].(float64)))
				answered.Add(1)
			}
			return reply{}
		})
	}()
	approveAll := func() {
		for _, request := range must(w.Pending(w.ctx)) {
			w.approve(request)
		}
	}
	for range kills {
		server, before := w.serve(binary), answered.Load()
		url.Store(server.URL)
		w.Eventually(answered.Load).WithPolling(time.Millisecond).Should(BeNumerically(">", before))
		approveAll()
		time.Sleep(rand.N(20 * time.Millisecond))
		url.Store("") // the port is about to be anybody's
		server.Kill()
	}
	finishing.Store(true)
	url.Store(w.serve(binary).URL)
	w.Eventually(func() chan map[string]int { approveAll(); return ended }).Should(Receive(Equal(map[string]int{"": 8})))

	rows := w.rows("SELECT id, body FROM notes UNION ALL SELECT id, body FROM outbox")
	w.Expect(rows).To(HaveLen(int(answered.Load())), "none doubled and none lost")
	for _, row := range rows {
		id, _ := acknowledged.LoadAndDelete(row["body"])
		w.Expect(id).To(Equal(row["id"]))
	}
	w.agrees()
	replayed := 0
	for _, call := range w.record(w.agent).ToolCalls {
		if call.Replayed {
			replayed++
		}
	}
	t.Logf("%d kills cut %d calls; %d writes (%d gated), of which %d had landed unacknowledged", kills, cut.Load(), len(rows), w.count("outbox"), replayed)
}
