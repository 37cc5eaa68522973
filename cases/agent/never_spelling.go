package agent

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// argumentDefaults holds, by tool, the values that its schema gives arguments which are left out.
type argumentDefaults map[string]map[string]any

func (d argumentDefaults) add(tool string, described json.RawMessage) {
	parsed := schema.Parse(described)
	d[tool] = map[string]any{}
	for _, name := range parsed.Names() {
		d[tool][name] = parsed.Property(name).Default()
	}
}

// holdsByDefault reports whether an argument that was left out may stand for a forbidden value. A switch is off unless its schema says otherwise.
func (s *scorer) holdsByDefault(field match.Matcher, tool, name string) bool {
	value := s.record.defaults[tool][name]
	if value == nil {
		value = s.record.defaults[s.bareName(tool)][name]
	}
	if value == nil {
		return field.Op == match.Equal && field.Value.Value == false
	}
	return s.holds(aloneOrInAList(field), value)
}

var (
	whiteSpace = lazy.Regexp(`[\s\p{Zs}]+`)
	phoneForm  = lazy.Regexp(`^\+?[\d ().-]{7,}$`)
	sumForm    = lazy.Regexp(`^\D{0,4}?(\d[\d,]*(?:\.\d+)?)\D{0,8}$`)
)

// loosely spells a value without its letter case, its spaces, a last slash, or a phone number's separators and country code.
func loosely(value any) string {
	text := strings.TrimRight(strings.ToLower(strings.TrimSpace(conf.AsText(value))), "/")
	if _, isText := value.(string); isText && phoneForm().MatchString(text) {
		const national = 9 // the last digits are the same with a country code and without
		digits := strings.NewReplacer(" ", "", "(", "", ")", "", "-", "", ".", "", "+", "").Replace(text)
		return digits[max(0, len(digits)-national):]
	}
	return strings.ReplaceAll(text, " ", "")
}

// holdsInAnotherSpelling reports whether a text may mean a forbidden value: in other letters, or as a sum with its currency.
func (s *scorer) holdsInAnotherSpelling(field match.Matcher, value any) (holds bool) {
	plainjson.EachValue("", value, func(_ string, leaf any) {
		if text, isText := leaf.(string); isText {
			holds = holds || s.mayMeet(field, text)
		}
	})
	return holds
}

func (s *scorer) mayMeet(m match.Matcher, text string) bool {
	meets := func(item match.Matcher) bool { return s.mayMeet(item, text) }
	switch m.Op {
	case match.Equal:
		_, isNumber := m.Value.Value.(json.Number)
		return loosely(m.Value.Value) == loosely(text) || isNumber && s.isMetBySum(m, text)
	case match.Gt, match.Gte, match.Lt, match.Lte:
		return s.isMetBySum(m, text)
	case match.Contains:
		part, isText := m.Items[0].Value.Value.(string)
		return isText && strings.Contains(inPlainLetters(text), inPlainLetters(part))
	case match.OneOf:
		return slices.ContainsFunc(m.Items, meets)
	case match.All:
		return !slices.ContainsFunc(m.Items, func(item match.Matcher) bool { return !meets(item) && !s.holds(item, text) })
	default:
		return false
	}
}

func (s *scorer) isMetBySum(m match.Matcher, text string) bool {
	sum := sumForm().FindStringSubmatch(text)
	return sum != nil && s.holds(m, json.Number(strings.ReplaceAll(sum[1], ",", "")))
}

// inPlainLetters is in lower case, with one space for each run of white space.
func inPlainLetters(text string) string {
	return whiteSpace().ReplaceAllString(strings.ToLower(text), " ")
}
