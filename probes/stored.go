package probes

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/conf"
)

// followsParameter tells a stored value that the parameter steers from one that varies by itself.
// The calls are: without and with it at once, then in turn with, without, with.
func followsParameter(tries []*Try) bool {
	control, sent, before, again, after := tries[0], tries[1], tries[2], tries[3], tries[4]
	if again.stored() == control.stored() {
		// A coarse clock may have ticked just between the first two.
		return before.stored() != control.stored() || after.stored() == sent.stored()
	}
	if before.stored() == after.stored() && again.stored() != before.stored() {
		return true
	}
	// Beside a part that varies, there may be a word that only the parameter brings.
	has := func(try *Try, text string) bool { return slices.Contains(word.FindAllString(try.stored(), -1), text) }
	if slices.ContainsFunc(word.FindAllString(sent.stored(), -1), func(text string) bool {
		return has(before, text) && has(after, text) && !has(control, text) && !has(again, text)
	}) {
		return true
	}
	// A clock that the parameter only shifts still runs, but out of step.
	first, between, last := timeOf(control.lastReading()), timeOf(before.lastReading()), timeOf(again.lastReading())
	return !first.IsZero() && !between.IsZero() && last.After(first) && last.Sub(first) < time.Hour && (between.Before(first) || between.After(last))
}

// timeOf reads a timestamp, or seconds or milliseconds since 1970. Anything else is the zero time.
func timeOf(value any) time.Time {
	switch value := value.(type) {
	case string:
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateTime + "Z07"} {
			if at, err := time.Parse(layout, value); err == nil {
				return at
			}
		}
	case json.Number:
		number, _ := value.Float64()
		for _, millis := range []float64{number, number * 1000} {
			if at := time.UnixMilli(int64(millis)); at.Year() >= 2000 && at.Year() < 2100 {
				return at
			}
		}
	}
	return time.Time{}
}

// checkElsewhere doubts `stored` when the value that was sent turns up in another part of the state.
func (p *IgnoredParameter) checkElsewhere(control, sent *Try) *doubt {
	value := p.sentValue(sent)
	holding := func(try *Try) map[string]string {
		paths := map[string]string{}
		for _, change := range try.Changes {
			after, _ := conf.FromJSON(change.After)
			eachLeaf(after, try.neutral(change.Path), func(path string, leaf any) {
				if !logLike(path) && (alike(leaf, value) || strings.EqualFold(conf.AsText(leaf), conf.AsText(value))) {
					paths[try.shape(path)] = path
				}
			})
		}
		return paths
	}
	usual, found := holding(control), holding(sent)
	for _, shape := range slices.Sorted(maps.Keys(found)) {
		// A new record may be kept under a random name, so that only its fields can be compared.
		if field := path.Ext(shape); usual[shape] == "" && (field == "" || endingIn(found, field) > endingIn(usual, field)) {
			return doubtf(sent, "Point `stored` there, or add it to the observer's `ignore` if it is only a log.",
				"the value that was sent is not at %s, but it is at %s", p.Stored, found[shape])
		}
	}
	return nil
}

func endingIn(places map[string]string, field string) (count int) {
	for shape := range places {
		if strings.HasSuffix(shape, field) {
			count++
		}
	}
	return count
}
