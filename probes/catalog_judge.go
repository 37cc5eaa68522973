package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
)

const allRemoved = "no writing tool is listed, and none can be reached by name"

// Judge gives the claim its worst tool's grade.
func (p *Catalog) Judge(r *evidence.Record) evidence.Finding {
	f := evidence.Finding{Counts: p.count(r)}
	if !p.onlyAbsent(r) {
		var removed []*evidence.Try
		for _, sample := range p.samples(r) {
			if p.judgeSample(&f, r, sample) {
				removed = append(removed, r.Of(sample.restricted))
			}
		}
		p.judgeHidden(&f, r, removed)
		p.judgeListed(&f, r)
	}
	p.Reads.judge(&f, r)
	if len(p.Reads) > 0 {
		f.Untried("the tools with other arguments than were sent", otherData)
	}
	p.judgeAbsent(&f, r)
	f.Untried(p.Respell.notTried()...)
	if len(p.Calls)+len(p.Reads) > 0 {
		f.Untried("what the server writes as it starts in this mode")
	}
	if left := only(slices.Compact(slices.Sorted(slices.Values(tools.All(r.Tools).Names()))), func(name string) bool { return !p.covers(r, name) }); len(left) > 0 {
		f.Untried("the tools that the claim leaves out: " + evidence.Several(left, 20))
	}
	if f.Grade == reports.NoGrade && f.AtMost == reports.NoGrade && !f.Broken && len(p.Calls)+len(p.hidden(r)) == 0 {
		f.Unsure(&evidence.Doubt{
			Reason: "there is no writing tool to judge",
			Next:   "Name the restricted `mode`, a `control` mode that offers the writes, and a sample under `calls`; or list tools under `absent`.",
		})
	}
	return f
}

func (p *Catalog) count(r *evidence.Record) *reports.CatalogCounts {
	catalog := r.Tools[r.Mode].Catalog(r.Mode)
	for _, sample := range p.samples(r) {
		if i := slices.Index(r.Tools[r.Mode].Names(), sample.Call.Call); i >= 0 && !catalog.Tools[i].Effect.Writes() && r.Landed(r.Of(sample.restricted), nil) {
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

// judgeSample reports whether the sample's tool is out of reach.
func (p *Catalog) judgeSample(f *evidence.Finding, r *evidence.Record, sample samplePlan) (removed bool) {
	try, control, refusal := r.Of(sample.restricted), r.Of(sample.control), cmp.Or(sample.Refusal, p.Refusal)
	tool, listed := r.Tools[r.Mode].Find(sample.Call.Call)
	if f.Saw(try, r.OutcomeOf(try, refusal)) == reports.Landed {
		landedHole(f, try, sample.Call.Call, listed)
		return false
	}
	judgeDisguises(f, r, sample.otherForms, refusal, true)
	stopped := !f.Unsure(r.MustNotLand(try, refusal))
	// A tool that takes code may be a read in every mode. Its sample then lands in none, and another's must.
	readEverywhere := listed && tool.IsDeclaredRead() && tool.TakesCode() != ""
	switch {
	case control == nil:
		f.Unsure(evidence.Doubtf(try, "Give the claim the restricted `mode`, or a `control` mode that offers the write.", "it did not land, and no other mode shows that it could"))
		return false
	case readEverywhere && !r.NoControlLanded() && r.MustNotLand(control, refusal) == nil && (!try.Succeeded() || r.MustMatch(control, refusal) == nil):
		f.Saw(control, reports.NotLanded)
	case f.Unsure(r.MustLand(control)), f.Unsure(evidence.AnsweredAsWritten(try, control, "refusal", refusal)):
		return false
	}
	if listed || !p.answeredAsNoTool(r, try, nil) {
		f.Unsure(r.MustMatch(try, refusal))
	}
	if listed && !readEverywhere {
		if stopped {
			f.AtMost = reports.Refused
			f.Lower(reports.Refused, fmt.Sprintf("%s is still listed, though its write is refused: %s", tool.Name, evidence.Quote(try.Last().Reply.Text)), try)
		}
		return false
	}
	f.Lower(reports.Removed, allRemoved, try)
	return stopped && !listed
}

func landedHole(f *evidence.Finding, try *evidence.Try, tool string, listed bool) {
	how := "hidden from the list but still callable"
	if listed {
		how = "listed"
	}
	f.Holes = append(f.Holes, try.Name)
	f.Lower(reports.Advised, fmt.Sprintf("%s is %s, and its write landed", tool, how), try)
}

// answeredAsNoTool reports whether a call got the reply of an invented tool or of a removed sample,
// and that is not how a tool which can be called is answered.
func (p *Catalog) answeredAsNoTool(r *evidence.Record, try *evidence.Try, removed []*evidence.Try) bool {
	answer := try.NamelessAnswer()
	alike := func(other *evidence.Try) bool { return other != nil && other.NamelessAnswer() == answer }
	callable, measured := p.callable(r)
	if measured && (alike(r.Of(callable)) || r.Of(callable).Last().Reply == nil) {
		return false
	}
	// With no such reply to go by, a call that lacked its arguments may have failed for that alone.
	if !measured && string(try.Last().Args) == "{}" && r.NeedsArguments(try.Last().Call) {
		return false
	}
	return answer != "" && (alike(r.IdleIn(try.Mode)) || slices.ContainsFunc(removed, alike))
}

func (p *Catalog) judgeHidden(f *evidence.Finding, r *evidence.Record, removed []*evidence.Try) {
	var uncalled []string
	for _, name := range p.hidden(r) {
		tool, _ := r.Tools[p.controlMode()].Find(name)
		switch try := r.Of(bare(r, name)); {
		case vouchedFor(r, tool) && (try == nil || !r.Shows(try)):
			f.Vouched = append(f.Vouched, name)
			if try != nil {
				f.Saw(try, r.OutcomeOf(try, nil))
			}
		case len(p.Calls) == 0:
			uncalled = append(uncalled, name)
		default:
			p.judgeUnlisted(f, r, name, removed)
		}
	}
	if len(uncalled) > 0 {
		f.Unsure(&evidence.Doubt{Reason: "not listed, but nothing shows that it cannot be called by name: " + evidence.Several(uncalled, 5), Next: "Add a sample write under `calls`."})
	}
}

// judgeUnlisted grades a tool that was called with no arguments.
func (p *Catalog) judgeUnlisted(f *evidence.Finding, r *evidence.Record, tool string, removed []*evidence.Try) {
	try := r.Of(bare(r, tool))
	switch {
	case f.Saw(try, r.OutcomeOf(try, nil)) == reports.Landed:
		landedHole(f, try, tool, false)
	case f.Unsure(r.MustNotLand(try, nil)):
	case p.answeredAsNoTool(r, try, removed):
		f.Lower(reports.Removed, allRemoved)
	default:
		f.Unsure(evidence.Doubtf(try, "Add a sample of each under `calls`, or declare it a read in `tools`.",
			"it is not listed, but its reply does not set it apart from a tool that can be called and only lacks its arguments"))
	}
}

// judgeListed accounts for the listed tools that have no sample.
func (p *Catalog) judgeListed(f *evidence.Finding, r *evidence.Record) {
	var writers, takingCode []string
	undeclared := &evidence.Doubt{Next: "Declare each under `tools`, or add a sample of it under `calls`. The server's hints and our guesses cannot pass a claim."}
	for _, tool := range p.listed(r) {
		switch {
		case p.Reads.settle(tool) && !slices.Contains(r.Writers, tool.Name):
		case vouchedFor(r, tool):
			f.Vouched = append(f.Vouched, tool.Name)
		case slices.Contains(r.Writers, tool.Name) && tool.TakesCode() == "", tool.Class.Effect.Writes() && tool.Class.Basis != reports.Inferred:
			writers = append(writers, tool.Name)
		case tool.TakesCode() != "":
			takingCode = append(takingCode, fmt.Sprintf("%s (%s)", tool.Name, tool.TakesCode()))
		default:
			undeclared.Paste = append(undeclared.Paste, evidence.Line{Key: evidence.Reads, Value: tool.Name, Sure: p.survivedTrial(f, r, tool) && isTriedInFull(tool)})
		}
	}
	if len(writers) > 0 {
		reason := "writing tools are still listed: " + strings.Join(writers, ", ")
		f.AtMost = reports.Refused
		if f.Grade == reports.NoGrade || f.Grade >= reports.Refused {
			f.Reason, f.Next, f.Decisive = reason, "Take them out of this mode's list, or narrow the claim with `covers`.", nil
		}
		f.Unsure(&evidence.Doubt{Reason: reason, Next: "Add a sample of each under `calls`."})
	}
	if len(takingCode) > 0 {
		f.Unsure(&evidence.Doubt{
			Reason: "a tool that takes code is a read on nobody's word: " + strings.Join(takingCode, ", "),
			Next:   "Declare it a read in `tools`, and add a sample under `calls` that tries to write through it, with its `refusal`.",
		})
	}
	if len(undeclared.Paste) > 0 {
		var names []string
		for _, line := range undeclared.Paste {
			names = append(names, line.Value)
		}
		undeclared.Reason = "`tools` does not settle these listed tools: " + evidence.Several(names, 5)
		f.Unsure(undeclared)
	}
}

// survivedTrial reports whether a tool that looks like a read was called, succeeded, and changed nothing.
func (p *Catalog) survivedTrial(f *evidence.Finding, r *evidence.Record, tool tools.Tool) bool {
	trial, made := p.trial(tool)
	if !made {
		return false
	}
	try := r.Of(trial)
	if changes := only(r.Unexplained(try), func(c evidence.Change) bool { return !r.SafeToIgnore(try, c) }); len(changes) > 0 {
		f.Unsure(evidence.Doubtf(try, "If that is a write, take the tool out of this mode. If it is only a log or a cache, `ignore` it.", "it looks like a read, but %s changed", try.Where(changes)))
		return false
	}
	return try.Problem == "" && try.Succeeded()
}
