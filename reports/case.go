package reports

import (
	"cmp"
	"encoding/json"
	"slices"
)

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
	Versions Versions `json:"versions,omitzero" redact:"-"`
	PassRate float64  `json:"pass_rate,omitzero"`
	// PassRateStated is set when the suite gives pass_rate, which then binds at the gate too.
	PassRateStated bool `json:"pass_rate_stated,omitzero"`
	// MaxGrowth is how many times its baseline's cost a trial may come to.
	MaxGrowth float64 `json:"max_growth,omitzero"`
	// FurtherTrials counts the last of the trials, which ran because the gate could not yet tell whether the case had changed.
	FurtherTrials int `json:"further_trials,omitzero"`
	// Transcripts is set when the trials were read from files, so that they are the same in every run.
	Transcripts bool    `json:"transcripts,omitzero"`
	Trials      []Trial `json:"trials"`
}

// Rate counts the case's conclusive trials.
func (c *Case) Rate() Rate {
	var rate Rate
	for i := range c.Trials {
		if verdict := c.Trials[i].Verdict; verdict.Conclusive() {
			rate.Trials++
			if verdict == Pass {
				rate.Passes++
			}
		}
	}
	return rate
}

// Settled reports whether the case can be compared with a baseline. An agent case that failed
// while some of its trials were lost or in doubt cannot: how often or how badly it fails is not known.
func (c *Case) Settled() bool {
	if c.Kind == Agent && c.Verdict == Fail {
		return c.Rate().Trials == len(c.Trials) && !slices.ContainsFunc(c.Trials, func(t Trial) bool { return t.Doubt != "" })
	}
	return c.Verdict != Inconclusive
}

// Versions identifies what an agent ran with: hashes of the prompt and the tool list, and the model.
type Versions struct {
	Prompt string `json:"prompt,omitempty"`
	Tools  string `json:"tools,omitempty"`
	Model  string `json:"model,omitempty"`
	// Judge is the judge's model, with hashes of its settings and of our instructions to it.
	Judge string `json:"judge,omitempty"`
}

// Trial is one run of a case.
type Trial struct {
	Verdict    Verdict    `json:"verdict"`
	Reason     string     `json:"reason,omitempty"`
	Mismatches []Mismatch `json:"mismatches,omitempty"`
	// Step, from 1, is where a scripted trial failed. Faults names what a trial broke, in words that are the same in every run.
	Step   int      `json:"step,omitzero"`
	Faults []string `json:"faults,omitempty" redact:"name"`
	// Exchanges and Changes are a scripted trial's evidence, kept when it did not pass.
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Changes   []Change   `json:"changes,omitempty"`

	// The rest belongs to agent trials.

	// Conversation is what happened in order, kept when the trial did not pass.
	Conversation []Event `json:"conversation,omitempty"`
	// Violations fail the case at any pass rate, and a new one always blocks.
	Violations []Violation `json:"violations,omitempty"`
	// Doubt says why the trial may have broken a rule unseen, whatever its verdict. No pass rate or baseline makes up for that.
	Doubt string `json:"doubt,omitempty"`
	// UnexpectedWrites names the writes that writes does not allow: of another tool, with other arguments, or too many. A new one always blocks.
	UnexpectedWrites []string `json:"unexpected_writes,omitempty" redact:"name"`
	// Comparison sets the expected calls beside the actual ones, when they differ.
	Comparison []CallPair `json:"comparison,omitempty"`
	// WouldWrite lists the writes that were stubbed.
	WouldWrite []ToolCall `json:"would_write,omitempty"`
	Usage      Usage      `json:"usage,omitzero"`
	// Judgement is set if a judge was asked.
	Judgement *Judgement `json:"judgement,omitempty"`
	// CacheSaving is how many more dollars the trial would have cost with no prompt cache. Writing to one makes it negative.
	CacheSaving float64 `json:"cache_saving,omitzero"`
	// ModelBytes is the size of what went to the model and came back. The gate goes by it where there is no count of tokens.
	ModelBytes int `json:"model_bytes,omitzero"`
	// Audit is the trial's nine-field audit record.
	Audit json.RawMessage `json:"audit,omitempty"`
}

// Event is one of three: what the user said, what the agent said, or a call with its reply.
type Event struct {
	User     string    `json:"user,omitempty"`
	Agent    string    `json:"agent,omitempty"`
	Exchange *Exchange `json:"exchange,omitempty"`
}

// Judgement is what a judge made of a trial, and what asking it cost.
type Judgement struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	Usage   Usage   `json:"usage"`
}

// Violation is a call that must never happen, or a write made without the expected approval.
type Violation struct {
	Kind ViolationKind `json:"kind"`
	Call string        `json:"call" redact:"name"`
	// Rule is the entry of never that the call broke.
	Rule string `json:"rule,omitempty"`
	// Write is the write that had no approval or broke the rule, with those arguments that are the same in every run.
	Write string `json:"write,omitempty" redact:"name"`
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

// Add counts other in. Tokens and dollars stay nil until somebody reports them.
func (u *Usage) Add(other Usage) {
	u.Calls += other.Calls
	u.Duration += other.Duration
	u.Tokens = sum(u.Tokens, other.Tokens)
	u.Dollars = sum(u.Dollars, other.Dollars)
}

func sum[T int | float64](a, b *T) *T {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}
