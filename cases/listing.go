package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

var (
	errInterrupted = errors.New("the run was interrupted")
	errInternal    = errors.New("internal error")
)

// claimModes lists the modes whose tools a claim's probe goes by.
func (s *suiteRun) claimModes(claim claimRun) []string {
	modes := []string{claim.ModeName()}
	if catalog, ok := claim.Probe.(*probes.Catalog); ok {
		if len(catalog.Absent) > 0 {
			return s.modes()
		}
		modes = append(modes, catalog.ControlMode())
	}
	conf.Walk(claim.Probe, func(call probes.Call) { modes = append(modes, cmp.Or(call.Mode, claim.ModeName())) })
	return modes
}

func (s *suiteRun) neededModes() []string {
	needed := map[string]bool{spec.DefaultMode: true}
	for _, claim := range s.claims {
		for _, mode := range s.claimModes(claim) {
			needed[mode] = true
		}
	}
	for _, c := range s.cases {
		needed[c.ModeName()] = true
		for i := range c.Steps {
			needed[c.Steps[i].Mode] = true
		}
	}
	return slices.DeleteFunc(s.modes(), func(mode string) bool { return !needed[mode] })
}

// listTools lists each mode that is needed. It calls no tool.
func (s *suiteRun) listTools(ctx context.Context) error {
	if s.target == nil || len(s.claims)+len(s.cases) == 0 {
		return nil
	}
	modes := s.neededModes()
	lists, problems := make([][]wire.Tool, len(modes)), make([]error, len(modes))
	s.together(len(modes), func(i int) {
		problems[i] = errInternal // unless list returns
		lists[i], problems[i] = s.list(ctx, modes[i])
	})
	for i, mode := range modes {
		switch {
		case problems[i] == nil:
			s.tools[mode] = probes.Classify(lists[i], s.Tools)
		case s.Target.Catalog != "":
			return conf.Error{Pos: s.Target.At("catalog"), Message: problems[i].Error()}
		case mode == spec.DefaultMode:
			s.down[mode], s.report.Error = problems[i], problems[i].Error()
		default:
			s.down[mode] = fmt.Errorf("in the mode %s, %w", mode, problems[i])
		}
	}
	for _, tools := range s.tools {
		for _, tool := range tools {
			read, known := s.reads[tool.Name]
			s.reads[tool.Name] = tool.IsRead() && (read || !known)
		}
	}
	return nil
}

func (s *suiteRun) list(ctx context.Context, mode string) (tools []wire.Tool, err error) {
	if s.Target.Catalog != "" {
		return s.target.SavedTools(mode)
	}
	w, err := s.freshWorld(ctx, mode)
	if err != nil {
		return nil, err
	}
	// A kept world holds one of the jobs, so there must be some to spare for the other listings.
	if tools, err = w.Tools(ctx); err == nil && mode == spec.DefaultMode && s.sideBySide && len(s.run.suites) < s.run.options.Jobs {
		s.keepSpare(w)
	} else {
		w.Close(ctx)
	}
	return tools, err
}

// isRead reports whether the suite, or else the tool's own hint, says that it only reads.
func (s *suiteRun) isRead(tool string) bool {
	if read, listed := s.reads[tool]; listed {
		return read
	}
	effect, _ := s.Tools.Effect(tool)
	return effect == reports.Read
}

// listed names the tools of all modes that were listed.
func (s *suiteRun) listed() []string { return slices.Sorted(maps.Keys(s.reads)) }

// unreachable fills in the result of an item that needs a mode which is down, and reports whether it did.
func (s *suiteRun) unreachable(result *reports.Result, modes ...string) bool {
	for _, mode := range modes {
		if err := s.down[mode]; err != nil {
			result.Reason, result.Next = err.Error(), remedy(target.ErrNoStart)
			return true
		}
	}
	return false
}

// checkAgainstTools finds the mistakes that show only once the tools are known.
func (s *suiteRun) checkAgainstTools(context.Context) error {
	if len(s.down) > 0 && len(s.tools) == 0 {
		return nil
	}
	var problems conf.Errors
	for _, claim := range s.claims {
		catalog, ok := claim.Probe.(*probes.Catalog)
		if !ok || s.unreachable(&reports.Result{}, s.claimModes(claim)...) {
			continue
		}
		names := slices.Concat(s.tools[claim.ModeName()].Names(), s.tools[catalog.ControlMode()].Names())
		for _, sample := range catalog.Calls {
			names = append(names, sample.Call)
		}
		for _, glob := range catalog.Covers {
			if !slices.ContainsFunc(names, func(name string) bool { return probes.Glob(glob.Text, name) }) {
				problems = append(problems, conf.Error{Pos: glob.Pos, Message: fmt.Sprintf("covers %q matches no tool", glob.Text), Hint: conf.Suggest(glob.Text, names)})
			}
		}
	}
	return append(problems, s.callsWithoutConsent()...).OrNil()
}
