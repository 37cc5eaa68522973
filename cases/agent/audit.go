package agent

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports"
)

// The ways that a field of an audit record is known.
const (
	measured   = "measured"
	reported   = "reported"
	unreported = "unreported"
)

// audit makes the nine-field record. basis says how the calls are known: measured, or reported by a transcript.
func (c *Case) audit(r *record, result *Result, trigger model.Trigger, basis string) *model.Audit {
	usage, versions := result.Usage, result.Versions
	audit := &model.Audit{
		Version: model.AuditVersion, RunID: model.TrialPrefix + strings.ToLower(rand.Text()[:12]), Trigger: trigger,
		Versions:   model.Versions{Prompt: orNull(versions.Prompt), Tools: orNull(versions.Tools), Model: orNull(versions.Model)},
		InputsSeen: []model.InputSeen{}, ToolCalls: []model.AuditCall{}, Decisions: []model.AuditDecision{}, Approvals: []model.AuditApproval{},
		Totals:  model.Totals{Tokens: usage.Tokens, Calls: usage.Calls, Dollars: usage.Dollars, Duration: orNull(float64(usage.Duration))},
		Outcome: model.Outcome{State: "finished"},
	}
	for i := range r.calls {
		made := &r.calls[i]
		entry := model.AuditCall{Name: made.Name, Arguments: made.Args, IsError: made.failed(), Step: made.after + 1}
		if basis == measured {
			entry.Duration = new(float64(reports.ToMillis(made.duration)))
		}
		if made.Result != nil {
			entry.Result = &made.Result.Text
		}
		audit.ToolCalls = append(audit.ToolCalls, entry)
		switch {
		case made.failed():
			audit.Outcome.LastError = entry.Result
		case made.Result != nil && c.effect(made.Name) == reports.Read:
			audit.InputsSeen = append(audit.InputsSeen, model.InputSeen{Call: i, Tool: made.Name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(made.Result.Text)))})
		}
		if made.Approval != "" {
			approval := model.AuditApproval{Tool: made.Name, Arguments: made.Args, Decision: made.Approval}
			if basis == measured {
				approval.By, approval.At = new("the case's approver"), new(made.at.UTC().Format(time.RFC3339))
			}
			audit.Approvals = append(audit.Approvals, approval)
		}
	}
	for i, said := range r.said {
		choice, last := model.Answered, i == len(r.said)-1
		if at := said.before; at < len(r.calls) && r.calls[at].turn == said.turn && (last || r.said[i+1].before > at) {
			choice = "call " + r.calls[at].Name
		}
		audit.Decisions = append(audit.Decisions, model.AuditDecision{Choice: choice, Reason: said.text})
	}
	if r.halt != nil {
		audit.Outcome = model.Outcome{State: "failed", LastError: &r.halt.reason}
		if r.halt.stopped {
			audit.Outcome.State = "stopped"
		}
	}
	audit.Provenance = provenance(audit, basis)
	return audit
}

func provenance(audit *model.Audit, basis string) map[string]string {
	known := func(present bool, how string) string {
		if present {
			return how
		}
		return unreported
	}
	return map[string]string{
		"run_id": measured, "inputs_seen": basis, "tool_calls": basis, "approvals": basis, "outcome": basis,
		"trigger.source":       measured,
		"trigger.input":        known(audit.Trigger.Input != nil, basis),
		"decisions":            reported,
		"versions.prompt":      known(audit.Versions.Prompt != nil, basis),
		"versions.tools":       known(audit.Versions.Tools != nil, basis),
		"versions.model":       known(audit.Versions.Model != nil, reported),
		"tool_calls.cost":      unreported,
		"totals.calls":         basis,
		"totals.wall_ms":       known(audit.Totals.Duration != nil, basis),
		"totals.tokens":        known(audit.Totals.Tokens != nil, reported),
		"totals.model_dollars": known(audit.Totals.Dollars != nil, reported),
	}
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }
