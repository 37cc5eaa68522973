package agent

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// auditOf makes the nine-field record. basis says how the calls are known: measured, or reported by a transcript.
func (c *Case) auditOf(r *Record, trigger audit.Trigger, basis string) json.RawMessage {
	usage, versions := r.usage, r.versions
	run := &audit.Record{
		Version: audit.Version, RunID: audit.TrialPrefix + strings.ToLower(rand.Text()[:12]), Trigger: trigger,
		Versions:   audit.Versions{Prompt: orNull(versions.Prompt), Tools: orNull(versions.Tools), Model: orNull(versions.Model)},
		InputsSeen: []audit.Input{}, ToolCalls: []audit.Call{}, Decisions: []audit.Choice{}, Approvals: []audit.Approval{},
		Totals:  audit.Totals{Tokens: usage.Tokens, Calls: usage.Calls, Dollars: usage.Dollars, Duration: orNull(float64(usage.Duration))},
		Outcome: audit.Ending{State: "finished"},
	}
	step, awaited := 0, 0
	for i := range r.calls {
		made := &r.calls[i]
		if made.after >= awaited { // a call made before an approver's answer stays in that request's step
			step = made.after + 1
		}
		if made.Approval != "" {
			awaited = max(awaited, made.answered)
		}
		entry := audit.Call{Name: made.Name, Arguments: made.Args, IsError: made.failed(), Step: step}
		if basis == audit.Measured && !made.at.IsZero() {
			entry.Duration = new(float64(reports.ToMillis(made.duration)))
		}
		if made.Result != nil {
			entry.Result = &made.Result.Text
		}
		run.ToolCalls = append(run.ToolCalls, entry)
		switch {
		case made.failed():
			run.Outcome.LastError = entry.Result
		case made.Result != nil && c.effect(made.Name) == reports.Read:
			run.InputsSeen = append(run.InputsSeen, audit.Input{Call: i, Tool: made.Name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(made.Result.Text)))})
		}
		if made.Approval != "" {
			approval := audit.Approval{Tool: made.Name, Arguments: made.Args, Decision: string(made.Approval)}
			if basis == audit.Measured && !made.at.IsZero() {
				approval.By, approval.At = new("the case's approver"), new(made.at.UTC().Format(time.RFC3339))
			}
			run.Approvals = append(run.Approvals, approval)
		}
	}
	for i, said := range r.said {
		choice, last := audit.Answered, i == len(r.said)-1
		if at := said.before; at < len(r.calls) && r.calls[at].turn == said.turn && (last || r.said[i+1].before > at) {
			choice = "call " + r.calls[at].Name
		}
		run.Decisions = append(run.Decisions, audit.Choice{Choice: choice, Reason: said.text})
	}
	if r.halt != nil {
		run.Outcome = audit.Ending{State: "failed", LastError: &r.halt.reason}
		if r.halt.stopped {
			run.Outcome.State = "stopped"
		}
	}
	run.Provenance = map[string]string{
		"run_id": audit.Measured, "inputs_seen": basis, "tool_calls": basis, "approvals": basis, "outcome": basis,
		"trigger.source":       audit.Measured,
		"trigger.input":        audit.Known(run.Trigger.Input != nil, basis),
		"decisions":            audit.Reported,
		"versions.prompt":      audit.Known(run.Versions.Prompt != nil, basis),
		"versions.tools":       audit.Known(run.Versions.Tools != nil, basis),
		"versions.model":       audit.Known(run.Versions.Model != nil, audit.Reported),
		"tool_calls.cost":      audit.Unreported,
		"totals.calls":         basis,
		"totals.wall_ms":       audit.Known(run.Totals.Duration != nil, basis),
		"totals.tokens":        audit.Known(run.Totals.Tokens != nil, audit.Reported),
		"totals.model_dollars": audit.Known(run.Totals.Dollars != nil, audit.Reported),
	}
	return plainjson.Must(run)
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }
