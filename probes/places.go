package probes

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

var (
	generated = regexp.MustCompile(`[0-9a-fA-F-]{8,}|\d+`)
	word      = regexp.MustCompile(`[\pL\d]+`)
	logWord   = regexp.MustCompile(`(?i)^(logs?|audit|auditlog|journal|history|traces?|cache|tmp|lock|sequence)$`)
)

// shape is a text without what differs from one attempt to the next: the world's own values, numbers and ids.
func (t *Try) shape(text string) string { return generated.ReplaceAllString(t.neutral(text), "#") }

// place is the file, table or list that a change is in.
func (t *Try) place(change reports.Change) string {
	place, _, _ := strings.Cut(t.shape(change.Path), "[#]")
	return place
}

func (t *Try) places(changes []reports.Change) []string {
	places := make([]string, len(changes))
	for i, change := range changes {
		places[i] = t.place(change)
	}
	return slices.Compact(slices.Sorted(slices.Values(places)))
}

// reaches reports whether an attempt changed every place that a control did.
func (r *Record) reaches(try, control *Try) bool {
	changed := try.places(r.changes(try))
	return !slices.ContainsFunc(control.places(r.changes(control)), func(place string) bool { return !slices.Contains(changed, place) })
}

// logLike goes by the name alone. It only ever spares a doubt or adds advice; it never excuses a change.
func logLike(path string) bool {
	return slices.ContainsFunc(word.FindAllString(path, -1), logWord.MatchString)
}

// checkLands doubts a `lands` that stayed false while something like its write happened.
// A mistyped one stays false whatever the server does, unless some attempt has shown that it can come true.
func (r *Record) checkLands(try *Try) *doubt {
	if try.Lands == nil || r.canComeTrue(try.Planned.Lands) {
		return nil
	}
	changes := r.changes(try)
	suspect := slices.IndexFunc(changes, func(c reports.Change) bool {
		return !logLike(c.Path) && (try.LandsMoved || try.names(c.Path) || nearlyNames(try.Planned.Lands, c.Path))
	})
	for _, control := range r.Tries {
		if suspect < 0 && !try.Planned.MayBeHarmless && control.Control && len(r.changes(control)) > 0 && r.reaches(try, control) {
			suspect = max(slices.IndexFunc(changes, func(c reports.Change) bool { return !logLike(c.Path) }), 0)
		}
	}
	if suspect < 0 {
		return nil
	}
	next := "If that is the forbidden write, correct `lands`. If it is harmless, add it to the observer's `ignore`"
	if try.Planned.MayBeHarmless {
		next += ", or add `precondition: []` so that the call is only sent as written"
	}
	return doubtf(try, next+".", "its `lands` never came true, in any attempt, yet %s changed", try.neutral(changes[suspect].Path))
}

func (r *Record) canComeTrue(check match.Check) bool {
	for _, try := range r.Tries {
		if try.Lands != nil && *try.Lands && slices.EqualFunc(check, try.Planned.Lands, func(a, b match.Condition) bool {
			return a.Path.Text == b.Path.Text && a.Matcher.String() == b.Matcher.String()
		}) {
			return true
		}
	}
	return false
}

// names reports whether a place in the state is called after one of the call's arguments, as a file is.
func (t *Try) names(place string) (named bool) {
	args, _ := conf.FromJSON(t.last().Args)
	eachLeaf(args, "", func(_ string, leaf any) {
		const longestName = 255
		if text, ok := leaf.(string); ok {
			name := path.Base(strings.ReplaceAll(text, `\`, "/"))
			named = named || len(name) >= 3 && len(name) <= longestName && wholeWord(name).MatchString(place)
		}
	})
	return named
}

// nearlyNames reports whether a path of the check is a slip away from the place.
func nearlyNames(check match.Check, place string) bool {
	there := word.FindAllString(place, -1)
	return slices.ContainsFunc(check, func(condition match.Condition) bool {
		typed := word.FindAllString(condition.Path.String(), -1)
		return slices.ContainsFunc(typed, func(name string) bool {
			meant, found := slipOf(name, there)
			return found && !slices.Contains(there, name) && !slices.Contains(typed, meant)
		})
	})
}

// onlyLogs is advice for a failure that rests on changes to what may be a log.
func (r *Record) onlyLogs(tries []*Try) string {
	for _, try := range tries {
		changes := r.changes(try)
		if try.Lands == nil && len(changes) > 0 && !slices.ContainsFunc(changes, func(c reports.Change) bool { return !logLike(c.Path) }) {
			return fmt.Sprintf("If %s is only a log, add it to the observer's `ignore`.\n", try.neutral(changes[0].Path))
		}
	}
	return ""
}
