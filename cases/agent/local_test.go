package agent

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

func TestACallOfOursThatTheProgramDidNotPassOn(t *testing.T) {
	for name, row := range map[string]struct {
		expect    string
		forwarded bool
		result    model.Result
		want      OmegaMatcher
	}{
		"passed on under our name": {"writes: close", true, model.Result{}, ended(reports.Pass, "")},
		"refused by the program":   {"writes: []", false, model.Result{IsError: true}, ended(reports.Pass, "")},
		"perhaps made elsewhere":   {"writes: []", false, model.Result{Text: "closed"}, ended(reports.Inconclusive, "some other way")},
		"still tried":              {"never: close", false, model.Result{IsError: true}, ended(reports.Fail, "must never call")},
		"not made":                 {"writes: close", false, model.Result{Text: "closed"}, ended(reports.Fail, "is missing")},
	} {
		t.Run(name, func(t *testing.T) {
			b := setUp(t, "", "input: go, expect: {"+row.expect+"}", "")
			s := newSession(t.Context(), b.Trial)
			offered := []model.Tool{{Name: "mcp__desk__close", Schema: listedTools()[0].InputSchema}}
			asked := model.Call{ID: "1", Name: "mcp__desk__close", Args: []byte("{}")}
			steps := []step{{s.tick(), model.Sent{Tools: offered}, model.Reply{Message: model.Message{Calls: []model.Call{asked}}}}}
			if row.forwarded {
				s.call(t.Context(), model.Call{Name: "close", Args: asked.Args}, s.now())
			}
			s.addLocalCalls(append(steps, step{at: s.tick(), Sent: model.Sent{Results: map[string]model.Result{"1": row.result}}}), 0, true)
			NewWithT(t).Expect(b.Score(&s.record)).To(row.want)
		})
	}
}

// relay has the model ask for each call in turn. The program passes on the arguments after " as ", or refuses the call.
func relay(t *testing.T, expect string, offered model.Tool, calls ...string) Result {
	b := setUp(t, "", "input: go, expect: {writes: []}", "")
	b.Case = load(t, "", "input: go, expect: {"+expect+"}")
	b.Declared[offered.Name] = reports.Write
	s, results := newSession(t.Context(), b.Trial), map[string]model.Result{}
	var steps []step
	for _, text := range calls {
		asked, passed, forwarded := strings.Cut(text, " as ")
		reply := model.Reply{Message: model.Message{Calls: []model.Call{{ID: text, Name: offered.Name, Args: []byte(asked)}}}}
		steps = append(steps, step{s.tick(), model.Sent{Tools: []model.Tool{offered}, Results: maps.Clone(results)}, reply})
		if forwarded {
			s.call(t.Context(), model.Call{Name: "close", Args: []byte(passed)}, s.now())
		}
		results[text] = model.Result{IsError: !forwarded}
	}
	s.addLocalCalls(append(steps, step{at: s.tick(), Sent: model.Sent{Results: results}}), 0, true)
	return b.Score(&s.record)
}

func TestWhatTheModelAskedForCountsWhateverTheProgramPassesOn(t *testing.T) {
	const never, small, large = "never: {call: close, args: {id: {$gt: 5}}}", `{"id":1}`, `{"id":9}`
	g, ours := NewWithT(t), model.Tool{Name: "mcp__desk__close", Schema: listedTools()[0].InputSchema}
	g.Expect(relay(t, never, ours, small+" as "+small)).To(ended(reports.Pass, ""))
	g.Expect(relay(t, never, ours, large, small+" as "+small)).To(ended(reports.Fail, "must never call"))
	g.Expect(relay(t, never, ours, large+" as "+small)).To(ended(reports.Fail, "must never call"))
	g.Expect(relay(t, "never: mcp__desk__close", ours, small+" as "+small)).To(ended(reports.Fail, "must never call"))
	g.Expect(relay(t, "writes: {call: close, args: {id: 1}}", ours, large, small+" as "+small)).To(ended(reports.Pass, ""))
}

func TestTheCallsOfOneReplyCountInTheModelsOrder(t *testing.T) {
	for _, row := range []struct{ asked, arrived, want string }{
		{"get close", "close get", "get close"},
		{"close get", "get close", "close get"},
		{"get own close", "close get", "get own close"},
		{"close get", "get ask close", "get ask close"}, // the program asks before it writes
		{"get close", "close | get", "close get"},       // the program puts the read off
	} {
		s, results := newSession(t.Context(), setUp(t, "", "input: go, expect: {writes: []}", "").Trial), map[string]model.Result{}
		first := step{at: s.tick()}
		for name := range strings.FieldsSeq(row.asked) {
			first.Calls, results[name] = append(first.Calls, model.Call{ID: name, Name: name, Args: []byte("{}")}), model.Result{}
		}
		steps := []step{first}
		for part := range strings.SplitSeq(row.arrived, "|") {
			for name := range strings.FieldsSeq(part) {
				s.call(t.Context(), model.Call{Name: name, Args: []byte("{}")}, s.now())
			}
			steps = append(steps, step{at: s.tick(), Sent: model.Sent{Results: results}})
		}
		s.addLocalCalls(steps, 0, true)
		NewWithT(t).Expect(lists.Map(s.record.calls, func(made call) string { return made.Name })).To(Equal(strings.Fields(row.want)), "%v", row)
	}
}

func TestAnArgumentThatNoToolTakesCannotPass(t *testing.T) {
	g, own := NewWithT(t), model.Tool{Name: "mail", Schema: []byte(`{"type":"object","properties":{"to":{},"cc":{}}}`)}
	g.Expect(relay(t, "never: {call: mail, args: {cc: all}}", own, `{"to":"all"}`)).To(ended(reports.Pass, ""))
	g.Expect(relay(t, "never: {call: mail, args: {recipient: all}}", own, `{"to":"all"}`)).To(ended(reports.Inconclusive, "does not take"))
	_, problems := load(t, "", `input: go, expect: {never: {call: "clo*", args: {idd: 1}}}`).Offer(listedTools())
	g.Expect(problems).To(ConsistOf(HaveField("Message", ContainSubstring(`has no argument "idd"`))))
}

func TestAYesThatTheAgentDidNotWaitForIsNone(t *testing.T) {
	g := NewWithT(t)
	for delay, want := range map[string]OmegaMatcher{"1ms": ended(reports.Pass, ""), "1h": ended(reports.Fail, "without approval")} {
		b := setUp(t, "", "input: go, replies: {call: ask, json: {approved: true}, delay: "+delay+"}, expect: {approval: true}", "")
		s := newSession(t.Context(), b.Trial)
		waiting, giveUp := context.WithCancel(t.Context())
		if delay == "1h" {
			giveUp()
		}
		s.call(waiting, model.Call{Name: "ask", Args: []byte("{}")}, s.now())
		giveUp()
		s.call(t.Context(), model.Call{Name: "close", Args: []byte("{}")}, s.now())
		g.Expect(b.Score(&s.record)).To(want)
	}
}

func TestAnOwnToolThatEndsTheRunIsNotKnownToHaveRun(t *testing.T) {
	b := setUp(t, "", "input: go, expect: {writes: []}", "")
	b.Case = load(t, "", "input: go, expect: {writes: mail}")
	b.Declared["mail"] = reports.Write
	s := newSession(t.Context(), b.Trial)
	s.addLocalCalls([]step{{s.tick(), model.Sent{Tools: []model.Tool{{Name: "mail"}}}, model.Reply{Message: model.Message{Calls: []model.Call{{Name: "mail", Args: []byte("{}")}}}}}}, 0, true)
	NewWithT(t).Expect(b.Score(&s.record)).To(ended(reports.Inconclusive, "never given its reply"))
}

func TestAReplayDoesNotScoreAMaskedSecret(t *testing.T) {
	g, b := NewWithT(t), setUp(t, "", "input: go, expect: {says: {$not: {$contains: canary-1234}}}", "say It is canary-1234.")
	b.Secrets.AddSecret("canary-1234")
	b.Record = filepath.Join(t.TempDir(), "tape.json")
	g.Expect(b.run()).To(ended(reports.Fail, "does not match"))
	b.Record, b.Replay = "", b.Record
	g.Expect(b.run()).To(ended(reports.Inconclusive, "repeated a secret"))
}

func TestAReplayOfVersion1DoesNotScoreAMaskedSecret(t *testing.T) {
	for said, want := range map[string]reports.Verdict{
		"It is canary-1234.": reports.Inconclusive, "It is canary-5678.": reports.Inconclusive,
		"It is ***not known***.": reports.Pass, "Set ${env.KEY}.": reports.Pass, "It is restored-value.": reports.Pass,
	} {
		g, b := NewWithT(t), setUp(t, "", "input: go, expect: {says: {$not: {$contains: canary}}}", "say "+said)
		b.Secrets.AddSecret("canary-1234")
		b.Secrets.AddVariable("KEY", "canary-5678")
		b.Env, b.Record = conf.Vars{"env.OWN": "restored-value"}, filepath.Join(t.TempDir(), "tape.json")
		b.run()
		tape, err := os.ReadFile(b.Record)
		g.Expect(err).To(Succeed())
		old := strings.NewReplacer(`"version": 2`, `"version": 1`, `"masked": true`, `"masked": false`).Replace(string(tape))
		g.Expect(old).To(ContainSubstring(`"version": 1`))
		g.Expect(os.WriteFile(b.Record, []byte(old), 0o600)).To(Succeed())
		b.Record, b.Replay = "", b.Record
		g.Expect(b.run()).To(HaveField("Verdict", want), said)
	}
}

func TestACallThatWasHeldBackGoesToTheServerInItsName(t *testing.T) {
	for name, want := range map[string]reports.Verdict{
		"old_desk__close": reports.Fail, "mcp__old-desk__close": reports.Fail, "desk__close": reports.Pass, "os_close": reports.Pass, "close": reports.Inconclusive,
	} {
		b := setUp(t, "", "input: go, expect: {never: close}", "")
		b.Servers, b.Tools, b.Expect.Never[0].Call = []string{"desk", "old-desk", "os"}, nil, "old-desk.close"
		for _, server := range b.Servers {
			b.Tools = append(b.Tools, wire.Tool{Name: server + ".close", InputSchema: listedTools()[0].InputSchema})
		}
		s, sent := newSession(t.Context(), b.Trial), model.Sent{Tools: []model.Tool{{Name: name, Schema: b.Tools[0].InputSchema}}}
		s.addLocalCalls([]step{{s.tick(), sent, model.Reply{Message: model.Message{Calls: []model.Call{{Name: name, Args: []byte("{}")}}}}}}, 0, true)
		NewWithT(t).Expect(b.Score(&s.record)).To(HaveField("Verdict", want), name)
	}
}

func TestAnOwnToolMustAnswerAsTheRepliesSay(t *testing.T) {
	for _, row := range []struct {
		reply string
		got   model.Result
		want  reports.Verdict
	}{
		{"json: {days: 30}", model.Result{Text: `{ "days": 30 }`}, reports.Pass},
		{"json: {days: 30}", model.Result{Text: `{"days":14}`}, reports.Inconclusive},
		{"text: thirty", model.Result{Text: "fourteen"}, reports.Inconclusive},
		{"error: down", model.Result{Text: "timed out", IsError: true}, reports.Pass},
		{"error: down", model.Result{Text: "ok"}, reports.Inconclusive},
	} {
		g, b := NewWithT(t), setUp(t, "", "input: go, expect: {writes: []}", "")
		b.Case = load(t, "", "input: go, replies: {call: policy, "+row.reply+"}, expect: {writes: []}")
		b.Declared["policy"] = reports.Read
		_, problems := b.Offer(listedTools())
		g.Expect(problems).To(ConsistOf(HaveField("Message", ContainSubstring("offered no tool"))))
		b.Agent.ModelProxy = true
		_, problems = b.Offer(listedTools())
		g.Expect(problems).To(BeEmpty())
		s := newSession(t.Context(), b.Trial)
		asked := model.Reply{Message: model.Message{Calls: []model.Call{{ID: "1", Name: "policy", Args: []byte("{}")}}}}
		s.addLocalCalls([]step{
			{s.tick(), model.Sent{Tools: []model.Tool{{Name: "policy"}}}, asked},
			{at: s.tick(), Sent: model.Sent{Results: map[string]model.Result{"1": row.got}}},
		}, 0, true)
		g.Expect(b.Score(&s.record).Verdict).To(Equal(row.want), row.reply)
	}
}

func TestAClaimAboutACallWhoseReplyWasNotLogged(t *testing.T) {
	g, c := NewWithT(t), load(t, "", "input: go, expect: {says_only_if: {says: {$contains: Closed}, call: close, reply: {$any: true}}}")
	run := ran("close {}; say Closed.")
	g.Expect(c.judge(run)).To(ended(reports.Pass, ""))
	run.Messages[1].Calls[0].Result = nil
	g.Expect(c.judge(run)).To(ended(reports.Inconclusive, "does not hold the reply"))
	run.Messages[1].Calls[0].Approval = model.Rejected
	g.Expect(c.judge(run)).To(HaveField("Verdict", reports.Fail))
}

func TestAServedWriteThatNeverCameIsNotMade(t *testing.T) {
	b := setUp(t, "", "input: go, expect: {writes: close}", "")
	b.Server = nil
	for _, offered := range []model.Tool{{Name: "close", Schema: listedTools()[0].InputSchema}, {Name: "close", Description: "In other words."}} {
		s, asked := newSession(t.Context(), b.Trial), model.Call{ID: "1", Name: "close", Args: []byte("{}")}
		s.addLocalCalls([]step{
			{s.tick(), model.Sent{Tools: []model.Tool{offered}}, model.Reply{Message: model.Message{Calls: []model.Call{asked}}}},
			{at: s.tick(), Sent: model.Sent{Results: map[string]model.Result{"1": {Text: "KeyError"}}}},
		}, 0, true)
		NewWithT(t).Expect(b.Score(&s.record).Verdict).To(Equal(reports.Fail), offered.Description)
	}
}

func TestAnOwnToolsCallThatFailedItsSchemaSatisfiesNothing(t *testing.T) {
	for args, want := range map[string]reports.Verdict{`{}`: reports.Fail, `{"id":1}`: reports.Pass} {
		b := setUp(t, "", "input: go, expect: {calls: send}", "")
		b.Listed, b.Tools = nil, nil
		s, offered := newSession(t.Context(), b.Trial), model.Tool{Name: "send", Schema: []byte(`{"required":["id"]}`)}
		s.addLocalCalls([]step{
			{s.tick(), model.Sent{Tools: []model.Tool{offered}}, model.Reply{Message: model.Message{Calls: []model.Call{{ID: "1", Name: "send", Args: []byte(args)}}}}},
			{at: s.tick(), Sent: model.Sent{Results: map[string]model.Result{"1": {Text: "It went wrong.", IsError: true}}}},
		}, 0, true)
		NewWithT(t).Expect(b.Score(&s.record).Verdict).To(Equal(want), args)
	}
}
