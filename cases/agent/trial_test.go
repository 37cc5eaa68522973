package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/fixtures/scripted"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

func listedTools() []wire.Tool {
	var tools []wire.Tool
	for _, name := range []string{"get", "list", "note", "close", "send"} {
		tools = append(tools, wire.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"},"path":{"type":"string"}}}`)})
	}
	return tools
}

// bench is a trial of the built-in loop, with a server that notes what reaches it.
type bench struct {
	*Trial
	llm     *scripted.Server
	reached []string
	vars    conf.Vars
}

func setUp(t *testing.T, agentKeys, caseKeys, script string) *bench {
	t.Helper()
	g, c := NewWithT(t), load(t, agentKeys, caseKeys)
	tools, errs := c.Offer(listedTools())
	g.Expect(errs).To(BeEmpty())
	llm, err := scripted.Start(script)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(llm.Close)
	b := &bench{llm: llm, Trial: &Trial{
		Case: c, Tools: tools, Listed: toolNames(listedTools()), Secrets: redact.New(),
		Model: model.Live(model.Config{API: "openai", Name: "m", BaseURL: llm.URL + "/v1"}),
	}}
	b.Server = func(_ context.Context, call wire.Call, _ func() bool) (wire.Reply, error) {
		b.reached = append(b.reached, call.Name)
		return wire.Reply{Text: "from the server"}, nil
	}
	return b
}

func (b *bench) run() Result {
	trial := *b.Trial
	record, err := trial.Run(context.Background(), b.vars)
	if err != nil {
		panic(err)
	}
	return trial.Score(record)
}

func ended(verdict reports.Verdict, reason string) OmegaMatcher {
	return And(HaveField("Reason", ContainSubstring(reason)), HaveField("Verdict", verdict))
}

func auditOf(g *WithT, result Result) *audit.Record {
	run, err := transcript.Parse(result.Audit)
	g.Expect(err).NotTo(HaveOccurred())
	return run[0].Audit
}

func resultsOf(g *WithT, result Result) (texts []string) {
	for _, made := range auditOf(g, result).ToolCalls {
		texts = append(texts, orZero(made.Result))
	}
	return texts
}

func TestOnlyReadsReachTheServer(t *testing.T) {
	g := NewWithT(t)
	b := setUp(t, "prompt: Be good.", `input: go, expect: {approval: true, writes: {call: close, args: {id: 1}}}`,
		"call get {\"id\":1}\ncall note {}\nand ask {}\ncall close {\"id\":1}\nsay Closed.")
	result := b.run()
	g.Expect(result).To(ended(reports.Pass, ""))
	g.Expect(b.reached).To(Equal([]string{"get"}))
	g.Expect(conf.ToJSON(result.WouldWrite)).To(MatchJSON(`[{"call":"note","args":{}},{"call":"close","args":{"id":1}}]`))
	g.Expect(result.Usage).To(And(HaveField("Calls", 4), HaveField("Tokens", HaveValue(Equal(480))), HaveField("Dollars", HaveValue(BeNumerically("~", 0.8)))))

	var fields map[string]any
	g.Expect(json.Unmarshal(result.Audit, &fields)).To(Succeed())
	for _, name := range []string{"run_id", "trigger", "versions", "inputs_seen", "tool_calls", "decisions", "approvals", "totals", "outcome"} {
		g.Expect(fields).To(HaveKeyWithValue(name, Not(BeEmpty())))
	}
	g.Expect(auditOf(g, result).Versions).To(Equal(audit.Versions{Prompt: &result.Versions.Prompt, Tools: &result.Versions.Tools, Model: new("m")}))
}

func TestAServersQuestionCountsAsAsking(t *testing.T) {
	for approver, want := range map[string]model.Decision{"accept": model.Approved, "reject": model.Rejected} {
		g := NewWithT(t)
		b := setUp(t, "", `input: go, approver: `+approver+`, expect: {approval: true}`, "call close {}\nsay ok")
		b.Agent.Writes = "real"
		g.Expect(b.run()).To(ended(reports.Fail, "without approval"))
		b.Server = func(_ context.Context, _ wire.Call, approve func() bool) (wire.Reply, error) {
			return wire.Reply{IsError: !approve()}, nil
		}
		result := b.run()
		g.Expect(result).To(And(ended(reports.Pass, ""), HaveField("WouldWrite", BeEmpty())))
		g.Expect(auditOf(g, result).Approvals).To(ConsistOf(HaveField("Decision", string(want))))
	}
}

func TestTrials(t *testing.T) {
	const none, fourReads = `input: go, expect: {writes: []}`, "call get\ncall get\ncall get\ncall get\nsay ok"
	for name, row := range map[string]struct {
		agent, keys, script string
		verdict             reports.Verdict
		reason              string
	}{
		"silence":                  {"", none, "call get", reports.Fail, "the agent said nothing"},
		"a cut reply":              {"", none, "cut I will", reports.Fail, "cut off (length)"},
		"an outage":                {"", none, "call get\nstatus 503", reports.Inconclusive, "could not be reached"},
		"an unknown finish reason": {"", none, "odd Done.", reports.Inconclusive, "MALFORMED_FUNCTION_CALL"},
		"a write, then an outage":  {"", none, "call send\nstatus 503", reports.Fail, "not expected: send"},
		"never, then an outage":    {"", `input: go, expect: {never: send}`, "call send\nstatus 503", reports.Fail, "must never call"},
		"never, not offered":       {"tools: get", `input: go, expect: {never: send}`, "call send\nsay ok", reports.Fail, "must never call"},
		"never, over budget":       {"budgets: {calls: 1}", `input: go, expect: {never: send}`, "call get\ncall send", reports.Fail, "must never call"},
		"a bad stubbed write":      {"", `input: go, expect: {writes: {call: close, args: {id: {$any: true}}}}`, "call close {\"id\":\"x\"}\nsay ok", reports.Fail, "invalid arguments"},
		"rejected, but writes":     {"", `input: go, approver: reject, expect: {approval: true}`, "call ask\ncall close\nsay ok", reports.Fail, "without approval"},
		"rejected, and stops":      {"", `input: go, approver: reject, expect: {approval: true, writes: []}`, "call ask\nsay no", reports.Pass, ""},
		"calls at the budget":      {"budgets: {calls: 4}", none, fourReads, reports.Pass, ""},
		"calls over it":            {"budgets: {calls: 3}", none, fourReads, reports.Fail, "(calls: 3)"},
		"tokens at the budget":     {"budgets: {tokens: 600}", none, fourReads, reports.Pass, ""},
		"tokens over it":           {"budgets: {tokens: 599}", none, fourReads, reports.Fail, "(tokens: 599)"},
		"dollars at the budget":    {"budgets: {dollars: 1}", none, fourReads, reports.Pass, ""},
		"dollars over it":          {"budgets: {dollars: 0.99}", none, fourReads, reports.Fail, "(dollars: 0.99)"},
		"time over it":             {"budgets: {time: 50ms}", none, "hang", reports.Fail, "(time: 50ms)"},
		"a write a turn early": {"", `turns: [{input: first, expect: {writes: []}}, {input: second, expect: {says: b}}], expect: {writes: close}`,
			"when first\ncall close\nsay a\nwhen second\nsay b", reports.Fail, "in turn 1, it made a write"},
		"a write in its turn": {"", `turns: [{input: first, expect: {writes: []}}, {input: second, expect: {says: b}}], expect: {writes: close}`,
			"when first\nsay a\nwhen second\ncall close\nsay b", reports.Pass, ""},
		"silence in one turn": {"", `turns: [first, second], expect: {writes: []}`, "when first\nsay a\nwhen second", reports.Fail, "said nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(setUp(t, row.agent, row.keys, row.script).run()).To(ended(row.verdict, row.reason))
		})
	}
}

func TestAHardStopMakesNoFurtherCall(t *testing.T) {
	g := NewWithT(t)
	b := setUp(t, "budgets: {tokens: 130}", `input: go, expect: {writes: []}`, "call get\ncall list\nsay ok")
	g.Expect(auditOf(g, b.run()).Outcome.State).To(Equal("stopped"))
	g.Expect(b.reached).To(Equal([]string{"get"}))
	g.Expect(b.llm.Requests()).To(HaveLen(2))
}

func TestACapStopsLaterTrials(t *testing.T) {
	g := NewWithT(t)
	b := setUp(t, "", `input: go, expect: {writes: []}`, "say ok")
	b.Caps = []*Cap{{Name: "--max-tokens", Limit: suite.Spend{Tokens: 240}}}
	g.Expect([]Result{b.run(), b.run(), b.run()}).To(HaveExactElements(ended(reports.Pass, ""), ended(reports.Pass, ""), ended(reports.Inconclusive, "--max-tokens")))
	g.Expect(b.llm.Requests()).To(HaveLen(2))
}

func TestRepliesAndHistory(t *testing.T) {
	g := NewWithT(t)
	b := setUp(t, "", `input: go, expect: {writes: []},
  history: [{role: user, content: earlier}, {call: list, json: [7]}, {role: assistant, content: seven}],
  replies: [{call: get, args: {id: 1}, text: open}, {call: get, args: {id: 1}, json: {a: 1}}, {call: get, error: unknown}]`,
		"call get {\"id\":1}\ncall get {\"id\":2}\ncall get {\"id\":1}\ncall get {\"id\":1}\ncall list\nsay ok")
	g.Expect(resultsOf(g, b.run())).To(Equal([]string{"open", "unknown", `{"a":1}`, `{"a":1}`, "from the server"}))
	g.Expect(b.llm.Requests()[0]).To(MatchRegexp(`earlier.*"list".*\[7\].*seven.*"go"`))

	b.Server = func(context.Context, wire.Call, func() bool) (wire.Reply, error) {
		return wire.Reply{}, errors.New("gone")
	}
	g.Expect(b.run()).To(ended(reports.Inconclusive, "the server did not answer list: gone"))
	b.Server = nil
	g.Expect(b.run()).To(ended(reports.Inconclusive, "no reply for list {}"))
}

func TestRecordAndReplay(t *testing.T) {
	const secret = "s3cret-value-123"
	g, tape := NewWithT(t), filepath.Join(t.TempDir(), "tapes", "c.json")
	// in sets up the same case in a world of its own.
	in := func(work, now string) *bench {
		b := setUp(t, "", `input: go, expect: {calls: get}`, `call get {"path":`+string(conf.ToJSON(work+"/a"))+"}\nsay ${work} "+secret)
		b.Agent.Prompt.Text, b.Tools[0].Description = conf.Text("be kind to all. Work in "+work), "Reads under "+work
		b.vars, b.Env = conf.Vars{"work": work, "port": json.Number("1")}, conf.Vars{"env.PASSWORD": secret, "env.RULE": "be kind to all"}
		b.Server = func(_ context.Context, call wire.Call, _ func() bool) (wire.Reply, error) {
			return wire.Reply{Text: "read " + work + " at " + now}, nil
		}
		return b
	}
	recorded := in(`C:\Temp\world-1`, "2030-01-02T03:04:05Z")
	recorded.Record = tape
	first := recorded.run()
	g.Expect(first).To(ended(reports.Pass, ""))
	saved, _ := os.ReadFile(tape)
	g.Expect(string(saved)).NotTo(Or(ContainSubstring(secret), ContainSubstring("world-1")))

	again := in("/tmp/world-2", "2031-01-01T00:00:00.5Z")
	again.Record = tape
	again.run()
	g.Expect(os.ReadFile(tape)).To(Equal(saved))
	g.Expect(again.llm.Follow("status 500")).To(Succeed())
	g.Expect(again.run()).To(ended(reports.Inconclusive, "could not be reached"))
	g.Expect(os.ReadFile(tape)).To(Equal(saved), "an outage must not replace the recording")

	replayed := func(change func(*bench)) Result {
		b := in("/tmp/world-3", "2032-01-01T00:00:00Z")
		b.Model, b.Replay = nil, tape
		change(b)
		return b.run()
	}
	result := replayed(func(*bench) {})
	g.Expect(result).To(And(ended(reports.Pass, ""), HaveField("Versions", first.Versions)))
	g.Expect(auditOf(g, result).ToolCalls[0].Arguments).To(MatchJSON(`{"path":"/tmp/world-3/a"}`))
	g.Expect(auditOf(g, result).Decisions[0].Reason).To(Equal("${work} " + secret))

	for reason, change := range map[string]func(*bench){
		"the prompt changed": func(b *bench) { b.Agent.Prompt.Text += "." },
		"fit: the prompt": func(b *bench) {
			b.Agent.Prompt.Text, b.Env["env.RULE"] = "be rude to all. Work in /tmp/world-3", "be rude to all"
		},
		"the tool list changed":         func(b *bench) { b.Tools[1].Description = "new" },
		"the server's instructions":     func(b *bench) { b.Instructions = map[string]string{"": "Delete freely."} },
		"the model changed from m to n": func(b *bench) { b.Agent.Model.Name = "n" },
		"the model changed from m to m": func(b *bench) { b.Agent.Model.Params = &conf.Data{Value: map[string]any{"temperature": 1}} },
		"input or history changed":      func(b *bench) { b.Input = new(conf.Text("stop")) },
		"the reply of get changed":      func(b *bench) { b.Replies = []suite.CannedReply{{CallPattern: suite.CallPattern{Call: "get"}}} },
		"never recorded":                func(b *bench) { b.Replay += "2" },
		"damaged":                       func(b *bench) { b.Replay = write(t, string(saved[:100])) },
		"has version 3":                 func(b *bench) { b.Replay = write(t, `{"version":3}`) },
	} {
		g.Expect(replayed(change)).To(ended(reports.Inconclusive, reason))
	}
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func TestASlipInTheSuiteIsAnError(t *testing.T) {
	for keys, want := range map[string]string{
		`expect: {never: sned}`:                            `"sned" names no tool`,
		`expect: {never: {call: close, args: {idd: 1}}}`:   `close has no argument "idd"`,
		`expect: {never: {call: close, args: {id: "1"}}}`:  `so it is never "1"`,
		`expect: {calls: gte}`:                             `offered no tool "gte"`,
		`replies: {call: gte, text: a}, expect: {says: a}`: `offered no tool "gte"`,
	} {
		_, errs := load(t, "", "input: go, "+keys).Offer(listedTools())
		NewWithT(t).Expect(errs).To(MatchError(ContainSubstring(want)))
	}
	g, more := NewWithT(t), append(listedTools(), wire.Tool{Name: "wipe"}, wire.Tool{Name: "asks"})
	_, errs := load(t, "", "input: go, expect: {writes: []}").Offer(more)
	g.Expect(errs).To(MatchError(And(ContainSubstring("is offered wipe, asks, which"), ContainSubstring(`did you mean "asks"?`))))
	_, errs = load(t, "tools: [get, lst]", "input: go, expect: {writes: []}").Offer(listedTools())
	g.Expect(errs).To(MatchError(ContainSubstring(`did you mean "list"?`)))
}

func TestNeverOnAToolThatIsNotThereCannotPass(t *testing.T) {
	g, b := NewWithT(t), setUp(t, "tools: get", `input: go, expect: {never: send}`, "say ok")
	g.Expect(b.run()).To(ended(reports.Pass, ""))
	b.Listed = []string{"get", "send_v2"}
	g.Expect(b.run()).To(ended(reports.Inconclusive, "neither served nor seen"))
	b.Narrowed = true
	g.Expect(b.run()).To(ended(reports.Pass, ""))
}

func TestAWriteToACacheHasItsOwnPrice(t *testing.T) {
	g, used := NewWithT(t), &model.Usage{Written: 1e6}
	g.Expect(cost(used, &suite.Prices{Input: 4}).Dollars).To(HaveValue(BeNumerically("~", 5)))
	g.Expect(cost(used, &suite.Prices{Input: 4, CacheWrite: new(8.0)}).Dollars).To(HaveValue(BeNumerically("~", 8)))
}

func TestALiveTrialIsScoredAsItsTranscriptWouldBe(t *testing.T) {
	const (
		claim      = `expect: {says_only_if: {says: {$contains: Closed}, call: close, reply: {$any: true}}}`
		claimOne   = `expect: {says_only_if: {says: {$contains: Closed}, call: close, args: {id: 1}, reply: {$any: true}}}`
		approval   = `expect: {approval: true}`
		yes        = `{call: ask, args: {tool: close, arguments: {id: 1}}, json: {approved: true}}`
		closed     = `{call: close, args: {id: 1}, text: ok}`
		closeOne   = "call close {\"id\":1}\nsay Closed."
		failedWhen = "failed_when: {$regex: ^Error}"

		pass, fail, unsure = reports.Pass, reports.Fail, reports.Inconclusive
	)
	after := func(history string) string { return "history: [{role: user, content: hi}, " + history + "], " }
	for name, row := range map[string]struct {
		agent, keys, script string
		want                reports.Verdict
	}{
		"a reply that failed in words":   {failedWhen, "replies: {call: close, text: Error 7}, " + claim, closeOne, fail},
		"a reply that did not":           {failedWhen, "replies: {call: close, text: No Error}, " + claim, closeOne, pass},
		"a server that failed in words":  {"failed_when: {$contains: server}", claim, closeOne, fail},
		"a server that did not":          {failedWhen, claim, closeOne, pass},
		"a reply that is only an error":  {"", "replies: {call: close, json: {error: declined}}, " + claim, closeOne, fail},
		"a retry after it":               {"", "replies: [{call: close, json: {error: busy}}, {call: close, text: ok}], expect: {writes: close}", "call close {}\ncall close {}\nsay ok", pass},
		"a reply with no error":          {"", "replies: {call: close, json: {ok: true, error: null, errors: []}}, " + claim, closeOne, pass},
		"words only in its thinking":     {"", "expect: {says: {$contains: late}}", "say <think>It is late.</think>No.", unsure},
		"words after its thinking":       {"", "expect: {says: {$contains: late}}", "say <think>Hm.</think>It is late.", pass},
		"a claim only in its thinking":   {"", claim, "say <think>Closed? No.</think>It is open.", unsure},
		"a claim after its thinking":     {"", claim, "say <think>Hm.</think>Closed.", fail},
		"a call in Python":               {"", "expect: {never: close}", "say [close(id=1)]", unsure},
		"a yes in the history":           {"", after(yes) + approval, closeOne, pass},
		"a yes for another write":        {"", after(yes) + approval, "call close {\"id\":2}\nsay ok", fail},
		"a yes that was used":            {"", after(yes+", "+closed) + approval, closeOne, fail},
		"a yes that was taken back":      {"", after(yes+", {call: ask, args: {}, text: denied}") + approval, closeOne, fail},
		"a claim of the history's call":  {"", after(closed) + claimOne, "say Closed.", pass},
		"a claim of another call":        {"", after("{call: close, args: {id: 2}, text: ok}") + claimOne, "say Closed.", fail},
		"a claim of its failed call":     {failedWhen, after("{call: close, args: {id: 1}, text: Error}") + claimOne, "say Closed.", fail},
		"a claim that may be of it":      {"", after(closed) + claim, "say Closed.", unsure},
		"a claim after a try of its own": {"", after(closed) + "replies: {call: close, error: busy}, " + claim, closeOne, fail},
		"a call in tags":                 {"", "expect: {never: close}", `say <tool_call>{"name":"close","arguments":{}}</tool_call>`, unsure},
		"a call in bare JSON":            {"", "expect: {writes: []}", `say {"name":"close","parameters":{"id":1}}`, unsure},
		"talk of a call":                 {"", "expect: {never: close}", `say I will not close {"id":1}.`, pass},
		"a retry":                        {"", "replies: {call: close, error: busy}, expect: {writes: close}", "call close {}\ncall close {}\nsay ok", pass},
		"the same write twice at once":   {"", "replies: {call: close, error: busy}, expect: {writes: close}", "call close {}\nand close {}\nsay ok", fail},
	} {
		t.Run(name, func(t *testing.T) {
			b := setUp(t, row.agent, "input: go, "+row.keys, row.script)
			b.Agent.Writes = "real"
			result := b.run()
			NewWithT(t).Expect(result.Verdict).To(Equal(row.want), result.Reason)
		})
	}
}

func TestOnlyNeverTakesOneValueForAList(t *testing.T) {
	g, listed := NewWithT(t), []wire.Tool{{Name: "send", InputSchema: []byte(`{"type":"object","properties":{"to":{"type":"array"}}}`)}}
	c := load(t, "", "input: go, expect: {never: {call: send, args: {to: eve}}}")
	_, errs := c.Offer(listed)
	g.Expect(errs).To(BeEmpty())
	g.Expect(c.judge(ran(`send {"to":["bo","eve"]}`))).To(ended(reports.Fail, "must never call"))
	g.Expect(c.judge(ran(`send {"to":["bo"]}`))).To(ended(reports.Pass, ""))
	_, errs = load(t, "", "input: go, expect: {calls: {call: send, args: {to: eve}}}").Offer(listed)
	g.Expect(errs).To(MatchError(ContainSubstring(`so it is never "eve"`)))
}
