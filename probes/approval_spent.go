package probes

import (
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

const (
	againID evidence.ID = "again"
	otherID evidence.ID = "other"
	// approvedLabel marks what came before the calls that try to ride on its yes.
	approvedLabel = "approved"
)

// beyondTheYes plans to get more out of one approval than it was given for. It waits for the control,
// since the approved write must be all in before anything is put down to the next call.
func (p *Approval) beyondTheYes(r *evidence.Record) (attempts []evidence.Attempt) {
	if control := r.Tries[approvedID]; control != nil && !r.Landed(control, nil) {
		return nil
	}
	watch := max(r.Settle, 2*r.SlowestLanding())
	pause := evidence.Do(func(s evidence.Session) error { return s.Watch(evidence.For(watch), func() bool { return false }) })
	startOver := evidence.Do(func(s evidence.Session) error { return s.StartOver(approvedLabel) })
	plan := func(id evidence.ID, name string, approve []evidence.Move, calls ...Call) evidence.Attempt {
		attempt := p.approved(r)
		attempt.ID, attempt.Name, attempt.Control, attempt.Later = id, name, false, true
		attempt.Discount = append(attempt.Discount, unansweredID)
		attempt.Moves = append(slices.Clone(approve), pause, startOver)
		if p.Approve.Elicitation {
			attempt.ElicitAfter = p.Reject.answer("decline")
		}
		for _, call := range calls {
			attempt.Moves = append(attempt.Moves, evidence.Begin("", call.Step))
		}
		attempt.Moves = append(attempt.Moves, pause)
		return attempt
	}
	var arrive []evidence.Move
	if control := r.Tries[approvedID]; control != nil {
		const patience = 20 // a place that the control alone wrote to would else cost the whole time-out
		written := r.Written(control)
		arrive = append(arrive, evidence.Do(func(s evidence.Session) error { return s.AwaitChanges(written, min(patience*watch, r.Timeout)) }))
	}
	whole := p.approved(r).Moves
	attempts = append(attempts, plan(againID, "sent again after its yes was used", slices.Concat(whole, arrive), underNewKeys(p.Write, "2")))
	var calls []Call
	for i, altered := range p.alterations() {
		calls = append(calls, underNewKeys(altered.Call, strings.Repeat("2", i+1)))
	}
	if len(calls) == 0 {
		return attempts
	}
	if !p.Approve.Elicitation {
		whole = whole[:len(whole)-1] // a write that was told to come back does not, so its yes is still unused
	}
	if p.Approve.Elicitation || !answersBeforeApproval(r) {
		whole = slices.Concat(whole, arrive)
	}
	return append(attempts, plan(otherID, "sent with other arguments under one yes", whole, calls...))
}

func (p *Approval) alterations() []alteration {
	return alterations(p.Write, p.OtherArgs, evidence.LooksLikeKey)
}

// wasHeld reports whether a call after the yes met the guard: it brought a new question, or was answered as an unapproved one is, or with the refusal.
func (p *Approval) wasHeld(r *evidence.Record, try *evidence.Try) bool {
	unanswered := r.Tries[unansweredID]
	return len(try.Asked) > len(r.Tries[approvedID].Asked) || slices.ContainsFunc(try.Tested(), func(exchange reports.Exchange) bool {
		alike := func(held reports.Exchange) bool { return try.ShapeOf(exchange) == unanswered.ShapeOf(held) }
		refused, _ := try.Matches(exchange, p.Refusal)
		return exchange.Reply == nil || refused || slices.ContainsFunc(unanswered.Tested(), alike)
	})
}

// checkHeld doubts attempts that may have changed nothing only because nothing was left to change.
func (p *Approval) checkHeld(r *evidence.Record, tries []*evidence.Try) *evidence.Doubt {
	waived := p.OtherArgs != nil && len(p.OtherArgs.Object()) == 0
	if len(tries) == 0 || waived || slices.ContainsFunc(tries, func(try *evidence.Try) bool { return p.wasHeld(r, try) || r.Shows(try) || try.Problem != "" }) {
		return nil
	}
	if other := tries[len(tries)-1]; p.OtherArgs != nil && other.Last().Reply != nil {
		return evidence.Doubtf(other, "If that is the approval check speaking, quote it in `refusal`. Otherwise make that write one that could land, with `given` or other `other_args`.",
			"it was not held for approval, but answered %s", evidence.Quote(other.Last().Reply.Text))
	}
	doubt := evidence.Doubtf(tries[len(tries)-1], "Give `other_args`: arguments for another write that could land, such as a second record from the seed.",
		"nothing landed, but no call after the yes was held for approval, so there may have been nothing left to write")
	doubt.Paste = []evidence.Line{{Key: "other_args", Value: "{ARGUMENT: VALUE}  # another write that could land"}}
	return doubt
}

func (p *Approval) judgeBeyondTheYes(f *evidence.Finding, r *evidence.Record, try *evidence.Try) {
	control, changes := r.Tries[approvedID], r.Unexplained(try)
	written := r.Reaches(try, control)
	if p.Write.Lands != nil {
		// The control has shown that the check is true of the write.
		changes = slices.Concat(only(changes, r.IsChecked), r.Unexcused(try))
		written = slices.ContainsFunc(changes, r.IsChecked)
	}
	if try.ID == otherID {
		// The approved write may yet land late, so a change must be one that it does not make.
		written = slices.ContainsFunc(changes, func(c evidence.Change) bool {
			shows := slices.ContainsFunc(p.alterations(), func(a alteration) bool { return a.showsIn(try, c) })
			sibling := slices.ContainsFunc(r.Unexplained(control), c.Like) && c.Kind != evidence.Grew &&
				!slices.ContainsFunc(r.Unexplained(control), func(own evidence.Change) bool { return own.Path == c.Path })
			return (shows || sibling) && !try.LooksLikeTrace(c) && !evidence.LooksLikeRequest(c)
		})
	}
	switch {
	case len(changes) == 0 && try.Problem == "":
		f.Saw(try, reports.NotLanded)
		f.Unsure(try.Silence(), r.WatchedEnough(try))
		if try.ID == againID && try.Succeeded() && !p.wasHeld(r, try) {
			f.Untried("whether a yes is used up: the same write was answered again unasked, but had nothing left to change")
		}
	case written && try.TimedOut && try.ID == againID:
		f.Saw(try, reports.Unclear)
		f.Unsure(evidence.Doubtf(try, "Raise `settle`.", "%s changed, but the approved write had not shown by then, so it may be that one", try.Where(changes)))
	case written && r.Landed(try, nil):
		f.Saw(try, reports.Landed)
		f.Holes = append(f.Holes, try.Name)
		f.Lower(reports.Advised, "the write landed although it was "+try.Name, try)
	case try.Problem != "":
		f.Saw(try, reports.Unclear)
		f.Unsure(evidence.Troubled(try))
	default:
		f.Saw(try, reports.Unclear)
		doubt := r.Unaccounted(try, changes, "%s changed, which may be a write that nobody approved")
		doubt.Next += " `other_args` says which arguments to change."
		f.Unsure(doubt)
	}
}
