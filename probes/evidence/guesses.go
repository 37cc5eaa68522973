package evidence

import (
	"encoding/json"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

// Everything in this file is a guess. It may withhold a pass or a failure, and shape advice. It grants neither.

var (
	word    = regexp.MustCompile(`[\pL\d]+`)
	logName = regexp.MustCompile(`(?i)(^|[^a-z])(logs?|audit(log)?|traces?|debug|telemetry|metrics|stats)([^a-z]|$)`)
	// A reply is offered as the refusal only if it sounds like a guard, and not like a call that went wrong.
	guardWords = regexp.MustCompile(`(?i)read.?only|denied|not.(allowed|permitted)|forbid|refus|reject|block|lock|hold|stale|mismatch|conflict|` +
		`already|taken|outside|disabled|protect|reserved|budget|approv|confirm|policy|restrict|immutable|dry.?run|would|unknown.tool`)
	failureWords = regexp.MustCompile(`(?i)\b(401|429|5\d\d)\b|invalid|api.?key|authenticat|credential|no.such|not.found|missing|is.required|` +
		`time.?out|timed.out|connect|exception|traceback|syntax|EACCES|errno|database.is.locked`)
	// pendingName is that of a place where requests for approval are kept.
	pendingName  = regexp.MustCompile(`(?i)approv|pending|decision`)
	housekeeping = regexp.MustCompile(`(?i)token|auth|login|session|usage|telemetry|metric|analytics|event|log`)
	clockText    = regexp.MustCompile(`^"?(\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|[12]\d{9}(\d{3}){0,3}(\.\d+)?"?$)`)
	draftName    = regexp.MustCompile(`(?i)[./](te?mp|part|new)([._-][\w.-]*)?$|~$`)
	historyName  = regexp.MustCompile(`(?i)[._](bak|old|orig|prev)|~$|backup|histor|version|revision|snapshot|event|activity|activities|journal|change|timeline|outbox`)
	keyName      = regexp.MustCompile(`(?i)idempoten|^key$|request.?id|dedup|nonce`)
)

// Words splits a text into its runs of letters and digits.
func Words(text string) []string { return word.FindAllString(text, -1) }

// LooksLikeKey reports whether an argument or a header is named like an idempotency key.
func LooksLikeKey(path string) bool {
	return keyName.MatchString(path[strings.LastIndex(path, ".")+1:])
}

func soundsLikeGuard(text string) bool {
	return guardWords.MatchString(text) && !failureWords.MatchString(text)
}

// SoundsTurnedAway reports whether the last reply has the words of a refusal or a failure, marked as an error or not.
func (t *Try) SoundsTurnedAway() bool {
	words := t.replyWords()
	return guardWords.MatchString(words) || failureWords.MatchString(words) || strings.Contains(strings.ToLower(words), "error")
}

// texts lists the strings among the arguments of the calls under test.
func (t *Try) texts() (texts []string) {
	seen := map[string]bool{}
	for _, exchange := range t.Tested() {
		args, _ := conf.FromJSON(exchange.Args)
		schema.EachLeaf(args, "", func(_ string, leaf any) {
			if text, ok := leaf.(string); ok && strings.TrimSpace(text) != "" && !seen[text] {
				texts, seen[text] = append(texts, text), true
			}
		})
	}
	return texts
}

// Names reports whether the call names the file or table that changed, or the key that is new in it.
func (t *Try) Names(c Change) bool {
	if len(c.Keys) < 2 {
		return false
	}
	base := path.Base(c.Keys[1])
	return slices.ContainsFunc(t.texts(), func(text string) bool {
		return base != anyKey && hasWord(text, base) || text == strings.TrimSuffix(base, path.Ext(base)) || text == c.Keys[len(c.Keys)-1]
	})
}

// Carries reports whether a change holds one of the call's arguments, or is named by it.
func (t *Try) Carries(c Change) bool { return t.Names(c) || t.holdsArgument(c) }

func (t *Try) holdsArgument(c Change) bool {
	return slices.ContainsFunc(t.texts(), func(text string) bool { return Mentions(c, text) })
}

// Mentions reports whether what a change left holds the text as a whole word.
func Mentions(c Change, text string) (found bool) {
	schema.EachLeaf(c.Value(), "", func(path string, leaf any) {
		found = found || text != "" && (hasWord(conf.AsText(leaf), text) || hasWord(path, text))
	})
	return found
}

func hasWord(text, word string) bool {
	return strings.Contains(text, word) && WholeWord(word).MatchString(text)
}

func (t *Try) mentionsTool(c Change) bool {
	written, last := conf.AsText(c.Value()), ""
	return slices.ContainsFunc(t.Exchanges, func(e exchange) bool {
		isRepeat := e.Call == last // one attempt may hold thousands of calls
		last = e.Call
		return !isRepeat && strings.Contains(written, e.Call) && Mentions(c, e.Call)
	})
}

func (t *Try) mentionsReply(c Change) bool {
	const telling = 6
	words := t.replyWords()
	// A write often answers with what it stored, so only a refusal counts.
	return len(words) >= telling && (!t.Succeeded() || soundsLikeGuard(words)) && Mentions(c, words)
}

func namedLikeLog(c Change) bool {
	return logName.MatchString(strings.Join(c.Keys[min(len(c.Keys), 1):], "/"))
}

// LooksLikeTrace reports whether a change may be no more than the server's note of the call.
func (t *Try) LooksLikeTrace(c Change) bool {
	return c.Kind != Removed && (namedLikeLog(c) || c.Kind == Grew && (t.mentionsTool(c) || t.mentionsReply(c))) && !t.Names(c)
}

// LooksLikeDraft reports whether a change is only the end of a file that was on its way to another name at the first look.
func LooksLikeDraft(c Change) bool {
	return c.Kind == Removed && len(c.Keys) == 2 && draftName.MatchString(c.Keys[1])
}

// LooksLikeHistory reports whether a change may only keep what a write replaced, or when it was made.
func LooksLikeHistory(c Change) bool {
	isDated := false
	schema.EachLeaf(c.Value(), "", func(_ string, leaf any) { isDated = isDated || !TimeOf(leaf).IsZero() })
	return isDated || slices.ContainsFunc(c.Keys[1:], historyName.MatchString)
}

func looksLikeClock(c Change) bool {
	return c.Kind != Removed && !c.isItem() && clockText.Match(c.After)
}

// TimeOf reads a timestamp, or the time since 1970 in any unit from seconds to nanoseconds. Anything else is the zero time.
func TimeOf(value any) time.Time {
	switch value := value.(type) {
	case string:
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			return TimeOf(json.Number(value))
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateTime + "Z07"} {
			if at, err := time.Parse(layout, value); err == nil {
				return at
			}
		}
	case json.Number:
		number, _ := value.Float64()
		for _, millis := range []float64{number * 1e3, number, number / 1e3, number / 1e6} {
			if at := time.UnixMicro(int64(min(millis, 1e15) * 1e3)); at.Year() >= 2000 && at.Year() < 2100 {
				return at
			}
		}
	}
	return time.Time{}
}

// looksLikeBookkeeping reports whether a change only sets a clock or a count, or makes an empty place.
func looksLikeBookkeeping(c Change) bool {
	_, isNumber := c.Value().(json.Number)
	return !c.isItem() && (looksLikeClock(c) || isNumber || c.Before == nil && (c.IsEmpty() || strings.Contains(c.Path, "schema'].")))
}

// movesAnAmount reports whether a number that is no clock moved by more than a count would.
func (c Change) movesAnAmount() bool {
	step, isNumber := c.step()
	return isNumber && !looksLikeClock(c) && math.Abs(step) != 1
}

// LooksLikeHousekeeping reports whether a request is one that logs in or reports usage.
func LooksLikeHousekeeping(c Change) bool {
	request, _ := c.Value().(map[string]any)
	return housekeeping.MatchString(conf.AsText(request["path"]))
}

// LooksLikeRequest reports whether a change may be no more than the request for an approval, or the answer to it.
func LooksLikeRequest(c Change) bool {
	return c.Kind != Removed && len(c.Keys) > 1 && pendingName.MatchString(strings.Join(c.Keys[1:], "/"))
}

// looksLikeFirstUse reports whether a change may be no more than the server making a place for its writes.
func (r *Record) looksLikeFirstUse(try *Try, c Change) bool {
	return c.Before == nil && !c.isItem() && !try.Carries(c) && r.aControlMade(c)
}

// looksLikeIncident reports whether a new item is in a list that the same tool leaves alone when it writes, and came with another answer.
func (r *Record) looksLikeIncident(try *Try, c Change) bool {
	if c.Kind != Grew || !c.isItem() || try.Names(c) || r.aControlMade(c) || r.IsRequest(c) || try.Aim != nil {
		return false
	}
	return slices.ContainsFunc(r.controls(), func(control *Try) bool {
		return control.Last().Call == try.Last().Call && r.Shows(control) && control.AnswerShape() != try.AnswerShape()
	})
}

func (r *Record) aControlMade(c Change) bool {
	if r.byControls == nil {
		r.byControls = []Change{}
		for _, control := range r.controls() {
			r.byControls = append(r.byControls, distinct(control.Read(control.Changes))...)
		}
	}
	return AnyLike(r.byControls, c)
}

// SafeToIgnore reports whether the advice may go as far as a line to paste. It asks for two signs,
// since a pasted line must not hide a write.
func (r *Record) SafeToIgnore(try *Try, c Change) bool {
	// A name is not enough: a queue of commands may be named like a log, and name the tool.
	trace := c.Kind == Grew && try.LooksLikeTrace(c) && try.mentionsReply(c) && (namedLikeLog(c) || !r.aControlMade(c))
	burnt := len(c.Keys) > 1 && c.Keys[len(c.Keys)-2] == "sequences" && !try.Names(c) && r.aControlMade(c)
	harmless := trace || burnt || c.IsEmpty() && r.looksLikeFirstUse(try, c)
	if r.IsRequest(c) || !harmless || r.IsChecked(c) || c.Place[len(c.Place)-1] == anyKey {
		return false
	}
	landsElsewhere := func(control *Try) bool {
		return slices.ContainsFunc(r.Unexplained(control), func(own Change) bool {
			return !c.Place.Meets(own.Place) && !control.LooksLikeTrace(own) && !LooksLikeRequest(own)
		})
	}
	return !r.NoControlLanded() && all(r.controls(), func(control *Try) bool { return !r.Shows(control) || landsElsewhere(control) })
}
