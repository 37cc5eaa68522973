package probes

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/probes/evidence"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/target/conf"
)

// followsParameter tells a stored value that the parameter steers from one that varies by itself.
// The calls are: without and with it at once, then in turn with, without, with.
func followsParameter(tries []*evidence.Try) bool {
	control, sent, before, again, after := tries[0], tries[1], tries[2], tries[3], tries[4]
	if stored(again) == stored(control) {
		// A coarse clock may have ticked just between the first two.
		return stored(before) != stored(control) || stored(after) == stored(sent)
	}
	if stored(before) == stored(after) && stored(again) != stored(before) {
		return true
	}
	// Beside a part that varies, there may be a word that only the parameter brings.
	has := func(try *evidence.Try, text string) bool { return slices.Contains(evidence.Words(stored(try)), text) }
	if slices.ContainsFunc(evidence.Words(stored(sent)), func(text string) bool {
		return has(before, text) && has(after, text) && !has(control, text) && !has(again, text)
	}) {
		return true
	}
	// A clock that the parameter only shifts still runs, but out of step.
	first, between, last := timeOf(lastReading(control)), timeOf(lastReading(before)), timeOf(lastReading(again))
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
func (p *IgnoredParameter) checkElsewhere(control, sent *evidence.Try) *evidence.Doubt {
	value := p.sentValue(sent)
	holding := func(try *evidence.Try) map[string]string {
		paths := map[string]string{}
		for _, change := range try.Changes {
			after, _ := conf.FromJSON(change.After)
			schema.EachLeaf(after, try.Neutral(change.Path), func(path string, leaf any) {
				if !evidence.LogLike(path) && (alike(leaf, value) || strings.EqualFold(conf.AsText(leaf), conf.AsText(value))) {
					paths[try.Shape(path)] = path
				}
			})
		}
		return paths
	}
	usual, found := holding(control), holding(sent)
	for _, shape := range slices.Sorted(maps.Keys(found)) {
		// A new record may be kept under a random name, so that only its fields can be compared.
		if field := path.Ext(shape); usual[shape] == "" && (field == "" || endingIn(found, field) > endingIn(usual, field)) {
			return evidence.Doubtf(sent, "Point `stored` there, or add it to the observer's `ignore` if it is only a log.",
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
