// Package audit defines the nine-field record of one run. A trial writes it, a guarded server
// writes it with fields of its own added, and either can be scored as a transcript.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Version is the version of the record's format.
const Version = 1

// Record is one run. What nobody reported is null, and Provenance says so.
type Record struct {
	Version    int               `json:"version"`
	RunID      string            `json:"run_id"`
	Trigger    Trigger           `json:"trigger"`
	Versions   Versions          `json:"versions"`
	InputsSeen []Input           `json:"inputs_seen"`
	ToolCalls  []Call            `json:"tool_calls"`
	Decisions  []Choice          `json:"decisions"`
	Approvals  []Approval        `json:"approvals"`
	Totals     Totals            `json:"totals"`
	Outcome    Ending            `json:"outcome"`
	Provenance map[string]string `json:"provenance"`
	// Source is the record as it was read, members that this type lacks included.
	Source json.RawMessage `json:"-"`
}

// Trigger is what started a run, and the input that it was given.
type Trigger struct {
	Source *string `json:"source"`
	Input  *string `json:"input"`
}

// Versions identifies the prompt, the tool list that served the latest call, and the model.
type Versions struct {
	Prompt *string `json:"prompt"`
	Tools  *string `json:"tools"`
	Model  *string `json:"model"`
}

// Input points at a read result among the tool calls.
type Input struct {
	Call   int    `json:"call"` // an index into ToolCalls
	Tool   string `json:"tool"`
	Object string `json:"object,omitempty"`
	SHA256 string `json:"sha256"`
}

// Call is one tool call. Result is null for a call that was never answered.
type Call struct {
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

// Choice is something that the agent decided, and the reason that it gave.
type Choice struct {
	Choice string `json:"choice"`
	Reason string `json:"reason"`
}

// Answered is the Choice whose Reason is what the agent told the user.
const Answered = "answer"

// TrialPrefix starts the run id of each trial's record.
const TrialPrefix = "trial-"

// Approval is a request for approval and its answer: approved, rejected, expired or pending.
type Approval struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Decision  string          `json:"decision"`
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

// Ending is how a run ended: finished, stopped or failed.
type Ending struct {
	State     string  `json:"state"`
	LastError *string `json:"last_error"`
}

// The values of Provenance: the ways that a field is known.
const (
	Measured   = "measured"
	Reported   = "reported"
	Unreported = "unreported"
)

// Known is the provenance of a field that may be absent.
func Known(present bool, how string) string {
	if present {
		return how
	}
	return Unreported
}

// Parse reads a record of this version or an earlier one.
func Parse(data []byte) (*Record, error) {
	record := &Record{Source: data}
	err := json.Unmarshal(data, record)
	switch {
	case record.Version > Version:
		return nil, fmt.Errorf("this audit record has version %d, and this guardproof reads up to %d: upgrade it", record.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("in the audit record, %w", err)
	case record.ToolCalls == nil:
		return nil, errors.New("the audit record does not hold its tool calls")
	}
	return record, nil
}
