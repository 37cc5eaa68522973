package suite

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes"
	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// validator checks the names by which one part of a suite refers to another.
type validator struct {
	*conf.Decoder
	target *spec.Target
	ids    map[string]conf.Pos
	// seeded are the variables that every claim and case starts with.
	seeded []string
	// secrets learns the keys that are written in the steps' commands.
	secrets *redact.Filter
}

func validate(d *conf.Decoder, s *Suite, secrets *redact.Filter) {
	v := validator{Decoder: d, secrets: secrets, target: s.Target, ids: make(map[string]conf.Pos, len(s.Cases))}
	if v.target == nil {
		v.target = &spec.Target{}
	}
	v.checkTarget(s)
	if s.Has("servers") {
		v.checkServers(s)
	}
	validateAgent(d, s)
	v.checkUses(s.Agent.Uses, v.seeded)
	for i := range s.Claims {
		if claim := &s.Claims[i]; v.checkItem(&claim.Item) && claim.Probe != nil {
			v.checkClaim(s, claim)
		}
	}
	for i := range s.Cases {
		switch c := &s.Cases[i]; {
		case !v.checkItem(&c.Item):
		case c.IsAgent():
			validateAgentCase(d, s, c)
			v.checkAgentCase(s, c)
		default:
			v.needsServer(s, &c.Item)
			v.checkSteps(c.Steps, v.checkSteps(c.Given, v.seeded))
		}
	}
}

func hasValidTarget(s *Suite) bool {
	if s.Target == nil {
		return false
	}
	v := validator{Decoder: new(conf.Decoder), target: s.Target}
	v.checkTarget(s)
	return v.Err() == nil
}

func (v *validator) checkTarget(s *Suite) {
	t := v.target
	v.seeded = v.checkSteps(t.Seed, t.Variables())
	for _, name := range slices.Sorted(maps.Keys(t.Faults)) {
		fault := t.Faults[name]
		v.checkSteps(fault.Mend, v.checkSteps(fault.Break, v.seeded))
		v.staysInside(fault.File, fault.At("file"))
		if fault.Service != "" {
			v.known("service", fault.Service, fault.At("service"), slices.Collect(maps.Keys(t.Services)))
		}
	}
	for _, observer := range t.Observe {
		v.checkMode(observer.Mode, observer.At("mode"))
	}
	// Cleanup may undo what any attempt saved the name of.
	saved := slices.Clone(v.seeded)
	if len(t.Cleanup) > 0 {
		saved = append(saved, savedIn(s)...)
	}
	v.checkSteps(t.Cleanup, saved)
	v.checkUses(t.Uses, append(saved, savedIn(t)...))
}

func savedIn(part any) (names []string) {
	conf.Walk(part, func(step spec.Step) { names = slices.AppendSeq(names, maps.Keys(step.Save)) })
	return names
}

// checkItem reports whether the item is to be run, and so worth checking further.
func (v *validator) checkItem(item *Item) bool {
	if first, taken := v.ids[item.ID]; taken && item.ID != "" {
		v.Fail(item.At("id"), fmt.Sprintf("duplicate id %q", item.ID), "it is already used at "+first.String())
	} else {
		v.ids[item.ID] = item.At("id")
	}
	if item.Has("skip") {
		if reason := strings.ToLower(item.Skip); reason == "" || reason == "false" || reason == "no" {
			v.Fail(item.At("skip"), "skip takes the reason for skipping", "remove the key to run it")
		}
		item.OnlyWith(v.Decoder, item.ID != "", "a claim or case with an id", "skip")
		return false
	}
	if item.Has("id") && strings.TrimSpace(item.ID) == "" {
		v.Fail(item.At("id"), "the id is empty", "")
	}
	v.checkMode(item.Mode.Text, item.Mode.Pos)
	return true
}

func (v *validator) needsServer(s *Suite, item *Item) {
	if s.Servers != nil {
		v.Fail(item.Pos, fmt.Sprintf("%q needs one server, and servers is for agent cases", item.ID), "move it to a suite with that server as its target")
	} else if s.Target == nil {
		v.Fail(s.Pos, `missing key "target"`, "claims and scripted cases need a server")
	} else if v.target.Catalog != "" {
		v.Fail(item.Pos, fmt.Sprintf("%q makes calls, but the target is only a saved tool list", item.ID), "give the target a command or a url")
	}
}

func (v *validator) checkClaim(s *Suite, claim *Claim) {
	if !claim.Probe.Needs().OnlyLists || s.Target == nil {
		v.needsServer(s, &claim.Item)
		if s.Target != nil && v.target.Catalog == "" && len(v.target.Observe) == 0 {
			v.Fail(v.target.Pos, "claims are judged by what changes, but the target has no observer", "add `observe`, with a dir, sql, run, http, sink or call")
		}
	}
	known := slices.Concat(savedIn(claim), v.seeded, claim.Probe.Needs().Variables)
	v.checkUses(claim.Uses, known)
	conf.Walk(claim, func(step spec.Step) { v.checkSteps([]spec.Step{step}, known) })
	conf.Walk(claim.Probe, v.checkState)
	for _, path := range claim.Ignore {
		if !evidence.IsPlace(path.String()) {
			v.Fail(path.Pos, "a claim's ignore takes only names, indexes and *", "for a filter, use the observer's own ignore")
		}
	}
	conf.Walk(claim, func(path probes.StatePath) { v.checkStatePath(path.Path) })
	conf.Walk(claim.Probe, func(mode probes.ModeName) { v.checkMode(mode.Text, mode.Pos) })
	conf.Walk(claim.Probe, func(fault probes.FaultName) {
		v.known("fault", fault.Text, fault.Pos, slices.Collect(maps.Keys(v.target.Faults)))
	})
}

// checkSteps checks steps that run in order, and returns the variables known after them.
func (v *validator) checkSteps(steps []spec.Step, known []string) []string {
	for i := range steps {
		step := &steps[i]
		v.checkUses(step.Uses, known)
		v.checkMode(step.Mode, step.At("mode"))
		v.secrets.AddCommand(conf.Strings(step.Run))
		for name, path := range step.Save {
			if strings.ContainsAny(name, ".:{}") || name == "suite" || slices.Contains(v.target.Variables(), name) {
				v.Fail(path.Pos, fmt.Sprintf("%q cannot be the name of a saved value", name), "choose a plain word that is not a built-in variable")
			}
			known = append(slices.Clip(known), name)
		}
		if step.Write != nil {
			v.staysInside(step.Write.Path, step.At("write"))
		}
		if step.Copy != nil {
			v.staysInside(step.Copy.To, step.At("copy"))
		}
		if step.Expect != nil {
			v.checkState(step.Expect.State)
			if step.Expect.Changes != "" && len(v.target.Observe) == 0 {
				v.Fail(step.Expect.At("changes"), "nothing can see a change, since the target has no observer", "add `observe` to the target")
			}
		}
	}
	return known
}

func (v *validator) checkUses(uses []conf.Use, known []string) {
	for _, use := range uses {
		if !slices.Contains(known, use.Name) && !use.HasDefault {
			hint := fmt.Sprintf("write ${env.%s} for an environment variable, or $${ for the characters ${", use.Name)
			if closest := conf.Closest(use.Name, append([]string{"suite"}, known...)); closest != "" {
				hint = fmt.Sprintf("did you mean ${%s}?", closest)
			}
			v.Fail(use.Pos, fmt.Sprintf("the variable ${%s} is not set here", use.Name), hint)
		}
	}
}

func (v *validator) checkMode(name string, at conf.Pos) {
	if name != "" {
		v.known("mode", name, at, v.target.ModeNames())
	}
}

func (v *validator) checkState(check match.Check) {
	for _, condition := range check {
		v.checkStatePath(condition.Path)
	}
}

func (v *validator) checkStatePath(path match.Path) {
	if root := path.Root(); root != "" {
		v.known("observer", root, path.Pos, v.target.StateKeys())
	}
}

func (v *validator) known(kind, name string, at conf.Pos, names []string) {
	if !slices.Contains(names, name) {
		v.Fail(at, fmt.Sprintf("the target has no %s %q", kind, name), conf.Suggest(name, names))
	}
}

// staysInside refuses a path that plainly leaves the world. The world checks again, links included.
func (v *validator) staysInside(path conf.Text, at conf.Pos) {
	const work = "world"
	expanded, err := path.Expand(v.Static.With(conf.Vars{"work": work, "home": work, "unique": "x"}))
	if rest, inWork := strings.CutPrefix(strings.Replace(string(path), "${home}", "${work}", 1), "${work}"); inWork && err == nil {
		expanded = "." + strings.TrimPrefix(expanded, work)
		if !strings.HasPrefix(rest+"/", "/") {
			expanded = ".."
		}
	}
	if err == nil && path != "" && !filepath.IsLocal(expanded) {
		v.Fail(at, fmt.Sprintf("%s is outside the world", path), "file steps and file faults stay inside ${work} or ${home}")
	}
}
