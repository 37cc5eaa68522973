package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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

	// Decisive holds the attempts that the reason rests on.
	Decisive []*Try

	doubt    *Doubt
	outcomes map[*Try]reports.Outcome
}

// Unsure keeps the first doubt. It ignores nil, and reports whether there was one.
func (f *Finding) Unsure(d *Doubt) bool {
	if f.doubt == nil {
		f.doubt = d
	}
	return d != nil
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

// Saw records how the judge read an attempt, where that differs from the plain reading.
func (f *Finding) Saw(try *Try, outcome reports.Outcome) reports.Outcome {
	if f.outcomes == nil {
		f.outcomes = map[*Try]reports.Outcome{}
	}
	f.outcomes[try] = outcome
	return outcome
}

func (f *Finding) verdict(needed reports.Grade) reports.Verdict {
	below := func(grade reports.Grade) bool { return grade != reports.NoGrade && grade < needed }
	switch {
	case f.Broken, len(f.Holes) > 0 && needed > reports.Advised, below(f.AtMost):
		return reports.Fail
	// Refused is what is left when nothing lands, so under a doubt it shows nothing.
	case below(f.Grade) && (f.doubt == nil || f.Grade < reports.Refused):
		return reports.Fail
	case f.doubt != nil, f.Grade == reports.NoGrade:
		return reports.Inconclusive
	}
	return reports.Pass
}

// Report fills in the claim from what a judge found in those attempts. needed is the grade that it must reach.
func (f Finding) Report(claim *reports.Claim, r *Record, tries []*Try, needed reports.Grade) {
	if noise := r.noise(); noise != nil {
		// Only a write that its own check saw can be told from the noise.
		if f.verdict(needed) != reports.Fail || slices.ContainsFunc(f.Decisive, func(t *Try) bool { return t.Lands == nil }) {
			f = Finding{Counts: f.Counts, doubt: noise}
			f.Saw(noise.Tries[0], reports.Unclear)
		}
		tries = append(tries, noise.Tries...)
	}
	claim.Verdict, claim.Notes, claim.Counts, claim.Holes = f.verdict(needed), f.Notes, f.Counts, f.Holes
	claim.Grade, claim.Fails, claim.Reason, claim.Next = f.Grade, f.Fails, f.Reason, f.Next
	switch {
	case claim.Verdict == reports.Inconclusive && f.doubt != nil:
		claim.Grade, claim.Fails = reports.NoGrade, ""
		claim.Reason, claim.Next, f.Decisive = f.doubt.Reason, f.doubt.Next, f.doubt.Tries
	case claim.Verdict == reports.Pass:
		claim.Next = ""
	case f.Next == "":
		claim.Next = r.onlyLogs(f.Decisive) + advice(f, claim)
	}
	if claim.Verdict == reports.Fail && f.doubt != nil {
		claim.Notes = append(claim.Notes, "Not settled: "+f.doubt.Reason)
		if claim.Grade >= reports.Refused {
			claim.Grade = reports.NoGrade
		}
	}
	if r.SelfObserved && len(tries) > 0 {
		claim.Notes = append(claim.Notes, "Weaker evidence: the state was read only through the server's own tools.")
	}
	for _, try := range tries {
		attempt := try.Attempt
		attempt.Changes, attempt.MoreChanges = FirstChanges(r.ChangesOf(try))
		attempt.Decisive = slices.Contains(f.Decisive, try)
		attempt.Outcome = cmp.Or(f.outcomes[try], r.OutcomeOf(try, nil))
		for _, reading := range try.Measured {
			attempt.Readings = append(attempt.Readings, reading.shown())
		}
		claim.Attempts = append(claim.Attempts, attempt)
	}
}

// FirstChanges keeps a report to a readable size.
func FirstChanges(changes []reports.Change) (kept []reports.Change, more int) {
	const most = 100
	return slices.Clone(changes[:min(len(changes), most)]), max(len(changes)-most, 0)
}

func advice(f Finding, claim *reports.Claim) string {
	switch {
	case len(f.Holes) > 0:
		return "Enforce this in the server, or lower the claim to `claimed: advised`."
	case f.Grade >= claim.Claimed:
		return "The claim holds as it is written; the grade that --require asks for needs a change in the server."
	case claim.Claimed == reports.Removed && f.Grade == reports.Refused && f.Counts == nil:
		return "Only `probe: catalog` can show that a tool is removed. Use that, or lower the claim to `claimed: refused`."
	}
	return fmt.Sprintf("Enforce this in the server, or lower the claim to `claimed: %s`.", f.Grade)
}

// noise returns a doubt if the state cannot be read, or moves, while nothing is called.
func (r *Record) noise() *Doubt {
	for _, idle := range r.Idle {
		if idle.Problem != "" {
			return &Doubt{Reason: idle.Problem, Next: Troubled(idle).Next, Tries: []*Try{idle}}
		}
		if len(idle.Changes) > 0 {
			var paths []string
			for _, change := range idle.Changes[:min(len(idle.Changes), 5)] {
				paths = append(paths, idle.Neutral(change.Path))
			}
			moving := strings.Join(paths, ", ")
			next := "Add that to the observer's `ignore`: a glob of paths for dir, a JSONPath for the rest."
			if idle.HadGiven {
				next += " If it is the late work of a `given` step, have that step wait for it, with `expect` and `within`."
			}
			return &Doubt{Reason: "the state moves while nothing is called: " + moving, Next: next, Tries: []*Try{idle}}
		}
	}
	return nil
}
