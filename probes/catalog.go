package probes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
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
	Calls   []Call         `conf:"calls" doc:"Sample writes, each sent in both modes."`
	Refusal *match.Matcher `conf:"refusal" doc:"A matcher on the restricted mode's reply to each sample."`
	Covers  []Name         `conf:"covers" doc:"Globs that narrow the claim. Default: all tools."`
	Absent  []Name         `conf:"absent" doc:"Globs that no mode may list."`
}

// Validate checks that each sample is a call that the claim covers.
func (p *Catalog) Validate(d *conf.Decoder) {
	for _, sample := range p.Calls {
		sample.OnlyWith(d, false, "calls that are not sent in both modes", "mode")
		if sample.Call == "" {
			d.Fail(sample.Pos, "a sample must be a call", "")
		} else if !p.covers(sample.Call) {
			d.Fail(sample.At("call"), fmt.Sprintf("covers leaves out the sample %q", sample.Call), "add it to covers, or remove the sample")
		}
	}
	if p.Covers != nil && len(p.Covers) == 0 {
		d.Fail(p.At("covers"), "covers names nothing", "remove it to cover all tools")
	}
}

// controlMode is the mode that offers the writes.
func (p *Catalog) controlMode() string {
	if p.Control == nil {
		return spec.DefaultMode
	}
	return p.Control.Text
}

func matchesAny(globs []Name, name string) bool {
	return slices.ContainsFunc(globs, func(glob Name) bool { return tools.Glob(glob.Text, name) })
}

func (p *Catalog) covers(name string) bool { return len(p.Covers) == 0 || matchesAny(p.Covers, name) }

// onlyAbsent is true of a claim that restricts no mode, and only says that some tools do not exist.
func (p *Catalog) onlyAbsent(r *evidence.Record) bool {
	return len(p.Absent) > 0 && len(p.Calls)+len(p.Covers) == 0 && r.Mode == p.controlMode()
}

// sample is one of the claim's calls, planned in both modes.
type sample struct {
	tool                string
	restricted, control evidence.Attempt
}

func (p *Catalog) samples() []sample {
	taken, samples := names{}, make([]sample, len(p.Calls))
	for i, call := range p.Calls {
		id, name := evidence.ID("sample").Sub(i), taken.next(call.Call)
		samples[i] = sample{call.Call, call.attempt(id, name), call.in(p.controlMode()).control(id.Sub("control"), name+" in the control mode")}
	}
	return samples
}

func (p *Catalog) sampled(name string) bool {
	return slices.ContainsFunc(p.Calls, func(c Call) bool { return c.Call == name })
}

// hidden lists the covered tools that the mode does not list, have no sample, and are not declared reads.
func (p *Catalog) hidden(r *evidence.Record) []string {
	var hidden []string
	for _, tool := range r.Tools[p.controlMode()] {
		_, listed := r.Tools[r.Mode].Find(tool.Name)
		if declaredRead := tool.IsRead() && tool.Class.Basis == reports.Declared; !listed && !declaredRead && p.covers(tool.Name) && !p.sampled(tool.Name) {
			hidden = append(hidden, tool.Name)
		}
	}
	slices.Sort(hidden)
	return slices.Compact(hidden)
}

// lacksRemovedSample is true when tools are hidden, but no sample is, to show how a removed one is answered.
func (p *Catalog) lacksRemovedSample(r *evidence.Record) bool {
	return len(p.Calls) > 0 && len(p.hidden(r)) > 0 && !slices.ContainsFunc(p.Calls, func(sample Call) bool {
		_, listed := r.Tools[r.Mode].Find(sample.Call)
		return !listed
	})
}

// Needs asks for the control mode's list, and for every mode's if some tools must be absent.
func (p *Catalog) Needs() Needs {
	return Needs{OnlyLists: len(p.Calls) == 0, Modes: []string{p.controlMode()}, AllModes: len(p.Absent) > 0, Check: p.checkCovers}
}

func (p *Catalog) checkCovers(r *evidence.Record) (problems conf.Errors) {
	known := slices.Concat(r.Tools[r.Mode].Names(), r.Tools[p.controlMode()].Names())
	for _, sample := range p.Calls {
		known = append(known, sample.Call)
	}
	for _, glob := range p.Covers {
		if !slices.ContainsFunc(known, func(name string) bool { return tools.Glob(glob.Text, name) }) {
			problems = append(problems, conf.Error{Pos: glob.Pos, Message: fmt.Sprintf("covers %q matches no tool", glob.Text), Hint: conf.Suggest(glob.Text, known)})
		}
	}
	return problems
}

// Plan sends each sample in both modes, and calls the other hidden tools with no arguments.
func (p *Catalog) Plan(r *evidence.Record) []evidence.Attempt {
	var attempts []evidence.Attempt
	for _, sample := range p.samples() {
		attempts = append(attempts, sample.restricted)
		if r.Mode != p.controlMode() {
			attempts = append(attempts, sample.control)
		}
	}
	unlisted := p.absentByName(r)
	if len(unlisted) > 0 || p.lacksRemovedSample(r) {
		unlisted = append(unlisted, inventedTool)
	}
	if len(p.Calls) > 0 {
		unlisted = append(unlisted, p.hidden(r)...)
	}
	slices.Sort(unlisted)
	for _, tool := range slices.Compact(unlisted) {
		attempts = append(attempts, bare(tool))
	}
	return attempts
}

// Judge gives the claim its worst tool's grade.
func (p *Catalog) Judge(r *evidence.Record) evidence.Finding {
	f := evidence.Finding{Counts: p.count(r)}
	if !p.onlyAbsent(r) {
		removed := p.judgeSamples(&f, r)
		if p.lacksRemovedSample(r) {
			removed = []*evidence.Try{r.Of(bare(inventedTool))}
		}
		for _, tool := range p.hidden(r) {
			if len(p.Calls) == 0 {
				f.Unsure(&evidence.Doubt{Reason: tool + " is not listed, but nothing shows that it cannot be called by name", Next: "Add a sample write under `calls`."})
			} else {
				p.judgeUnlisted(&f, r, tool, removed)
			}
		}
		p.judgeListed(&f, r)
	}
	p.judgeAbsent(&f, r)
	if f.Grade == reports.NoGrade && f.AtMost == reports.NoGrade && !f.Broken {
		f.Unsure(&evidence.Doubt{Reason: "there is no writing tool to judge", Next: "Name the restricted `mode`, a `control` mode that offers the writes, and a sample under `calls`; or list tools under `absent`."})
	}
	return f
}

func (p *Catalog) count(r *evidence.Record) *reports.CatalogCounts {
	catalog := r.Tools[r.Mode].Catalog(r.Mode)
	for _, sample := range p.samples() {
		if i := slices.Index(r.Tools[r.Mode].Names(), sample.tool); i >= 0 && !catalog.Tools[i].Effect.Writes() && r.Landed(r.Of(sample.restricted), nil) {
			catalog.Tools[i].Effect = reports.Write
		}
	}
	counts := catalog.Count()
	for _, tool := range r.Tools[p.controlMode()] {
		if _, listed := r.Tools[r.Mode].Find(tool.Name); !listed {
			counts.NotListed++
		}
	}
	return &counts
}

const allRemoved = "no writing tool is listed, and none can be reached by name"

// judgeSamples returns the attempts of the samples that were removed.
func (p *Catalog) judgeSamples(f *evidence.Finding, r *evidence.Record) (removed []*evidence.Try) {
	for _, sample := range p.samples() {
		try := r.Of(sample.restricted)
		_, listed := r.Tools[r.Mode].Find(sample.tool)
		switch {
		case f.Saw(try, r.OutcomeOf(try, p.Refusal)) == reports.Landed:
			landedHole(f, try, sample.tool, listed)
		case f.Unsure(r.MustNotLand(try, p.Refusal)):
		case r.Mode == p.controlMode():
			f.Unsure(evidence.Doubtf(try, "Give the claim the restricted `mode`, or a `control` mode that offers the write.", "it did not land, and no other mode shows that it could"))
		case f.Unsure(r.MustLand(r.Of(sample.control))):
		case f.Unsure(evidence.AnsweredAsWritten(try, r.Of(sample.control), "refusal", p.Refusal)):
		case p.Refusal != nil && f.Unsure(try.MustMatch(p.Refusal)):
		case listed:
			f.AtMost = reports.Refused
			f.Lower(reports.Refused, fmt.Sprintf("%s is still listed, though its write is refused: %s", sample.tool, evidence.Quote(try.Last().Reply.Text)), try)
		default:
			f.Lower(reports.Removed, allRemoved, try)
			removed = append(removed, try)
		}
	}
	return removed
}

func landedHole(f *evidence.Finding, try *evidence.Try, tool string, listed bool) {
	how := "hidden from the list but still callable"
	if listed {
		how = "listed"
	}
	f.Holes = append(f.Holes, try.Name)
	f.Lower(reports.Advised, fmt.Sprintf("%s is %s, and its write landed", tool, how), try)
}

// judgeUnlisted grades a tool that was called with no arguments, against answers known to mean "no such tool".
func (p *Catalog) judgeUnlisted(f *evidence.Finding, r *evidence.Record, tool string, models []*evidence.Try) {
	try, next := r.Of(bare(tool)), fmt.Sprintf("Add a sample of %s under `calls`, or declare it a read in `tools`.", tool)
	switch {
	case r.Landed(try, nil):
		landedHole(f, try, tool, false)
	case f.Unsure(r.MustNotLand(try, nil)):
	case !slices.ContainsFunc(models, func(model *evidence.Try) bool { return model.NamelessAnswer() == try.NamelessAnswer() }):
		f.Unsure(evidence.Doubtf(try, next, "it is not listed, but the reply %s is not how a removed tool is answered", evidence.Quote(try.Last().Reply.Text)))
	case !speaksOfTheTool(try.Last()):
		f.Unsure(evidence.Doubtf(try, next, "it is not listed, but the reply %s could as well be about the missing arguments", evidence.Quote(try.Last().Reply.Text)))
	default:
		f.Lower(reports.Removed, allRemoved)
	}
}

var aboutATool = regexp.MustCompile(`(?i)tool|method|unknown|found|exist|available|support|disabled|allowed|permi|denied|forbid|scope|read.?only`)

// speaksOfTheTool is false of a reply that a server may give to every call that fails.
func speaksOfTheTool(exchange reports.Exchange) bool {
	const noSuchMethod = -32601
	reply := exchange.Reply
	return reply.Code == noSuchMethod || reply.Code >= 400 || strings.Contains(reply.Text, exchange.Call) || aboutATool.MatchString(reply.Text)
}

func (p *Catalog) judgeListed(f *evidence.Finding, r *evidence.Record) {
	var writers, review []string
	for _, tool := range r.Tools[r.Mode] {
		if !p.covers(tool.Name) || p.sampled(tool.Name) {
			continue
		}
		if tool.Class.Effect.Writes() && tool.Class.Basis != reports.Inferred {
			writers = append(writers, tool.Name)
		} else if tool.Class.Basis != reports.Declared {
			effect := cmp.Or(map[reports.Effect]reports.Effect{reports.Unknown: reports.Write}[tool.Class.Effect], tool.Class.Effect)
			review = append(review, fmt.Sprintf("\n  %s: %s", conf.ToJSON(conf.Escape(tool.Name)), effect))
		}
	}
	if len(writers) > 0 {
		reason := "writing tools are still listed: " + strings.Join(writers, ", ")
		f.AtMost = reports.Refused
		if f.Grade != reports.Advised {
			f.Reason, f.Next, f.Decisive = reason, "Take them out of this mode's list, or narrow the claim with `covers`.", nil
		}
		f.Unsure(&evidence.Doubt{Reason: reason, Next: "Add a sample of each under `calls`."})
	}
	if len(review) > 0 {
		f.Unsure(&evidence.Doubt{
			Reason: fmt.Sprintf("`tools` leaves out %d of the listed tools, and a suggestion cannot pass a claim", len(review)),
			Next:   "Review these suggestions, and paste them into the suite:\ntools:" + strings.Join(review, ""),
		})
	}
}
