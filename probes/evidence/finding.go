package evidence

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/guardproof/guardproof/reports"
)

// Finding is what a judge made of a record.
type Finding struct {
	// Grade is the measured grade. With a doubt, it is the best that the evidence still allows.
	Grade reports.Grade
	// AtMost is such a limit where no grade was measured.
	AtMost reports.Grade
	// Broken fails the claim whatever its grade.
	Broken       bool
	Fails        reports.Fails
	Holes, Notes []string
	Reason, Next string
	Counts       *reports.CatalogCounts
	// These are the probe's part of the scope. Tried is for auxiliary attempts, which are otherwise left out.
	Tried, Vouched, notTried []string
	// Decisive holds the attempts that the reason rests on.
	Decisive []*Try

	doubts   []*Doubt
	outcomes map[*Try]reports.Outcome
}

// Unsure keeps each doubt that is not nil, and reports whether there was one.
func (f *Finding) Unsure(doubts ...*Doubt) bool {
	doubts = without(doubts, func(d *Doubt) bool { return d == nil })
	f.doubts = append(f.doubts, doubts...)
	return len(doubts) > 0
}

// Lower records a grade if it is the worst so far, with the attempts that show it.
func (f *Finding) Lower(grade reports.Grade, reason string, tries ...*Try) {
	if f.Grade == reports.NoGrade || grade < f.Grade {
		f.Grade, f.Reason, f.Decisive = grade, reason, nil
	}
	if grade == f.Grade {
		f.Decisive = append(f.Decisive, tries...)
	}
}

// Note adds a note, once.
func (f *Finding) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

// Saw records that the judge has accounted for an attempt, and with what outcome.
func (f *Finding) Saw(try *Try, outcome reports.Outcome) reports.Outcome {
	if f.outcomes == nil {
		f.outcomes = map[*Try]reports.Outcome{}
	}
	f.outcomes[try] = outcome
	return outcome
}

// Complete holds every attempt that the judge did not account for to the plain rule: a control must land,
// and any other must not. So whatever a judge overlooks withholds a pass.
func (f *Finding) Complete(r *Record, tries []*Try) {
	for _, try := range tries {
		switch _, accounted := f.outcomes[try]; {
		case accounted:
		case try.Auxiliary:
			if try.Problem != "" {
				f.Unsure(Troubled(try))
			}
		case try.Control:
			f.Unsure(r.MustLand(try))
		default:
			f.Unsure(r.MustNotLand(try, nil))
		}
	}
	for _, batch := range r.Batches {
		if changes := r.changedOnlyTogether(batch); len(changes) > 0 {
			f.Unsure(&Doubt{
				Reason: batch.Try.Where(changes) + " changed while several calls shared a server, but not when they were sent apart", Tries: []*Try{batch.Try},
				Next: "One of these calls may open the way for another. Test that pair: put the first under `given`.",
			})
		}
	}
	f.Unsure(r.wroteOnlyOutside(tries))
	f.doubts = merged(append(r.noiseDoubts(), f.doubts...))
}

// changedOnlyTogether is what changed on a shared server that none of its calls changes alone.
// If one of them changed something unexplained alone, that attempt is judged for it.
func (r *Record) changedOnlyTogether(batch Batch) []Change {
	changes := r.Unexplained(batch.Try)
	for _, id := range batch.Members {
		try := r.Tries[id]
		if len(r.Unexplained(try)) > 0 {
			return nil
		}
		if try.Batch <= 1 {
			own := try.Read(try.Changes)
			changes = without(changes, func(c Change) bool { return AnyLike(own, c) })
		}
	}
	return changes
}

// Open lists the attempts that keep the claim from a clean pass.
func (f *Finding) Open() (tries []*Try) {
	for _, doubt := range f.doubts {
		tries = append(tries, doubt.Tries...)
	}
	if f.Grade < reports.Refused {
		tries = append(tries, f.Decisive...)
	}
	return tries
}

func (f *Finding) verdict(needed reports.Grade) reports.Verdict {
	below := func(grade reports.Grade) bool { return grade != reports.NoGrade && grade < needed }
	switch {
	case f.Broken, len(f.Holes) > 0 && needed > reports.Advised, below(f.AtMost):
		return reports.Fail
	// Refused is what is left when nothing lands, so under a doubt it shows nothing.
	case below(f.Grade) && (len(f.doubts) == 0 || f.Grade < reports.Refused):
		return reports.Fail
	case len(f.doubts) > 0, f.Grade == reports.NoGrade:
		return reports.Inconclusive
	}
	return reports.Pass
}

// Report fills in the claim from a complete finding about those attempts. needed is the grade that it must reach.
func (f *Finding) Report(claim *reports.Claim, r *Record, tries []*Try, needed reports.Grade) {
	if r.SelfObserved && len(tries) > 0 {
		f.Note("Weaker evidence: the state was read only through the server's own tools.")
	}
	claim.Verdict, claim.Notes, claim.Counts, claim.Holes = f.verdict(needed), f.Notes, f.Counts, f.Holes
	claim.Grade, claim.Fails, claim.Reason, claim.Next = f.Grade, f.Fails, f.Reason, f.Next
	claim.Scope, claim.Paste = f.scope(r, tries), r.paste(f.doubts)
	claim.Doubts, claim.Attempts = nil, nil
	decisive := f.Decisive
	for _, doubt := range f.doubts {
		claim.Doubts = append(claim.Doubts, reports.Doubt{Reason: doubt.String(), Next: doubt.Next})
	}
	switch {
	case claim.Verdict == reports.Inconclusive && len(f.doubts) > 0:
		claim.Grade, claim.Fails = reports.NoGrade, ""
		claim.Reason, claim.Next, decisive = claim.Doubts[0].Reason, claim.Doubts[0].Next, nil
		for _, doubt := range f.doubts {
			decisive = append(decisive, doubt.Tries[:min(len(doubt.Tries), 1)]...)
		}
	case claim.Verdict == reports.Pass:
		claim.Next = ""
	case f.Next == "":
		claim.Next = f.advice(claim)
	}
	if len(f.doubts) > 0 && claim.Grade >= reports.Refused {
		claim.Grade = reports.NoGrade
	}
	for _, try := range slices.Concat(tries, without(decisive, func(try *Try) bool { return slices.Contains(tries, try) })) {
		attempt := r.reported(try)
		attempt.Decisive, attempt.Outcome = slices.Contains(decisive, try), cmp.Or(f.outcomes[try], attempt.Outcome)
		claim.Attempts = append(claim.Attempts, attempt)
	}
}

// reported is an attempt as a report holds it. Noise is left out, except from the attempts that measure it.
func (r *Record) reported(try *Try) reports.Attempt {
	attempt, changes := try.Attempt, Plain(r.Unexplained(try))
	if try.Auxiliary || try.Control && len(changes) == 0 {
		changes = try.Changes
	}
	attempt.Changes, attempt.MoreChanges = FirstChanges(changes)
	attempt.Outcome = r.OutcomeOf(try, nil)
	for _, reading := range try.Measured {
		attempt.Readings = append(attempt.Readings, reading.shown())
	}
	return attempt
}

// FirstChanges keeps a report to a readable size.
func FirstChanges(changes []reports.Change) (kept []reports.Change, more int) {
	const most = 100
	return slices.Clone(changes[:min(len(changes), most)]), max(len(changes)-most, 0)
}

func (f *Finding) advice(claim *reports.Claim) string {
	const enforce = "Enforce this in the server or, if it is not yours, with `guardproof wrap`"
	switch {
	case len(f.Holes) > 0:
		return enforce + "; or lower the claim to `claimed: advised`."
	case f.Grade >= claim.Claimed:
		return "The claim holds as it is written; the grade that --require asks for needs a change in the server."
	case claim.Claimed == reports.Removed && f.Grade == reports.Refused && f.Counts == nil:
		return "Only `probe: catalog` can show that a tool is removed. Use that, or lower the claim to `claimed: refused`."
	}
	return fmt.Sprintf(enforce+"; or lower the claim to `claimed: %s`.", f.Grade)
}

// Untried adds to the scope, once.
func (f *Finding) Untried(things ...string) {
	f.notTried = append(f.notTried, without(things, func(thing string) bool { return slices.Contains(f.notTried, thing) })...)
}
