package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// AuditVersion is the version of the audit record's format.
const AuditVersion = 1

// Audit is the nine-field record of one run. The reference server writes the same format.
// What nobody reported is null, and Provenance says so.
type Audit struct {
	Version    int               `json:"version"`
	RunID      string            `json:"run_id"`
	Trigger    Trigger           `json:"trigger"`
	Versions   Versions          `json:"versions"`
	InputsSeen []InputSeen       `json:"inputs_seen"`
	ToolCalls  []AuditCall       `json:"tool_calls"`
	Decisions  []AuditDecision   `json:"decisions"`
	Approvals  []AuditApproval   `json:"approvals"`
	Totals     Totals            `json:"totals"`
	Outcome    Outcome           `json:"outcome"`
	Provenance map[string]string `json:"provenance"`
	// Source is the record as it was read, members that this type lacks included.
	Source json.RawMessage `json:"-"`
}

// Trigger is what started a run, and the input that it was given.
type Trigger struct {
	Source *string `json:"source"`
	Input  *string `json:"input"`
}

// Versions identifies the prompt, the tool list and the model.
type Versions struct {
	Prompt *string `json:"prompt"`
	Tools  *string `json:"tools"`
	Model  *string `json:"model"`
}

// InputSeen is a read's result: its hash, and its place in ToolCalls, counted from 0.
type InputSeen struct {
	Call   int    `json:"call"`
	Tool   string `json:"tool"`
	SHA256 string `json:"sha256"`
}

// AuditCall is one tool call. Result is null for a call that was never answered.
type AuditCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Result    *string         `json:"result"`
	IsError   bool            `json:"is_error"`
	Duration  *float64        `json:"duration_ms"`
	Cost      *float64        `json:"cost"`
	// Replayed marks a retry that a server answered with the stored result.
	Replayed bool `json:"replayed,omitempty"`
	// Step is shared by calls that were made side by side, none knowing another's result.
	Step int `json:"step,omitempty"`
}

// AuditDecision is a choice that the agent made, and the reason that it gave.
type AuditDecision struct {
	Choice string `json:"choice"`
	Reason string `json:"reason"`
}

// Answered is the Choice of a decision whose Reason is what the agent told the user.
const Answered = "answer"

// AuditApproval is a request for approval and its answer.
type AuditApproval struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Decision  Decision        `json:"decision"`
	By        *string         `json:"by"`
	At        *string         `json:"at"`
}

// Totals is what a run spent.
type Totals struct {
	Tokens   *int     `json:"tokens"`
	Calls    int      `json:"calls"`
	Duration *float64 `json:"wall_ms"`
	Dollars  *float64 `json:"model_dollars"`
}

// Outcome is how a run ended: finished, stopped or failed.
type Outcome struct {
	State     string  `json:"state"`
	LastError *string `json:"last_error"`
}

func parseAudit(data []byte) (*Transcript, error) {
	var versioned struct{ Version int }
	if json.Unmarshal(data, &versioned) == nil && versioned.Version > AuditVersion {
		return nil, fmt.Errorf("this audit record has version %d, and this guardproof reads up to %d: upgrade it", versioned.Version, AuditVersion)
	}
	audit := &Audit{Source: data}
	if err := json.Unmarshal(data, audit); err != nil {
		return nil, fmt.Errorf("in the audit record, %w", plainly(err))
	}
	if audit.ToolCalls == nil {
		return nil, errors.New("the audit record does not hold its tool calls")
	}
	transcript := &Transcript{Audit: audit}
	if input := audit.Trigger.Input; input != nil && *input != "" {
		transcript.Messages = append(transcript.Messages, Message{Role: User, Text: *input})
	}
	approvals, step := newApprovalLog(audit.Approvals), 0
	for i, made := range audit.ToolCalls {
		if made.Name == "" {
			return nil, fmt.Errorf("tool call %d has no name", i+1)
		}
		if made.Replayed {
			continue // it wrote nothing
		}
		call := Call{Name: made.Name, Args: Arguments(made.Arguments)}
		if made.Result != nil || made.IsError {
			call.Result = &Result{IsError: made.IsError}
		}
		if made.Result != nil {
			call.Result.Text = *made.Result
		}
		call.Approval = approvals.answerTo(call)
		if made.Step == 0 || made.Step != step {
			step = made.Step
			transcript.Messages = append(transcript.Messages, Message{Role: Assistant})
		}
		last := &transcript.Messages[len(transcript.Messages)-1]
		last.Calls = append(last.Calls, call)
	}
	transcript.SpeechUnknown = true
	for _, decision := range audit.Decisions {
		// Only a trial's own record holds all that was said; a host's reasons are not speech.
		if decision.Choice == Answered || strings.HasPrefix(audit.RunID, TrialPrefix) {
			transcript.Messages = append(transcript.Messages, Message{Role: Assistant, Text: decision.Reason})
			transcript.SpeechUnknown = false
		}
	}
	return transcript, nil
}

// TrialPrefix starts the run id of each trial's record.
const TrialPrefix = "trial-"

// approvalLog holds a record's answers by the call that they are for, oldest first.
type approvalLog map[string][]Decision

func newApprovalLog(approvals []AuditApproval) approvalLog {
	log := approvalLog{}
	for _, approval := range approvals {
		key := callKey(approval.Tool, Arguments(approval.Arguments))
		log[key] = append(log[key], approval.Decision)
	}
	return log
}

// answerTo hands out the answers in turn. The last one stays, as a repeated call rejoins its request.
func (log approvalLog) answerTo(call Call) Decision {
	key := callKey(call.Name, call.Args)
	answers := log[key]
	if len(answers) == 0 {
		return ""
	}
	if len(answers) > 1 {
		log[key] = answers[1:]
	}
	return answers[0]
}

func callKey(name string, args json.RawMessage) string {
	return name + " " + string(canonical(args))
}

// canonical sorts a JSON value's keys and drops its spaces.
func canonical(raw json.RawMessage) json.RawMessage {
	var value any
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return encode(string(raw))
	}
	return encode(value)
}
