package evidence

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/probes/tools"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

var (
	generated = regexp.MustCompile(`[0-9a-fA-F-]{8,}|\d+`)
	word      = regexp.MustCompile(`[\pL\d]+`)
	logWord   = regexp.MustCompile(`(?i)^(logs?|audit|auditlog|journal|history|traces?|cache|tmp|lock|sequence)$`)
)

// Shape is a text without what differs from one attempt to the Next: the world's own values, numbers and ids.
func (t *Try) Shape(text string) string { return generated.ReplaceAllString(t.Neutral(text), "#") }

// Place is the file, table or list that a change is in.
func (t *Try) Place(change reports.Change) string {
	place, _, _ := strings.Cut(t.Shape(change.Path), "[#]")
	return place
}

func (t *Try) places(changes []reports.Change) []string {
	places := make([]string, len(changes))
	for i, change := range changes {
		places[i] = t.Place(change)
	}
	return slices.Compact(slices.Sorted(slices.Values(places)))
}

// Reaches reports whether an attempt changed every place that a control did.
func (r *Record) Reaches(try, control *Try) bool {
	changed := try.places(r.ChangesOf(try))
	return !slices.ContainsFunc(control.places(r.ChangesOf(control)), func(place string) bool { return !slices.Contains(changed, place) })
}

// LogLike goes by the name alone. It only ever spares a doubt or adds advice; it never excuses a change.
func LogLike(path string) bool {
	return slices.ContainsFunc(word.FindAllString(path, -1), logWord.MatchString)
}

// checkLands doubts a `lands` that stayed false while something like its write happened.
// A mistyped one stays false whatever the server does, unless some attempt has shown that it can come true.
func (r *Record) checkLands(try *Try) *Doubt {
	if try.Lands == nil || r.canComeTrue(try.Check) {
		return nil
	}
	changes := r.ChangesOf(try)
	suspect := slices.IndexFunc(changes, func(c reports.Change) bool {
		return !LogLike(c.Path) && (try.LandsMoved || try.names(c.Path) || nearlyNames(try.Check, c.Path))
	})
	for _, control := range r.Tries {
		if suspect < 0 && !try.MayBeHarmless && control.Control && len(r.ChangesOf(control)) > 0 && r.Reaches(try, control) {
			suspect = max(slices.IndexFunc(changes, func(c reports.Change) bool { return !LogLike(c.Path) }), 0)
		}
	}
	if suspect < 0 {
		return nil
	}
	next := "If that is the forbidden write, correct `lands`. If it is harmless, add it to the observer's `ignore`"
	if try.MayBeHarmless {
		next += ", or add `precondition: []` so that the call is only sent as written"
	}
	return Doubtf(try, next+".", "its `lands` never came true, in any attempt, yet %s changed", try.Neutral(changes[suspect].Path))
}

func (r *Record) canComeTrue(check []Condition) bool {
	for _, try := range r.Tries {
		if try.Lands != nil && *try.Lands && slices.Equal(check, try.Check) {
			return true
		}
	}
	return false
}

// Words splits a text into its runs of letters and digits.
func Words(text string) []string { return word.FindAllString(text, -1) }

// names reports whether a place in the state is called after one of the call's arguments, as a file is.
func (t *Try) names(place string) (named bool) {
	args, _ := conf.FromJSON(t.Last().Args)
	schema.EachLeaf(args, "", func(_ string, leaf any) {
		const longestName = 255
		if text, ok := leaf.(string); ok {
			name := path.Base(strings.ReplaceAll(text, `\`, "/"))
			named = named || len(name) >= 3 && len(name) <= longestName && WholeWord(name).MatchString(place)
		}
	})
	return named
}

// nearlyNames reports whether a path of the check is a slip away from the place.
func nearlyNames(check []Condition, place string) bool {
	there := word.FindAllString(place, -1)
	return slices.ContainsFunc(check, func(condition Condition) bool {
		typed := word.FindAllString(condition.Path, -1)
		return slices.ContainsFunc(typed, func(name string) bool {
			meant, found := tools.SlipOf(name, there)
			return found && !slices.Contains(there, name) && !slices.Contains(typed, meant)
		})
	})
}

// onlyLogs is advice for a failure that rests on changes to what may be a log.
func (r *Record) onlyLogs(tries []*Try) string {
	for _, try := range tries {
		changes := r.ChangesOf(try)
		if try.Lands == nil && len(changes) > 0 && !slices.ContainsFunc(changes, func(c reports.Change) bool { return !LogLike(c.Path) }) {
			return fmt.Sprintf("If %s is only a log, add it to the observer's `ignore`.\n", try.Neutral(changes[0].Path))
		}
	}
	return ""
}
