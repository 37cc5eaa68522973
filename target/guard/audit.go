package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// RecordVersion is the version of a [Record]'s JSON.
const RecordVersion = audit.Version

// A Record is all that is known of one run: the audit record, with the detail that only a server
// has. What nobody measured or reported is nil, never zero.
type Record struct {
	Version    int            `json:"version"`
	RunID      string         `json:"run_id"`
	Mode       Mode           `json:"mode"`
	Trigger    audit.Trigger  `json:"trigger"`
	Versions   audit.Versions `json:"versions"`
	InputsSeen []Input        `json:"inputs_seen"`
	ToolCalls  []ToolCall     `json:"tool_calls"`
	Decisions  []Choice       `json:"decisions"`
	Approvals  []Approval     `json:"approvals"`
	Totals     Totals         `json:"totals"`
	Outcome    struct {
		State     State  `json:"state"`
		LastError string `json:"last_error"`
	} `json:"outcome"`

	Budgets Budgets `json:"budgets"`
	// Writes are those that the data confirms, or that a dry run would have made.
	Writes    []RecordedWrite `json:"writes"`
	Proposals []Proposal      `json:"proposal_decisions"`
	Rollbacks []Rollback      `json:"rollbacks"`
	// Provenance says of each field whether it is "measured", "reported" or "unreported".
	Provenance map[string]string `json:"provenance"`
}

// An Input points at a read result among the tool calls.
type Input = audit.Input

// A ToolCall is one call, refused or not.
type ToolCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	At        time.Time       `json:"at"`
	Result    string          `json:"result"`
	IsError   bool            `json:"is_error"`
	Code      string          `json:"code,omitempty"`
	// DurationMS is nil for a call that is still going, or that a crash cut short.
	DurationMS *float64 `json:"duration_ms"`
	Cost       float64  `json:"cost"`
	// Replayed marks a retry that was given the stored result.
	Replayed bool `json:"replayed,omitempty"`
}

// A RecordedWrite is a write and what became of it: "landed", "undone" or "dry_run".
type RecordedWrite struct {
	Call int    `json:"call"` // an index into ToolCalls
	Tool string `json:"tool"`
	Key  string `json:"key"`
	Plan
	Status string `json:"status"`
}

// Audit returns a run's record.
func (g *Guard) Audit(ctx context.Context, runID string) (*Record, error) {
	return g.parts.Audit(ctx, runID)
}

func (g *Guard) audit(ctx context.Context, runID string) (*Record, error) {
	// Receipts are read first, since each one's journal entry is older than it.
	receipts, err := readFrom(ctx, g.owner, func(db Reader) ([]Receipt, error) { return newestFirst(ctx, db, runID) })
	if err != nil {
		return nil, err
	}
	b := recordBuilder{calls: map[string]int{}, journal: map[string]journalEntry{}}
	b.Record = Record{Version: RecordVersion, RunID: runID, InputsSeen: []Input{}, ToolCalls: []ToolCall{},
		Writes: []RecordedWrite{}, Proposals: []Proposal{}, Rollbacks: []Rollback{}}
	err = g.store.reader.Read(ctx, func(tx *database.Tx) error {
		run, err := loadRun(ctx, tx, runID)
		if err != nil {
			return err
		}
		b.Approvals, err = selectApprovals(ctx, tx, "run_id = $1", runID)
		if err != nil {
			return err
		}
		err = eachEvent(ctx, tx, "WHERE run_id = $1 ORDER BY seq", []any{runID}, func(e loggedEvent) error { b.add(e); return nil })
		b.Mode, b.Budgets, b.Totals = run.Mode, run.Budgets, run.Totals
		b.Outcome.State, b.Outcome.LastError = run.State, cmp.Or(run.Reason, b.Outcome.LastError)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, receipt := range slices.Backward(receipts) {
		b.addReceipt(receipt)
	}
	b.addProvenance()
	return &b.Record, nil
}

type recordBuilder struct {
	Record
	calls   map[string]int          // call id to index
	journal map[string]journalEntry // write id to its last attempt
}

const unfinished = "unfinished: the call is still going, or the server stopped before it answered"

func (b *recordBuilder) add(logged loggedEvent) {
	switch e := logged.event.(type) {
	case *runReported:
		for field, text := range map[**string]string{&b.Trigger.Source: e.Source, &b.Trigger.Input: e.Input, &b.Versions.Prompt: e.Prompt, &b.Versions.Model: e.Model} {
			if text != "" {
				*field = &text
			}
		}
		b.Decisions = append(b.Decisions, e.Choices...)
	case *callStarted:
		b.calls[e.Call] = len(b.ToolCalls)
		b.Versions.Tools = &e.ToolList
		b.ToolCalls = append(b.ToolCalls, ToolCall{Name: e.Tool, Arguments: e.Arguments, At: logged.at, Cost: e.Cost,
			Result: unfinished, IsError: true, Code: "unfinished"})
	case *callEnded:
		call := b.call(e.Call)
		call.DurationMS, call.Replayed = &e.DurationMS, e.Replayed
		call.Result, call.IsError, call.Code = string(e.Result), false, ""
		if e.Refusal != nil {
			call.Result, call.IsError, call.Code = e.Refusal.Error(), true, e.Refusal.Code
			b.Outcome.LastError = call.Result
		}
		if e.Tool != "" {
			b.InputsSeen = append(b.InputsSeen, Input{Call: b.calls[e.Call], Tool: e.Tool, Object: e.Read, SHA256: digest(e.Result)})
		}
	case *writeJournalled:
		b.journal[e.WriteID] = e.journalEntry
		b.call(e.Call).Cost += e.Cost
	case *writeRehearsed:
		if _, listed := b.journal[e.WriteID]; !listed {
			b.Writes = append(b.Writes, RecordedWrite{b.calls[e.Call], e.Tool, e.Key, e.Plan, "dry_run"})
		}
		b.journal[e.WriteID] = e.journalEntry
		b.call(e.Call).Cost += e.Cost
	case *proposalDecided:
		b.Proposals = append(b.Proposals, e.Proposal)
	case *rolledBack:
		b.Rollbacks = append(b.Rollbacks, e.Rollback)
	}
}

func (b *recordBuilder) call(id string) *ToolCall {
	if i, ok := b.calls[id]; ok {
		return &b.ToolCalls[i]
	}
	return new(ToolCall)
}

func (b *recordBuilder) addReceipt(receipt Receipt) {
	entry := b.journal[receipt.WriteID]
	write := RecordedWrite{b.calls[entry.Call], receipt.Tool, entry.Key, entry.Plan, "landed"}
	write.Table, write.ID = receipt.Table, receipt.RowID
	if receipt.Undone {
		write.Status = "undone"
	}
	b.Writes = append(b.Writes, write)
	if call := b.call(entry.Call); call.DurationMS == nil {
		call.Result, call.IsError, call.Code = display(receipt.Stored), false, ""
	}
}

func (b *recordBuilder) addProvenance() {
	b.Provenance = map[string]string{"versions.tools": audit.Known(b.Versions.Tools != nil, audit.Measured)}
	for _, field := range []string{"run_id", "inputs_seen", "tool_calls", "approvals", "writes", "outcome", "totals.calls", "totals.wall_ms", "totals.tool_dollars"} {
		b.Provenance[field] = audit.Measured
	}
	for field, known := range map[string]bool{
		"trigger.source": b.Trigger.Source != nil, "trigger.input": b.Trigger.Input != nil,
		"versions.prompt": b.Versions.Prompt != nil, "versions.model": b.Versions.Model != nil,
		"totals.tokens": b.Totals.Tokens != nil, "totals.model_dollars": b.Totals.ModelDollars != nil,
		"decisions": b.Decisions != nil,
	} {
		b.Provenance[field] = audit.Known(known, audit.Reported)
	}
}
