package guard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// An event is one fact in the log. Only apply changes the derived tables, which is why
// replaying the log rebuilds them.
type event interface {
	apply(l *ledger, runID string) error
}

// eventKinds gives each event its name in the log.
var eventKinds = map[reflect.Type]string{
	reflect.TypeFor[runStarted]():       "run_started",
	reflect.TypeFor[runReported]():      "run_reported",
	reflect.TypeFor[runEnded]():         "run_ended",
	reflect.TypeFor[noticeSent]():       "notice_sent",
	reflect.TypeFor[requestAnnounced](): "request_announced",
	reflect.TypeFor[switchFlipped]():    "switch_flipped",
	reflect.TypeFor[callStarted]():      "call_started",
	reflect.TypeFor[callEnded]():        "call_ended",
	reflect.TypeFor[keyStored]():        "key_stored",
	reflect.TypeFor[writeJournalled]():  "write_journalled",
	reflect.TypeFor[writeRehearsed]():   "write_rehearsed",
	reflect.TypeFor[approvalStored]():   "approval_stored",
	reflect.TypeFor[proposalDecided]():  "proposal_decided",
	reflect.TypeFor[rolledBack]():       "rolled_back",
	reflect.TypeFor[writeSent]():        "write_sent",
	reflect.TypeFor[writeSettled]():     "write_settled",
	reflect.TypeFor[pinStored]():        "pin_stored",
	reflect.TypeFor[originStored]():     "origin_stored",
}

func newEvent(kind string) (event, error) {
	for typ, name := range eventKinds {
		if name == kind {
			return reflect.New(typ).Interface().(event), nil
		}
	}
	return nil, fmt.Errorf("unknown kind of event %q", kind)
}

func (l *ledger) record(runID string, e event) error {
	kind, listed := eventKinds[reflect.TypeOf(e).Elem()]
	if !listed {
		return fmt.Errorf("unknown kind of event %T", e)
	}
	data, err := plainjson.Marshal(e)
	if err != nil {
		return err
	}
	err = l.exec("INSERT INTO events (at, run_id, kind, object, data) VALUES ($1, $2, $3, $4, $5)",
		l.now.UnixMicro(), runID, kind, objectOf(e), string(data))
	if err != nil {
		return err
	}
	return e.apply(l, runID)
}

// objectOf is what an event is filed under within its run: the object of a read, or a request.
func objectOf(e event) string {
	switch e := e.(type) {
	case *callStarted:
		return requestObject(e.Rejoins)
	case *callEnded:
		return cmp.Or(e.Read, requestObject(e.Request))
	case *approvalStored:
		if e.Call != "" {
			return requestObject(e.Approval.ID)
		}
	case *writeJournalled:
		return requestObject(e.Request)
	case *requestAnnounced:
		return requestObject(e.Request)
	}
	return ""
}

const requestPrefix = "request:"

func requestObject(id int64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprint(requestPrefix, id)
}

// logOnly is embedded by events that change no table.
type logOnly struct{}

func (logOnly) apply(*ledger, string) error { return nil }

type runStarted struct {
	Mode      Mode    `json:"mode"`
	Budgets   Budgets `json:"budgets"`
	TokenHash *string `json:"token_hash"`
}

func (e *runStarted) apply(l *ledger, runID string) error {
	return l.exec(`INSERT INTO runs (id, mode, token_hash, max_tokens, max_calls, max_time, max_dollars, started_at, state)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, runID, string(e.Mode), e.TokenHash,
		e.Budgets.Tokens, e.Budgets.Calls, int64(e.Budgets.Time), e.Budgets.Dollars, l.now.UnixMicro(), string(Running))
}

type runReported struct{ Report }

func (e *runReported) apply(l *ledger, runID string) error {
	return l.exec("UPDATE runs SET tokens = COALESCE($2, tokens), dollars = COALESCE($3, dollars) WHERE id = $1", runID, e.Tokens, e.Dollars)
}

type runEnded struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
}

func (e *runEnded) apply(l *ledger, runID string) error {
	return l.exec("UPDATE runs SET state = $2, reason = $3, ended_at = $4 WHERE id = $1", runID, string(e.State), e.Reason, l.now.UnixMicro())
}

type noticeSent struct{}

func (*noticeSent) apply(l *ledger, runID string) error {
	return l.exec("UPDATE runs SET notified = TRUE WHERE id = $1", runID)
}

type requestAnnounced struct {
	logOnly
	Request int64 `json:"request"`
}

type switchFlipped struct {
	On     bool   `json:"on"`
	By     string `json:"by"`
	Reason string `json:"reason"`
}

func (e *switchFlipped) apply(l *ledger, _ string) error {
	return l.exec("UPDATE kill_switch SET engaged = $1, flipped_by = $2, reason = $3, at = $4", e.On, e.By, e.Reason, l.now.UnixMicro())
}

type callStarted struct {
	Call      string          `json:"call"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	ToolList  string          `json:"tool_list"`
	Admitted  bool            `json:"admitted"`
	Cost      float64         `json:"cost,omitempty"`
	// Rejoins is the waiting request that the call repeats. That has its arguments, and has paid for it.
	Rejoins int64 `json:"rejoins,omitempty"`
	// Wait is how long a call that rejoins will wait.
	Wait   time.Duration `json:"wait_ns,omitempty"`
	Object string        `json:"object,omitempty"`
}

func (e *callStarted) apply(l *ledger, runID string) error {
	if !e.Admitted || e.Rejoins != 0 {
		return nil
	}
	return l.exec("UPDATE runs SET calls = calls + 1, tool_cost = tool_cost + $2 WHERE id = $1", runID, e.Cost)
}

type callEnded struct {
	logOnly
	Call       string          `json:"call"`
	Result     json.RawMessage `json:"result,omitempty"`
	Refusal    *Refusal        `json:"refusal,omitempty"`
	DurationMS float64         `json:"duration_ms"`
	Replayed   bool            `json:"replayed,omitempty"`
	// Read is the object of a read that succeeded.
	Read string `json:"read,omitempty"`
	// Tool is set for a read that succeeded.
	Tool string `json:"tool,omitempty"`
	// Failed marks another server's error, and SHA256 is of its whole answer, which Result may omit.
	Failed bool   `json:"failed,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Request is the request for approval that the call made or repeated.
	Request int64 `json:"request,omitempty"`
}

// keyStored is recorded before a write, and again with its result.
type keyStored struct {
	Name    string  `json:"name"`
	Digest  string  `json:"digest"`
	WriteID string  `json:"write_id"`
	Result  *string `json:"result"`
}

func (e *keyStored) apply(l *ledger, _ string) error {
	return l.exec(`INSERT INTO keys (name, digest, write_id, result) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET result = excluded.result`, e.Name, e.Digest, e.WriteID, e.Result)
}

// journalEntry is a write that is about to be made, or that a dry run would have made.
type journalEntry struct {
	WriteID string  `json:"write_id"`
	Call    string  `json:"call"`
	Tool    string  `json:"tool"`
	Key     string  `json:"key"`
	Plan    Plan    `json:"plan"`
	Cost    float64 `json:"cost,omitempty"`
	Request int64   `json:"request,omitempty"`
}

func (e *journalEntry) apply(l *ledger, runID string) error {
	data, err := plainjson.Marshal(e)
	if err != nil {
		return err
	}
	err = l.exec("INSERT INTO journal (write_id, data) VALUES ($1, $2) ON CONFLICT (write_id) DO UPDATE SET data = excluded.data", e.WriteID, string(data))
	if err != nil || e.Cost == 0 {
		return err
	}
	return l.exec("UPDATE runs SET tool_cost = tool_cost + $2 WHERE id = $1", runID, e.Cost)
}

type writeJournalled struct{ journalEntry }

type writeRehearsed struct{ journalEntry }

// approvalStored is recorded for a request, and again for its decision.
type approvalStored struct {
	Binding  string   `json:"binding,omitempty"`
	Approval Approval `json:"approval"`
	// Call made the request, and will wait for as long as Wait.
	Call string        `json:"call,omitempty"`
	Wait time.Duration `json:"wait_ns,omitempty"`
}

func (e *approvalStored) apply(l *ledger, runID string) error {
	data, err := plainjson.Marshal(e.Approval)
	if err != nil {
		return err
	}
	return l.exec(`INSERT INTO approvals (id, binding, run_id, decision, expires_at, data) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET decision = excluded.decision, expires_at = excluded.expires_at, data = excluded.data`,
		e.Approval.ID, e.Binding, runID, string(e.Approval.Decision), e.Approval.ExpiresAt.UnixMicro(), string(data))
}

type proposalDecided struct {
	logOnly
	Proposal
}

type rolledBack struct {
	logOnly
	Rollback
}

// writeSent is recorded before each attempt to write in another system. Each attempt gets a new
// number, so that a person settles the one that they looked into.
type writeSent struct {
	WriteID string `json:"write_id"`
	Key     string `json:"key"`
	// Action is a digest that writes share if they ask for the same.
	Action string `json:"action"`
}

func (e *writeSent) apply(l *ledger, runID string) error {
	return l.exec(`INSERT INTO sent (id, write_id, run_id, key_name, action, at, status)
		VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM sent), $1, $2, $3, $4, $5, $6)
		ON CONFLICT (write_id) DO UPDATE SET id = excluded.id, action = excluded.action, at = excluded.at, status = excluded.status, moves = sent.moves + 1`,
		e.WriteID, runID, e.Key, e.Action, l.now.UnixMicro(), string(Unknown))
}

type writeSettled struct {
	WriteID string `json:"write_id"`
	Status  Status `json:"status"`
	Mark    string `json:"mark,omitempty"`
	// By is set if a person said so.
	By string `json:"by,omitempty"`
}

func (e *writeSettled) apply(l *ledger, _ string) error {
	return l.exec("UPDATE sent SET status = $2, mark = COALESCE(NULLIF($3, ''), mark), moves = moves + 1 WHERE write_id = $1", e.WriteID, string(e.Status), e.Mark)
}

type pinStored struct {
	Tool    string `json:"tool"`
	Pinned  string `json:"pinned"`
	Offered string `json:"offered,omitempty"`
	By      string `json:"by,omitempty"`
}

func (e *pinStored) apply(l *ledger, _ string) error {
	return l.exec(`INSERT INTO pins (tool, pinned, offered) VALUES ($1, $2, $3)
		ON CONFLICT (tool) DO UPDATE SET pinned = excluded.pinned, offered = excluded.offered`, e.Tool, e.Pinned, e.Offered)
}

type originStored struct{ Origin }

func (e *originStored) apply(l *ledger, _ string) error {
	return l.exec("UPDATE origin SET data = $1", display(e.Origin))
}
