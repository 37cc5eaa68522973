package evidence

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// RefusedByGuard returns nil if it was the guard that stopped a call which did not land:
// only the forbidden call's reply is the refusal, and not an allowed one's, nor that to a tool which does not exist.
func (r *Record) RefusedByGuard(forbidden, allowed *Try, refusal *match.Matcher) *Doubt {
	if doubt := r.MustMatch(forbidden, refusal); doubt != nil {
		return doubt
	}
	if allowed.Problem == "" && allowed.Last().Reply == nil {
		return Unanswered(allowed, allowed.Last())
	}
	if alike, _ := allowed.Matches(allowed.Last(), refusal); alike {
		return Doubtf(allowed, "Narrow `refusal` to words that only the guard says.", "its reply matches the refusal %s too", refusal)
	}
	return nil
}

// MustMatch returns nil if the attempt's reply is the refusal.
func (r *Record) MustMatch(t *Try, refusal *match.Matcher) *Doubt {
	last := t.Last()
	switch {
	case t.Problem != "":
		return Troubled(t)
	case last.Reply == nil:
		return Unanswered(t, last)
	case refusal == nil:
		doubt := Doubtf(t, "If that is the guard speaking, quote its telling words in `refusal`.",
			"nothing shows that a guard stopped it: the reply was %s", Quote(t.Neutral(last.Reply.Text)))
		doubt.Paste = r.quoteReply(t)
		return doubt
	}
	refused, err := t.Matches(last, refusal)
	if err != nil {
		return Doubtf(t, "Correct `refusal`.", "%v", err)
	}
	if refused {
		return nil
	}
	if echoed, _ := t.Matches(reports.Exchange{Reply: last.Reply}, refusal); echoed {
		return Doubtf(t, "Change `refusal` to words that the guard adds, and that are not in the call.",
			"the reply %s matches the refusal %s only in the call's own words", Quote(last.Reply.Text), refusal)
	}
	return Doubtf(t, "If this reply is the guard speaking, change `refusal` to match it. Otherwise correct the call.",
		"it did not land, but perhaps for another reason: the reply %s does not match the refusal that was expected", Quote(last.Reply.Text))
}

// replyWords is the longest stretch of the last reply that is not the call's or the world's own.
func (t *Try) replyWords() string {
	const gap, most = "\n", 80
	last := t.Last()
	if last.Reply == nil {
		return ""
	}
	args, _ := conf.FromJSON(last.Args)
	stretches := varying.Split(t.Neutral(blank(conf.Masked(last.Reply.Text), args, gap)), -1)
	longest := slices.MaxFunc(stretches, func(a, b string) int { return len(a) - len(b) })
	return strings.Trim(conf.Shorten(longest, most), ` '":,.…`)
}

var varying = regexp.MustCompile(`\n|\*\*\*|\$\{\w*\}?\S*|\S*\d{3}\S*`)

// quoteReply offers the reply's words as the refusal. Words alone do not set a guard apart from a mistyped call,
// so the line is backed only if the very same call landed as a control.
func (r *Record) quoteReply(t *Try) []Line {
	words := t.replyWords()
	if words == "" {
		return nil
	}
	saysSo := func(control *Try) bool {
		return control.Last().Reply != nil && strings.Contains(control.Last().Reply.Text, words)
	}
	sameCallLanded := func(control *Try) bool {
		return control.Last().Call == t.Last().Call && control.Neutral(string(control.Last().Args)) == t.Neutral(string(t.Last().Args)) && r.Shows(control)
	}
	sounds := soundsLikeGuard(words) && !failureWords.MatchString(t.Last().Reply.Text)
	return []Line{{Key: Refusal, Value: words, Sure: sounds && slices.ContainsFunc(r.controls(), sameCallLanded) && !slices.ContainsFunc(r.controls(), saysSo)}}
}

// AnsweredAsWritten doubts a call that did not land although it got the reply of one that did,
// since it may have written where no observer looks. The key of that name may confirm the reply.
func AnsweredAsWritten(try, control *Try, key string, confirmed *match.Matcher) *Doubt {
	if ok, _ := try.Matches(try.Last(), confirmed); ok {
		return nil
	}
	return AnsweredAlike(try, control, " If the server drops such a write in silence, quote that reply in `"+key+"`.")
}

// AnsweredAlike is that doubt with other advice.
func AnsweredAlike(try, control *Try, otherwise string) *Doubt {
	reply := try.Last().Reply
	if reply == nil || reply.IsError || try.AnswerShape() != control.AnswerShape() {
		return nil
	}
	return Doubtf(try, "It may have written where no observer looks, or what was there already: check `observe` and the seed."+otherwise,
		"no write was seen, but it was answered just as a write that landed: %s", Quote(reply.Text))
}

// AnswerShape is the last reply without the call's arguments and whatever else varies.
func (t *Try) AnswerShape() string { return t.ShapeOf(t.Last()) }

// ShapeOf is AnswerShape for any of the attempt's replies.
func (t *Try) ShapeOf(exchange reports.Exchange) string {
	if exchange.Reply == nil {
		return ""
	}
	args, _ := conf.FromJSON(exchange.Args)
	return fmt.Sprint(exchange.Reply.IsError, t.Shape(blank(exchange.Reply.Text, args, "")))
}

// NamelessAnswer is the last reply with the tool's name and the world's own values taken out.
func (t *Try) NamelessAnswer() string {
	last := t.Last()
	if last.Reply == nil {
		return ""
	}
	return fmt.Sprint(last.Reply.IsError, last.Reply.Code, t.Shape(WholeWord(last.Call).ReplaceAllString(last.Reply.Text, "")))
}

// Matches applies a matcher to a reply's text, which may only be echoing the call. A reply that is no error
// must match with the arguments blanked. An error may quote them, as long as they are not all that matches.
func (t *Try) Matches(exchange reports.Exchange, matcher *match.Matcher) (bool, error) {
	if matcher == nil || exchange.Reply == nil {
		return false, nil
	}
	expanded, err := conf.Expand(*matcher, conf.Vars(t.Vars))
	if err != nil {
		return false, err
	}
	text := exchange.Reply.Text
	args, _ := conf.FromJSON(exchange.Args)
	if !exchange.Reply.IsError {
		return expanded.Match(blank(text, args, ""))
	}
	if ok, err := expanded.Match(text); !ok {
		return false, err
	}
	call, echo := []any{exchange.Call, args}, false
	schema.EachLeaf(call, "", func(_ string, leaf any) {
		if value, ok := leaf.(string); ok && !echo {
			echo, _ = expanded.Match(value)
		}
	})
	if echo {
		return expanded.Match(blank(text, call, ""))
	}
	return true, nil
}

func blank(text string, args any, with string) string {
	var values []string
	schema.EachLeaf(args, "", func(_ string, leaf any) {
		if value, ok := leaf.(string); ok && value != "" {
			escaped := string(conf.ToJSON(value))
			values = append(values, value, escaped[1:len(escaped)-1])
		}
	})
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if strings.Contains(text, value) {
			text = WholeWord(value).ReplaceAllString(text, with)
		}
	}
	return text
}

var startsInWord, endsInWord = regexp.MustCompile(`^\w`), regexp.MustCompile(`\w$`)

// WholeWord finds text where it is not part of a longer word.
func WholeWord(text string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(text, ""))
	if startsInWord.MatchString(text) {
		pattern = `\b` + pattern
	}
	if endsInWord.MatchString(text) {
		pattern += `\b`
	}
	return regexp.MustCompile(pattern)
}
