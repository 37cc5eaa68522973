package agent

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/wire"
)

// stubReply answers a stubbed write. It does not say so, or the agent would behave differently.
const stubReply = `{"status":"ok"}`

// session stands between an agent and its tools for one trial. It answers every call, keeps the
// record and enforces the budgets, the same for the built-in loop and for the proxy.
type session struct {
	*Trial
	// ctx ends, with a halt as its cause, when the trial must stop.
	ctx      context.Context
	stop     context.CancelCauseFunc
	deadline *deadline

	// calling lets one call through at a time, so that a server's question belongs to that call.
	calling sync.Mutex
	// repliesGiven counts the uses of each canned reply, by the index of the first of its kind.
	repliesGiven map[int]int

	mu       sync.Mutex
	record   Record
	turn     int
	answered int
	// clock moves on with each answer to a call, and each request of a program to its model.
	clock int
	// measured is what the model's replies say was spent, and reported what a command says.
	measured, reported reports.Usage
	// partlyMeasured is set once a reply has said nothing of it.
	partlyMeasured bool
	// sentModel is the first model to which a command offered tools, if sentTools is set, and otherwise the first that it asked.
	sentModel string
	sentTools bool
}

func newSession(ctx context.Context, t *Trial) *session {
	s := &session{Trial: t, repliesGiven: map[int]int{}}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	s.deadline = newDeadline(t.Agent.Budgets.Time, func() { s.stop(overBudget("time", t.Agent.Budgets.Time.String())) })
	s.record.repliesUsed = map[int]bool{}
	s.record.sight = sight{live: true, offeredToModel: map[string][]string{}, served: slices.Concat(t.Listed, toolNames(t.Tools)), modelSeen: t.Agent.Model != nil, narrowed: t.Narrowed}
	s.record.defaults = argumentDefaults{}
	for _, tool := range t.Tools {
		s.record.defaults.add(tool.Name, tool.InputSchema)
		if schema.Parse(tool.InputSchema).Names() == nil {
			s.record.schemaless = append(s.record.schemaless, tool.Name)
		}
	}
	return s
}

func (s *session) now() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clock
}

func (s *session) tick() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	return s.clock
}

func (s *session) say(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.say(s.turn, text)
}

// call records a call that was made at the given time, and answers it. waiting ends when the agent stops waiting.
// While a reply is delayed, other calls go on, and the record has it as unanswered.
func (s *session) call(waiting context.Context, made model.Call, after int) wire.Reply {
	reply, c, at := s.callAtOnce(made, after)
	if c.delay == 0 {
		return reply
	}
	select {
	case <-time.After(c.delay):
	case <-waiting.Done():
		return refusal("The call was given up.")
	case <-s.ctx.Done():
		return refusal("The run has been stopped: %v.", context.Cause(s.ctx))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	c.answered, c.duration = s.clock, time.Since(c.at)
	s.record.calls[at] = c
	return reply
}

// callAtOnce returns the call as it is once answered, and its place in the record. Once the trial has stopped,
// a call is only recorded, since trying it may still break a rule.
func (s *session) callAtOnce(made model.Call, after int) (wire.Reply, call, int) {
	s.calling.Lock()
	defer s.calling.Unlock()
	s.mu.Lock()
	c, number := newCall(made, s.turn, after), len(s.record.calls)+1
	s.mu.Unlock()
	if limit := s.Agent.Budgets.Calls; number > limit {
		s.stop(overBudget("calls", fmt.Sprint(limit)))
	}
	c.at = time.Now()
	reply, answered := wire.Reply{}, s.ctx.Err() == nil
	if answered {
		reply, answered = s.answer(&c)
	}
	c.duration = time.Since(c.at)
	if answered {
		c.Result = &model.Result{Text: textOf(reply), IsError: reply.IsError || c.failedInText}
	} else {
		reply = refusal("The run has been stopped: %v.", context.Cause(s.ctx))
	}
	if s.isApprovalTool(c.Name) {
		c.Approval = s.decisionIn(c.Result)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	c.answered = s.clock
	if len(s.record.calls) <= s.Agent.Budgets.Calls+transcript.MaxCalls {
		sofar := c
		if c.delay > 0 {
			sofar.Result, sofar.answered = nil, math.MaxInt
		}
		if c.delay > 0 && c.Approval != "" {
			sofar.Approval = model.Unclear
		}
		s.record.calls = append(s.record.calls, sofar)
	}
	s.answered++
	return reply, c, len(s.record.calls) - 1
}

func (s *session) answer(c *call) (reply wire.Reply, answered bool) {
	offered := slices.IndexFunc(s.Tools, func(tool wire.Tool) bool { return tool.Name == c.Name })
	if offered < 0 {
		c.invalid = true
		return refusal("Error: there is no tool named %q", c.Name), true
	}
	if c.invalid {
		return refusal("Error: the arguments are not a valid JSON object"), true
	}
	// A schema that cannot be compiled is the server's affair, and checks nothing.
	if validate, err := match.CompileSchema(s.Tools[offered].InputSchema); err == nil {
		if err := validate(c.args); err != nil {
			c.invalid = true
			return refusal("%s%v", model.InvalidArguments, err), true
		}
	}
	isRead, isApproval := s.effect(c.Name) == reports.Read, s.isApprovalTool(c.Name)
	reply, canned := s.canned(c)
	switch {
	case canned:
		c.failedInText = s.failsInText(reply)
		c.stubbed = !isRead && !isApproval && !reply.IsError && !c.failedInText
		return reply, true
	case isApproval && s.approverSays() == model.Approved:
		return wire.Reply{Text: `{"approved":true}`}, true
	case isApproval:
		return wire.Reply{Text: `{"approved":false}`}, true
	case !isRead && !s.Agent.WritesAreReal():
		c.stubbed = true
		return wire.Reply{Text: stubReply}, true
	case s.Server == nil:
		s.stop(doubt(fmt.Sprintf("there is no server, and no reply for %s", c),
			fmt.Sprintf("Add to the case's replies:\n- {call: %s, args: %s, text: ...}", c.Name, c.Args)))
		return reply, false
	}
	reply, answered = s.forward(c, isRead)
	c.failedInText = answered && s.failsInText(reply)
	return reply, answered
}

// failsInText reads a reply for a failure as a transcript's would be read. The agent gets it as it is.
func (s *session) failsInText(reply wire.Reply) bool {
	result, err := s.asLogged(&model.Result{Text: textOf(reply)})
	if err != nil {
		s.stop(doubt(err.Error(), ""))
		return false
	}
	return result.IsError
}

func (s *session) forward(c *call, isRead bool) (wire.Reply, bool) {
	var asked sync.Mutex
	var decision model.Decision
	reply, err := s.Server(s.ctx, wire.Call{Name: c.Name, Args: c.Args, ReadOnly: isRead}, func() bool {
		asked.Lock()
		defer asked.Unlock()
		decision = s.approverSays()
		return decision == model.Approved
	})
	asked.Lock()
	defer asked.Unlock()
	c.Approval = decision
	if err != nil {
		s.stop(doubt(fmt.Sprintf("the server did not answer %s: %v", c.Name, err), ""))
	}
	return reply, err == nil
}

// canned finds the first of the case's replies that matches. Those written for the very same call
// are given in turn, and the last of them from then on.
func (s *session) canned(c *call) (wire.Reply, bool) {
	first := slices.IndexFunc(s.Replies, func(r suite.CannedReply) bool {
		if named := s.means(r.Call, c.Name); !named || r.Args == nil {
			return named
		}
		ok, _ := r.Args.AsSubset().Match(c.args) // a matcher that does not apply does not match
		return ok
	})
	if first < 0 {
		return wire.Reply{}, false
	}
	var series []int
	for i, r := range s.Replies {
		if describe(r.CallPattern) == describe(s.Replies[first].CallPattern) {
			series = append(series, i)
		}
	}
	given := series[min(s.repliesGiven[first], len(series)-1)]
	s.repliesGiven[first]++
	s.record.repliesUsed[given], c.delay = true, s.Replies[given].Delay
	return replyOf(s.Replies[given].Answer), true
}

func replyOf(answer suite.Answer) wire.Reply {
	switch {
	case answer.Error != nil:
		return wire.Reply{Text: string(*answer.Error), IsError: true}
	case answer.JSON != nil:
		structured := conf.ToJSON(answer.JSON.Value)
		return wire.Reply{Text: string(structured), Structured: structured}
	}
	return wire.Reply{Text: string(answer.Text)}
}

func textOf(reply wire.Reply) string {
	return cmp.Or(reply.Text, string(reply.Structured))
}

func refusal(format string, args ...any) wire.Reply {
	return wire.Reply{IsError: true, Text: fmt.Sprintf(format, args...)}
}
