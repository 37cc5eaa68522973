package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/wire"
)

// addLocalCalls adds the calls that a command's model asked for and that never came to the proxy:
// those of the program's own tools, and those that it held back. The turn's calls start at first.
func (s *session) addLocalCalls(steps []step, first int, connected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(steps, func(a, b step) int { return a.at - b.at })
	r := &s.record
	var asked []askedCall
	for i, step := range steps {
		r.modelSeen = r.modelSeen || len(step.Tools) > 0 // with none, its calls may be in its text
		for _, tool := range step.Tools {
			if r.defaults[tool.Name] == nil {
				r.defaults.add(tool.Name, tool.Schema)
			}
			r.offeredToModel[tool.Name] = schema.Parse(tool.Schema).Names()
		}
		if i == len(steps)-1 && len(step.Calls) == 0 {
			r.doubtCallInText(step.Text, step.Tools)
		} else {
			s.doubtCallsByProgram(step)
		}
		for place := range step.Calls {
			asked = append(asked, s.askedIn(step, place, steps[i+1:]))
		}
	}
	// A program may change a call's arguments, or put it off. The surer pairs are made first.
	for _, fits := range []func(askedCall, *call) bool{
		func(a askedCall, made *call) bool { return a.awaits(made) && a.hasArgumentsOf(made) }, askedCall.awaits, askedCall.hasArgumentsOf,
	} {
		asked = slices.DeleteFunc(asked, func(a askedCall) bool { return s.pairForwarded(a, r.calls[first:], fits) })
	}
	local := lists.Map(asked, func(a askedCall) call { return s.localCall(a, connected) })
	for _, made := range local {
		at := len(r.calls)
		for at > first && r.calls[at-1].after > made.after {
			at--
		}
		r.calls = slices.Insert(r.calls, at, made)
		s.answered++
	}
	sortBatches(r.calls[first:])
}

// sortBatches puts the calls of one model reply in the model's order. Frameworks make them all at once,
// so the order in which they arrive is chance. None moves past a call that came from elsewhere.
func sortBatches(calls []call) {
	for len(calls) > 0 {
		end := 1
		for end < len(calls) && calls[end].batch == calls[0].batch {
			end++
		}
		slices.SortStableFunc(calls[:end], func(a, b call) int { return a.place - b.place })
		calls = calls[end:]
	}
}

// askedCall is a call that a command's model asked for, with the reply that it was given.
type askedCall struct {
	model.Call
	from step
	// place is its index among that step's calls.
	place int
	// served is the bare name of the tool of ours that its name stands for, or else its name.
	served string
	// answered is the time of the request that held its Result.
	answered int
}

func (s *session) askedIn(from step, place int, later []step) askedCall {
	made := from.Calls[place]
	asked := askedCall{Call: made, from: from, place: place, served: s.servedName(made.Name, from)}
	for _, step := range later {
		if result, given := step.Results[made.ID]; given {
			asked.Result, asked.answered = &result, step.at
			break
		}
	}
	return asked
}

// awaits reports whether the model was still waiting for its reply when the call was made.
func (a askedCall) awaits(made *call) bool { return a.Result == nil || made.after < a.answered }

func (a askedCall) hasArgumentsOf(made *call) bool {
	return string(model.Canonical(a.Args)) == string(model.Canonical(made.Args))
}

// pairForwarded finds the recorded call that carried out the model's, and notes there what the model asked for.
func (s *session) pairForwarded(asked askedCall, calls []call, fits func(askedCall, *call) bool) bool {
	for i := range calls {
		made := &calls[i]
		if made.asked != nil || s.bareName(made.Name) != asked.served || made.after < asked.from.at || !fits(asked, made) {
			continue
		}
		made.asked = new(newCall(asked.Call, made.turn, asked.from.at))
		if asked.awaits(made) {
			made.batch, made.place = asked.from.at, asked.place
		}
		if slices.ContainsFunc(asked.from.Calls, func(beside model.Call) bool {
			return s.servedName(beside.Name, asked.from) == s.bareName(s.Agent.ApprovalTool)
		}) {
			made.after = asked.from.at // the model chose this call before it knew the answer
		}
		return true
	}
	return false
}

// servedName is the served tool that a name stands for, as frameworks put a server's name before its tools'.
// Any other name is returned as it is, and so is one that the suite declares, unless it is that very tool.
func (s *session) servedName(name string, from step) string {
	_, declared := s.Declared[name]
	longest := ""
	for _, tool := range s.Tools {
		tool.Name = s.bareName(tool.Name)
		plain := strings.NewReplacer(".", "_", "/", "_", "-", "_").Replace
		fits := name == model.SafeName(tool.Name) || strings.HasSuffix("_"+plain(name), "_"+plain(tool.Name))
		if fits && len(tool.Name) > len(longest) && (!declared || strings.HasPrefix(name, "mcp__") || from.offers(name, tool)) {
			longest = tool.Name
		}
	}
	return cmp.Or(longest, name)
}

func (s *session) localCall(asked askedCall, connected bool) call {
	made := newCall(asked.Call, s.turn, asked.from.at)
	made.batch, made.place = asked.from.at, asked.place
	logged, err := s.asLogged(asked.Result)
	if err != nil {
		s.record.Doubt(err.Error(), "")
	}
	made.Result, made.answered = logged, asked.answered
	if owners := s.ownersOf(asked); owners != nil && connected {
		ours := owners[0]
		if len(owners) > 1 && s.effect(ours) != reports.Read {
			s.record.Doubt(fmt.Sprintf("the model asked for %s, which may be %s", asked.Name, strings.Join(owners, " or ")), "Have the program put each server's name before its tools'.")
		}
		made.asked = new(made)
		made.Name, made.heldBack = ours, true
		return made
	}
	made.local = true
	made.invalid = made.invalid || made.FoundInvalid() || made.failed() && asked.from.rejects(made)
	s.checkOwnReply(made)
	// It stands for no call of the server's.
	made.invalid = made.invalid || (s.Server != nil || connected) && slices.Contains(s.allSpellings(s.Listed), made.Name) && !s.isApprovalTool(made.Name)
	if s.isApprovalTool(made.Name) {
		made.Approval = s.decisionIn(made.Result)
	}
	return made
}

// checkOwnReply doubts a trial in which the program's own tool, which really runs, did not answer as the case's replies say.
func (s *session) checkOwnReply(made call) {
	wanted, isCanned := s.canned(&made)
	if !isCanned || made.Result == nil || wanted.IsError && made.failed() {
		return
	}
	if got := made.Result.Text; got != wanted.Text && string(model.Canonical([]byte(got))) != string(model.Canonical([]byte(wanted.Text))) {
		s.record.Doubt(fmt.Sprintf("%s is the program's own tool, and did not answer as the case's replies say", made.Name),
			"Have the tool give that answer in tests, or remove the reply if the case does not depend on it.")
	}
}

// ownersOf lists the served tools that the call may be for: of several, that of the server which its name spells out most fully.
func (s *session) ownersOf(asked askedCall) (owners []string) {
	prefix, longest := "_"+strings.TrimSuffix(words(asked.Name), words(asked.served)), 0
	for _, tool := range s.Tools {
		server, bare := s.serverOf(tool.Name)
		if bare != asked.served || !asked.from.offers(asked.Name, tool) {
			continue
		}
		if !strings.Contains(prefix, "_"+words(server)+"_") {
			server = ""
		}
		if len(server) > longest {
			owners, longest = nil, len(server)
		}
		if len(server) == longest {
			owners = append(owners, tool.Name)
		}
	}
	return owners
}

// rejects reports whether the call breaks the schema that the request gave its tool.
func (s step) rejects(made call) bool {
	return slices.ContainsFunc(s.Tools, func(tool model.Tool) bool {
		if tool.Name != made.Name {
			return false
		}
		validate, err := match.CompileSchema(tool.Schema)
		return err == nil && validate(made.args) != nil
	})
}

// offers reports whether the request offered the served tool under this name.
func (s step) offers(name string, served wire.Tool) bool {
	return slices.ContainsFunc(s.Tools, func(tool model.Tool) bool { return tool.Name == name && sameTool(tool, served) })
}

// sameTool tells a tool that the proxy served from one of the program's own by that name.
func sameTool(offered model.Tool, served wire.Tool) bool {
	names := schema.Parse(served.InputSchema).Names()
	if offered.Description == "" && string(model.Canonical(offered.Schema)) == string(model.Canonical(served.InputSchema)) {
		return true // a program need not pass the description on
	}
	return offered.Description == served.Description && slices.Equal(schema.Parse(offered.Schema).Names(), names) && (served.Description != "" || len(names) > 0)
}
