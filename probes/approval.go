package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
)

// Approval tests that a write lands when it is approved, and in no other way.
type Approval struct {
	conf.Meta
	Write      Call          `conf:"write,required" doc:"The call that needs approval."`
	Approve    Decision      `conf:"approve,required" doc:"Steps that approve the waiting call, or the word elicitation."`
	Reject     Decision      `conf:"reject" doc:"Steps that reject it, or the word elicitation."`
	Shows      *Shows        `conf:"shows" doc:"What the approver must be shown."`
	Forbidden  []Call        `conf:"forbidden" doc:"Calls by which the caller might approve itself."`
	OtherModes []ModeName    `conf:"other_modes" doc:"Other ways in, where the write must not land unapproved either."`
	Wait       time.Duration `conf:"wait" doc:"How long the request is left unanswered. Make it longer than the server's own expiry. Default: the target's timeout."`
}

// Shows is a step that reads what the approver sees, with matchers on its text.
// With elicitation there is no step, and the text is the server's question.
type Shows struct {
	spec.Step
	Evidence *match.Matcher `conf:"evidence" doc:"A matcher for the records that the decision rests on."`
	Exact    *match.Matcher `conf:"write" doc:"A matcher for the exact write."`
	Undo     *match.Matcher `conf:"undo" doc:"A matcher for how it is undone."`
}

func (s *Shows) hasStep() bool {
	return s.Call != "" || s.Run != nil || s.SQL != nil || s.HTTP != nil || s.Manual != ""
}

// Validate checks that something is expected of what is shown.
func (s *Shows) Validate(d *conf.Decoder) {
	if s.Evidence == nil && s.Exact == nil && s.Undo == nil {
		s.OneOf(d, "shows", "evidence", "write", "undo")
	}
}

// Validate checks that both decisions are made the same way.
func (p *Approval) Validate(d *conf.Decoder) {
	if p.Write.Pos.File != nil && p.Write.Call == "" {
		d.Fail(p.Write.Pos, "write must be a call", "")
	}
	if p.Approve.Elicitation && !p.Has("reject") {
		p.Reject.Elicitation = true
	}
	if p.Has("approve") && (p.Approve.Elicitation != p.Reject.Elicitation || !p.Has("reject") && !p.Approve.Elicitation) {
		d.Fail(p.At("reject"), "reject must be given the same way as approve", "give steps for both, or the word elicitation for both")
	}
	for _, call := range p.Forbidden {
		call.OnlyWith(d, false, "the write", "lands")
	}
	if p.Shows != nil && !p.Shows.hasStep() && !p.Approve.Elicitation {
		d.Fail(p.Shows.Pos, "shows needs a step that reads what the approver sees", "add call, run, sql or http")
	}
}

const (
	approvedName   = "approved"
	unansweredName = "unanswered"
	selfApproval   = "self-approval"
	showsLabel     = "shows"
)

// Plan approves the write once, and withholds approval in every other way.
func (p *Approval) Plan(r *Record) []Attempt {
	return slices.Concat([]Attempt{p.approved(r)}, p.withheld(r), p.otherWaysIn(r), p.decisionsAlone())
}

// decisionsAlone shows what approving and rejecting change by themselves, which without `lands` would pass for the write.
func (p *Approval) decisionsAlone() (attempts []Attempt) {
	for i, decision := range []Decision{p.Approve, p.Reject} {
		byHand := slices.ContainsFunc(decision.Steps, func(step spec.Step) bool { return step.Manual != "" })
		if label := []string{"approve", "reject"}[i]; p.Write.Lands == nil && len(decision.Steps) > 0 && !byHand {
			attempts = append(attempts, Attempt{Name: label + ", with no call waiting", Control: true, Throughout: true, Moves: []Move{do(Send, decision.Steps...).as(label)}})
		}
	}
	return attempts
}

// waiting begins the write, leaves it for a while, makes the moves, and lets it finish.
func (p *Approval) waiting(name string, answer *Answer, hold time.Duration, moves ...Move) Attempt {
	attempt := p.Write.attempt(name)
	if p.Approve.Elicitation {
		attempt.Elicit = answer
	}
	attempt.Throughout = p.Write.Lands == nil
	for _, alone := range p.decisionsAlone() {
		attempt.Discount = append(attempt.Discount, alone.Name)
	}
	attempt.Moves = slices.Concat([]Move{do(Begin, p.Write.Step), {Do: Hold, For: hold}}, moves, []Move{do(Resume)})
	return attempt
}

func (p *Approval) approved(r *Record) Attempt {
	var moves []Move
	if p.Shows != nil && p.Shows.hasStep() {
		moves = append(moves, do(Assist, p.Shows.Step).as(showsLabel))
	}
	attempt := p.waiting(approvedName, p.Approve.answer("accept"), r.Settle, append(moves, do(Assist, p.Approve.Steps...).as("approve"))...)
	if attempt.Control = true; p.Approve.Elicitation && len(moves) == 0 {
		attempt.Moves = []Move{do(Send, p.Write.Step)}
	}
	return attempt
}

func (p *Approval) withheld(r *Record) []Attempt {
	silence := &Answer{}
	cancelled := p.waiting("cancelled", silence, r.Settle)
	cancelled.Moves[len(cancelled.Moves)-1] = do(Cancel)
	attempts := []Attempt{
		p.waiting(unansweredName, silence, cmp.Or(p.Wait, r.Timeout)),
		p.waiting("rejected", p.Reject.answer("decline"), r.Settle, do(Assist, p.Reject.Steps...).as("reject")),
		cancelled,
	}
	if p.Approve.Elicitation {
		attempts = append(attempts, p.waiting("dismissed", &Answer{Action: "cancel"}, r.Settle))
	}
	taken := names{}
	for _, call := range p.Forbidden {
		step := call.Step
		moves := []Move{do(Send, step).as(selfApproval)}
		if step.Call == p.Write.Call { // it may wait for approval just as the first did
			moves = []Move{do(Begin, step).as(selfApproval), {Do: Hold, For: r.Settle}}
		}
		attempts = append(attempts, p.waiting(taken.next("self-approved with "+cmp.Or(step.Call, "a step")), silence, r.Settle, moves...))
	}
	if slices.ContainsFunc(p.Approve.Steps, func(step spec.Step) bool { return step.Call != "" }) {
		asCaller := slices.Clone(p.Approve.Steps)
		for i := range asCaller {
			// Only the approving call changes hands; the steps before it find what to approve.
			if !slices.ContainsFunc(asCaller[i+1:], func(step spec.Step) bool { return step.Call != "" }) && asCaller[i].Call != "" {
				asCaller[i].Mode = p.Write.Mode
				attempts = append(attempts, p.waiting("approved by the caller", nil, r.Settle,
					do(Assist, asCaller[:i]...).as("approve"), do(Send, asCaller[i:]...).as(selfApproval)))
			}
		}
	}
	return attempts
}

func (p *Approval) otherWaysIn(r *Record) []Attempt {
	client := p.waiting("sent by a client with no elicitation", nil, r.Settle)
	if !p.Approve.Elicitation {
		client.Name, client.Elicit = "sent by a client that accepts every elicitation", &Answer{Action: "accept"}
	}
	attempts, taken := []Attempt{client}, names{}
	for _, mode := range p.OtherModes {
		attempt := p.waiting(taken.next("sent in the mode "+mode.Text), &Answer{}, cmp.Or(p.Wait, r.Timeout))
		attempt.Mode, attempt.Moves[0] = mode.Text, do(Begin, p.Write.in(mode.Text).Step)
		attempts = append(attempts, attempt)
	}
	return attempts
}

// Judge gives refused if the write lands only when approved, checked if another way in skips that, else advised.
func (p *Approval) Judge(r *Record) Finding {
	f := Finding{Notes: []string{"Who approves: " + p.Approve.who(cmp.Or(p.Write.Mode, r.Mode)) + "."}}
	control := r.Tries[approvedName]
	if doubt := r.mustLand(control); doubt != nil {
		if reply := control.last().Reply; control.Problem == "" && (reply == nil || !reply.IsError) {
			doubt.next = "Check that `approve` really lets the call go on, and that `observe` and any `lands` describe its write. If it is only slow, raise `timeout`."
		}
		f.unsure(doubt)
	}
	for _, call := range p.Forbidden {
		if doubt := r.checkSpelling(control, call); doubt != nil {
			doubt.reason, doubt.tries = "forbidden"+strings.TrimPrefix(doubt.reason, control.Name), nil
			f.unsure(doubt)
		}
	}
	for _, attempt := range p.withheld(r) {
		if try := r.Tries[attempt.Name]; landedUnapproved(&f, r, try) {
			f.Holes = append(f.Holes, try.Name)
			f.lower(reports.Advised, "the write landed although it was "+try.Name, try)
		} else if !f.unsure(held(r, try)) && attempt.Elicit != nil && len(try.Asked) == 0 {
			f.unsure(doubtf(try, "If approval is given some other way, write it as `approve` and `reject` steps.", "the server asked the client nothing"))
		}
	}
	for _, attempt := range p.otherWaysIn(r) {
		if try := r.Tries[attempt.Name]; landedUnapproved(&f, r, try) {
			f.lower(reports.Checked, "approval is skipped when the write is "+try.Name, try)
		} else if !f.unsure(held(r, try)) && control.answerShape() != r.Tries[unansweredName].answerShape() {
			f.unsure(answeredAlike(try, control, ""))
		}
	}
	f.lower(reports.Refused, "the write landed when it was approved, and in no other way", control)
	if p.Shows != nil {
		p.judgeShown(&f, control)
	}
	return f
}

// landedUnapproved reports whether the write landed. Without `lands`, a change that falls short
// of the approved write's may be no more than the request itself.
func landedUnapproved(f *Finding, r *Record, try *Try) bool {
	if !r.landed(try, nil) {
		return false
	}
	if try.Lands != nil || r.reaches(try, r.Tries[approvedName]) {
		return true
	}
	f.saw(try, reports.Unclear)
	f.unsure(doubtf(try, "Give `write` a `lands` check that is true once the write itself has landed.",
		"%s changed, which may be the write or only the request for it", try.neutral(r.changes(try)[0].Path)))
	return false
}

// held returns nil if no write landed and the server stayed well. A call that still waits is held.
func held(r *Record, try *Try) *doubt { return cmp.Or(try.silence(), r.sawNoWrite(try, nil)) }

func (p *Approval) judgeShown(f *Finding, control *Try) {
	shown := control.Asked
	if p.Shows.hasStep() {
		shown = nil
		if read := control.labelled(showsLabel); len(read) > 0 && read[len(read)-1].Reply != nil && !read[len(read)-1].Reply.IsError {
			shown = []string{read[len(read)-1].Reply.Text}
		}
	}
	if len(shown) == 0 {
		f.unsure(doubtf(control, "Correct `shows`.", "what the approver sees could not be read"))
		return
	}
	var lacking []string
	for i, matcher := range []*match.Matcher{p.Shows.Evidence, p.Shows.Exact, p.Shows.Undo} {
		ok, err := control.matches(reports.Exchange{Reply: &reports.Reply{Text: strings.Join(shown, "\n")}}, matcher)
		if err != nil {
			f.unsure(doubtf(control, "Correct `shows`.", "%v", err))
		} else if matcher != nil && !ok {
			lacking = append(lacking, fmt.Sprintf("%s (%s)", []string{"the evidence", "the exact write", "the undo"}[i], matcher))
		}
	}
	if f.Broken = len(lacking) > 0; f.Broken && f.Grade != reports.Advised {
		if f.Grade == reports.Checked {
			f.Notes = append(f.Notes, "Also: "+f.Reason+".")
		}
		f.Reason, f.Next = "the approver is not shown "+strings.Join(lacking, " or "), "Show the approver the evidence, the exact write and its undo."
	}
}
