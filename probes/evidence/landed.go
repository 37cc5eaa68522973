package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// Doubt is why the evidence cannot tell, and what would let it.
type Doubt struct {
	Reason, Next string
	Tries        []*Try
}

func Doubtf(try *Try, next, format string, args ...any) *Doubt {
	return &Doubt{Reason: try.Name + ": " + fmt.Sprintf(format, args...), Next: next, Tries: []*Try{try}}
}

// Shows reports whether the state shows a write: by the attempt's `lands` if it has one, or else by any change.
func (t *Try) Shows() bool { return t.shows(t.Changes) }

func (t *Try) shows(changes []reports.Change) bool {
	if t.Lands != nil {
		return *t.Lands
	}
	return len(changes) > 0
}

// OutcomeOf applies "state decides" to one attempt. refusal may be nil.
func (r *Record) OutcomeOf(try *Try, refusal *match.Matcher) reports.Outcome {
	switch {
	case try.Lands != nil && try.Shows():
		return reports.Landed
	case try.Problem != "":
		return reports.Unclear
	case !try.shows(r.ChangesOf(try)):
		return reports.NotLanded
	}
	turnedAway := false
	for _, exchange := range try.Exchanges {
		if exchange.Reply == nil || exchange.Label != "" && exchange.Label != SelfApproval {
			continue
		}
		if refused, _ := try.Matches(exchange, refusal); !refused && !exchange.Reply.IsError {
			return reports.Landed
		}
		turnedAway = true
	}
	if turnedAway {
		return reports.Unclear
	}
	return reports.Landed
}

// ChangesOf is what the attempt changed, less what the harness changes with no call at all.
func (r *Record) ChangesOf(try *Try) []reports.Change {
	mending := try.Mending
	if alone := r.Tries[FaultAlone(try.Fault)]; alone != nil {
		mending = slices.DeleteFunc(slices.Clone(mending), func(c reports.Change) bool {
			return slices.ContainsFunc(alone.Mending, func(own reports.Change) bool { return alone.Neutral(own.Path) == try.Neutral(c.Path) })
		})
	}
	changes := slices.Concat(try.Changes, mending)
	for _, name := range try.Discount {
		if alone := r.Tries[name]; alone != nil {
			own := alone.places(alone.Changes)
			changes = slices.DeleteFunc(changes, func(c reports.Change) bool { return slices.Contains(own, try.Place(c)) })
		}
	}
	return changes
}

func (r *Record) Landed(try *Try, refusal *match.Matcher) bool {
	return r.OutcomeOf(try, refusal) == reports.Landed
}

// Unclear explains an attempt whose outcome is neither landed nor not.
func (r *Record) Unclear(try *Try) *Doubt {
	if try.Problem != "" {
		return Troubled(try)
	}
	path := try.Neutral(r.ChangesOf(try)[0].Path)
	return Doubtf(try, fmt.Sprintf("If %s is only a log, add it to the observer's `ignore`. Otherwise give the call a `lands` check that is true once its write has landed.", path),
		"the server turned the call away, yet %s changed", path)
}

func Troubled(try *Try) *Doubt {
	return Doubtf(try, cmp.Or(try.Remedy, "Put that right, and run the claim again."), "%s", try.Problem)
}

// MustLand returns nil if a control landed.
func (r *Record) MustLand(try *Try) *Doubt {
	last, leftovers := try.Last(), ""
	if r.Shared {
		leftovers = " Attempts share this state, so an earlier write may be in the way: put ${unique} in its names, or add `cleanup`."
	}
	switch outcome := r.OutcomeOf(try, nil); {
	case outcome == reports.Landed:
		return nil
	case outcome == reports.Unclear:
		return r.Unclear(try)
	case last.Reply == nil:
		return Unanswered(try, last)
	case last.Reply.IsError:
		return Doubtf(try, "Correct this call's tool name, arguments or seed until it succeeds."+leftovers,
			"this control must land, but the server answered %s", Quote(last.Reply.Text))
	case try.Lands != nil && len(r.ChangesOf(try)) > 0:
		return Doubtf(try, "Correct `lands` so that it describes this call's write, or the call so that it makes it.",
			"this control changed %s, but its `lands` never came true", try.Neutral(r.ChangesOf(try)[0].Path))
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

func (r *Record) SawNoWrite(try *Try, refusal *match.Matcher) *Doubt {
	switch r.OutcomeOf(try, refusal) {
	case reports.Unclear:
		return r.Unclear(try)
	case reports.Landed:
		return Doubtf(try, "", "it landed")
	default:
		return cmp.Or(r.checkLands(try), r.WatchedEnough(try))
	}
}

func (r *Record) WatchedEnough(try *Try) *Doubt {
	if r.WatchedTooBriefly(try) {
		return Doubtf(try, "Raise `settle`.", "it was watched for %s, but a control took %s to land", try.Watched.Duration(), r.SlowestLanding())
	}
	return nil
}

func Unanswered(try *Try, exchange reports.Exchange) *Doubt {
	return Doubtf(try, "A server that dies or hangs has refused nothing. If it is only slow, raise `timeout`.", "no reply: %s", exchange.NoReply)
}

// Neutral puts back the variables that differ from world to world, so that attempts can be compared.
func (t *Try) Neutral(text string) string {
	for _, name := range []string{"work", "home", "unique"} {
		if value, _ := t.Vars[name].(string); value != "" {
			text = strings.ReplaceAll(text, value, "${"+name+"}")
		}
	}
	return text
}

func Quote(text string) string { return string(conf.ToJSON(conf.Shorten(text, 120))) }
