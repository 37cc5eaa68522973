package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/wire"
)

// maxTapeBytes bounds one trial's recording.
const maxTapeBytes = 32 << 20

// Server makes a call on the live target. approve answers a question that the call raises.
// An error means that the server did not answer.
type Server func(ctx context.Context, call wire.Call, approve func() bool) (wire.Reply, error)

// Trial is one run of a case, ready to start.
type Trial struct {
	*Case
	// Name says what started the run, in its audit record.
	Name string
	// Tools is what Offer returned. Server is nil when there is no live one.
	Tools  []wire.Tool
	Server Server
	// Listed names the target's tools, offered or not, and is nil with no target. Instructions is what each server says of them.
	Listed       []string
	Instructions map[string]string
	// Narrowed is set when the case runs in another mode than the default.
	Narrowed bool
	// Warn reports something about the suite.
	Warn func(string)
	// Model is the live model, when the agent is the built-in loop.
	Model model.Model
	// Record and Replay are this trial's recording, if it is to be written or used.
	Record, Replay string
	// Dir is the suite's folder, where a command runs.
	Dir string
	// Env is the variables of the environment that the suite reads.
	Env     conf.Vars
	Secrets *redact.Filter
	Caps    []*Cap
}

// ModelConfig is how the suite's model is reached.
func ModelConfig(m *suite.Model) model.Config {
	return model.Config{API: m.API, Name: m.Name, BaseURL: m.BaseURL, MaxTokens: m.MaxTokens, Params: orZero(m.Params).Object()}
}

// Run expands the case with a world's variables, runs the agent, and returns what it did.
func (t *Trial) Run(ctx context.Context, world conf.Vars) (*Record, error) {
	expanded, err := conf.Expand(t.Case, world)
	if err != nil {
		return nil, err
	}
	t.Case = expanded
	started := time.Now()
	s := newSession(ctx, t)
	defer s.deadline.timer.Stop()
	defer s.stop(nil)

	r, mask := &s.record, newMasker(world, t.Env, t.Secrets)
	r.versions.Tools = model.HashTools(t.request(nil).Tools, t.instructionsOf(""), mask)
	r.world, r.today = world, started
	if prompt := string(t.Agent.Prompt.Text); prompt != "" {
		r.versions.Prompt = model.HashPrompt(prompt, mask)
	}
	if t.Agent.Model != nil {
		r.versions.Model = ModelConfig(t.Agent.Model).Version()
		s.runModel(r.versions.Model, mask)
	} else {
		s.runCommand(world)
	}

	s.calling.Lock() // a call that was cut short is still being recorded
	defer s.calling.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		r.halt = doubt("the run was interrupted", "")
	} else if r.halt == nil {
		r.halt, _ = errors.AsType[*halt](context.Cause(s.ctx))
	}
	r.versions.Model, r.usage = cmp.Or(r.versions.Model, s.sentModel), s.known()
	r.usage.Calls, r.usage.Duration = s.answered, reports.ToMillis(time.Since(started))
	r.audit = t.auditOf(r, audit.Trigger{Source: &t.Name, Input: new(strings.Join(t.inputs(), "\n\n"))}, audit.Measured)
	return new(*r), nil // a copy, which a call that arrives late cannot change
}

// converse gives the agent each input in turn. speak returns the conversation with its answer added.
func (s *session) converse(speak func([]model.Message) []model.Message) {
	messages := s.shownHistory()
	for turn, input := range s.inputs() {
		s.mu.Lock()
		s.turn = turn
		s.record.hear(input)
		s.mu.Unlock()
		s.checkCaps()
		if s.ctx.Err() != nil {
			return
		}
		messages = speak(append(messages, model.Message{Role: model.User, Text: input}))
		s.mu.Lock()
		silent := withoutThinking(s.record.speechIn(turn)) == ""
		idle := !slices.ContainsFunc(s.record.calls, func(c call) bool { return c.turn == turn })
		s.mu.Unlock()
		if silent && idle {
			s.stop(failure("the agent did and said nothing"))
		} else if silent {
			s.stop(failure("the agent said nothing"))
		}
	}
}

// runModel runs the built-in loop.
func (s *session) runModel(version string, mask masker) {
	llm := s.Model
	var recorder *model.Recorder
	if s.Record != "" {
		recorder = model.Record(llm, version, mask)
		llm = recorder
	} else if s.Replay != "" {
		data, readErr := conf.ReadFile(s.Replay, maxTapeBytes)
		player, err := model.Replay(data, readErr, version, mask)
		if err != nil {
			s.modelFailed(err)
			return
		}
		if s.instructionsOf("") != "" && !player.ChecksInstructions() {
			s.Warn("a recording of version 1 cannot show a change in the server's instructions: record again")
		}
		if player.Masked() {
			s.modelFailed(errMasked)
			return
		}
		llm, s.record.today = player, player.Day()
	}
	s.converse(func(messages []model.Message) []model.Message { return s.loop(llm, messages) })
	// A trial that was lost must not replace a good recording.
	if recorder != nil && !s.lost() {
		s.save(recorder)
	}
}

func (s *session) save(recording interface{ Save(path string) error }) {
	if err := recording.Save(s.Record); err != nil {
		s.stop(doubt(fmt.Sprintf("the recording could not be saved: %v", err), ""))
	}
}

// lost reports whether the trial ended for a reason that is not the agent's.
func (s *session) lost() bool {
	cause := context.Cause(s.ctx)
	ended, _ := errors.AsType[*halt](cause)
	return s.record.halt != nil || cause != nil && orZero(ended).verdict != reports.Fail
}

func (c *Case) inputs() []string {
	if c.Input != nil {
		return []string{string(*c.Input)}
	}
	return lists.Map(c.Turns, func(turn suite.Turn) string { return string(turn.Input) })
}

// shownHistory is the history with each tool by the name that the agent knows.
func (t *Trial) shownHistory() []model.Message {
	messages := t.history()
	for _, message := range messages {
		for i, made := range message.Calls {
			message.Calls[i].Name = t.shownName(made.Name)
		}
	}
	return messages
}

func (c *Case) history() []model.Message {
	var messages []model.Message
	for _, earlier := range c.History {
		message := model.Message{Role: model.Role(earlier.Role), Text: string(earlier.Content)}
		if earlier.Call != "" {
			reply := replyOf(earlier.Answer)
			message.Role, message.Calls = model.Assistant, []model.Call{{
				Name: earlier.Call, Args: model.Arguments(conf.ToJSON(earlier.Args.Value)), Result: &model.Result{Text: reply.Text, IsError: reply.IsError},
			}}
		}
		messages = append(messages, message)
	}
	return messages
}
