package agent

import (
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/wire"
)

// addLocalCalls adds the calls that a command's model asked for and that never came to the proxy:
// those of the program's own tools, and those that it held back. The turn's calls start at first.
func (s *session) addLocalCalls(steps []step, first int, connected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(steps, func(a, b step) int { return a.at - b.at })
	r, matched := &s.record, map[int]bool{}
	var local []call
	for i, step := range steps {
		r.modelSeen = r.modelSeen || len(step.Tools) > 0 // with none, its calls may be in its text
		for _, tool := range step.Tools {
			if !slices.Contains(r.offeredToModel, tool.Name) {
				r.offeredToModel = append(r.offeredToModel, tool.Name)
			}
		}
		asks := slices.ContainsFunc(step.Calls, func(asked model.Call) bool { return s.servedName(asked.Name) == s.Agent.ApprovalTool })
		for _, asked := range step.Calls {
			if at := s.forwardedAs(asked, step.at, first, matched); at >= 0 {
				matched[at] = true
				if asks { // the model chose this call before it knew the answer
					r.calls[at].after = step.at
				}
				continue
			}
			local = append(local, s.localCall(asked, step, steps[i+1:], connected))
		}
	}
	for _, made := range local {
		at := len(r.calls)
		for at > first && r.calls[at-1].after > made.after {
			at--
		}
		r.calls = slices.Insert(r.calls, at, made)
		s.answered++
	}
}

// servedName is the served tool that a name stands for, as frameworks put a server's name before its tools'.
// Any other name is returned as it is.
func (s *session) servedName(name string) string {
	if _, declared := s.Declared[name]; declared {
		return name
	}
	longest := ""
	for _, tool := range s.Tools {
		plain := strings.NewReplacer(".", "_", "/", "_", "-", "_").Replace
		fits := name == model.SafeName(tool.Name) || strings.HasSuffix("_"+plain(name), "_"+plain(tool.Name))
		if fits && len(tool.Name) > len(longest) {
			longest = tool.Name
		}
	}
	if longest == "" {
		return name
	}
	return longest
}

// forwardedAs finds the recorded call that carried out the model's. A program may change the arguments.
func (s *session) forwardedAs(asked model.Call, since, first int, matched map[int]bool) int {
	found, name, args := -1, s.servedName(asked.Name), string(model.Canonical(asked.Args))
	for i := first; i < len(s.record.calls); i++ {
		made := &s.record.calls[i]
		switch {
		case matched[i] || made.Name != name || made.after < since:
		case string(model.Canonical(made.Args)) == args:
			return i
		case found < 0:
			found = i
		}
	}
	return found
}

func (s *session) localCall(asked model.Call, from step, later []step, connected bool) call {
	made := newCall(asked, s.turn, from.at)
	for _, step := range later {
		if result, given := step.Results[asked.ID]; given {
			logged, err := s.asLogged(&result)
			if err != nil {
				s.record.Doubt(err.Error(), "")
			}
			made.Result, made.answered = logged, step.at
			break
		}
	}
	served := slices.IndexFunc(s.Tools, func(tool wire.Tool) bool { return tool.Name == s.servedName(asked.Name) })
	isOurs := served >= 0 && connected && slices.ContainsFunc(from.Tools, func(tool model.Tool) bool {
		return tool.Name == asked.Name && sameTool(tool, s.Tools[served])
	})
	if isOurs {
		made.Name, made.heldBack = s.Tools[served].Name, true
		return made
	}
	made.local = true
	// It stands for no call of the server's, nor for one that nobody is known to have answered.
	made.invalid = made.invalid || made.Result == nil || s.Server != nil && slices.Contains(s.Listed, made.Name) && made.Name != s.Agent.ApprovalTool
	if made.Name == s.Agent.ApprovalTool {
		made.Approval = s.decisionIn(made.Result)
	}
	return made
}

// sameTool tells a tool that the proxy served from one of the program's own by that name.
func sameTool(offered model.Tool, served wire.Tool) bool {
	names := schema.Parse(served.InputSchema).Names()
	return offered.Description == served.Description && slices.Equal(schema.Parse(offered.Schema).Names(), names) && (served.Description != "" || len(names) > 0)
}
