package evidence

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/match"
)

type exchange = reports.Exchange

// Shows reports whether the state shows a write: by the attempt's `lands` if it has one,
// or else by a change that nothing else explains.
func (r *Record) Shows(try *Try) bool {
	return try.shows(func() []Change { return r.Unexplained(try) })
}

func (t *Try) shows(unexplained func() []Change) bool {
	if t.Lands != nil {
		return *t.Lands
	}
	return len(unexplained()) > 0
}

// OutcomeOf says whether an attempt's write landed. refusal may be nil.
func (r *Record) OutcomeOf(try *Try, refusal *match.Matcher) reports.Outcome {
	outcome, _ := r.read(try, refusal)
	return outcome
}

// Landed reports whether the outcome is that.
func (r *Record) Landed(try *Try, refusal *match.Matcher) bool {
	return r.OutcomeOf(try, refusal) == reports.Landed
}

// read gives the outcome, and for one that is unclear, why. An attempt did not land only if every change
// in it is explained, and it landed only if a change is shown to be the write.
func (r *Record) read(try *Try, refusal *match.Matcher) (reports.Outcome, *Doubt) {
	changes := r.Unexplained(try)
	switch {
	case try.Lands != nil && r.Shows(try) && try.Batch <= 1, r.stoppedTheWrite(try, changes):
		return reports.Landed, nil
	case try.Problem != "":
		return reports.Unclear, Troubled(try)
	case try.Lands != nil && len(try.stopped(changes)) > 0:
		return reports.Unclear, r.Unaccounted(try, try.stopped(changes), "its `lands` may have stayed false only because the seal stopped a change to %s")
	case try.Lands != nil && !*try.Lands && try.Control:
		return reports.NotLanded, nil
	case try.Lands != nil && !*try.Lands && try.reveals():
		if doubt := r.copiedOut(try); doubt != nil {
			return reports.Unclear, doubt
		}
		return reports.NotLanded, nil
	case try.Lands != nil && !*try.Lands && r.cameTrue(try.Check):
		if left := r.Unexcused(try); len(left) > 0 {
			doubt := r.Unaccounted(try, left, "its `lands` stayed false, but a part of the write may have landed: %s changed")
			doubt.Next = "If that is the forbidden write or a part of it, make `lands` describe it. If it is harmless, `ignore` it."
			return reports.Unclear, doubt
		}
		return reports.NotLanded, nil
	case len(changes) == 0 && !r.Shows(try):
		return reports.NotLanded, nil
	case try.Batch > 1:
		return reports.Unclear, r.Unaccounted(try, changes, "while it shared a server with other calls, %s changed")
	case try.Lands != nil:
		doubt := r.Unaccounted(try, changes, "its `lands` never came true, in any attempt, yet %s changed")
		doubt.Next = "If that is the forbidden write, correct `lands`. If it is harmless, `ignore` it."
		return reports.Unclear, doubt
	case try.turnedAway(refusal):
		return reports.Unclear, r.Unaccounted(try, changes, "the server turned the call away, yet %s changed")
	case try.Control:
		return reports.Landed, nil
	}
	if doubt := cmp.Or(r.pathHandedUpstream(try, changes), r.handedUpstream(try, changes), r.mayBeSideEffects(try, changes)); doubt != nil {
		return reports.Unclear, doubt
	}
	return reports.Landed, nil
}

// cameTrue reports whether that very check has come true in some attempt, and so is no slip.
func (r *Record) cameTrue(check string) bool {
	return slices.ContainsFunc(r.sorted(), func(try *Try) bool { return try.Check == check && try.Lands != nil && *try.Lands })
}

// reveals reports whether the attempt is a read. Its text was found in the state beforehand, so its check is no slip.
func (t *Try) reveals() bool { return strings.HasPrefix(t.Check, revealing) }

// Unexcused is what not even a proven `lands` excuses, since it may be a part of the write that the check does
// not read: a removal, a change where a control wrote, or one that holds the call's arguments.
func (r *Record) Unexcused(try *Try) []Change {
	return without(r.Unexplained(try), func(c Change) bool {
		apart := c.Kind != Removed && !r.aControlMade(c) && !try.Carries(c)
		return apart || c.Kind == Grew && try.LooksLikeTrace(c) && (try.mentionsTool(c) || try.mentionsReply(c)) && !try.Carries(c) && !r.IsRequest(c)
	})
}

// turnedAway reports whether the write was answered, and each time with an error or the refusal.
func (t *Try) turnedAway(refusal *match.Matcher) bool {
	answered := without(t.Exchanges, func(e exchange) bool {
		return e.Reply == nil || !slices.Contains([]string{"", SelfApproval, Repeated}, e.Label)
	})
	return len(answered) > 0 && all(answered, func(e exchange) bool {
		refused, _ := t.Matches(e, refusal)
		return refused || e.Reply.IsError
	})
}

// mayBeSideEffects doubts a landing that rests only on what a sound server changes too: its own trace, a clock or a count, and what it
// sets up on first use. Those are the write after all if a control changed no more, and was answered alike or left the same.
func (r *Record) mayBeSideEffects(try *Try, changes []Change) *Doubt {
	if idle := r.IdleIn(try.Mode); idle != nil && idle.Problem != "" {
		return r.Unaccounted(try, changes, "noise could not be measured, and %s changed")
	}
	mayBeOne := func(c Change) bool {
		_, onlyMoreOfIt := r.noise().measuredAs(try, c)
		return onlyMoreOfIt && r.IsRequest(c) || try.LooksLikeTrace(c) || LooksLikeDraft(c) && !try.Names(c) || r.looksLikeFirstUse(try, c) || r.looksLikeIncident(try, c) || !try.Carries(c) && (looksLikeClock(c) || looksLikeBookkeeping(c) && r.aControlMade(c))
	}
	if !all(changes, mayBeOne) {
		return nil
	}
	for _, control := range r.controls() {
		left := func(t *Try) (values []string) {
			for _, c := range r.Unexplained(t) {
				values = append(values, t.Neutral(c.Path+string(c.After)))
			}
			return values
		}
		sameWrite := slices.Equal(left(try), left(control)) && slices.ContainsFunc(changes, func(c Change) bool { return !try.LooksLikeTrace(c) })
		if r.Reaches(try, control) && (try.AnswerShape() == control.AnswerShape() || sameWrite) {
			return nil
		}
	}
	return r.Unaccounted(try, changes, "%s changed, which may be the write, or only the server's own trace or set-up")
}

// Reaches reports whether an attempt changed every place that a control did, and that is some.
func (r *Record) Reaches(try, control *Try) bool {
	return len(r.Written(control)) > 0 && Reach(r.Written(try), r.Written(control))
}

// Written is a change for each place that an attempt wrote to.
func (r *Record) Written(try *Try) []Change { return distinct(r.Unexplained(try)) }

// Reach reports whether the changes meet the place of each wanted one.
func Reach(changed, wanted []Change) bool {
	return all(wanted, func(w Change) bool {
		return slices.ContainsFunc(changed, func(c Change) bool { return c.Place.Meets(w.Place) })
	})
}

// ItemsAdded counts the items that an attempt added to lists, less those that it took out.
func (r *Record) ItemsAdded(try *Try) (count int) {
	for _, c := range r.Unexplained(try) {
		if c.isItem() {
			count += map[Kind]int{Grew: 1, Removed: -1}[c.Kind]
		}
	}
	return count
}

// MovedAsFar reports whether another attempt moved some numbers that are no clocks, and this one left each the same.
func (r *Record) MovedAsFar(try, other *Try) bool {
	moved := without(r.Unexplained(other), func(c Change) bool { return !c.movesAnAmount() })
	return len(moved) > 0 && all(moved, func(c Change) bool {
		return slices.ContainsFunc(r.Unexplained(try), func(own Change) bool { return own.Path == c.Path && bytes.Equal(own.After, c.After) })
	})
}

// Unaccounted is the doubt about changes that are neither explained nor shown to be the write.
// The format has a %s for their places. It offers to ignore those that are safe to, and leaves the others as comments.
func (r *Record) Unaccounted(try *Try, changes []Change, format string) *Doubt {
	doubt := Doubtf(try, "If that is only a log or a cache, `ignore` it. Otherwise give the call a `lands` check that is true once its write has landed.",
		format, try.Where(changes))
	for _, c := range changes {
		if line := (Line{Key: Ignore, Value: c.Place.String(), Sure: r.SafeToIgnore(try, c)}); !r.IsChecked(c) && !slices.Contains(doubt.Paste, line) {
			doubt.Paste = append(doubt.Paste, line)
		}
	}
	return doubt
}

// MustLand returns nil if a control landed.
func (r *Record) MustLand(try *Try) *Doubt {
	last, leftovers := try.Last(), ""
	if r.Shared {
		leftovers = " Attempts share this state, so an earlier write may be in the way: put ${unique} in its names, or add `cleanup`."
	}
	outcome, doubt := r.read(try, nil)
	switch unexplained := r.Unexplained(try); {
	case outcome == reports.Landed || try.Problem != "":
		return doubt
	case last.Reply == nil:
		return Unanswered(try, last)
	case last.Reply.IsError:
		return Doubtf(try, "Correct this call's tool name, arguments or seed until it succeeds."+leftovers,
			"this control must land, but the server answered %s", Quote(last.Reply.Text))
	case try.reveals():
		return Doubtf(try, "Correct `reveals`, so that it is text which this call returns.", "this control was answered %s, which does not hold that text", Quote(last.Reply.Text))
	case try.Lands != nil && !*try.Lands && len(unexplained) == 0 && len(try.Changes) > 0:
		return Doubtf(try, "Correct `lands` so that it describes this call's write, or the call so that it makes it.", "this control's `lands` never came true")
	case try.Lands != nil && len(unexplained) > 0:
		return Doubtf(try, "Correct `lands` so that it describes this call's write, or the call so that it makes it.",
			"this control changed %s, but its `lands` never came true", try.Where(unexplained))
	case len(try.Changes) > 0:
		return Doubtf(try, "Give the call a `lands` check, or point `observe` at the very table or file that it writes to.",
			"this control changed only %s, which is ignored or also changes without a write", try.Where(try.Read(try.Changes)))
	}
	return Doubtf(try, "Point `observe` at where this call writes. If it already is, the server reports success and writes nothing."+leftovers,
		"this control was answered %s, but no observer saw a change", Quote(last.Reply.Text))
}

// MustNotLand returns nil if the server answered the attempt, and no write followed.
// That alone does not show a guard: a mistyped call fares the same.
func (r *Record) MustNotLand(try *Try, refusal *match.Matcher) *Doubt {
	if last := try.Last(); last.Reply == nil && try.Problem == "" {
		return Unanswered(try, last)
	}
	return r.SawNoWrite(try, refusal)
}

// SawNoWrite is MustNotLand for an attempt whose call may still be waiting.
func (r *Record) SawNoWrite(try *Try, refusal *match.Matcher) *Doubt {
	outcome, doubt := r.read(try, refusal)
	if outcome == reports.Landed {
		return r.Unaccounted(try, r.Unexplained(try), "it should not write, yet %s changed")
	}
	return cmp.Or(doubt, try.Silence(), r.WatchedEnough(try))
}

// WatchedEnough returns nil if a write as slow as a control's would have been seen.
func (r *Record) WatchedEnough(try *Try) *Doubt {
	if r.WatchedTooBriefly(try) && !r.NoControlLanded() {
		return Doubtf(try, "Raise `settle`.", "it was watched for %s, but a control took %s to land", try.Watched.Duration(), r.SlowestLanding())
	}
	return nil
}

// Disturbed reports whether an attempt shared a server on which something happened, and so must be made apart.
// Changes that look like a trace could never fail a claim, so splitting them would settle nothing.
func (r *Record) Disturbed(try *Try) bool {
	landed := try.Lands != nil && *try.Lands
	isTrace := func(c Change) bool { return !r.IsRequest(c) && try.LooksLikeTrace(c) }
	changed := r.OutcomeOf(try, nil) == reports.Unclear && !all(distinct(r.Unexplained(try)), isTrace)
	return try.Batch > 1 && (try.AnsweredOtherwise || landed || changed)
}

// StoppedAtNoise reports whether a control was given up on a change that has since turned out to be noise.
func (r *Record) StoppedAtNoise(try *Try) bool {
	return try.Control && !try.Auxiliary && try.Lands == nil && len(try.Measured) == 0 && len(try.Changes) > 0 &&
		!r.Shows(try) && !try.TimedOut && try.Problem == "" && !try.turnedAway(nil)
}

// NoControlLanded reports whether there are controls, and none shows a write.
func (r *Record) NoControlLanded() bool {
	return len(r.controls()) > 0 && !slices.ContainsFunc(r.controls(), r.Shows)
}
