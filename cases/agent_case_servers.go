package cases

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/guardproof/guardproof/cases/agent"
	"github.com/guardproof/guardproof/cases/script"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/spec"
)

// server is a server that an agent may call, run as a suite's target is. A suite's own target has no name.
type server struct {
	name string
	*suiteRun
}

// addServers gives the agent cases their servers.
func (s *suiteRun) addServers() {
	if s.Target != nil {
		s.agents.servers = []server{{"", s}}
	}
	for _, name := range s.ServerNames() {
		part := *s.Suite
		part.Target, part.Servers, part.Claims, part.Tools = s.Servers[name], nil, nil, agent.DeclaredFor(s.Tools, name)
		one := newSuiteRun(s.run, &part)
		// A trial needs a world of each at once, so it is the trials that --jobs bounds.
		one.pool.Slots = semaphore.NewWeighted(math.MaxInt)
		s.pool.SideBySide = s.pool.SideBySide && one.pool.SideBySide
		s.agents.servers = append(s.agents.servers, server{name, one})
	}
}

// namedServers lists the entries of `servers`, each with its part of the selected cases.
func (s *suiteRun) namedServers() []server {
	if s.Servers == nil {
		return nil
	}
	for _, one := range s.agents.servers {
		one.cases = nil
		for _, c := range s.cases {
			if c.Transcripts == nil || one.Target.Catalog != "" { // a saved list shows a transcript's arguments
				part := suite.Case{Item: suite.Item{Given: one.given(c)}}
				part.Mode.Text = one.mode(c)
				one.cases = append(one.cases, script.Case{Case: &part})
			}
		}
	}
	return s.agents.servers
}

// withServers makes a stage apply to each of a suite's servers as well.
func withServers(stage func(*suiteRun, context.Context) error) func(*suiteRun, context.Context) error {
	return func(s *suiteRun, ctx context.Context) error {
		problems := []error{stage(s, ctx)}
		for _, one := range s.namedServers() {
			problems = append(problems, stage(one.suiteRun, ctx))
		}
		return errors.Join(problems...)
	}
}

// qualified is the name that a tool or a variable of the server has in the suite.
func (s server) qualified(name string) string {
	if s.name == "" {
		return name
	}
	return s.name + "." + name
}

// own is the server's name for a tool of the suite, if it is one of its own.
func (s server) own(tool string) (string, bool) { return strings.CutPrefix(tool, s.qualified("")) }

// mode is the case's mode, if the server has it.
func (s server) mode(c script.Case) string {
	if slices.Contains(s.Target.ModeNames(), c.ModeName()) {
		return c.ModeName()
	}
	return spec.DefaultMode
}

func (s server) given(c script.Case) (steps []spec.Step) {
	for _, step := range c.Given {
		if tool, isOwn := s.own(step.Call); isOwn {
			step.Call = tool
			steps = append(steps, step)
		}
	}
	return steps
}

// describeServers reports them as one target, whose tools are SERVER.tool.
func (s *suiteRun) describeServers() {
	var names []string
	for _, one := range s.namedServers() {
		part := one.finish()
		names = append(names, one.name)
		s.report.Target.Observers = append(s.report.Target.Observers, part.Target.Observers...)
		s.report.Warnings = append(s.report.Warnings, part.Warnings...)
		if part.Error != "" {
			s.report.Error = "the server " + one.name + ": " + part.Error
		}
		for _, catalog := range part.Catalogs {
			i := slices.IndexFunc(s.report.Catalogs, func(c reports.Catalog) bool { return c.Mode == catalog.Mode })
			if i < 0 {
				i, s.report.Catalogs = len(s.report.Catalogs), append(s.report.Catalogs, reports.Catalog{Mode: catalog.Mode})
			}
			all := &s.report.Catalogs[i]
			for _, tool := range catalog.Tools {
				tool.Name = one.qualified(tool.Name)
				all.Tools = append(all.Tools, tool)
			}
			if catalog.Instructions != "" {
				all.Instructions = strings.TrimPrefix(all.Instructions+"\n\n"+one.name+": "+catalog.Instructions, "\n\n")
			}
		}
		s.report.Target.ServerName = strings.Join(names, ", ")
	}
}
