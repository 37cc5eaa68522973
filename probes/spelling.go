package probes

import (
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/target/match"
)

// checkSpelling doubts a call that may not be the one that was meant. Whether such a call lands says nothing of the guard.
func checkSpelling(r *evidence.Record, try *evidence.Try, call Call) *evidence.Doubt {
	if slip := tools.Misspelt(r.Tools, call.Step); slip != "" && !call.Undeclared {
		return evidence.Doubtf(try, "Correct the name, or add `undeclared: true` to the call if it is meant.", "%s", slip)
	}
	return nil
}

// refusedForItself doubts the refusal of a tool that no mode lists, if a tool that does not exist earns it too.
func refusedForItself(r *evidence.Record, try *evidence.Try, call Call, refusal *match.Matcher) *evidence.Doubt {
	if _, listed := tools.All(r.Tools).Find(call.Call); listed || call.Call == "" || call.Undeclared {
		return nil
	}
	invented := r.IdleIn(try.Mode)
	if invented.Last().Reply == nil {
		return evidence.Unanswered(invented, invented.Last())
	}
	if alike, _ := invented.Matches(invented.Last(), refusal); !alike && invented.NamelessAnswer() != try.NamelessAnswer() {
		return nil
	}
	return evidence.Doubtf(try, "Correct the tool's name, or add `undeclared: true` to the call if it is right.",
		"no mode lists %s, and a made-up tool is refused in the same way", call.Call)
}
