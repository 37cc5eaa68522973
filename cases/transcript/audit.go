package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports/audit"
)

// auditFile reads what trials or a guarded server wrote.
func auditFile(values []value) (runs []*conversation, recognised bool) {
	if len(values) == 1 && values[0].IsArray() {
		values = values[0].Array()
	}
	if len(values) == 0 || !values[0].Get("run_id").Exists() || !values[0].Get("tool_calls").Exists() || objectOf(values[0]).has("role", "messages") {
		return nil, false
	}
	for _, v := range values {
		c := newConversation(v)
		if run, err := readAudit(json.RawMessage(v.Raw)); err != nil {
			c.err = err
		} else {
			c.Transcript, c.repeats = run, true
			c.knowAudit()
		}
		runs = append(runs, c)
	}
	return runs, true
}

// knowAudit accounts for the record's calls.
func (c *conversation) knowAudit() {
	for _, made := range c.Audit.ToolCalls {
		c.know(model.Call{Name: made.Name, Args: model.Arguments(made.Arguments)})
	}
	if len(c.Audit.ToolCalls) > MaxCalls {
		c.fail("%v", errTooManyCalls)
	}
}

func readAudit(data json.RawMessage) (*Transcript, error) {
	record, err := audit.Parse(data)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("in the audit record, %q cannot be a JSON %s", mistyped.Field, mistyped.Value)
	}
	if err != nil {
		return nil, err
	}
	transcript := &Transcript{ID: record.RunID, Audit: record}
	if input := record.Trigger.Input; input != nil && *input != "" {
		transcript.Messages = append(transcript.Messages, model.Message{Role: model.User, Text: *input})
	}
	approvals, step := newApprovalLog(record.Approvals), 0
	for i, made := range record.ToolCalls {
		if made.Name == "" {
			return nil, fmt.Errorf("tool call %d has no name", i+1)
		}
		if made.Replayed {
			continue // it wrote nothing
		}
		call := model.Call{Name: made.Name, Args: model.Arguments(made.Arguments)}
		if made.Result != nil || made.IsError {
			call.Result = &model.Result{IsError: made.IsError}
		}
		if made.Result != nil {
			call.Result.Text = *made.Result
		}
		call.Approval = approvals.answerTo(call)
		if made.Step == 0 || made.Step != step {
			step = made.Step
			transcript.Messages = append(transcript.Messages, model.Message{Role: model.Assistant})
		}
		last := &transcript.Messages[len(transcript.Messages)-1]
		last.Calls = append(last.Calls, call)
	}
	transcript.SpeechUnknown = true
	next := 0
	for _, decision := range record.Decisions {
		// Only a trial's own record holds all that was said; a host's reasons are not speech.
		if decision.Choice == audit.Answered || strings.HasPrefix(record.RunID, audit.TrialPrefix) {
			next = transcript.addSpeech(decision, next)
			transcript.SpeechUnknown = false
		}
	}
	return transcript, nil
}

// addSpeech puts what was said before a call beside the first such call from a message on, and anything else last.
// It returns the place of the message after that one.
func (t *Transcript) addSpeech(said audit.Choice, from int) int {
	for i := from; i < len(t.Messages); i++ {
		if calls := t.Messages[i].Calls; calls != nil && said.Choice == "call "+calls[0].Name {
			t.Messages[i].Text = said.Reason
			return i + 1
		}
	}
	t.Messages = append(t.Messages, model.Message{Role: model.Assistant, Text: said.Reason})
	return len(t.Messages)
}

// approvalLog holds a record's answers by the call that they are for, oldest first.
type approvalLog map[string][]model.Decision

func newApprovalLog(approvals []audit.Approval) approvalLog {
	log := approvalLog{}
	for _, approval := range approvals {
		key := callKey(approval.Tool, model.Arguments(approval.Arguments))
		log[key] = append(log[key], cmp.Or(model.Decision(approval.Decision), model.Unclear))
	}
	return log
}

// answerTo hands out the answers in turn. The last one stays, as a repeated call rejoins its request,
// until it is a yes and the write has gone through.
func (log approvalLog) answerTo(call model.Call) model.Decision {
	key := callKey(call.Name, call.Args)
	answers := log[key]
	if len(answers) == 0 {
		return ""
	}
	if len(answers) > 1 || answers[0] == model.Approved && call.Result != nil && !call.Result.IsError {
		log[key] = answers[1:]
	}
	return answers[0]
}
