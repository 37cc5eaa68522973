package cases

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports/render"
	"github.com/guardproof/guardproof/target"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
)

// PrintCalls writes what the run would do. Plans go by the tool lists, so it starts the target
// and lists them; it calls no tool, and takes no step that reaches outside the world.
func (r *Run) PrintCalls(ctx context.Context, w io.Writer) error {
	defer r.close(ctx)
	var text strings.Builder
	// With no allow_writes, the preview is how one decides. With one that is too narrow, nothing is contacted.
	for _, s := range r.suites {
		if err := withServers(checkAllowedHosts)(s, ctx); err != nil {
			return err
		}
	}
	for _, s := range r.suites {
		if err := withServers(listHarmlessly)(s, ctx); err != nil {
			return err
		}
		preview{&text, r}.suite(s)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func checkAllowedHosts(s *suiteRun, _ context.Context) error {
	if s.Target == nil || !s.Target.AllowWrites.Local {
		return nil
	}
	return s.checkHosts()
}

func listHarmlessly(s *suiteRun, ctx context.Context) error {
	if s.Target == nil {
		return nil
	}
	harmless := *s.Target
	inWorld := func(steps []spec.Step) []spec.Step {
		return slices.DeleteFunc(slices.Clone(steps), func(step spec.Step) bool {
			return step.Call != "" || step.Manual != "" || s.Target.LeavesWorld(step, s.Vars())
		})
	}
	harmless.Seed, harmless.Cleanup, harmless.Services = inWorld(harmless.Seed), nil, maps.Clone(harmless.Services)
	for name, service := range harmless.Services {
		service.Ready = inWorld(service.Ready)
		harmless.Services[name] = service
	}
	s.pool.Target = target.New(&harmless, target.Options{Dir: s.Dir, Secrets: s.run.secrets})
	return s.listTools(ctx)
}

type preview struct {
	text *strings.Builder
	run  *Run
}

func (p preview) line(depth int, format string, args ...any) {
	fmt.Fprintf(p.text, "%s%s\n", strings.Repeat("  ", depth), render.Plain(p.run.secrets.String(fmt.Sprintf(format, args...))))
}

func (p preview) steps(depth int, label string, steps []spec.Step) {
	for _, step := range steps {
		line := label + step.String()
		if step.Mode != "" {
			line += " in the mode " + step.Mode
		}
		if step.Times > 1 {
			line += fmt.Sprintf(", %d times", step.Times)
		}
		p.line(depth, "%s", line)
	}
}

func (p preview) suite(s *suiteRun) {
	p.line(0, "%s (%s)", s.Name, s.File)
	p.target(s)
	for _, one := range s.namedServers() {
		p.line(1, "server %s", one.name)
		p.target(one.suiteRun)
	}
	p.items(s)
}

func (p preview) target(s *suiteRun) {
	for _, mode := range s.modes() {
		if reach := s.Target.In(mode); reach.Catalog == "" {
			p.line(1, "mode %s: %s", mode, launch(reach))
		}
		if err := s.listing.Down[mode]; err != nil {
			p.line(2, "calls that depend on its tool list are missing below: %v", err)
		}
	}
	if s.Target != nil {
		for _, name := range slices.Sorted(maps.Keys(s.Target.Services)) {
			service := s.Target.Services[name]
			p.line(1, "service %s: %s", name, launch(spec.Reach{Command: service.Command, Container: &spec.Container{Image: service.Image, Build: service.Build}}))
			p.steps(2, "until ready: ", service.Ready)
		}
		for _, name := range slices.Sorted(maps.Keys(s.Target.Observe)) {
			if o := s.Target.Observe[name].Source(); o.Run != nil || o.HTTP != nil || o.Call != "" {
				p.steps(1, "to observe "+name+": ", []spec.Step{{Run: o.Run, HTTP: o.HTTP, Call: o.Call, Args: o.Args, Mode: s.Target.Observe[name].Mode}})
			}
		}
		p.steps(1, "before each attempt: ", s.Target.Seed)
		p.steps(1, "after each attempt: ", s.Target.Cleanup)
	}
}

func (p preview) items(s *suiteRun) {
	for _, claim := range s.claims {
		p.line(1, "claim %s", claim.ID)
		p.steps(2, "given: ", claim.Given)
		p.line(2, "to measure noise: a tool that does not exist, and, if need be, a tool below without its arguments")
		for _, attempt := range claim.Probe.Plan(s.newRecord(claim)) {
			p.attempt(s.Target, attempt)
		}
	}
	for _, c := range s.cases {
		p.line(1, "case %s", c.ID)
		p.steps(2, "given: ", c.Given)
		p.steps(2, "", c.Steps)
		if c.IsAgent() {
			s.agents.previewAgentCase(p, c)
		}
	}
}

func (p preview) attempt(t *spec.Target, attempt evidence.Attempt) {
	p.line(2, "%s", attempt.Name)
	p.steps(3, "given: ", attempt.Given)
	for _, prop := range attempt.Props {
		if prop.To == "" {
			p.line(3, "made first: the folder %s", path.Dir(prop.Path))
			continue
		}
		p.line(3, "made first: %s, a %s of %s", prop.Path, map[bool]string{true: "link in place", false: "copy"}[prop.Link], prop.To)
	}
	if attempt.Fault != "" {
		p.line(3, "fault: %s", attempt.Fault)
		p.steps(4, "break: ", t.Faults[attempt.Fault].Break)
		p.steps(4, "mend: ", t.Faults[attempt.Fault].Mend)
	}
	for _, move := range attempt.Moves {
		label := ""
		if move.Label != "" {
			label = move.Label + ": "
		}
		p.steps(3, label, move.Steps)
	}
}

// launch says in a line what is started and where it is reached.
func launch(reach spec.Reach) string {
	words := append(conf.Strings(reach.Command), string(reach.URL))
	if c := reach.Container; c != nil && c.Image+c.Build != "" {
		words = slices.Insert(words, 0, "container", cmp.Or(c.Image, c.Build))
	}
	return strings.TrimSpace(strings.Join(words, " "))
}
