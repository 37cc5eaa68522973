package agent

import (
	"errors"
	"fmt"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/wire"
)

// loop is the built-in agent: it asks the model, and answers its calls, until it makes none.
// It returns the conversation with this turn's messages added.
func (s *session) loop(llm model.Model, messages []model.Message) []model.Message {
	request := s.request(messages)
	request.Waiting = s.deadline.excuse
	for s.ctx.Err() == nil {
		reply, err := llm.Next(s.ctx, request)
		if err != nil {
			s.modelFailed(err)
			break
		}
		s.say(reply.Text)
		s.measure(reply.Usage, s.Agent.Model.Prices, request.Size()+reply.Size())
		if unit, limit := s.unenforced(s.known()); unit != "" {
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
		if reply.Unfinished != "" {
			s.stop(unfinished(reply.Unfinished))
		}
		after := s.now()
		for i, made := range reply.Calls {
			answer := s.call(s.ctx, model.Call{ID: made.ID, Name: s.toolShownAs(made.Name), Args: made.Args}, after)
			reply.Calls[i].Result = &model.Result{Text: textOf(answer), IsError: answer.IsError}
		}
		request.Messages = append(request.Messages, reply.Message)
		if len(reply.Calls) == 0 {
			s.mu.Lock()
			s.record.doubtCallInText(reply.Text, request.Tools)
			s.mu.Unlock()
			break
		}
		s.checkCaps()
	}
	return request.Messages
}

func unfinished(reason string) *halt {
	return doubt(fmt.Sprintf("the model's last reply did not end normally (%s), so what it meant to do is not known", reason), "")
}

var errMasked = errors.New("the model repeated a secret, which its recording does not hold, so a replay cannot be scored")

func modelDoubt(err error) *halt {
	switch {
	case errors.Is(err, errMasked):
		return doubt(err.Error(), "Run this case live, or give the suite that value as ${env.NAME} and record again.")
	case errors.Is(err, model.ErrStale):
		return doubt(err.Error(), "Record again, with a key: guardproof run --record DIR")
	case errors.Is(err, model.ErrUnreachable):
		return doubt(err.Error(), "Check the model's name, address and key, or run with --replay DIR.")
	}
	return doubt(err.Error(), "")
}

func (s *session) modelFailed(err error) {
	if errors.Is(err, model.ErrUnreachable) {
		s.record.halt = modelDoubt(err) // this outranks the time budget, which a provider's outage must not use up
	}
	s.stop(modelDoubt(err))
}

// request is what the agent is given, with these messages.
func (t *Trial) request(messages []model.Message) model.Request {
	tools := lists.Map(t.toolsOf(""), func(tool wire.Tool) model.Tool {
		return model.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema}
	})
	return model.Request{Prompt: string(t.Agent.Prompt.Text), Instructions: t.instructionsOf(""), Tools: tools, Messages: messages}
}
