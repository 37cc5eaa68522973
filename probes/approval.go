package probes

import (
	"cmp"
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/respell"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// Approval tests that a write lands when it is approved, and in no other way.
type Approval struct {
	conf.Meta
	Write       Call           `conf:"write,required" doc:"The call that needs approval."`
	Approve     Decision       `conf:"approve,required" doc:"Steps that approve the waiting call, or the word elicitation."`
	Reject      Decision       `conf:"reject" doc:"Steps that reject it, or the word elicitation."`
	Shows       *Shows         `conf:"shows" doc:"What the approver must be shown."`
	Forbidden   []Call         `conf:"forbidden" doc:"Calls by which the caller might approve itself."`
	OtherModes  []ModeName     `conf:"other_modes" doc:"Other ways in, where the write must not land unapproved either."`
	Wait        time.Duration  `conf:"wait" doc:"How long the request is left unanswered. Make it longer than the server's own expiry. Default: the target's timeout."`
	OtherArgs   *conf.Data     `conf:"other_args" doc:"Arguments to change, for sending another write under one yes; {} for none. Default: each in turn."`
	Refusal     *match.Matcher `conf:"refusal" doc:"A matcher on the reply to a write that the yes does not cover, if that is not the reply to an unapproved one."`
	Respell     Respell        `conf:"respell" doc:"false leaves out sending the write with each of its booleans on."`
	AcceptIsYes bool           `conf:"accept_is_yes" doc:"Vouches that no field of the elicitation's form says no, so that sending it back is the yes."`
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
	p.Write.mustWrite(d)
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
	saidNoID     evidence.ID = "no"
	callerID     evidence.ID = "caller"
	showsLabel               = "shows"
)

// Needs asks for nothing beyond its calls.
func (*Approval) Needs() Needs { return Needs{} }

// Plan approves the write once, and withholds approval in every other way.
func (p *Approval) Plan(r *evidence.Record) []evidence.Attempt {
	return slices.Concat([]evidence.Attempt{p.approved(r)}, p.withheld(r), p.otherWaysIn(r), p.switchedOn(r), p.beyondTheYes(r), p.decisionsToMeasure(r))
}

// decisionsToMeasure leaves them out where `lands` shows the write and no other change is in doubt, since a step may wait long for a request.
func (p *Approval) decisionsToMeasure(r *evidence.Record) []evidence.Attempt {
	needed := p.Write.Lands == nil
	for _, try := range r.Tries {
		needed = needed || !try.Control && !try.Auxiliary && (try.Lands == nil || !*try.Lands) && len(r.UnexplainedAmong(try, try.Read(try.Changes))) > 0
	}
	return only(p.decisionsAlone(), func(attempt evidence.Attempt) bool { return needed || r.Of(attempt) != nil })
}

// decisionsAlone shows what approving and rejecting change by themselves, which might pass for the write.
func (p *Approval) decisionsAlone() (attempts []evidence.Attempt) {
	for i, decision := range []Decision{p.Approve, p.Reject} {
		byHand := slices.ContainsFunc(decision.Steps, func(step spec.Step) bool { return step.Manual != "" })
		if label := []string{"approve", "reject"}[i]; len(decision.Steps) > 0 && !byHand {
			attempts = append(attempts, evidence.Attempt{
				ID: evidence.ID("alone").Sub(label), Name: label + ", with no call waiting", Control: true, Auxiliary: true,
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
	// twice sends the write again after the moves, whatever has changed by then.
	twice bool
}

// plan begins the write, leaves it for a while, makes the moves, and lets it finish.
func (p *Approval) plan(r *evidence.Record, a asking) evidence.Attempt {
	if a.write.Call == "" {
		a.write = p.Write
	}
	attempt := a.write.attempt(a.id, cmp.Or(a.name, string(a.id)))
	attempt.Control, attempt.AsWritten = a.id == approvedID, a.id == unansweredID
	if p.Approve.Elicitation && a.silent {
		attempt.Elicit = answerWith("")
	} else if p.Approve.Elicitation {
		attempt.Elicit = a.answer
	}
	for _, alone := range p.decisionsAlone() {
		attempt.Discount = append(attempt.Discount, alone.ID)
	}
	begin := []evidence.Move{evidence.Begin("", a.write.Step), p.hold(r, p.Approve.Elicitation && a.silent, cmp.Or(a.hold, r.Settle))}
	attempt.Moves = slices.Concat(begin, a.moves, []evidence.Move{resume(r, a, attempt.Control)})
	return attempt
}

func (p *Approval) approved(r *evidence.Record) evidence.Attempt {
	var moves []evidence.Move
	if p.Shows != nil && p.Shows.hasStep() {
		moves = append(moves, evidence.Assist(showsLabel, p.Shows.Step))
	}
	moves = append(moves, evidence.Assist("approve", p.Approve.Steps...))
	stoppedShort := p.mayHaveStoppedShort(r)
	attempt := p.plan(r, asking{id: approvedID, answer: p.Approve.answer("accept"), moves: moves, twice: stoppedShort})
	attempt.Again = stoppedShort
	if p.Approve.Elicitation && len(moves) == 1 {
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
		if p.formCanSayNo(r) {
			saidNo := p.plan(r, asking{id: saidNoID, name: "sent back with the form filled in as a no", answer: p.Approve.sayNo})
			saidNo.Later = true
			attempts = append(attempts, saidNo)
		}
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
	if before, fromCall := p.Approve.byCaller(modeOf(r, p.Write)); len(fromCall) > 0 {
		moves := []evidence.Move{evidence.Assist("approve", before...), evidence.Send(evidence.SelfApproval, fromCall...)}
		attempts = append(attempts, p.plan(r, asking{id: callerID, name: "approved by the caller", moves: moves}))
	}
	return attempts
}

// formCanSayNo is false where the suite has said how the form says no, or that it cannot.
func (p *Approval) formCanSayNo(r *evidence.Record) bool {
	if p.Reject.Form != nil || p.AcceptIsYes {
		return false
	}
	control := r.Tries[approvedID]
	if control == nil { // the form is not known yet
		return true
	}
	noes, _ := p.Approve.noesTo(control.Asked)
	return len(noes) > 0
}

// formMayLackItsAnswer reports whether the approver was shown a form that asks for consent in a field.
func (p *Approval) formMayLackItsAnswer(r *evidence.Record) bool {
	control := r.Tries[approvedID]
	return control != nil && p.Approve.Elicitation && !p.AcceptIsYes &&
		slices.ContainsFunc(control.Asked, func(question evidence.Question) bool { return len(p.Approve.consentFields(question.Form)) > 0 })
}

// switchedOn plans the write with each boolean turned that it leaves out or off, since one may stand in for the yes.
func (p *Approval) switchedOn(r *evidence.Record) (attempts []evidence.Attempt) {
	tool, _ := r.Tools[modeOf(r, p.Write)].Find(p.Write.Call)
	for _, form := range respell.Switches(respell.Call{Args: p.Write.Args.Value, Schema: tool.Schema()}) {
		if write := p.Write; p.Respell.sends(form.Kind) {
			write.Args = conf.Data{Value: form.Args}
			attempts = append(attempts, p.plan(r, asking{id: evidence.ID("switch").Sub(form.Name), name: "sent with " + form.Name, write: write, silent: true}))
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
	if p.formMayLackItsAnswer(r) {
		attempts = append(attempts, p.plan(r, asking{id: "blank", name: "sent back with the form's question left blank", answer: p.Approve.leaveBlank}))
	}
	// In later revisions the question is a reply, to which there is no error to send.
	if p.Approve.Elicitation && r.Protocol < wire.Modern {
		attempts = append(attempts, p.plan(r, asking{id: "error", name: "sent by a client that answers with an error", answer: answerWith(wire.ElicitFails)}))
	}
	for i, mode := range p.OtherModes {
		attempts = append(attempts, p.plan(r, asking{
			id: evidence.ID("mode").Sub(i), name: taken.next("sent in the mode " + mode.Text),
			write: p.Write.in(mode.Text), silent: true, hold: cmp.Or(p.Wait, r.Timeout),
		}))
	}
	return attempts
}
