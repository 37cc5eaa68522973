package cases

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/worlds"
	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

const allowHint = "if this target is safe to write to, add `allow_writes: true` to it; --print-calls shows what a run would do"

// eachStep visits every step that the run may take, those under test included.
func (s *selection) eachStep(visit func(step spec.Step, mode string)) {
	visitAll := func(part any, mode string) { conf.Walk(part, func(step spec.Step) { visit(step, mode) }) }
	visitAll(s.Target.Seed, spec.DefaultMode)
	visitAll(s.Target.Cleanup, spec.DefaultMode)
	visitAll(s.Target.Services, spec.DefaultMode)
	for _, claim := range s.claims {
		visitAll(claim.Claim, claim.ModeName())
		conf.Walk(claim.Probe, func(fault probes.FaultName) { visitAll(s.Target.Faults[fault.Text], claim.ModeName()) })
	}
	for _, c := range s.cases {
		for _, steps := range [][]spec.Step{c.Given, c.Steps} {
			for _, step := range steps {
				visit(step, c.ModeName())
			}
		}
	}
}

// checkConsent finds what the suite may not do, as far as that shows before any connection is made.
func (s *selection) checkConsent(context.Context) error {
	if !s.needsServer() {
		return nil
	}
	if s.Target.AllowWrites.Local {
		return s.checkHosts()
	}
	var problems conf.Errors
	for _, claim := range s.claims {
		if needs := claim.Probe.Needs(); !needs.OnlyLists && !needs.OnlyReads {
			problems = append(problems, conf.Error{Pos: claim.At("probe"), Message: fmt.Sprintf("the claim %q is tested by writing, which the suite has not allowed", claim.ID), Hint: allowHint})
		}
	}
	if len(problems) > 0 {
		return problems.OrNil()
	}
	s.eachStep(func(step spec.Step, _ string) {
		if s.Target.LeavesWorld(step, s.Vars()) {
			problems = append(problems, conf.Error{Pos: step.Pos, Message: "this step may reach outside the world, which the suite has not allowed", Hint: allowHint})
		}
	})
	return problems.OrNil()
}

// checkHosts requires each remote host that may be written to to be named.
func (s *selection) checkHosts() error {
	var destinations []conf.Text
	for _, mode := range s.modes() {
		if reach := s.Target.In(mode); !s.Target.Seal { // a sealed server reaches the stand-in
			destinations = append(destinations, reach.Destinations()...)
		} else {
			destinations = append(destinations, reach.URL)
		}
	}
	for _, service := range s.Target.Services {
		destinations = append(destinations, service.Destinations()...)
	}
	for _, fault := range s.Target.Faults {
		if fault.Proxy != "" {
			destinations = append(destinations, "tcp://"+fault.Proxy)
		}
	}
	s.eachStep(func(step spec.Step, _ string) {
		if s.Target.LeavesWorld(step, s.Vars()) {
			destinations = append(destinations, step.Destinations()...)
		}
	})
	remote := s.Target.Remote(s.Vars(), destinations...)
	slices.Sort(remote)
	unnamed := slices.DeleteFunc(slices.Clone(remote), s.Target.AllowWrites.Names)
	if len(unnamed) == 0 {
		return nil
	}
	return conf.Error{
		Pos:     s.Target.At("allow_writes"),
		Message: fmt.Sprintf("writes may reach %s, which allow_writes does not name; true covers this machine only", strings.Join(unnamed, ", ")),
		Hint:    fmt.Sprintf("if that is a sandbox, write allow_writes: [%s]", strings.Join(remote, ", ")),
	}
}

// callsWithoutConsent finds the calls that may write, in a suite that has not allowed writes.
func (s *selection) callsWithoutConsent(listing *worlds.Listing) (problems conf.Errors) {
	if !s.needsServer() || s.Target.AllowWrites.Local {
		return nil
	}
	refuse := func(tool string, at conf.Pos) {
		hint := fmt.Sprintf("declare `tools: {%s: read}` if it only reads; or, %s", tool, allowHint)
		if closest := conf.Closest(tool, listing.Names()); closest != "" && closest != tool {
			hint = fmt.Sprintf("the server does not list it; did you mean %q?", closest)
		}
		problems = append(problems, conf.Error{Pos: at, Message: fmt.Sprintf("%s may write, which the suite has not allowed", tool), Hint: hint})
	}
	s.eachStep(func(step spec.Step, mode string) {
		if step.Call != "" && !listing.IsRead(step.Call) && !listing.Unreachable(mode, step.Mode) {
			refuse(step.Call, step.At("call"))
		}
	})
	for _, observer := range s.Target.Observe {
		if observer.Call != "" && !listing.IsRead(observer.Call) {
			refuse(observer.Call, observer.At("call"))
		}
	}
	return problems
}
