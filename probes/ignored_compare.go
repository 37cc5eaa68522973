package probes

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/match"
)

// followsParameter tells a stored value that the parameter steers from one that varies by itself.
// The calls are: without and with it at once, then in turn with, without, with.
func followsParameter(tries []*evidence.Try, valueIn func(*evidence.Try) any) bool {
	stored := func(try *evidence.Try) string { return try.Neutral(decoded(match.Describe(valueIn(try)))) }
	control, sent, before, again, after := tries[0], tries[1], tries[2], tries[3], tries[4]
	if stored(again) == stored(control) {
		// A coarse clock may have ticked just between the first two.
		return stored(before) != stored(control) || stored(after) == stored(sent)
	}
	if stored(before) == stored(after) && stored(again) != stored(before) {
		return true
	}
	// Beside a part that varies, there may be a word that only the parameter brings.
	has := map[*evidence.Try]map[string]bool{}
	for _, try := range tries {
		has[try] = map[string]bool{}
		for _, word := range evidence.Words(stored(try)) {
			has[try][word] = true
		}
	}
	for word := range has[sent] {
		if has[before][word] && has[after][word] && !has[control][word] && !has[again][word] {
			return true
		}
	}
	// A clock that the parameter only shifts still runs, but out of step.
	first, between, last := evidence.TimeOf(valueIn(control)), evidence.TimeOf(valueIn(before)), evidence.TimeOf(valueIn(again))
	return !first.IsZero() && !between.IsZero() && last.After(first) && last.Sub(first) < time.Hour && (between.Before(first) || between.After(last))
}

var base64Run = regexp.MustCompile(`[\w+/-]{16,}`)

// decoded opens the parts of a text that are text in base64, as those of a token are.
func decoded(text string) string {
	return base64Run.ReplaceAllStringFunc(text, func(run string) string {
		plain, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_").Replace(run))
		if err != nil || !utf8.Valid(plain) {
			return run
		}
		return " " + string(plain) + " "
	})
}

// leaves is the state that an attempt left, as the values at each path that changed.
type leaves map[string]*leaf

type leaf struct {
	values []any
	change evidence.Change
	// path leads to the first of the values.
	path string
}

// leavesOf also gathers values by their field alone, since a new record may be kept under a random name.
func leavesOf(r *evidence.Record, try *evidence.Try) leaves {
	found := leaves{}
	for _, change := range r.Unexplained(try) {
		note := func(path string, value any) {
			whole := change.Place.String() + "." + path
			if change.Part > 0 {
				whole += fmt.Sprint("word ", change.Part)
			}
			for _, key := range []string{whole, change.Place[:1].String() + ".." + strings.Trim(whole[strings.LastIndexAny(strings.TrimSuffix(whole, "."), ".[/"):], ".")} {
				if found[key] == nil {
					found[key] = &leaf{change: change, path: strings.TrimSuffix(change.Place.String()+"."+path, ".")}
				}
				found[key].values = append(found[key].values, value)
			}
		}
		noted := false
		schema.EachLeaf(change.Value(), "", func(path string, value any) {
			note(path, value)
			noted = true
		})
		if !noted {
			note("", change.Value())
		}
	}
	return found
}

func (l leaves) at(key string) any {
	if l[key] == nil {
		return match.Missing{}
	}
	return match.Single(match.Selection(l[key].values))
}

// differences lists the keys at which two attempts left different states.
func differences(r *evidence.Record, control, sent *evidence.Try) []string {
	usual, found := leavesOf(r, control), leavesOf(r, sent)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(usual)), maps.Keys(found))
	slices.Sort(keys)
	return only(slices.Compact(keys), func(key string) bool {
		return control.Neutral(match.Describe(usual.at(key))) != sent.Neutral(match.Describe(found.at(key)))
	})
}

// checkWholeState doubts a pass while any other part of the state goes with the parameter.
func (p *IgnoredParameter) checkWholeState(f *evidence.Finding, r *evidence.Record, tries []*evidence.Try) *evidence.Doubt {
	control, sent, left := tries[0], tries[1], map[*evidence.Try]leaves{}
	for _, try := range tries {
		left[try] = leavesOf(r, try)
	}
	var steered []evidence.Change
	var paths []string
	for _, key := range differences(r, control, sent) {
		differing := cmp.Or(left[sent][key], left[control][key])
		if followsParameter(tries, func(try *evidence.Try) any { return left[try].at(key) }) {
			steered, paths = append(steered, differing.change), append(paths, differing.path)
		} else {
			f.Untried("telling whether the parameter has a part in " + differing.path + ", which varies by itself")
		}
	}
	if len(steered) == 0 {
		return nil
	}
	slices.Sort(paths)
	doubt := r.Unaccounted(sent, steered, "%s")
	doubt.Reason = fmt.Sprintf("%s is as without the parameter, but it makes a difference at %s", p.Stored, evidence.Several(slices.Compact(paths), 3))
	doubt.Next = "If that is what the parameter sets, point `stored` there. If it is only a log, `ignore` it."
	return doubt
}
