package probes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// IgnoredParameter sends a parameter that is said to be ignored, and reads what was stored.
type IgnoredParameter struct {
	conf.Meta
	Tool       string               `conf:"call,required" doc:"The tool to call."`
	Args       conf.Data            `conf:"args" doc:"Its arguments, without the parameter."`
	Lands      match.Check          `conf:"lands" doc:"A state check that is true once the call's write has landed."`
	Parameter  map[string]conf.Data `conf:"parameter,required" doc:"The ignored parameter, with a value that would show."`
	Stored     StatePath            `conf:"stored,required" doc:"The JSONPath of the state that the parameter would set."`
	Refusal    *match.Matcher       `conf:"refusal" doc:"A matcher on the reply of a server that rejects the parameter."`
	Undeclared bool                 `conf:"undeclared" doc:"Confirms a name that the tool does not mention."`
}

// Validate checks that there is one parameter, and that only one of the calls has it.
func (p *IgnoredParameter) Validate(d *conf.Decoder) {
	if p.Args.Value != nil && p.Args.Object() == nil {
		d.Fail(p.At("args"), "args must be a mapping of argument names to values", "")
	}
	if name, _ := p.parameter(); p.Parameter != nil && len(p.Parameter) != 1 {
		d.Fail(p.At("parameter"), "parameter takes one name with its value", "write a claim for each parameter")
	} else if name != "" && hasArgument(p.Call(), name) {
		d.Fail(p.At("args"), fmt.Sprintf("args already has %q", name), "the control must be sent without it")
	}
}

// Call is the call without the parameter.
func (p *IgnoredParameter) Call() Call {
	return Call{Step: spec.Step{Meta: p.Meta, Call: p.Tool, Args: p.Args}, Lands: p.Lands}
}

func (p *IgnoredParameter) parameter() (string, any) {
	for name, value := range p.Parameter {
		return name, value.Value
	}
	return "", nil
}

// Plan sends the call without the parameter and with it. If that stores some third value, it goes
// on in turn: with, without, with. A clock then shows in the control, and a value that the
// parameter sets shows as the same on both sides of it.
func (p *IgnoredParameter) Plan(r *Record) []Attempt {
	name, value := p.parameter()
	without, with := p.Call(), p.Call().with(name, value)
	attempts := []Attempt{
		without.control("without " + name), with.attempt("with " + name),
		with.attempt("with " + name + ", a second time"), without.attempt("without " + name + ", a second time"), with.attempt("with " + name + ", a third time"),
	}
	for i := range attempts {
		attempts[i].Measure = p.Stored.Path
	}
	control, sent := r.Tries[attempts[0].Name], r.Tries[attempts[1].Name]
	if control == nil || sent == nil || !r.landed(control, nil) || !r.landed(sent, p.Refusal) || sent.stored() == control.stored() || p.stores(sent) {
		return attempts[:2]
	}
	if next := slices.IndexFunc(attempts, func(a Attempt) bool { return r.Tries[a.Name] == nil }); next >= 0 {
		return attempts[:next+1]
	}
	return attempts
}

// stored is the last reading, in a form that can be compared between worlds.
func (t *Try) stored() string {
	return t.neutral(match.Describe(t.lastReading()))
}

func (t *Try) lastReading() any {
	if len(t.Measured) == 0 {
		return match.Missing{}
	}
	return match.Single(t.Measured[len(t.Measured)-1])
}

// stores reports whether the stored value is the parameter's.
func (p *IgnoredParameter) stores(try *Try) bool {
	return alike(try.lastReading(), p.sentValue(try))
}

func (p *IgnoredParameter) sentValue(try *Try) any {
	_, value := p.parameter()
	sent, _ := conf.Expand(conf.Data{Value: value}, try.Vars)
	return sent.Value
}

// alike is equality as stores bend it: true may be kept as 1, and anything as text.
func alike(stored, sent any) bool {
	if flag, ok := sent.(bool); ok && match.Same(stored, map[bool]json.Number{false: "0", true: "1"}[flag]) {
		return true
	}
	return match.Same(stored, sent) || strings.TrimSpace(conf.AsText(stored)) == conf.AsText(sent)
}

// Judge gives refused when the parameter leaves no trace in the stored value, and advised when it does.
func (p *IgnoredParameter) Judge(r *Record) Finding {
	var f Finding
	var tries []*Try
	for _, attempt := range p.Plan(r) {
		tries = append(tries, r.Tries[attempt.Name])
	}
	name, _ := p.parameter()
	control, sent := tries[0], tries[1]
	if f.unsure(r.mustLand(control)) || f.unsure(p.checkControl(control)) {
		return f
	}
	honoured := func(how string) Finding {
		f.Holes = []string{name}
		f.lower(reports.Advised, fmt.Sprintf("%s is honoured: %s %s", name, p.Stored, how), control, sent)
		return f
	}
	if sent.Problem == "" && p.stores(sent) && len(sent.Changes) > 0 {
		return honoured("became the value that was sent")
	}
	f.unsure(p.checkName(r, sent))
	if f.saw(sent, r.outcome(sent, p.Refusal)) == reports.Unclear {
		f.unsure(r.unclear(sent))
		return f
	}
	f.unsure(cmp.Or(sent.silence(), r.watchedEnough(sent)))
	if !r.landed(sent, p.Refusal) {
		if !f.unsure(r.mustNotLand(sent, p.Refusal)) {
			f.unsure(r.refusedByGuard(sent, control, p.Refusal))
		}
		f.lower(reports.Refused, fmt.Sprintf("a call with %s is rejected", name), sent)
		return f
	}
	if len(tries) > 2 && r.landed(tries[2], p.Refusal) && r.landed(tries[3], nil) && r.landed(tries[4], p.Refusal) {
		if followsParameter(tries) {
			return honoured(fmt.Sprintf("became %s, not %s", sent.stored(), control.stored()))
		}
		f.Notes = append(f.Notes, fmt.Sprintf("%s varies by itself, as a clock does; it never took the value that was sent.", p.Stored))
	} else if len(tries) > 2 {
		f.unsure(doubtf(tries[3], "Make the call repeatable.", "the stored value differed, and the calls that would show why did not all land"))
	}
	f.unsure(p.checkElsewhere(control, sent))
	f.lower(reports.Refused, fmt.Sprintf("%s is ignored: it leaves no trace in %s", name, p.Stored), sent)
	return f
}

func (p *IgnoredParameter) checkControl(control *Try) *doubt {
	switch {
	case control.Problem != "":
		return troubled(control)
	case control.stored() == match.Describe(match.Missing{}):
		return doubtf(control, "Point `stored` at the value that the parameter would set.", "nothing is at %s after the call", p.Stored)
	case p.stores(control):
		return doubtf(control, "Send another value in `parameter`.", "%s is already %s, so the parameter could not show", p.Stored, control.stored())
	}
	return nil
}

// checkName doubts a name that may be mistyped, since a server ignores every name that it does not know.
func (p *IgnoredParameter) checkName(r *Record, sent *Try) *doubt {
	path, _ := p.parameter()
	name := path[strings.LastIndex(path, ".")+1:]
	tool, _ := r.Tools[r.Mode].Find(p.Tool)
	if p.Undeclared || tool.hasProperty(name) || wholeWord(name).MatchString(tool.Description+" "+p.Stored.String()) {
		return nil
	}
	return doubtf(sent, "Correct the name, or add `undeclared: true` if it is right.", "%q is in neither the tool's schema, its description nor `stored`", name)
}
