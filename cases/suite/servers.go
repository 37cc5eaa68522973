package suite

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// ServerNames lists the suite's servers in order, and is nil for one with a single target or none.
func (s *Suite) ServerNames() []string { return slices.Sorted(maps.Keys(s.Servers)) }

// URLVariable is the environment variable that gives a command one server's address.
func URLVariable(server string) string {
	return "GUARDPROOF_MCP_URL_" + strings.ToUpper(strings.ReplaceAll(server, "-", "_"))
}

// Observers lists the servers that have the observer which a path starts at.
func (s *Suite) Observers(path match.Path) []string {
	return slices.DeleteFunc(s.ServerNames(), func(name string) bool { return !slices.Contains(s.Servers[name].StateKeys(), path.Root()) })
}

// checkServers checks each server as a target. The cases are then checked against all their modes,
// observers and variables, each variable after its server's name.
func (v *validator) checkServers(s *Suite) {
	s.OneOf(v.Decoder, "a suite", "target", "servers")
	if len(s.Servers) == 0 {
		v.Fail(s.At("servers"), "servers names no server", "")
	}
	all, variables := &spec.Target{}, map[string]string{}
	for _, name := range s.ServerNames() {
		t := s.Servers[name]
		if t == nil {
			v.Fail(s.At("servers"), fmt.Sprintf("the server %q is empty", name), "give it a command, a url or a catalog")
			delete(s.Servers, name)
			continue
		}
		if !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$`).MatchString(name) || name == "env" {
			v.Fail(t.Pos, fmt.Sprintf("%q cannot be a server's name", name), "use letters and digits, with single dashes or underscores between them")
		} else if other, taken := variables[URLVariable(name)]; taken {
			v.Fail(t.Pos, fmt.Sprintf("%q and %q would both be at %s", other, name, URLVariable(name)), "rename one")
		}
		variables[URLVariable(name)] = name
		one := validator{Decoder: v.Decoder, target: t}
		one.checkTarget(s)
		for _, variable := range one.seeded {
			v.seeded = append(v.seeded, name+"."+variable)
		}
		all.Modes, all.Observe = conf.Merged(all.Modes, t.Modes), conf.Merged(all.Observe, t.Observe)
	}
	v.target = all
}

// checkAgentCase checks the parts of an agent case that reach into the world.
func (v *validator) checkAgentCase(s *Suite, c *Case) {
	known := v.checkSteps(c.Given, v.seeded)
	v.checkUses(c.Uses, known)
	for _, step := range c.Given {
		server, _, _ := strings.Cut(step.Call, ".")
		if s.Servers != nil && (s.Servers[server] == nil || s.Servers[server].Catalog != "") {
			v.Fail(step.Pos, "with servers, a step of given is a call of SERVER.tool", "put other steps in that server's seed")
		}
	}
	for _, turn := range c.Turns {
		if turn.Expect != nil {
			turn.Expect.OnlyWith(v.Decoder, false, "the case's own expect", "state")
		}
	}
	if c.Expect == nil {
		return
	}
	c.Expect.OnlyWith(v.Decoder, c.Transcripts == nil && s.Agent.WritesAreReal(), "a live case with agent.writes: real", "state")
	for _, condition := range c.Expect.State {
		if s.Servers == nil {
			v.checkStatePath(condition.Path)
		} else if condition.Path.Root() == "" {
			v.Fail(condition.Path.Pos, "the path names no observer", "start the path at an observer that one server alone has")
		} else if having := s.Observers(condition.Path); len(having) != 1 {
			v.Fail(condition.Path.Pos, fmt.Sprintf("%d servers have an observer %q", len(having), condition.Path.Root()), "start the path at an observer that one server alone has")
		}
	}
}
