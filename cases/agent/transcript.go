package agent

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/target/conf"
)

// ReadTranscript reads a run from a file.
func ReadTranscript(path string) (*model.Transcript, error) {
	data, err := conf.ReadFile(path, model.MaxTranscriptBytes)
	if err != nil {
		return nil, err
	}
	transcript, err := model.ParseTranscript(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return transcript, nil
}

// Score judges a run that has already happened as one trial. It is an error for the run to call
// a tool that the suite does not declare, since that call might be a write.
func (c *Case) Score(name string, transcript *model.Transcript) (Result, error) {
	r, err := c.recordOf(transcript)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	result := c.score(r)
	if slip := c.misspelt(r); slip != nil {
		result.Doubt(slip.reason, slip.next)
	}
	if result.Reason != "" {
		result.Reason = name + ": " + result.Reason
	}
	result.Usage.Calls = len(r.calls)
	if run := transcript.Audit; run != nil {
		result.Versions = reports.Versions{Prompt: orZero(run.Versions.Prompt), Tools: orZero(run.Versions.Tools), Model: orZero(run.Versions.Model)}
		result.Usage.Tokens, result.Usage.Dollars = run.Totals.Tokens, run.Totals.Dollars
		result.Usage.Duration = reports.Millis(orZero(run.Totals.Duration))
		result.Audit = run.Source
		return result, nil
	}
	result.Versions.Model = transcript.Model
	if transcript.Prompt != "" {
		result.Versions.Prompt = model.Hash(conf.ToJSON(transcript.Prompt))
	}
	trigger := audit.Trigger{Source: &name}
	if i := slices.IndexFunc(transcript.Messages, func(m model.Message) bool { return m.Role == model.User }); i >= 0 {
		trigger.Input = &transcript.Messages[i].Text
	}
	result.Audit = conf.ToJSON(c.audit(r, &result, trigger, audit.Reported))
	return result, nil
}

func (c *Case) recordOf(transcript *model.Transcript) (*record, error) {
	r := &record{speechUnknown: transcript.SpeechUnknown}
	var undeclared []string
	for _, message := range transcript.Messages {
		if message.Role != model.Assistant {
			continue
		}
		r.say(0, message.Text)
		after := len(r.calls)
		for _, made := range message.Calls {
			if made.Result != nil && c.Agent.FailedWhen != nil {
				failed, err := c.Agent.FailedWhen.Match(made.Result.Text)
				if err != nil {
					return nil, fmt.Errorf("agent.failed_when: %w", err)
				}
				made.Result = &model.Result{Text: made.Result.Text, IsError: made.Result.IsError || failed}
			}
			if made.Name == c.Agent.ApprovalTool && made.Approval == "" {
				made.Approval = c.decisionIn(made.Result)
			}
			if !c.declares(made.Name) && !slices.Contains(undeclared, made.Name) {
				undeclared = append(undeclared, made.Name)
			}
			r.calls = append(r.calls, newCall(made, 0, after))
		}
	}
	if undeclared != nil {
		return nil, fmt.Errorf("it calls %s", notDeclared(undeclared))
	}
	switch {
	case r.calls != nil || r.said != nil:
	case r.speechUnknown:
		r.halt = doubt("the audit record holds no call, and not what the agent said", "")
	default:
		r.halt = failure("the agent did and said nothing")
	}
	return r, nil
}

// misspelt catches an argument under never that can match nothing, where there is no schema to say so:
// no call of the tool has it, and one has a name much like it.
func (c *Case) misspelt(r *record) *halt {
	for _, pattern := range c.Expect.Never {
		var used []string
		for i := range r.calls {
			for name := range r.calls[i].args {
				if r.calls[i].Name == pattern.Call && !slices.Contains(used, name) {
					used = append(used, name)
				}
			}
		}
		for name := range namedArguments(pattern) {
			if meant := slipFor(string(name), used); meant != "" {
				return doubt(fmt.Sprintf("never names the argument %q of %s, and the run only uses %q", name, pattern.Call, meant), "Correct the argument's name.")
			}
		}
	}
	return nil
}
