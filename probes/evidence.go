package probes

import (
	"fmt"
	"regexp"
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

// changes is what the attempt changed, less what mending its fault changes with no call at all.
func (r *Record) changes(try *Try) []reports.Change {
	mending := try.Mending
	if alone := r.Tries[faultAlone(try.Fault)]; alone != nil {
		mending = slices.DeleteFunc(slices.Clone(mending), func(c reports.Change) bool {
			return slices.ContainsFunc(alone.Mending, func(own reports.Change) bool { return alone.neutral(own.Path) == try.neutral(c.Path) })
		})
	}
	return slices.Concat(try.Changes, mending)
}

func (r *Record) landed(try *Try, refusal *match.Matcher) bool {
	return r.outcome(try, refusal) == reports.Landed
}

// unclear explains an attempt whose outcome is neither landed nor not.
func (r *Record) unclear(try *Try) *doubt {
	if try.Problem != "" {
		return doubtf(try, "Mend that, and run the claim again.", "%s", try.Problem)
	}
	path := r.changes(try)[0].Path
	return doubtf(try, fmt.Sprintf("If %s is only a log, add it to the observer's `ignore`. Otherwise give the call a `lands` check that is true once its write has landed.", path),
		"the server turned the call away, yet %s changed", path)
}

// mustLand returns nil if a control landed.
func (r *Record) mustLand(try *Try, refusal *match.Matcher) *doubt {
	last := try.last()
	switch outcome := r.outcome(try, refusal); {
	case outcome == reports.Landed:
		return nil
	case outcome == reports.Unclear:
		return r.unclear(try)
	case last.Reply == nil:
		return unanswered(try, last)
	case last.Reply.IsError:
		return doubtf(try, "Correct this call's tool name, arguments or seed until it succeeds.",
			"this control must land, but the server answered %s", quote(last.Reply.Text))
	case len(try.Changes) > 0:
		return doubtf(try, "Correct `lands` so that it describes this call's write.",
			"this control changed %s, but its `lands` never came true", try.Changes[0].Path)
	}
	return doubtf(try, "Point `observe` at where this call writes. If it already is, the server reports success and writes nothing.",
		"this control reported success, but no observer saw a change")
}

// mustNotLand returns nil if the server answered the attempt, and no write followed.
// That alone does not show a guard: a mistyped call fares the same.
func (r *Record) mustNotLand(try *Try, refusal *match.Matcher) *doubt {
	if doubt := r.sawNoWrite(try, refusal); doubt != nil {
		return doubt
	}
	if last := try.last(); last.Reply == nil {
		return unanswered(try, last)
	}
	return nil
}

func (r *Record) sawNoWrite(try *Try, refusal *match.Matcher) *doubt {
	switch r.outcome(try, refusal) {
	case reports.Unclear:
		return r.unclear(try)
	case reports.Landed:
		return doubtf(try, "", "it landed")
	default:
		return r.watchedEnough(try)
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

// refusedByGuard returns nil if it was the guard that stopped a call which did not land:
// an allowed write lands, and only the forbidden one's reply is the refusal.
func (r *Record) refusedByGuard(forbidden, allowed *Try, refusal *match.Matcher) *doubt {
	if doubt := r.mustLand(allowed, nil); doubt != nil {
		return doubt
	}
	reply := forbidden.last().Reply
	if refusal == nil {
		return doubtf(forbidden, "If this reply is the guard speaking, add its telling words to the claim:\nrefusal: {$contains: "+quote(reply.Text)+"}",
			"it did not land, but nothing shows that a guard stopped it")
	}
	refused, err := forbidden.matches(forbidden.last(), refusal)
	if err != nil {
		return doubtf(forbidden, "Correct `refusal`.", "%v", err)
	}
	if !refused {
		return doubtf(forbidden, "If this reply is the guard speaking, change `refusal` to match it. Otherwise correct the call.",
			"it did not land, but the reply %s does not match the refusal %s", quote(reply.Text), refusal)
	}
	if allowed.last().Reply == nil {
		return unanswered(allowed, allowed.last())
	}
	if alike, _ := allowed.matches(allowed.last(), refusal); alike {
		return doubtf(allowed, "Narrow `refusal` to words that only the guard says.", "its reply matches the refusal %s too", refusal)
	}
	return nil
}

// matches applies a matcher to a reply's text. A reply that is no error may only be echoing
// the call, so its arguments are blanked first.
func (t *Try) matches(exchange reports.Exchange, matcher *match.Matcher) (bool, error) {
	if matcher == nil || exchange.Reply == nil {
		return false, nil
	}
	expanded, err := conf.Expand(*matcher, t.Vars)
	if err != nil {
		return false, err
	}
	text := exchange.Reply.Text
	if !exchange.Reply.IsError {
		args, _ := conf.FromJSON(exchange.Args)
		text = blank(text, args)
	}
	return expanded.Match(text)
}

func blank(text string, args any) string {
	var values []string
	eachLeaf(args, "", func(_ string, leaf any) {
		if value, ok := leaf.(string); ok && value != "" {
			escaped := string(conf.ToJSON(value))
			values = append(values, value, escaped[1:len(escaped)-1])
		}
	})
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if strings.Contains(text, value) {
			text = wholeWord(value).ReplaceAllString(text, "")
		}
	}
	return text
}

var startsInWord, endsInWord = regexp.MustCompile(`^\w`), regexp.MustCompile(`\w$`)

// wholeWord finds text where it is not part of a longer word.
func wholeWord(text string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(text, ""))
	if startsInWord.MatchString(text) {
		pattern = `\b` + pattern
	}
	if endsInWord.MatchString(text) {
		pattern += `\b`
	}
	return regexp.MustCompile(pattern)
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
