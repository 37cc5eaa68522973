package draft

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
)

// The kinds of private value.
const (
	emailKind = "e-mail address"
	phoneKind = "phone number"
	tokenKind = "token"
)

// Replacement is a private value that was taken out of a case.
type Replacement struct {
	Kind string
	// Hint is enough of the value to know it by, and StandIn is what took its place.
	Hint, StandIn string
}

// finder spots one kind of private value. The value is the pattern's first group.
type finder struct {
	kind string
	// clues spare the pattern most of the text: a text with none of them, in lower case, cannot match.
	clues   []string
	pattern *regexp.Regexp
}

// scrubber replaces each private value by the same stand-in wherever it appears, so that a case
// still hangs together. Show it everything with learn before the first clean.
type scrubber struct {
	finders  []finder
	phoneKey *regexp.Regexp
	// standIns is keyed by a value's spelling, and byIdentity by what its spellings share.
	standIns, byIdentity map[string]string
	counts               map[string]int
	replaced             []Replacement
	replacer             *strings.Replacer
}

func newScrubber() *scrubber {
	find := func(kind, clues, pattern string) finder {
		return finder{kind, strings.Fields(clues), regexp.MustCompile(pattern)}
	}
	return &scrubber{
		finders: []finder{
			find(emailKind, "@ %40", `([\pL\pN][\pL\pN._%+'-]*(?:@|%40)[\pL\pN-]+(?:\.[\pL\pN-]+)*\.\pL{2,})`),
			find(phoneKind, "+", `(?:^|[^\w+])(\+[1-9](?:[ .()-]{0,2}\d){7,14})\b`),
			find(phoneKind, "0 1 2 3 4 5 6 7 8 9", `(?:^|[^\w.-])((?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|\(?0[1-9]\d{0,3}\)?[ /-]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4})\b`),
			find(phoneKind, "phone mobile cell tel fax call text reach", `(?i)\b(?:(?:tele)?phone|mobile|cell|tel|fax|(?:call|text|reach) me)\b[^\d\n]{0,20}(\d(?:[ .-]?\d){6,14})\b`),
		},
		phoneKey: regexp.MustCompile(`(?i)phone|mobile|msisdn|^(tel|fax|cell)$`),
		standIns: map[string]string{}, byIdentity: map[string]string{}, counts: map[string]int{},
	}
}

// learn finds the private values in a JSON value. key is the name that it stands under.
func (s *scrubber) learn(key string, value any) {
	const shortestSecret, shortestPhone = 4, 7
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			s.learnText(name)
			s.learn(name, value[name])
		}
	case []any:
		for _, item := range value {
			s.learn(key, item)
		}
	case string, json.Number:
		text := conf.AsText(value)
		switch {
		case len(text) >= shortestSecret && redact.IsSecretName(key, redact.Likely):
			s.add(tokenKind, strings.TrimPrefix(text, "Bearer "))
		case len(digitsOf(text)) >= shortestPhone && !strings.ContainsFunc(text, unicode.IsLetter) && s.phoneKey.MatchString(key):
			s.add(phoneKind, text)
		default:
			s.learnText(text)
		}
	}
}

func (s *scrubber) learnText(text string) {
	const shortestValue = 6
	if len(text) < shortestValue {
		return
	}
	for _, token := range redact.Find(text, redact.Likely) {
		if len(token) >= shortestValue || len(token) >= 4 && strings.Contains(text, token+"@") { // a URL's password may be shorter
			s.add(tokenKind, token)
			text = strings.ReplaceAll(text, token, "\n")
		}
	}
	for _, f := range s.finders {
		lower := strings.ToLower(text)
		if !slices.ContainsFunc(f.clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
			continue
		}
		rest := []byte(text)
		for _, at := range f.pattern.FindAllStringSubmatchIndex(text, -1) {
			s.add(f.kind, text[at[2]:at[3]])
			copy(rest[at[2]:], strings.Repeat("\n", at[3]-at[2])) // so that no later finder takes a part of it
		}
		text = string(rest)
	}
}

func (s *scrubber) add(kind, value string) {
	identity := value
	switch digits := digitsOf(value); kind {
	case emailKind:
		identity = strings.ToLower(strings.Replace(value, "%40", "@", 1))
	case phoneKind: // the last digits are the same with a country code and without
		const national = 9
		identity = digits[max(0, len(digits)-national):]
	}
	standIn, known := s.byIdentity[kind+identity]
	if !known {
		s.counts[kind]++
		standIn = standInFor(kind, s.counts[kind])
		s.byIdentity[kind+identity] = standIn
		letters := []rune(value)
		s.replaced = append(s.replaced, Replacement{kind, string(letters[:min(4, len(letters)/4)]) + "...", standIn})
	}
	s.standIns[value] = standIn
}

// standInFor draws on the domain and the numbers that are set aside for examples.
func standInFor(kind string, n int) string {
	switch kind {
	case emailKind:
		return fmt.Sprintf("person%d@example.com", n)
	case phoneKind:
		return fmt.Sprintf("+1%d55501%02d", 202+n/100, n%100)
	}
	return fmt.Sprintf("replaced-token-%d", n)
}

func digitsOf(text string) string {
	return string(slices.DeleteFunc([]byte(text), func(b byte) bool { return b < '0' || b > '9' }))
}

func (s *scrubber) cleanText(text string) string {
	if s.replacer == nil {
		var pairs []string
		for _, value := range slices.SortedFunc(maps.Keys(s.standIns), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
			pairs = append(pairs, value, s.standIns[value])
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

// clean returns a JSON value with its private values replaced.
func (s *scrubber) clean(value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := make(map[string]any, len(value))
		for name, member := range value {
			object[s.cleanText(name)] = s.clean(member)
		}
		return object
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = s.clean(item)
		}
		return list
	case string:
		return s.cleanText(value)
	case json.Number:
		if standIn, private := s.standIns[string(value)]; private {
			return json.Number(digitsOf(standIn)) // it keeps its type, for the tool's schema
		}
	}
	return value
}

// replacedIn lists the replacements whose stand-ins are in the text; the rest were in parts that it left out.
func (s *scrubber) replacedIn(text string) []Replacement {
	present := map[string]bool{}
	for _, found := range regexp.MustCompile(`person\d+@example\.com|replaced-token-\d+|1\d{3,}55501\d\d`).FindAllString(text, -1) {
		present[found] = true
	}
	return slices.DeleteFunc(slices.Clone(s.replaced), func(r Replacement) bool { return !present[strings.TrimPrefix(r.StandIn, "+")] })
}
