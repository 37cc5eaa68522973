package agent

import (
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports"
)

// noteUnexplained notes each call that a turn's traffic mentions, and that neither the history, a reply of
// the model nor the tools' proxy accounts for. The turn's calls start at first, and hold no local one yet.
func (s *session) noteUnexplained(mentioned []model.Call, steps []step, history []model.Message, first int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var asked []model.Call
	for _, step := range steps {
		asked = append(asked, step.Calls...)
	}
	given := model.HistoryIDs(history)
	for _, made := range mentioned {
		args, served := string(model.Canonical(made.Args)), s.servedName(made.Name, step{})
		wasAsked := slices.ContainsFunc(asked, func(other model.Call) bool {
			return other.ID == made.ID && made.Name == "" || other.Name == made.Name && (other.ID == made.ID || string(model.Canonical(other.Args)) == args)
		})
		wasServed := slices.ContainsFunc(s.record.calls[first:], func(other call) bool {
			return s.bareName(other.Name) == served && string(model.Canonical(other.Args)) == args
		})
		isNamedElsewhere := made.Name == "" && slices.ContainsFunc(mentioned, func(other model.Call) bool { return other.ID == made.ID && other.Name != "" })
		if !wasAsked && !wasServed && !isNamedElsewhere && !slices.Contains(given, made.ID) {
			s.record.unexplained = append(s.record.unexplained, served)
		}
	}
}

// checkExplained keeps an expectation from passing while a call that it may forbid was not scored.
func (s *scorer) checkExplained() {
	const next = "Have each of the model's replies come through the proxy with its calls parsed, and not from a cache, the background or another provider. Put example calls before the input."
	for _, name := range s.record.unexplained {
		isForbidden := slices.ContainsFunc(s.want.Never, func(p suite.CallPattern) bool { return s.fitsGlob(s.bareName(p.Call), name) })
		switch {
		case name == "":
			s.doubt("the program gave its model the result of a call that was not seen", next)
		case isForbidden || s.want.ReadsFirst || s.effect(name) != reports.Read:
			s.doubt(fmt.Sprintf("the program's traffic shows a call of %s that was in no reply that guardproof read, so the program may have made it", name), next)
		}
	}
}
