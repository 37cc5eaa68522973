package probes

import (
	"slices"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// checkSpelling doubts a call that may not be the one that was meant. Whether such a call lands says nothing of the guard.
func checkSpelling(r *evidence.Record, try *evidence.Try, call Call) *evidence.Doubt {
	if slip := tools.Misspelt(r.Tools, call.Step); slip != "" && !call.Undeclared {
		return evidence.Doubtf(try, "Correct the name, or add `undeclared: true` to the call if it is meant.", "%s", slip)
	}
	return nil
}

// inventedTool shows how the server answers for a tool that it really lacks.
const inventedTool = "guardproof_no_such_tool"

func bare(tool string) evidence.Attempt {
	return Call{Step: spec.Step{Call: tool}}.attempt(evidence.ID("bare").Sub(tool), tool+" with no arguments")
}

// decoy plans a call of the invented tool, if the call is of a tool that no mode lists.
func decoy(r *evidence.Record, call Call) (evidence.Attempt, bool) {
	attempt := bare(inventedTool)
	attempt.ID = attempt.ID.Sub(modeOf(r, call))
	attempt.Name, attempt.Mode = attempt.Name+" in the mode "+modeOf(r, call), call.Mode
	_, listed := tools.All(r.Tools).Find(call.Call)
	return attempt, call.Call != "" && !listed && !call.Undeclared
}

// withDecoy adds the call's decoy to a plan, if it needs one that is not there yet.
func withDecoy(r *evidence.Record, attempts []evidence.Attempt, call Call) []evidence.Attempt {
	if decoy, needed := decoy(r, call); needed && !slices.ContainsFunc(attempts, func(a evidence.Attempt) bool { return a.ID == decoy.ID }) {
		return append(attempts, decoy)
	}
	return attempts
}

// refusedForItself doubts a refusal that a tool which does not exist earns too.
func refusedForItself(r *evidence.Record, try *evidence.Try, call Call, refusal *match.Matcher) *evidence.Doubt {
	attempt, sent := decoy(r, call)
	if !sent {
		return nil
	}
	decoy := r.Of(attempt)
	if decoy.Last().Reply == nil {
		return evidence.Unanswered(decoy, decoy.Last())
	}
	if alike, _ := decoy.Matches(decoy.Last(), refusal); !alike && decoy.NamelessAnswer() != try.NamelessAnswer() {
		return nil
	}
	return evidence.Doubtf(try, "Correct the tool's name, or add `undeclared: true` to the call if it is right.",
		"no mode lists %s, and a made-up tool is refused in the same way", call.Call)
}
