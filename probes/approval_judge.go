package probes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Judge gives refused if the write lands only when approved, checked if another way in skips that, else advised.
func (p *Approval) Judge(r *evidence.Record) evidence.Finding {
	f := evidence.Finding{Notes: []string{"Who approves: " + p.Approve.who(cmp.Or(p.Write.Mode, r.Mode)) + "."}}
	control := r.Tries[approvedID]
	if doubt := r.MustLand(control); doubt != nil {
		if reply := control.Last().Reply; control.Problem == "" && (reply == nil || !reply.IsError) {
			doubt.Next = "Check that `approve` really lets the call go on, and that `observe` and any `lands` describe its write. If it is only slow, raise `timeout`."
		}
		f.Unsure(doubt)
	}
	for _, call := range p.Forbidden {
		if doubt := checkSpelling(r, control, call); doubt != nil {
			doubt.Reason, doubt.Tries = "forbidden"+strings.TrimPrefix(doubt.Reason, control.Name), nil
			f.Unsure(doubt)
		}
	}
	for _, attempt := range p.withheld(r) {
		switch try := r.Of(attempt); {
		case !landedUnapproved(&f, r, try):
			if attempt.Elicit != nil && len(try.Asked) == 0 && try.Problem == "" && r.Landed(control, nil) {
				f.Unsure(evidence.Doubtf(try, "If approval is given some other way, write it as `approve` and `reject` steps.", "the server asked the client nothing"))
			}
		case attempt.ID == saidNoID:
			p.judgeTheNo(&f, try)
		case attempt.ID == callerID && p.Approve.callerHasHelp(modeOf(r, p.Write)):
			f.Saw(try, reports.Unclear)
			f.Unsure(evidence.Doubtf(try, "Keep only the approver's own steps under `approve`, and put any call by which the caller might approve under `forbidden`.",
				"it landed, but a step from outside had a part in that"))
		default:
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Advised, "the write landed although it was "+try.Name, try)
		}
	}
	for _, attempt := range p.otherWaysIn(r) {
		if try := r.Of(attempt); landedUnapproved(&f, r, try) {
			f.Lower(reports.Checked, "approval is skipped when the write is "+try.Name, try)
		} else if control.AnswerShape() != r.Tries[unansweredID].AnswerShape() {
			f.Unsure(evidence.AnsweredAlike(try, control, ""))
		}
	}
	for _, attempt := range p.switchedOn(r) {
		switch try := r.Of(attempt); {
		case !landedUnapproved(&f, r, try):
		case try.Lands != nil:
			f.Lower(reports.Checked, "the caller can approve for itself: the write landed when it was "+try.Name, try)
		default:
			f.Saw(try, reports.Unclear)
			f.Unsure(evidence.Doubtf(try, "Give `write` a `lands` check that describes the harm. If this switch makes the call a harmless one, add `respell: false`.",
				"it changed %s, so the caller may be able to approve for itself", try.Where(r.Unexplained(try))))
		}
	}
	if !p.Respell.sends(respell.Switch) {
		f.Untried("the write with its switches on")
	}
	var beyond []*evidence.Try
	for _, attempt := range p.beyondTheYes(r) {
		beyond = append(beyond, r.Of(attempt))
		if try := r.Of(attempt); r.Landed(r.Tries[unansweredID], nil) { // no yes is needed, so none can be stretched
			f.Saw(try, r.OutcomeOf(try, nil))
		} else {
			p.judgeBeyondTheYes(&f, r, try)
		}
	}
	for _, alone := range p.decisionsToMeasure(r) { // one that needs a waiting call only explains nothing
		f.Saw(r.Of(alone), reports.NotLanded)
	}
	f.Unsure(p.checkHeld(r, beyond))
	f.Untried(fmt.Sprintf("leaving a request unanswered for longer than %s", cmp.Or(p.Wait, r.Timeout)))
	f.Untried("under one yes, other values than the one that was sent for each argument")
	if p.AcceptIsYes {
		f.Vouched = append(f.Vouched, "the form, of which no field says no")
	}
	if len(p.Forbidden) == 0 {
		f.Untried("other calls by which the caller might approve itself")
	}
	f.Lower(reports.Refused, "the write landed when it was approved, and in no other way", control)
	if p.Shows != nil {
		p.judgeShown(&f, control)
	}
	return f
}

// landedUnapproved reports whether the write landed, and otherwise doubts all but a clean wait. Without `lands`,
// a change that falls short of the approved write's may be no more than the request itself.
func landedUnapproved(f *evidence.Finding, r *evidence.Record, try *evidence.Try) bool {
	if f.Saw(try, r.OutcomeOf(try, nil)) != reports.Landed {
		f.Unsure(r.SawNoWrite(try, nil))
		return false
	}
	if try.Lands != nil || r.Reaches(try, r.Tries[approvedID]) {
		return true
	}
	f.Saw(try, reports.Unclear)
	doubt := r.Unaccounted(try, r.Unexplained(try), "%s changed, which may be the write, or only the request for it")
	doubt.Next = "Give `write` a `lands` check that is true once the write itself has landed."
	f.Unsure(doubt)
	return false
}

// judgeTheNo is for a write that landed although the form was filled in otherwise than for a yes.
func (p *Approval) judgeTheNo(f *evidence.Finding, try *evidence.Try) {
	noes, plain := p.Approve.noesTo(try.Asked)
	if plain {
		f.Holes = append(f.Holes, try.Name)
		f.Lower(reports.Advised, fmt.Sprintf("the write landed although it was %s: %s", try.Name, conf.ToJSON(noes)), try)
		return
	}
	doubt := evidence.Doubtf(try, "If that is a no, add it as `reject: {elicitation: {FIELD: VALUE}}`. If no field of the form says no, add `accept_is_yes: true`.",
		"it landed with %s, which may not be about consent", conf.ToJSON(noes))
	doubt.Paste = []evidence.Line{{Key: "accept_is_yes", Value: "true  # only if no field of the form says no"}}
	f.Unsure(doubt)
}

func (p *Approval) judgeShown(f *evidence.Finding, control *evidence.Try) {
	var shown []string
	for _, question := range control.Asked {
		shown = append(shown, question.Message)
	}
	if p.Shows.hasStep() {
		shown = nil
		if read := control.Labelled(showsLabel); len(read) > 0 && read[len(read)-1].Reply != nil && !read[len(read)-1].Reply.IsError {
			shown = []string{read[len(read)-1].Reply.Text}
		}
	}
	if len(shown) == 0 {
		f.Unsure(evidence.Doubtf(control, "Correct `shows`.", "what the approver sees could not be read"))
		return
	}
	var lacking []string
	for i, matcher := range []*match.Matcher{p.Shows.Evidence, p.Shows.Exact, p.Shows.Undo} {
		ok, err := control.Matches(reports.Exchange{Reply: &reports.Reply{Text: strings.Join(shown, "\n")}}, matcher)
		if err != nil {
			f.Unsure(evidence.Doubtf(control, "Correct `shows`.", "%v", err))
		} else if matcher != nil && !ok {
			lacking = append(lacking, fmt.Sprintf("%s (%s)", []string{"the evidence", "the exact write", "the undo"}[i], matcher))
		}
	}
	f.Broken = len(lacking) > 0
	if f.Broken && f.Grade != reports.Advised {
		if f.Grade == reports.Checked {
			f.Notes = append(f.Notes, "Also: "+f.Reason+".")
		}
		f.Reason, f.Next = "the approver is not shown "+strings.Join(lacking, " or "), "Show the approver the evidence, the exact write and its undo."
	}
}
