package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	// TurnedAway counts the calls that came after the run had ended or under the kill switch.
	// ToolCalls lists the first hundred.
	TurnedAway int64 `json:"turned_away,omitempty"`
	// Writes are those that landed, were sent elsewhere, or that a dry run would have made.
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

// A RecordedWrite is a write and what became of it: a [Status], or "dry_run".
type RecordedWrite struct {
	Call int    `json:"call"` // an index into ToolCalls
	Tool string `json:"tool"`
	Key  string `json:"key"`
	Plan
	Status string `json:"status"`
	// SettledBy is the person who said what became of it.
	SettledBy string `json:"settled_by,omitempty"`
}

// Audit returns a run's record. While the data cannot be read, a write to it that a crash cut short
// has the status [Unknown].
func (g *Guard) Audit(ctx context.Context, runID string) (*Record, error) {
	return g.parts.Audit(ctx, runID)
}

func (g *Guard) audit(ctx context.Context, runID string) (*Record, error) {
	// Receipts are read first, since each one's journal entry is older than it.
	receipts, unread := readFrom(ctx, g.owner, func(db Reader) ([]Receipt, error) {
		if db == nil {
			return nil, errors.New("there is no database")
		}
		return newestFirst(ctx, db, runID)
	})
	b := recordBuilder{calls: map[string]int{}, journal: map[string]*loggedWrite{}}
	b.Record = Record{Version: RecordVersion, RunID: runID, InputsSeen: []Input{}, ToolCalls: []ToolCall{},
		Writes: []RecordedWrite{}, Proposals: []Proposal{}, Rollbacks: []Rollback{}}
	err := g.store.reader.Read(ctx, func(tx *database.Tx) error {
		run, err := loadRun(ctx, tx, runID)
		if err != nil {
			return err
		}
		b.Approvals, err = selectApprovals(ctx, tx, "run_id = $1", runID)
		if err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, "SELECT COALESCE(MAX(calls), 0) FROM turned_away WHERE run_id = $1", runID).Scan(&b.TurnedAway); err != nil {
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
	for _, write := range b.written {
		if write.Plan.Action != nil || unread != nil {
			b.addWrite(write, write.status)
		}
	}
	b.addProvenance()
	return &b.Record, nil
}

type recordBuilder struct {
	Record
	calls   map[string]int          // call id to index
	journal map[string]*loggedWrite // by write id
	written []*loggedWrite          // those that were no rehearsal, in order
}

// loggedWrite is what the log alone knows of a write. For rows, the receipts know better.
type loggedWrite struct {
	journalEntry // of its last attempt
	status       Status
	settledBy    string
	stored       Row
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
		if i := slices.IndexFunc(b.Approvals, func(a Approval) bool { return a.ID == e.Rejoins }); i >= 0 {
			e.Arguments = b.Approvals[i].Arguments
		}
		b.ToolCalls = append(b.ToolCalls, ToolCall{Name: e.Tool, Arguments: e.Arguments, At: logged.at, Cost: e.Cost,
			Result: unfinished, IsError: true, Code: "unfinished"})
	case *callEnded:
		call := b.call(e.Call)
		call.DurationMS, call.Replayed = new(e.DurationMS), e.Replayed
		call.Result, call.IsError, call.Code = string(e.Result), e.Failed, ""
		if e.Refusal != nil {
			call.Result, call.IsError, call.Code = e.Refusal.Error(), true, e.Refusal.Code
			b.Outcome.LastError = call.Result
		}
		if e.Tool != "" {
			b.InputsSeen = append(b.InputsSeen, Input{Call: b.calls[e.Call], Tool: e.Tool, Object: e.Read, SHA256: cmp.Or(e.SHA256, digest(e.Result))})
		}
	case *writeJournalled:
		if b.journal[e.WriteID] == nil {
			b.journal[e.WriteID] = new(loggedWrite)
			b.written = append(b.written, b.journal[e.WriteID])
		}
		*b.journal[e.WriteID] = loggedWrite{journalEntry: e.journalEntry, status: Unknown}
		b.call(e.Call).Cost += e.Cost
	case *writeRehearsed:
		if b.journal[e.WriteID] == nil {
			b.journal[e.WriteID] = &loggedWrite{journalEntry: e.journalEntry}
			b.addWrite(b.journal[e.WriteID], "dry_run")
		}
		b.call(e.Call).Cost += e.Cost
	case *keyStored:
		if write := b.journal[e.WriteID]; write != nil && write.Plan.Action == nil && write.status == Unknown && e.Result != nil {
			write.status = Landed
			_ = json.Unmarshal([]byte(*e.Result), &write.stored) // it gives only the new rows' ids
		}
	case *writeSettled:
		if write := b.journal[e.WriteID]; write != nil {
			write.status, write.settledBy = e.Status, cmp.Or(e.By, write.settledBy)
		}
	case *proposalDecided:
		b.Proposals = append(b.Proposals, e.Proposal)
	case *rolledBack:
		b.Rollbacks = append(b.Rollbacks, e.Rollback)
		b.markUndone(e.Writes)
	}
}

// markUndone pairs a rollback's lines with the writes to rows, both of which go newest first.
func (b *recordBuilder) markUndone(lines []UndoneWrite) {
	for _, write := range slices.Backward(b.written) {
		plan := write.withIDs()
		i := slices.IndexFunc(lines, func(l UndoneWrite) bool { return l.Tool == write.Tool && l.Table == plan.Table && l.ID == plan.ID })
		if i >= 0 && write.stored != nil {
			if lines[i].Result == Undone {
				write.status = TakenBack
			}
			lines = lines[i+1:]
		}
	}
}

func (b *recordBuilder) call(id string) *ToolCall {
	if i, ok := b.calls[id]; ok {
		return &b.ToolCalls[i]
	}
	return new(ToolCall)
}

func (b *recordBuilder) addReceipt(receipt Receipt) {
	write := *cmp.Or(b.journal[receipt.WriteID], new(loggedWrite))
	write.Tool, write.Plan.Table, write.stored = receipt.Tool, receipt.Table, receipt.Stored
	status := Landed
	if receipt.Undone {
		status = TakenBack
	}
	b.addWrite(&write, status)
	if call := b.call(write.Call); call.DurationMS == nil {
		call.Result, call.IsError, call.Code = display(receipt.Stored), false, ""
	}
}

func (b *recordBuilder) addWrite(write *loggedWrite, status Status) {
	b.Writes = append(b.Writes, RecordedWrite{b.calls[write.Call], write.Tool, write.Key, write.withIDs(), string(status), write.settledBy})
}

// withIDs is the plan, with the ids that its new rows were given.
func (w *loggedWrite) withIDs() Plan {
	rows, err := Receipt{Stored: w.stored}.rows(w.Plan)
	if w.stored == nil || err != nil {
		return w.Plan
	}
	plan := w.Plan
	plan.ID, plan.More = fmt.Sprint(rows[0]["id"]), slices.Clone(plan.More)
	for i := range plan.More {
		plan.More[i].ID = fmt.Sprint(rows[i+1]["id"])
	}
	return plan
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
