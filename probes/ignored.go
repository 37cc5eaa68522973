package probes

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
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

// Needs asks for nothing beyond its calls.
func (*IgnoredParameter) Needs() Needs { return Needs{} }

// Plan sends the call without the parameter and with it. If the two leave different states, it goes
// on in turn: with, without, with. A clock then shows in the control, and a value that the
// parameter sets shows as the same on both sides of it.
func (p *IgnoredParameter) Plan(r *evidence.Record) []evidence.Attempt {
	name, value := p.parameter()
	without, with := p.Call(), p.Call().with(name, value)
	attempts := []evidence.Attempt{
		without.control("without", "without "+name), with.attempt("with", "with "+name),
		with.attempt("with/2", "with "+name+", a second time"), without.attempt("without/2", "without "+name+", a second time"),
		with.attempt("with/3", "with "+name+", a third time"),
	}
	for i := range attempts {
		attempts[i].Measure = p.Stored.Path
	}
	for i := 2; i < len(attempts); i++ {
		attempts[i].Auxiliary = true
	}
	control, sent := r.Of(attempts[0]), r.Of(attempts[1])
	if control == nil || sent == nil || !r.Landed(control, nil) || !r.Shows(sent) || !sent.Succeeded() || r.MustMatch(sent, p.Refusal) == nil || p.stores(sent) || stored(sent) == stored(control) && len(differences(r, control, sent)) == 0 {
		return attempts[:2]
	}
	if next := slices.IndexFunc(attempts, func(a evidence.Attempt) bool { return r.Of(a) == nil }); next >= 0 {
		return attempts[:next+1]
	}
	if !isSteered(triesOf(r, attempts)) {
		return attempts
	}
	// A value that is drawn from a few may follow it by chance.
	for n := 3; n <= mostControls; n++ {
		again := without.attempt(evidence.ID("without").Sub(n), fmt.Sprintf("without %s, time %d", name, n))
		again.Measure, again.Auxiliary = p.Stored.Path, true
		attempts = append(attempts, again)
	}
	return attempts
}

// mostControls leaves a value that is drawn from two less than one chance in 1,000 to seem to follow the parameter.
const mostControls = 9

// isSteered reports whether the stored value seems to go with the parameter.
func isSteered(tries []*evidence.Try) bool {
	return stored(tries[0]) != stored(tries[1]) && followsParameter(tries, lastReading)
}

// alsoWithout reports whether a value that was stored with the parameter was also stored by one of the further controls.
func alsoWithout(tries []*evidence.Try) bool {
	with := []string{stored(tries[1]), stored(tries[2]), stored(tries[4])}
	return slices.ContainsFunc(tries[5:], func(control *evidence.Try) bool { return slices.Contains(with, stored(control)) })
}

// stored is the last reading, in a form that can be compared between worlds.
func stored(t *evidence.Try) string {
	return t.Neutral(match.Describe(lastReading(t)))
}

func lastReading(t *evidence.Try) any {
	if len(t.Measured) == 0 {
		return match.Missing{}
	}
	return match.Single(t.Measured[len(t.Measured)-1].Value())
}

// stores reports whether the stored value is the parameter's.
func (p *IgnoredParameter) stores(try *evidence.Try) bool {
	return alike(lastReading(try), p.sentValue(try))
}

func (p *IgnoredParameter) sentValue(try *evidence.Try) any {
	_, value := p.parameter()
	sent, _ := conf.Expand(conf.Data{Value: value}, conf.Vars(try.Vars))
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
func (p *IgnoredParameter) Judge(r *evidence.Record) evidence.Finding {
	var f evidence.Finding
	tries := triesOf(r, p.Plan(r))
	name, _ := p.parameter()
	control, sent := tries[0], tries[1]
	f.Saw(sent, r.OutcomeOf(sent, p.Refusal))
	if f.Unsure(r.MustLand(control)) || f.Unsure(p.checkControl(control)) {
		return f
	}
	honoured := func(how string) evidence.Finding {
		f.Holes = []string{name}
		f.Lower(reports.Advised, fmt.Sprintf("%s is honoured: %s %s", name, p.Stored, how), control, sent)
		return f
	}
	if sent.Problem == "" && p.stores(sent) && len(sent.Changes) > 0 {
		return honoured("became the value that was sent")
	}
	f.Unsure(p.checkName(r, sent))
	f.Untried("other values of " + name)
	if !r.Shows(sent) || !sent.Succeeded() || r.MustMatch(sent, p.Refusal) == nil {
		f.Unsure(r.MustNotLand(sent, p.Refusal), r.RefusedByGuard(sent, control, p.Refusal))
		f.Lower(reports.Refused, fmt.Sprintf("a call with %s is rejected", name), sent)
		return f
	}
	if sent.Problem != "" {
		f.Unsure(evidence.Troubled(sent))
	}
	f.Unsure(sent.Silence(), r.WatchedEnough(sent))
	switch {
	case len(tries) == 2:
	case slices.ContainsFunc(tries[2:], func(try *evidence.Try) bool { return !r.Shows(try) || !try.Succeeded() }):
		f.Unsure(evidence.Doubtf(tries[3], "Make the call repeatable.", "the state differed, and the calls that would show why did not all land"))
	case isSteered(tries) && alsoWithout(tries):
		f.Unsure(evidence.Doubtf(sent, "Seed the state so that the server has only one value to choose.", "%s takes one of a few values by itself, so what %s does to it cannot be told", p.Stored, name))
	case isSteered(tries):
		return honoured(fmt.Sprintf("became %s, not %s", stored(sent), stored(control)))
	default:
		if stored(sent) != stored(control) {
			f.Unsure(p.checkCouldShow(sent))
			f.Note("%s varies by itself, as a clock does; it never took the value that was sent.", p.Stored)
			f.Untried("telling whether " + name + " shifts a value that is random, or is a time in a form that is not known")
		}
		f.Unsure(p.checkWholeState(&f, r, tries))
	}
	f.Lower(reports.Refused, fmt.Sprintf("%s is ignored: it leaves no trace in %s, or anywhere else", name, p.Stored), sent)
	return f
}

func (p *IgnoredParameter) checkControl(control *evidence.Try) *evidence.Doubt {
	switch {
	case control.Problem != "":
		return evidence.Troubled(control)
	case stored(control) == match.Describe(match.Missing{}):
		return evidence.Doubtf(control, "Point `stored` at the value that the parameter would set.", "nothing is at %s after the call", p.Stored)
	case p.stores(control):
		return evidence.Doubtf(control, "Send another value in `parameter`.", "%s is already %s, so the parameter could not show", p.Stored, stored(control))
	}
	return nil
}

// checkCouldShow doubts a stored value that varies by itself and is of another type than the parameter, as a token that encodes it is.
func (p *IgnoredParameter) checkCouldShow(sent *evidence.Try) *evidence.Doubt {
	value := lastReading(sent)
	if !evidence.TimeOf(value).IsZero() || reflect.TypeOf(value) == reflect.TypeOf(p.sentValue(sent)) {
		return nil
	}
	return evidence.Doubtf(sent, "Point `stored` at the very value that the parameter would set. If it is encoded, read it with a `run` observer that decodes it.",
		"%s differs every time, and could hold the parameter unseen", p.Stored)
}

// checkName doubts a name that may be mistyped, since a server ignores every name that it does not know.
func (p *IgnoredParameter) checkName(r *evidence.Record, sent *evidence.Try) *evidence.Doubt {
	path, _ := p.parameter()
	name := path[strings.LastIndex(path, ".")+1:]
	tool, _ := r.Tools[r.Mode].Find(p.Tool)
	if p.Undeclared || tool.Schema().Mentions(name) || evidence.WholeWord(name).MatchString(tool.Description+" "+p.Stored.String()) {
		return nil
	}
	return evidence.Doubtf(sent, "Correct the name, or add `undeclared: true` if it is right.", "%q is in neither the tool's schema, its description nor `stored`", name)
}
