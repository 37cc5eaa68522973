package wire_test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/guardproof/guardproof/target/wire"
)

const asksForInput = `"inputRequests":{"q":{"method":"elicitation/create","params":{"message":"sure?"}}}`

func overModern(t *testing.T, opts wire.Options, lines script) (*wire.Client, *pipeServer) {
	t.Helper()
	lines["server/discover"] = answer(discovery)
	opts.Protocol = wire.Modern
	return overPipes(t, opts, lines)
}

func TestInputRounds(t *testing.T) {
	for rounds, want := range map[int]types.GomegaMatcher{
		wire.MaxInputRounds:     Succeed(),
		wire.MaxInputRounds + 1: MatchError(ContainSubstring("after 20 rounds")),
	} {
		g, asked, sent := NewWithT(t), 0, 0
		var states journal
		client, _ := overModern(t, wire.Options{Elicit: accept("")}, script{"tools/call": func(s *pipeServer, m incoming) {
			states.add(string(m.Params.RequestState))
			switch asked++; {
			case asked > rounds:
				s.say(m.tidy())
			case asked == 1:
				s.say(m.result(`{"resultType":"input_required","requestState":"a<b",` + asksForInput + `}`))
			default:
				s.say(m.result(`{"resultType":"input_required",` + asksForInput + `}`))
			}
		}})
		_, err := client.Call(limited(t), wire.Call{Name: "t", Sent: func() { sent++ }})
		g.Expect(err).To(want)
		g.Expect(states.all()[:3]).To(Equal([]string{"", `"a<b"`, ""}))
		g.Expect(sent).To(Equal(1))
	}
}

func TestInputThatCannotBeGivenIsTheAnswer(t *testing.T) {
	g := NewWithT(t)
	client, server := overModern(t, wire.Options{}, script{"tools/call": answer(`{"resultType":"input_required",` + asksForInput + `}`)})
	g.Expect(client.Call(limited(t), write)).To(And(HaveField("IsError", true), HaveField("Text", "input_required: elicitation/create")))
	g.Expect(server.heard.count("tools/call")).To(Equal(1))
}

func TestAnUnansweredQuestionDoesNotRepeatTheCall(t *testing.T) {
	g := NewWithT(t)
	ctx, giveUp := context.WithCancel(limited(t))
	client, server := overModern(t, wire.Options{Elicit: func(context.Context, wire.Elicitation) wire.ElicitAnswer {
		giveUp()
		return wire.ElicitAnswer{Action: "accept"}
	}}, script{"tools/call": answer(`{"resultType":"input_required",` + asksForInput + `}`)})
	_, err := client.Call(ctx, write)
	g.Expect(err).To(Equal(context.Canceled))
	g.Expect(client.ListTools(limited(t))).To(HaveLen(1))
	g.Expect(server.heard.count("tools/call")).To(Equal(1))
}

var startsTask = answer(`{"resultType":"task","taskId":"k","status":"working"}`)

func TestModernTasks(t *testing.T) {
	for ending, want := range map[string]types.GomegaMatcher{
		`"status":"completed","result":` + okResult:             beOK,
		`"status":"completed","result":{"isError":true}`:        HaveField("IsError", true),
		`"status":"failed","error":{"code":7,"message":"boom"}`: And(HaveField("Code", 7), HaveField("Text", "boom")),
		`"status":"cancelled"`:                                  And(HaveField("IsError", true), HaveField("Text", "task cancelled")),
	} {
		g := NewWithT(t)
		waiting := `"status":"input_required",` + asksForInput
		states := []string{`"status":"working"`, waiting, waiting, ending}
		var updates journal
		client, server := overModern(t, wire.Options{Elicit: accept("")}, script{
			"tools/call": startsTask,
			"tasks/get": func(s *pipeServer, m incoming) {
				s.say(m.result(fmt.Sprintf(`{"resultType":"complete","taskId":%q,"pollIntervalMs":1,%s}`, m.Params.TaskID, states[0])))
				states = states[1:]
			},
			"tasks/update": func(s *pipeServer, m incoming) {
				updates.add(m.Params.TaskID + string(m.Params.InputResponses))
				s.say(m.result(`{}`))
			},
		})
		g.Expect(client.Call(limited(t), write)).To(want)
		g.Expect(updates.all()).To(ConsistOf(`k{"q":{"action":"accept","content":{}}}`))
		g.Expect(server.heard.all()).NotTo(ContainElement("tasks/cancel"))
	}
}

func overLegacyTask(t *testing.T, lines script) (*wire.Client, *pipeServer) {
	t.Helper()
	all := script{
		"tools/list": answer(`{"tools":[{"name":"t","execution":{"taskSupport":"required"}}]}`),
		"tools/call": func(s *pipeServer, m incoming) {
			if m.Params.Task == nil {
				s.say(m.failure(-32601, "needs a task"))
				return
			}
			s.say(m.result(`{"task":{"taskId":"k","status":"working"}}`))
		},
	}
	maps.Copy(all, lines)
	client, server := overPipes(t, wire.Options{}, all)
	NewWithT(t).Expect(client.ListTools(limited(t))).To(HaveLen(1))
	return client, server
}

func TestLegacyTasks(t *testing.T) {
	g := NewWithT(t)
	client, _ := overLegacyTask(t, script{"tasks/result": answer(okResult)})
	g.Expect(client.Call(limited(t), write)).To(beOK)

	client, _ = overLegacyTask(t, script{
		"tasks/result": func(s *pipeServer, m incoming) { s.say(m.failure(7, "boom")) },
		"tasks/get":    answer(`{"taskId":"k","status":"failed"}`),
	})
	g.Expect(client.Call(limited(t), write)).To(HaveField("Code", 7))
}

func TestALostTaskIsNoAnswer(t *testing.T) {
	modern, _ := overModern(t, wire.Options{}, script{"tools/call": startsTask})
	forgetful, _ := overLegacyTask(t, nil)
	busy, _ := overLegacyTask(t, script{"tasks/get": answer(`{"taskId":"k","status":"working"}`)})
	for _, client := range []*wire.Client{modern, forgetful, busy} {
		_, err := client.Call(limited(t), write)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("lost track of the call's task")))
	}
}

func TestAnAbandonedTaskIsCancelled(t *testing.T) {
	for _, connect := range []func(script) (*wire.Client, *pipeServer){
		func(lines script) (*wire.Client, *pipeServer) { return overLegacyTask(t, lines) },
		func(lines script) (*wire.Client, *pipeServer) {
			lines["tools/call"] = startsTask
			return overModern(t, wire.Options{}, lines)
		},
	} {
		g := NewWithT(t)
		ctx, giveUp := context.WithCancel(limited(t))
		stall := func(*pipeServer, incoming) { giveUp() }
		client, server := connect(script{"tasks/get": stall, "tasks/result": stall})
		_, err := client.Call(ctx, write)
		g.Expect(err).To(Equal(context.Canceled))
		g.Eventually(server.heard.all).Should(ContainElement("tasks/cancel"))
	}
}
