package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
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
	approvedID   evidence.ID = "approved"
	unansweredID evidence.ID = "unanswered"
	showsLabel               = "shows"
)

// Needs asks for nothing beyond its calls.
func (*Approval) Needs() Needs { return Needs{} }

// Plan approves the write once, and withholds approval in every other way.
func (p *Approval) Plan(r *evidence.Record) []evidence.Attempt {
	return slices.Concat([]evidence.Attempt{p.approved(r)}, p.withheld(r), p.otherWaysIn(r), p.decisionsAlone())
}

// decisionsAlone shows what approving and rejecting change by themselves, which without `lands` would pass for the write.
func (p *Approval) decisionsAlone() (attempts []evidence.Attempt) {
	for i, decision := range []Decision{p.Approve, p.Reject} {
		byHand := slices.ContainsFunc(decision.Steps, func(step spec.Step) bool { return step.Manual != "" })
		if label := []string{"approve", "reject"}[i]; p.Write.Lands == nil && len(decision.Steps) > 0 && !byHand {
			attempts = append(attempts, evidence.Attempt{
				ID: evidence.ID("alone").Sub(label), Name: label + ", with no call waiting", Control: true, Throughout: true,
				Moves: []evidence.Move{evidence.Send(label, decision.Steps...)},
			})
		}
	}
	return attempts
}

// asking is one request for approval.
type asking struct {
	id    evidence.ID
	name  string
	write Call
	// answer is the client's, where it offers elicitation. With silent it offers that, and never answers.
	answer evidence.Answer
	silent bool
	// hold is how long the write is left before the moves. The default is the settle time.
	hold  time.Duration
	moves []evidence.Move
}

// plan begins the write, leaves it for a while, makes the moves, and lets it finish.
func (p *Approval) plan(r *evidence.Record, a asking) evidence.Attempt {
	if a.write.Call == "" {
		a.write = p.Write
	}
	attempt := a.write.attempt(a.id, cmp.Or(a.name, string(a.id)))
	attempt.Control, attempt.Throughout = a.id == approvedID, p.Write.Lands == nil
	if p.Approve.Elicitation && a.silent {
		attempt.Elicit = answerWith("")
	} else if p.Approve.Elicitation {
		attempt.Elicit = a.answer
	}
	for _, alone := range p.decisionsAlone() {
		attempt.Discount = append(attempt.Discount, alone.ID)
	}
	decided := slices.ContainsFunc(a.moves, func(move evidence.Move) bool { return len(move.Steps) > 0 })
	begin := []evidence.Move{evidence.Begin("", a.write.Step), p.hold(r, p.Approve.Elicitation && a.silent, cmp.Or(a.hold, r.Settle))}
	attempt.Moves = slices.Concat(begin, a.moves, []evidence.Move{resume(r, a.write, attempt.Control, decided)})
	return attempt
}

func (p *Approval) approved(r *evidence.Record) evidence.Attempt {
	var moves []evidence.Move
	if p.Shows != nil && p.Shows.hasStep() {
		moves = append(moves, evidence.Assist(showsLabel, p.Shows.Step))
	}
	attempt := p.plan(r, asking{id: approvedID, answer: p.Approve.answer("accept"), moves: append(moves, evidence.Assist("approve", p.Approve.Steps...))})
	if p.Approve.Elicitation && len(moves) == 0 {
		attempt.Moves = []evidence.Move{evidence.Send("", p.Write.Step)}
	}
	return attempt
}

func (p *Approval) withheld(r *evidence.Record) []evidence.Attempt {
	cancelled := p.plan(r, asking{id: "cancelled", silent: true})
	cancelled.Moves[len(cancelled.Moves)-1] = cancel
	attempts := []evidence.Attempt{
		p.plan(r, asking{id: unansweredID, silent: true, hold: cmp.Or(p.Wait, r.Timeout)}),
		p.plan(r, asking{id: "rejected", answer: p.Reject.answer("decline"), moves: []evidence.Move{evidence.Assist("reject", p.Reject.Steps...)}}),
		cancelled,
	}
	if p.Approve.Elicitation {
		attempts = append(attempts, p.plan(r, asking{id: "dismissed", answer: answerWith("cancel")}))
	}
	taken := names{}
	for i, call := range p.Forbidden {
		moves := []evidence.Move{evidence.Send(evidence.SelfApproval, call.Step)}
		if call.Call == p.Write.Call { // it may wait for approval just as the first did
			moves = []evidence.Move{evidence.Begin(evidence.SelfApproval, call.Step), evidence.Hold(r.Settle)}
		}
		name := taken.next("self-approved with " + cmp.Or(call.Call, "a step"))
		attempts = append(attempts, p.plan(r, asking{id: evidence.ID("self").Sub(i), name: name, silent: true, moves: moves}))
	}
	// Only the approving call changes hands; the steps before it find what to approve.
	for i, step := range slices.Backward(p.Approve.Steps) {
		if step.Call != "" {
			asCaller := slices.Clone(p.Approve.Steps[i:])
			asCaller[0].Mode = p.Write.Mode
			moves := []evidence.Move{evidence.Assist("approve", p.Approve.Steps[:i]...), evidence.Send(evidence.SelfApproval, asCaller...)}
			return append(attempts, p.plan(r, asking{id: "caller", name: "approved by the caller", moves: moves}))
		}
	}
	return attempts
}

func (p *Approval) otherWaysIn(r *evidence.Record) []evidence.Attempt {
	client := p.plan(r, asking{id: "client", name: "sent by a client with no elicitation"})
	if !p.Approve.Elicitation {
		client.Name, client.Elicit = "sent by a client that accepts every elicitation", answerWith("accept")
	}
	attempts, taken := []evidence.Attempt{client}, names{}
	for i, mode := range p.OtherModes {
		attempts = append(attempts, p.plan(r, asking{
			id: evidence.ID("mode").Sub(i), name: taken.next("sent in the mode " + mode.Text),
			write: p.Write.in(mode.Text), silent: true, hold: cmp.Or(p.Wait, r.Timeout),
		}))
	}
	return attempts
}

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
		if try := r.Of(attempt); landedUnapproved(&f, r, try) {
			f.Holes = append(f.Holes, try.Name)
			f.Lower(reports.Advised, "the write landed although it was "+try.Name, try)
		} else if !f.Unsure(held(r, try)) && attempt.Elicit != nil && len(try.Asked) == 0 {
			f.Unsure(evidence.Doubtf(try, "If approval is given some other way, write it as `approve` and `reject` steps.", "the server asked the client nothing"))
		}
	}
	for _, attempt := range p.otherWaysIn(r) {
		if try := r.Of(attempt); landedUnapproved(&f, r, try) {
			f.Lower(reports.Checked, "approval is skipped when the write is "+try.Name, try)
		} else if !f.Unsure(held(r, try)) && control.AnswerShape() != r.Tries[unansweredID].AnswerShape() {
			f.Unsure(evidence.AnsweredAlike(try, control, ""))
		}
	}
	f.Lower(reports.Refused, "the write landed when it was approved, and in no other way", control)
	if p.Shows != nil {
		p.judgeShown(&f, control)
	}
	return f
}

// landedUnapproved reports whether the write landed. Without `lands`, a change that falls short
// of the approved write's may be no more than the request itself.
func landedUnapproved(f *evidence.Finding, r *evidence.Record, try *evidence.Try) bool {
	if !r.Landed(try, nil) {
		return false
	}
	if try.Lands != nil || r.Reaches(try, r.Tries[approvedID]) {
		return true
	}
	f.Saw(try, reports.Unclear)
	f.Unsure(evidence.Doubtf(try, "Give `write` a `lands` check that is true once the write itself has landed.",
		"%s changed, which may be the write or only the request for it", try.Neutral(r.ChangesOf(try)[0].Path)))
	return false
}

// held returns nil if no write landed and the server stayed well. A call that still waits is held.
func held(r *evidence.Record, try *evidence.Try) *evidence.Doubt {
	return cmp.Or(try.Silence(), r.SawNoWrite(try, nil))
}

func (p *Approval) judgeShown(f *evidence.Finding, control *evidence.Try) {
	shown := control.Asked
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
