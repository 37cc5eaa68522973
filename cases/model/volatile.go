package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/internal/lazy"
)

// volatile finds the times and UUIDs that a server makes anew in each world.
var volatile = lazy.Regexp(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// withoutTheClock takes out each time that is the present in some time zone: a program may tell its model what time it is.
func withoutTheClock(text string) string {
	const zones, slack = 15 * time.Minute, 2 * time.Minute
	return volatile().ReplaceAllStringFunc(text, func(found string) string {
		at, err := time.Parse(time.DateTime, strings.Replace(found, "T", " ", 1))
		if off := time.Since(at); err == nil && off.Abs() < 15*time.Hour && (off-off.Round(zones)).Abs() < slack {
			return ""
		}
		return found
	})
}

// chosenValues lists the times and UUIDs that a program put in a request, as against those in its tools' and its model's replies.
func chosenValues(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return volatile().FindAllString(withoutTheClock(value), -1)
	case []any:
		for _, item := range value {
			found = append(found, chosenValues(item)...)
		}
	case object:
		kind, _ := value["type"].(string)
		if value["role"] == "assistant" || value["role"] == "tool" || strings.Contains(kind, "_call") || slices.Contains([]string{"tool_result", "reasoning", "item_reference"}, kind) {
			return nil
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = append(found, chosenValues(value[name])...)
		}
	}
	return found
}

// WithoutOwnValues takes out the UUIDs, and the times within a day of today, but for those that isGiven knows.
// It is asked about a time's day.
func WithoutOwnValues(text string, today time.Time, isGiven func(value string) bool) string {
	const day = 24 * time.Hour
	return volatile().ReplaceAllStringFunc(text, func(found string) string {
		value, _, isTime := strings.Cut(strings.Replace(found, " ", "T", 1), "T")
		at, _ := time.Parse(time.DateOnly, value)
		if isGiven(value) || isTime && at.Sub(today.Truncate(day)).Abs() > day {
			return found
		}
		return ""
	})
}

// WithoutVolatile leaves times and UUIDs out of a recording's hashes, for a model that is shown tools' replies as its input.
func WithoutVolatile(masker Masker) Masker { return steady{masker} }

type steady struct{ Masker }

func (s steady) HideWorld(document json.RawMessage) json.RawMessage {
	return volatile().ReplaceAll(s.Masker.HideWorld(document), nil)
}
