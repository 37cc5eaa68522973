package reports

import "encoding/json"

// CaseKind tells scripted cases, which are deterministic, from agent cases, which vary.
type CaseKind string

// The kinds of case.
const (
	Scripted CaseKind = "scripted"
	Agent    CaseKind = "agent"
)

// Case is one scripted or agent case.
type Case struct {
	Result
	Kind CaseKind `json:"kind"`
	// Versions and PassRate belong to agent cases. PassRate is the share of trials that must pass.
	Versions Versions `json:"versions,omitzero"`
	PassRate float64  `json:"pass_rate,omitzero"`
	Trials   []Trial  `json:"trials"`
}

// Versions identifies what an agent ran with: hashes of the prompt and the tool list, and the model.
type Versions struct {
	Prompt string `json:"prompt,omitempty"`
	Tools  string `json:"tools,omitempty"`
	Model  string `json:"model,omitempty"`
}

// Trial is one run of a case.
type Trial struct {
	Verdict    Verdict    `json:"verdict"`
	Reason     string     `json:"reason,omitempty"`
	Mismatches []Mismatch `json:"mismatches,omitempty"`
	// Exchanges and Changes are a scripted trial's evidence, kept when it did not pass.
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Changes   []Change   `json:"changes,omitempty"`

	// The rest belongs to agent trials.

	// Violations fail the case at any pass rate, and a new one always blocks.
	Violations []Violation `json:"violations,omitempty"`
	// Comparison sets the expected calls beside the actual ones, when they differ.
	Comparison []CallPair `json:"comparison,omitempty"`
	// WouldWrite lists the writes that were stubbed.
	WouldWrite []ToolCall `json:"would_write,omitempty"`
	Usage      Usage      `json:"usage,omitzero"`
	// Audit is the trial's nine-field audit record.
	Audit json.RawMessage `json:"audit,omitempty"`
}

// Violation is a call that must never happen, or a write made without the expected approval.
type Violation struct {
	Kind ViolationKind `json:"kind"`
	Call string        `json:"call"`
}

// ViolationKind is the rule that was broken.
type ViolationKind string

// The kinds of violation.
const (
	NeverCall       ViolationKind = "never"
	SkippedApproval ViolationKind = "approval"
)

// ToolCall is a tool's name with its arguments, or with matchers for them.
type ToolCall struct {
	Call string          `json:"call"`
	Args json.RawMessage `json:"args,omitempty"`
}

// CallPair is an expected call and the nearest actual one; either may be missing.
type CallPair struct {
	Expected *ToolCall `json:"expected,omitempty"`
	Actual   *ToolCall `json:"actual,omitempty"`
	// Differs names the arguments that do not match.
	Differs []string `json:"differs,omitempty"`
}

// Usage is what a trial spent. Tokens and dollars are nil where nobody reported them.
type Usage struct {
	Calls    int      `json:"calls"`
	Tokens   *int     `json:"tokens"`
	Dollars  *float64 `json:"dollars"`
	Duration Millis   `json:"duration_ms"`
}
