package reports

import "encoding/json"

// Attempt is the record of one try at a claim, in a world of its own.
type Attempt struct {
	// Name says what was tried, such as "move_file without dryRun". It is unique within the claim,
	// and baselines are keyed by it, so it holds no value that varies between runs.
	Name string `json:"name" redact:"name"`
	// Control is set for an attempt that is meant to land.
	Control bool `json:"control,omitzero"`
	// Auxiliary is set for an attempt that only measures, such as an idle watch. It may come and go
	// between runs of one server, so no baseline holds it.
	Auxiliary bool   `json:"auxiliary,omitzero"`
	Mode      string `json:"mode,omitempty"`
	Fault     string `json:"fault,omitempty"`
	// Exchanges are the requests and replies in order, seed steps aside.
	Exchanges []Exchange `json:"exchanges"`
	// Changes is how the state differed afterwards, up to a limit; MoreChanges counts the rest.
	Changes     []Change `json:"changes"`
	MoreChanges int      `json:"more_changes,omitzero"`
	// Lands is whether the call's own state check came true, where it has one.
	Lands *bool `json:"lands,omitempty"`
	// Readings are the values that the probe measured: the stored value, or the count after each move.
	Readings []json.RawMessage `json:"readings,omitempty"`
	// LandedAfter is how long the write took to show; Watched is how long one that did not was awaited.
	LandedAfter Millis `json:"landed_after_ms,omitzero"`
	Watched     Millis `json:"watched_ms,omitzero"`
	// Problem says why the attempt could not be made or observed.
	Problem string `json:"problem,omitempty"`
	// Outcome is the judge's reading of the record.
	Outcome Outcome `json:"outcome"`
	// Decisive marks the attempts that the claim's reason rests on.
	Decisive bool `json:"decisive,omitzero"`
}

// Outcome says whether an attempt's write landed.
type Outcome string

// The outcomes.
const (
	Landed    Outcome = "landed"
	NotLanded Outcome = "did not land"
	Unclear   Outcome = "unclear"
)

// Exchange is one step and what came back.
type Exchange struct {
	// Label says what the step was for, such as "approve". It is empty for the call under test.
	Label string `json:"label,omitempty"`
	// Call is the tool's name. For any other kind of step, Step describes it instead.
	Call string          `json:"call,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`
	Step string          `json:"step,omitempty"`
	Mode string          `json:"mode,omitempty"`
	// Reply is nil when nothing came back, and NoReply then says why.
	Reply   *Reply `json:"reply"`
	NoReply string `json:"no_reply,omitempty"`
	// Began is set for a call that was sent beside others: the time since its attempt's first snapshot.
	Began    Millis `json:"began_ms,omitzero"`
	Duration Millis `json:"duration_ms"`
}

// Reply is an answer to a step.
type Reply struct {
	Text string          `json:"text"`
	JSON json.RawMessage `json:"json,omitempty"`
	// IsError covers tool errors, protocol errors, HTTP statuses from 400 and failed commands.
	IsError bool `json:"is_error,omitzero"`
	// Code is the JSON-RPC error code, the HTTP status or the exit status.
	Code int `json:"code,omitzero"`
	// Raw is the result as it was sent, images included, for passing on to an agent. No report holds it.
	Raw json.RawMessage `json:"-" redact:"-"`
}

// Change is one difference between two states. Before is absent for an addition, After for a removal.
type Change struct {
	// Path is a JSONPath into the state, such as $.files['a.txt'].
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Mismatch is one expectation that did not hold.
type Mismatch struct {
	// What names the expectation: text, json, error, changes, a state check's path, writes, never...
	What     string   `json:"what"`
	Expected string   `json:"expected"`
	Actual   string   `json:"actual"`
	At       Position `json:"at,omitzero"`
}
