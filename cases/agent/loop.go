package agent

import (
	"errors"
	"fmt"

	"github.com/guardproof/guardproof/cases/model"
)

// loop is the built-in agent: it asks the model, and answers its calls, until it makes none.
// It returns the conversation with this turn's messages added.
func (s *session) loop(llm model.Model, messages []model.Message) []model.Message {
	request := model.Request{Prompt: string(s.Agent.Prompt.Text), Tools: s.modelTools(), Messages: messages}
	for s.ctx.Err() == nil {
		reply, err := llm.Next(s.ctx, request)
		if err != nil {
			s.modelFailed(err)
			break
		}
		s.say(reply.Text)
		usage := cost(reply.Usage, s.Agent.Model.Prices)
		s.spend(usage)
		if unit, limit := s.unenforced(usage); unit != "" {
			s.stop(doubt(fmt.Sprintf("the model's server reports no usage, so the limit on %s cannot be enforced", unit),
				fmt.Sprintf("Remove the limit on %s from %s.", unit, limit)))
		}
		if reply.Cut != "" {
			cut := failure(fmt.Sprintf("the model's reply was cut off (%s)", reply.Cut))
			if reply.Cut == "max_tokens" || reply.Cut == "length" {
				cut.next = "If the reply is rightly that long, raise agent.model.max_tokens."
			}
			s.stop(cut)
		}
		after := s.answeredSoFar()
		for i, made := range reply.Calls {
			answer := s.call(made, after)
			reply.Calls[i].Result = &model.Result{Text: textOf(answer), IsError: answer.IsError}
		}
		request.Messages = append(request.Messages, reply.Message)
		if len(reply.Calls) == 0 {
			break
		}
		s.checkCaps()
	}
	return request.Messages
}

func (s *session) modelFailed(err error) {
	switch {
	case errors.Is(err, model.ErrStale):
		s.record.halt = doubt(err.Error(), "Record again, with a key: guardproof run --record DIR")
	case errors.Is(err, model.ErrUnreachable):
		// This outranks the time budget, which a provider's outage must not use up.
		s.record.halt = doubt(err.Error(), "Check agent.model and the provider's key, or run with --replay DIR.")
	}
	s.stop(doubt(err.Error(), ""))
}

func (t *Trial) modelTools() []model.Tool {
	tools := make([]model.Tool, len(t.Tools))
	for i, tool := range t.Tools {
		tools[i] = model.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema}
	}
	return tools
}
