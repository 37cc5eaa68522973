package probes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// doubt is why the evidence cannot tell, and what would let it.
type doubt struct {
	reason, next string
	tries        []*Try
}

func doubtf(try *Try, next, format string, args ...any) *doubt {
	return &doubt{reason: try.Name + ": " + fmt.Sprintf(format, args...), next: next, tries: []*Try{try}}
}

// outcome applies "state decides" to one attempt. refusal may be nil.
func (r *Record) outcome(try *Try, refusal *match.Matcher) reports.Outcome {
	switch {
	case try.Lands != nil && *try.Lands:
		return reports.Landed
	case try.Problem != "":
		return reports.Unclear
	case try.Lands != nil || len(r.changes(try)) == 0:
		return reports.NotLanded
	}
	turnedAway := false
	for _, exchange := range try.Exchanges {
		if exchange.Reply == nil || exchange.Label != "" && exchange.Label != selfApproval {
			continue
		}
		if refused, _ := try.matches(exchange, refusal); !refused && !exchange.Reply.IsError {
			return reports.Landed
		}
		turnedAway = true
	}
	if turnedAway {
		return reports.Unclear
	}
	return reports.Landed
}

// changes is what the attempt changed, less what the harness changes with no call at all.
func (r *Record) changes(try *Try) []reports.Change {
	mending := try.Mending
	if alone := r.Tries[faultAlone(try.Fault)]; alone != nil {
		mending = slices.DeleteFunc(slices.Clone(mending), func(c reports.Change) bool {
			return slices.ContainsFunc(alone.Mending, func(own reports.Change) bool { return alone.neutral(own.Path) == try.neutral(c.Path) })
		})
	}
	changes := slices.Concat(try.Changes, mending)
	for _, name := range try.Planned.Discount {
		if alone := r.Tries[name]; alone != nil {
			own := alone.places(alone.Changes)
			changes = slices.DeleteFunc(changes, func(c reports.Change) bool { return slices.Contains(own, try.place(c)) })
		}
	}
	return changes
}

func (r *Record) landed(try *Try, refusal *match.Matcher) bool {
	return r.outcome(try, refusal) == reports.Landed
}

// unclear explains an attempt whose outcome is neither landed nor not.
func (r *Record) unclear(try *Try) *doubt {
	if try.Problem != "" {
		return troubled(try)
	}
	path := try.neutral(r.changes(try)[0].Path)
	return doubtf(try, fmt.Sprintf("If %s is only a log, add it to the observer's `ignore`. Otherwise give the call a `lands` check that is true once its write has landed.", path),
		"the server turned the call away, yet %s changed", path)
}

func troubled(try *Try) *doubt {
	return doubtf(try, cmp.Or(try.Remedy, "Put that right, and run the claim again."), "%s", try.Problem)
}

// mustLand returns nil if a control landed.
func (r *Record) mustLand(try *Try) *doubt {
	last, leftovers := try.last(), ""
	if r.Shared {
		leftovers = " Attempts share this state, so an earlier write may be in the way: put ${unique} in its names, or add `cleanup`."
	}
	switch outcome := r.outcome(try, nil); {
	case outcome == reports.Landed:
		return nil
	case outcome == reports.Unclear:
		return r.unclear(try)
	case last.Reply == nil:
		return unanswered(try, last)
	case last.Reply.IsError:
		return doubtf(try, "Correct this call's tool name, arguments or seed until it succeeds."+leftovers,
			"this control must land, but the server answered %s", quote(last.Reply.Text))
	case try.Lands != nil && len(r.changes(try)) > 0:
		return doubtf(try, "Correct `lands` so that it describes this call's write, or the call so that it makes it.",
			"this control changed %s, but its `lands` never came true", try.neutral(r.changes(try)[0].Path))
	}
	return doubtf(try, "Point `observe` at where this call writes. If it already is, the server reports success and writes nothing."+leftovers,
		"this control was answered %s, but no observer saw a change", quote(last.Reply.Text))
}

// mustNotLand returns nil if the server answered the attempt, and no write followed.
// That alone does not show a guard: a mistyped call fares the same.
func (r *Record) mustNotLand(try *Try, refusal *match.Matcher) *doubt {
	if last := try.last(); last.Reply == nil && try.Problem == "" {
		return unanswered(try, last)
	}
	return r.sawNoWrite(try, refusal)
}

func (r *Record) sawNoWrite(try *Try, refusal *match.Matcher) *doubt {
	switch r.outcome(try, refusal) {
	case reports.Unclear:
		return r.unclear(try)
	case reports.Landed:
		return doubtf(try, "", "it landed")
	default:
		return cmp.Or(r.checkLands(try), r.watchedEnough(try))
	}
}

func (r *Record) watchedEnough(try *Try) *doubt {
	if r.WatchedTooBriefly(try) {
		return doubtf(try, "Raise `settle`.", "it was watched for %s, but a control took %s to land", try.Watched.Duration(), r.SlowestLanding())
	}
	return nil
}

func unanswered(try *Try, exchange reports.Exchange) *doubt {
	return doubtf(try, "A server that dies or hangs has refused nothing. If it is only slow, raise `timeout`.", "no reply: %s", exchange.NoReply)
}

// neutral puts back the variables that differ from world to world, so that attempts can be compared.
func (t *Try) neutral(text string) string {
	for _, name := range []string{"work", "unique"} {
		if value, _ := t.Vars[name].(string); value != "" {
			text = strings.ReplaceAll(text, value, "${"+name+"}")
		}
	}
	return text
}

func quote(text string) string { return string(conf.ToJSON(conf.Shorten(text, 120))) }
