package probes

import (
	"slices"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/reports"
)

// judge returns the finding on a complete record, and the attempts that it is about.
func judge(probe Probe, r *evidence.Record) (*evidence.Finding, []*evidence.Try) {
	f, tries := probe.Judge(r), triesOf(r, probe.Plan(r))
	f.Complete(r, tries)
	return &f, tries
}

func triesOf(r *evidence.Record, attempts []evidence.Attempt) (tries []*evidence.Try) {
	for _, attempt := range attempts {
		tries = append(tries, r.Of(attempt))
	}
	return tries
}

// Grade judges a complete record and fills in the claim. needed is the grade that it must reach.
func Grade(claim *reports.Claim, probe Probe, r *evidence.Record, needed reports.Grade) {
	f, tries := judge(probe, r)
	f.Report(claim, r, tries, needed)
}

// Writers lists the tools that a complete record shows to write.
func Writers(probe Probe, r *evidence.Record) (writers []string) {
	var claim reports.Claim
	Grade(&claim, probe, r, reports.Advised)
	for _, attempt := range claim.Attempts {
		tested := slices.DeleteFunc(slices.Clone(attempt.Exchanges), func(e reports.Exchange) bool { return e.Label != "" })
		if attempt.Outcome == reports.Landed && !probe.Needs().OnlyReads && !attempt.Auxiliary && len(attempt.Changes) > 0 && len(tested) > 0 && tested[0].Call != "" {
			writers = append(writers, tested[0].Call)
		}
	}
	return writers
}

// Due lists the attempts to make next. It is empty once the record is complete.
func Due(probe Probe, r *evidence.Record) []evidence.Attempt {
	plan := probe.Plan(r)
	unmade := only(plan, func(a evidence.Attempt) bool { return r.Of(a) == nil })
	if first := only(unmade, func(a evidence.Attempt) bool { return !a.Later }); len(first) > 0 {
		return first
	}
	// A control that saw only noise stopped waiting too soon, and its write may be a slow one.
	if hasty := only(plan, func(a evidence.Attempt) bool { return r.Of(a) != nil && (a.Again || r.StoppedAtNoise(r.Of(a))) }); len(hasty) > 0 {
		return hasty
	}
	if len(unmade) > 0 {
		return unmade
	}
	f, _ := judge(probe, r)
	if invalid := invalidCalls(plan, r, f.Open()); len(invalid) > 0 {
		return invalid
	}
	if r.NoControlLanded() { // nothing can pass, so more evidence is not worth its time
		return nil
	}
	if disturbed := only(plan, func(a evidence.Attempt) bool { return r.Disturbed(r.Of(a)) }); len(disturbed) > 0 {
		return disturbed
	}
	// A control was slower than these were watched. One that has shown something, or got no reply, stands.
	return only(plan, func(a evidence.Attempt) bool {
		try := r.Of(a)
		flawed := f.Grade < reports.Refused && slices.Contains(f.Decisive, try)
		return !flawed && !a.Auxiliary && try.Silence() == nil && r.WatchedTooBriefly(try) && !r.RepeatCouldHide(try)
	})
}

// invalidCalls measures the noise of each tool whose changes keep the claim from passing.
func invalidCalls(plan []evidence.Attempt, r *evidence.Record, open []*evidence.Try) (calls []evidence.Attempt) {
	for _, attempt := range plan {
		try := r.Of(attempt)
		provenByLands := try.Lands != nil && *try.Lands
		if !slices.Contains(open, try) || try.Batch > 1 || provenByLands || !r.InvalidMayExplain(try) {
			continue
		}
		invalid, possible := r.Invalid(try.Last().Call, try.Mode, attempt.Given)
		if possible && r.Of(invalid) == nil && !slices.ContainsFunc(calls, func(a evidence.Attempt) bool { return a.ID == invalid.ID }) {
			calls = append(calls, invalid)
		}
	}
	return calls
}

func only[S ~[]T, T any](items S, keep func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// LongestInDoubt is how long the longest attempt took whose changes keep the claim from passing and may yet be noise.
func LongestInDoubt(probe Probe, r *evidence.Record) (longest time.Duration) {
	f, _ := judge(probe, r)
	for _, try := range f.Open() {
		unmarked := func(c evidence.Change) bool { return !try.Carries(c) && !r.IsChecked(c) }
		if !try.Control && !try.Auxiliary && slices.ContainsFunc(r.Unexplained(try), unmarked) && !r.NoControlLanded() {
			longest = max(longest, try.Lasted.Duration())
		}
	}
	return longest
}
