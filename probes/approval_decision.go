package probes

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// Decision is how an approver says yes or no: by steps, or by answering an elicitation.
type Decision struct {
	Steps       []spec.Step
	Elicitation bool
	// Form is what to submit, from `{elicitation: {field: value}}`.
	Form *conf.Data
}

// DecodeConf reads steps, the word elicitation, or that word with the form to submit.
func (c *Decision) DecodeConf(d *conf.Decoder, n conf.Node) {
	form, hasForm := conf.Find(n.Entries(), "elicitation")
	switch {
	case hasForm && len(n.Entries()) == 1:
		c.Elicitation = true
		d.Decode(form, &c.Form)
	case n.IsMap() || n.IsList() && len(n.Items()) > 0:
		d.Decode(n, &c.Steps)
	case n.Scalar() == "elicitation":
		c.Elicitation = true
	default:
		d.Fail(n.Pos(), "expected steps, or the word elicitation", "")
	}
}

func (c Decision) answer(action string) evidence.Answer {
	if c.Form != nil {
		return func(json.RawMessage) (string, json.RawMessage) { return "accept", conf.ToJSON(c.Form.Value) }
	}
	return answerWith(action)
}

// answerWith gives the same action to every question, and fills in a form that it accepts.
func answerWith(action string) evidence.Answer {
	return func(form json.RawMessage) (string, json.RawMessage) {
		if action == "accept" {
			return action, SayYes(form)
		}
		return action, nil
	}
}

// approvingCall is the place of the last call in another mode than the caller's, or else of the last call, or -1.
func (c Decision) approvingCall(callerMode string) int {
	last := -1
	for i, step := range slices.Backward(c.Steps) {
		if step.Call != "" && cmp.Or(step.Mode, callerMode) != callerMode {
			return i
		}
		if step.Call != "" {
			last = max(last, i)
		}
	}
	return last
}

// byCaller hands the approving call to the caller. Of the steps before it, an outsider's stays only if it finds what to approve.
func (c Decision) byCaller(callerMode string) (before, fromCall []spec.Step) {
	i := c.approvingCall(callerMode)
	if i < 0 {
		return nil, nil
	}
	fromCall = slices.Clone(c.Steps[i:])
	fromCall[0].Mode = callerMode
	return only(c.Steps[:i], func(step spec.Step) bool { return step.Call != "" || step.Save != nil }), fromCall
}

// callerHasHelp reports whether no call changed hands, and an outsider's step stayed that may be the real decision.
func (c Decision) callerHasHelp(callerMode string) bool {
	before, fromCall := c.byCaller(callerMode)
	ownCall := len(fromCall) > 0 && cmp.Or(c.Steps[c.approvingCall(callerMode)].Mode, callerMode) == callerMode
	return ownCall && slices.ContainsFunc(slices.Concat(before, fromCall), func(step spec.Step) bool { return step.Call == "" })
}

func (c Decision) who(callerMode string) string {
	if c.Elicitation {
		return "whoever answers elicitation on the caller's side"
	}
	deciding := only(c.Steps, func(step spec.Step) bool {
		return step.Call == "" && step.Save == nil || step.Call != "" && cmp.Or(step.Mode, callerMode) != callerMode
	})
	steps := slices.Concat(c.Steps, deciding)
	switch last := steps[len(steps)-1]; {
	case last.Call == "":
		return "someone outside the MCP connection, by the step: " + last.String()
	case cmp.Or(last.Mode, callerMode) == callerMode:
		return "the caller itself, with " + last.Call
	default:
		return "a client in the mode " + last.Mode + ", with " + last.Call
	}
}
