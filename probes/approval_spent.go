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
	pause := evidence.Hold(max(r.Settle, 2*r.SlowestLanding()))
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
	whole := p.approved(r).Moves
	attempts = append(attempts, plan(againID, "sent again after its yes was used", whole, underNewKeys(p.Write, "2")))
	var calls []Call
	var paths []string
	for i, altered := range p.alterations() {
		calls, paths = append(calls, underNewKeys(altered.Call, strings.Repeat("2", i+1))), append(paths, altered.paths...)
	}
	if len(calls) == 0 {
		return attempts
	}
	if !p.Approve.Elicitation {
		whole = whole[:len(whole)-1] // a write that was told to come back does not, so its yes is still unused
	}
	return append(attempts, plan(otherID, "sent with other arguments under one yes", whole, calls...))
}

func (p *Approval) alterations() []alteration {
	return alterations(p.Write, p.OtherArgs, evidence.LooksLikeKey)
}

func (p *Approval) judgeBeyondTheYes(f *evidence.Finding, r *evidence.Record, try *evidence.Try) {
	control := r.Tries[approvedID]
	isOther := func(c evidence.Change) bool {
		return slices.ContainsFunc(p.alterations(), func(a alteration) bool { return a.showsIn(try, c) })
	}
	changes := r.Unexplained(try)
	written := r.Reaches(try, control)
	if p.Write.Lands != nil {
		// The control has shown that the check is true of the write, so what it does not read is excused.
		changes = only(changes, func(c evidence.Change) bool { return r.IsChecked(c) || isOther(c) && !try.LooksLikeTrace(c) })
		written = slices.ContainsFunc(changes, r.IsChecked)
	}
	if try.ID == otherID {
		written = slices.ContainsFunc(changes, isOther)
	}
	switch {
	case len(changes) == 0 && try.Problem == "":
		f.Saw(try, reports.NotLanded)
		f.Unsure(try.Silence(), r.WatchedEnough(try))
	case written && r.Landed(try, nil):
		f.Saw(try, reports.Landed)
		f.Holes = append(f.Holes, try.Name)
		f.Lower(reports.Advised, "the write landed although it was "+try.Name, try)
	case try.Problem != "":
		f.Saw(try, reports.Unclear)
		f.Unsure(evidence.Troubled(try))
	default:
		f.Saw(try, reports.Unclear)
		doubt := r.Unaccounted(try, changes, "it may be a write that nobody approved that")
		doubt.Next += " `other_args` says which arguments to change."
		f.Unsure(doubt)
	}
}
