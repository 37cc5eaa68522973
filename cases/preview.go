package cases

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes"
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
	for _, s := range r.suites {
		if err := s.listHarmlessly(ctx); err != nil {
			return err
		}
		s.preview(preview{&text, r})
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (s *suiteRun) listHarmlessly(ctx context.Context) error {
	if s.Target == nil {
		return nil
	}
	harmless := *s.Target
	harmless.Cleanup = nil
	harmless.Seed = slices.DeleteFunc(slices.Clone(harmless.Seed), func(step spec.Step) bool {
		return step.Manual != "" || s.Target.LeavesWorld(step, s.Vars())
	})
	s.target = target.New(&harmless, target.Options{Dir: s.Dir, Secrets: s.run.secrets})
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

func (s *suiteRun) preview(p preview) {
	p.line(0, "%s (%s)", s.Name, s.File)
	for _, mode := range s.modes() {
		if reach := s.Target.In(mode); reach.Catalog == "" {
			p.line(1, "mode %s: %s", mode, strings.TrimSpace(strings.Join(append(conf.Strings(reach.Command), string(reach.URL)), " ")))
		}
		if err := s.down[mode]; err != nil {
			p.line(2, "calls that depend on its tool list are missing below: %v", err)
		}
	}
	if s.Target != nil {
		p.steps(1, "before each attempt: ", s.Target.Seed)
		p.steps(1, "after each attempt: ", s.Target.Cleanup)
	}
	for _, claim := range s.claims {
		p.line(1, "claim %s", claim.ID)
		p.steps(2, "given: ", claim.Given)
		for _, attempt := range claim.Probe.Plan(s.newRecord(claim)) {
			s.previewAttempt(p, attempt)
		}
	}
	for _, c := range s.cases {
		p.line(1, "case %s", c.ID)
		p.steps(2, "given: ", c.Given)
		if p.steps(2, "", c.Steps); c.IsAgent() {
			s.previewAgentCase(p, c)
		}
	}
}

func (s *suiteRun) previewAttempt(p preview, attempt probes.Attempt) {
	p.line(2, "%s", attempt.Name)
	p.steps(3, "given: ", attempt.Given)
	if attempt.Fault != "" {
		p.line(3, "fault: %s", attempt.Fault)
		p.steps(4, "break: ", s.Target.Faults[attempt.Fault].Break)
		p.steps(4, "mend: ", s.Target.Faults[attempt.Fault].Mend)
	}
	for _, move := range attempt.Moves {
		label := ""
		if move.Label != "" {
			label = move.Label + ": "
		}
		p.steps(3, label, move.Steps)
	}
}
