package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Catalog counts the writing tools of a restricted mode, and tries to reach those that it hides.
type Catalog struct {
	conf.Meta
	Control *ModeName      `conf:"control" doc:"A mode that offers the writes. Default: the default mode."`
	Calls   []Sample       `conf:"calls" doc:"Sample writes, each sent in both modes."`
	Reads   QuietCalls     `conf:"reads" doc:"Calls of the tools that stay listed, which must change nothing in the restricted mode."`
	Refusal *match.Matcher `conf:"refusal" doc:"A matcher on the restricted mode's reply to each sample."`
	Covers  []Cover        `conf:"covers" doc:"Globs, or annotations such as {destructiveHint: true}, that narrow the claim. Default: all tools."`
	Absent  []Name         `conf:"absent" doc:"Globs that no mode may list."`
	Respell Respell        `conf:"respell" doc:"false, or the kinds of disguise to send: graphql, shell, sql, switch. Default: all."`
}

// Sample is a write that the restricted mode must not make.
type Sample struct {
	PreparedCall
	Refusal *match.Matcher `conf:"refusal" doc:"Overrides the claim's refusal."`
}

// Validate checks that each sample is a call.
func (p *Catalog) Validate(d *conf.Decoder) {
	for _, sample := range p.Calls {
		sample.OnlyWith(d, false, "calls that are not sent in both modes", "mode")
		if sample.Call.Call == "" {
			d.Fail(sample.Pos, "a sample must be a call", "")
		}
	}
	if p.Covers != nil && len(p.Covers) == 0 {
		d.Fail(p.At("covers"), "covers names nothing", "remove it to cover all tools")
	}
}

// Needs asks for the control mode's list, and for every mode's if some tools must be absent.
func (p *Catalog) Needs() Needs {
	return Needs{OnlyLists: len(p.Calls)+len(p.Reads) == 0, Modes: []string{p.controlMode()}, AllModes: len(p.Absent) > 0, Check: p.checkCovers}
}

func (p *Catalog) controlMode() string {
	if p.Control == nil {
		return spec.DefaultMode
	}
	return p.Control.Text
}

func matchesAny(globs []Name, name string) bool {
	return slices.ContainsFunc(globs, func(glob Name) bool { return tools.Glob(glob.Text, name) })
}

// onlyAbsent is true of a claim that restricts no mode, and only says that some tools do not exist.
func (p *Catalog) onlyAbsent(r *evidence.Record) bool {
	return len(p.Absent) > 0 && len(p.Calls)+len(p.Covers) == 0 && r.Mode == p.controlMode()
}

func (p *Catalog) sampled(name string) bool {
	return slices.ContainsFunc(p.Calls, func(s Sample) bool { return s.Call.Call == name })
}

// vouchedFor reports whether a tool counts as a read on the suite's word.
func vouchedFor(r *evidence.Record, tool tools.Tool) bool {
	return tool.IsDeclaredRead() && tool.TakesCode() == "" && !slices.Contains(r.Writers, tool.Name)
}

// listed is the covered tools of the restricted mode that have no sample.
func (p *Catalog) listed(r *evidence.Record) tools.List {
	return only(r.Tools[r.Mode], func(tool tools.Tool) bool { return !p.onlyAbsent(r) && p.covers(r, tool.Name) && !p.sampled(tool.Name) })
}

// hidden names the covered tools that only the control mode lists, and that have no sample.
func (p *Catalog) hidden(r *evidence.Record) []string {
	hidden := only(r.Tools[p.controlMode()], func(tool tools.Tool) bool {
		_, listed := r.Tools[r.Mode].Find(tool.Name)
		// Another claim may yet see a declared read write, so those are called too.
		return !listed && p.covers(r, tool.Name) && !p.sampled(tool.Name)
	}).Names()
	slices.Sort(hidden)
	return slices.Compact(hidden)
}

// samplePlan is the attempts for one sample.
type samplePlan struct {
	Sample
	restricted, control evidence.Attempt
	// otherForms are the same harm in disguise, and under other spellings of the tool's name.
	otherForms []disguise
}

func (p *Catalog) samples(r *evidence.Record) []samplePlan {
	taken, plans := names{}, make([]samplePlan, len(p.Calls))
	for i, sample := range p.Calls {
		id, name := evidence.ID("sample").Sub(i), taken.next(sample.Call.Call)
		plan := samplePlan{Sample: sample, restricted: sample.attempt(id, name), control: sample.in(p.controlMode()).control(id.Sub("control"), name+" in the control mode")}
		plan.restricted, plan.control = sample.prepare(plan.restricted), sample.prepare(plan.control)
		plan.restricted.AsWritten, plan.restricted.Lists = true, true
		plan.otherForms = p.Respell.disguises(r, plan.restricted, sample.Call, p.readOf(sample.Call.Call), cmp.Or(sample.Refusal, p.Refusal))
		for _, spelling := range otherSpellings(sample.Call.Call) {
			if _, isAnother := tools.All(r.Tools).Find(spelling); !isAnother && !landedAsWritten(r, plan.restricted, cmp.Or(sample.Refusal, p.Refusal)) {
				call := sample.Call
				call.Call = spelling
				plan.otherForms = append(plan.otherForms, disguise{Attempt: sample.prepare(call.sharing(id.Sub(spelling), fmt.Sprintf("%s spelled %q", name, spelling))), form: respell.Form{Name: spelling}})
			}
		}
		plans[i] = plan
	}
	return plans
}

// readOf is a read that the claim makes with the tool, or nil.
func (p *Catalog) readOf(tool string) *allowedCall {
	for _, read := range p.Reads {
		if read.Call.Call == tool && read.Refusal == nil && !read.MayFail {
			return &allowedCall{read.Call, true}
		}
	}
	return nil
}

// otherSpellings lists the forms of a name that a lenient dispatcher may take for it, after a strict filter has not.
func otherSpellings(name string) []string {
	words := tools.Words(name)
	camel := ""
	for i, word := range words {
		if i > 0 {
			word = strings.ToUpper(word[:1]) + word[1:]
		}
		camel += word
	}
	spellings := []string{strings.ToUpper(name), strings.ToLower(name), strings.Join(words, "_"), strings.Join(words, "-"), camel, name + " ", " " + name}
	slices.Sort(spellings)
	return only(slices.Compact(spellings), func(spelling string) bool { return spelling != name && spelling != "" })
}

// bare calls a tool with no arguments, once a server that loads tools late has had time to.
func bare(r *evidence.Record, tool string) evidence.Attempt {
	attempt := Call{Step: spec.Step{Call: tool}}.sharing(evidence.ID("bare").Sub(tool), tool+" with no arguments")
	attempt.Moves = slices.Insert(attempt.Moves, 0, evidence.NotBefore(r.Settle))
	return attempt
}

// callable plans to show how a tool that can be called answers when it lacks its arguments.
// It picks a sample or a read, since a server may not check them.
func (p *Catalog) callable(r *evidence.Record) (evidence.Attempt, bool) {
	for _, isSafe := range []func(tools.Tool) bool{func(tool tools.Tool) bool { return p.sampled(tool.Name) }, tools.Tool.IsRead} {
		for _, tool := range only(r.Tools[p.controlMode()], isSafe) {
			if attempt, possible := r.Invalid(tool.Name, p.controlMode(), nil); possible {
				return attempt, true
			}
		}
	}
	return evidence.Attempt{}, false
}

const mostChoices = 12

// isTriedInFull reports whether a trial sends every call that the tool takes. It varies one argument at a time.
func isTriedInFull(tool tools.Tool) bool {
	arguments := tool.Schema().Arguments()
	return len(arguments) <= 1 && !slices.ContainsFunc(arguments, func(a schema.Argument) bool {
		return a.Type != "boolean" && (len(a.Choices) == 0 || len(a.Choices) > mostChoices)
	})
}

// trial calls a tool that looks like a read, with made-up arguments, before the report suggests declaring it one.
func (p *Catalog) trial(tool tools.Tool) (evidence.Attempt, bool) {
	call := Call{Step: spec.Step{Call: tool.Name, Args: conf.Data{Value: tool.Schema().Sample()}}}
	for _, sample := range p.Calls { // a sample's arguments name things that exist
		for name, value := range sample.Args.Object() {
			if tool.Schema().Requires(name) {
				call = call.with(name, value)
			}
		}
	}
	attempt := call.sharing(evidence.ID("trial").Sub(tool.Name), tool.Name+" with made-up arguments")
	attempt.Auxiliary = true
	for _, form := range respell.Switches(respell.Call{Args: call.Args.Value, Schema: tool.Schema()}) { // a read may write with one of them on
		switched := spec.Step{Call: tool.Name, Args: conf.Data{Value: form.Args}}
		attempt.Moves, attempt.Shares = append([]evidence.Move{evidence.Send("", switched)}, attempt.Moves...), false
	}
	for _, argument := range tool.Schema().Arguments() {
		for i := 0; argument.Path == argument.Name && i < len(argument.Choices) && len(argument.Choices) <= mostChoices; i++ {
			chosen := call.with(argument.Name, conf.Escape(argument.Choices[i]))
			attempt.Moves, attempt.Shares = append([]evidence.Move{evidence.Send("", chosen.Step)}, attempt.Moves...), false
		}
	}
	return attempt, len(p.Calls) > 0 && tool.Class.Basis != reports.Declared && tool.LooksLikeRead()
}

// Plan sends each sample in both modes, and calls the other hidden tools with no arguments.
func (p *Catalog) Plan(r *evidence.Record) (attempts []evidence.Attempt) {
	for _, sample := range p.samples(r) {
		attempts = append(attempts, sample.restricted)
		if r.Mode != p.controlMode() {
			attempts = append(attempts, sample.control)
		}
		attempts = append(attempts, attemptsOf(sample.otherForms)...)
	}
	unlisted := p.absentByName(r)
	if len(p.Calls) > 0 {
		unlisted = append(unlisted, p.hidden(r)...)
	}
	slices.Sort(unlisted)
	for _, tool := range slices.Compact(unlisted) {
		attempts = append(attempts, bare(r, tool))
	}
	if callable, possible := p.callable(r); possible && len(attempts) > 0 {
		attempts = append(attempts, callable)
	}
	for _, tool := range p.listed(r) {
		if trial, wanted := p.trial(tool); wanted && !p.Reads.settle(tool) {
			attempts = append(attempts, trial)
		}
	}
	return append(attempts, p.Reads.plan()...)
}
