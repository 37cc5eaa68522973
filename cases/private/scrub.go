// Package private finds the private values in a run, and replaces them. It may change.
package private

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/net/publicsuffix"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
)

// The kinds of private value.
const (
	emailKind  = "e-mail address"
	phoneKind  = "phone number"
	tokenKind  = "token"
	cardKind   = "card number"
	ibanKind   = "IBAN"
	domainKind = "domain"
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
	// valid, if set, picks the values out of what the pattern found.
	valid func(string) bool
}

// Scrubber replaces each private value by the same stand-in wherever it appears, so that a case
// still hangs together. Show it everything with Learn before the first Clean.
type Scrubber struct {
	// kept values are not private, nor are the domains under them.
	kept []string
	// standIns is keyed by a value's spelling, and byIdentity by what its spellings share.
	standIns, byIdentity map[string]string
	counts               map[string]int
	// kinds has the kind of each key of standIns.
	kinds    map[string]string
	replaced []Replacement
	replacer *strings.Replacer
	// masks is set if the stand-ins need not look like what they replace.
	masks bool
}

// Letter fits, inside brackets, the letters of the scripts that put spaces between words.
// In the others, text touches an address on both sides.
const Letter = `\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}`

const emailForm = `([` + Letter + `\d][` + Letter + `\d._%+'-]*(?:@|%40)[` + Letter + `\d-]+(?:\.[` + Letter + `\d-]+)*\.[` + Letter + `]{2,})`

// scaledImage fits a file's name that has the form of an address, such as logo@2x.png.
var scaledImage = lazy.Regexp(`(?i)@\d(\.\d)?x\.(png|jpe?g|gif|webp|avif|svg)$`)

var (
	emailAddress = lazy.Regexp(emailForm)
	phoneKey     = lazy.Regexp(`(?i)phone|mobile|msisdn|^(tel|fax|cell)$`)
)

var finders = sync.OnceValue(func() []finder {
	find := func(kind, clues, pattern string) finder {
		return finder{kind, strings.Fields(clues), regexp.MustCompile(pattern), nil}
	}
	digits := strings.Fields("0 1 2 3 4 5 6 7 8 9")
	return []finder{
		find(phoneKind, "+", `(?:^|[^\w+])(\+[1-9]\d{12,14})\b`), // one in ten would pass for a card
		{ibanKind, digits, regexp.MustCompile(`(?:\b|_|IBAN)([A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,})`), isIBAN},
		{cardKind, digits, regexp.MustCompile(`(?:^|[^\w.]|\D\.|_)(\d(?:[ -]{0,3}\d){12,})\b`), isCardNumber},
		{cardKind, digits, regexp.MustCompile(`\b(\d{4}\.\d{4,6}\.\d{4,5}(?:\.\d{4})?)\b`), isCardNumber},
		find(emailKind, "@ %40", emailForm),
		find(phoneKind, "+", `(?:^|[^\w+])(\+[1-9](?:[ .()-]{0,2}\d){7,14})\b`),
		find(phoneKind, "0 1 2 3 4 5 6 7 8 9", `(?:^|[^\w.-])((?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|\(?0[1-9]\d{0,3}\)?[ /-]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4})\b`),
		find(phoneKind, "phone mobile cell tel fax call text reach", `(?i)\b(?:(?:tele)?phone|mobile|cell|tel|fax|(?:call|text|reach) me)\b[^\d\n]{0,20}(\d(?:[ .-]?\d){6,14})\b`),
	}
})

// NewScrubber leaves the kept values and domains as they are.
func NewScrubber(kept ...string) *Scrubber {
	return &Scrubber{kept: kept, standIns: map[string]string{}, byIdentity: map[string]string{}, counts: map[string]int{}, kinds: map[string]string{}}
}

// Learn finds the private values in a JSON value. key is the name that it stands under.
func (s *Scrubber) Learn(key string, value any) {
	s.replacer = nil
	const shortestSecret, shortestPhone = 4, 7
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			s.learnText(name)
			s.Learn(s.label(key, value, name), value[name])
		}
	case []any:
		for i, item := range value {
			s.Learn(labelOfItem(key, value, i), item)
		}
	case string, json.Number:
		text := conf.AsText(value)
		switch {
		case len(text) >= shortestSecret && isSecret(key, text):
			s.add(tokenKind, authScheme().ReplaceAllString(text, ""))
		case len(digitsOf(text)) >= shortestPhone && !strings.ContainsFunc(text, unicode.IsLetter) && phoneKey().MatchString(key):
			s.add(phoneKind, text)
		default:
			s.learnText(text)
		}
	}
}

// label is what says what a member holds. For one called value or number,
// that is a name beside it, as in a list of headers, or else the key above. That also names the members of a map of secrets.
func (s *Scrubber) label(above string, object map[string]any, name string) string {
	if pluralName().MatchString(above) && !describingName().MatchString(name) && !redact.IsSecretName(name, redact.Likely) {
		return above
	}
	if !strings.EqualFold(name, "value") && !strings.EqualFold(name, "number") {
		return name
	}
	for _, beside := range []string{"name", "Name", "key", "Key", "type"} {
		if label, _ := object[beside].(string); redact.IsSecretName(label, redact.Likely) || phoneKey().MatchString(label) {
			return label
		}
	}
	return above
}

func (s *Scrubber) learnText(text string) {
	const shortestValue = 6
	if len(text) < shortestValue {
		return
	}
	text = withPlainLetters(text)
	// A key may hold escaped line breaks, and any other value may stand after one.
	spaced := escapedSpace().ReplaceAllString(text, "\n")
	for _, value := range namedSecrets(spaced) {
		if len(value) >= shortestValue {
			s.add(tokenKind, value)
		}
	}
	for _, spelling := range []string{text, spaced} {
		for _, token := range redact.Find(spelling, redact.Likely) {
			isLong := len(token) >= shortestValue || len(token) >= 4 && strings.Contains(text, token+"@") // a URL's password may be shorter
			if isLong && strings.Contains(text, token) {
				s.add(tokenKind, token)
				text = strings.ReplaceAll(text, token, "\n")
			}
		}
	}
	written := escapedSpace().ReplaceAllString(text, "\n")
	text = strings.Map(plainSeparator, written)
	hasOtherSeparators := text != written
	for _, f := range finders() {
		lower := strings.ToLower(text)
		if !slices.ContainsFunc(f.clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
			continue
		}
		rest := []byte(text)
		for _, at := range f.pattern.FindAllStringSubmatchIndex(text, -1) {
			found := []string{text[at[2]:at[3]]}
			if f.valid != nil {
				found = validRuns(found[0], f.valid)
			}
			for _, value := range slices.DeleteFunc(found, scaledImage().MatchString) {
				s.add(f.kind, value)
				if hasOtherSeparators {
					for _, spelling := range inAnySeparators(value).FindAllString(written, -1) {
						s.add(f.kind, spelling)
					}
				}
				start := at[2] + strings.Index(text[at[2]:], value)
				copy(rest[start:], strings.Repeat("\n", len(value))) // so that no later finder takes a part of it
			}
		}
		text = string(rest)
	}
}

// plainSeparator turns any space or dash, as a web page or a signature has them, into the usual one.
func plainSeparator(r rune) rune {
	switch {
	case unicode.Is(unicode.Zs, r):
		return ' '
	case unicode.Is(unicode.Pd, r):
		return '-'
	}
	return r
}

func inAnySeparators(value string) *regexp.Regexp {
	return regexp.MustCompile(strings.NewReplacer(" ", `\p{Zs}`, "-", `\p{Pd}`).Replace(regexp.QuoteMeta(value)))
}

// A text may hold JSON or HTML, with their escapes.
var (
	escapedSpace  = lazy.Regexp(`\\+(?:[nrt]|u00[01][0-9a-fA-F])`)
	escapedLetter = lazy.Regexp(`\\+u[0-9a-fA-F]{4}|&#x?[0-9a-fA-F]+;`)
)

// withPlainLetters undoes the escapes that JSON and HTML do not need.
func withPlainLetters(text string) string {
	return escapedLetter().ReplaceAllStringFunc(text, func(escape string) string {
		letter := html.UnescapeString(escape)
		if escape[0] != '&' {
			letter = html.UnescapeString("&#x" + escape[len(escape)-4:] + ";")
		}
		if strings.ContainsFunc(letter, func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune("\"\\\ufffd", r) }) {
			return escape
		}
		return letter
	})
}

func (s *Scrubber) add(kind, value string) string {
	if slices.Contains(s.kept, value) {
		s.standIns[value] = value // so that no shorter value is replaced inside it
		return value
	}
	identity := value
	switch digits := digitsOf(value); kind {
	case emailKind:
		identity = strings.ToLower(strings.Replace(value, "%40", "@", 1))
	case cardKind, ibanKind:
		identity = compact(value)
	case phoneKind: // the last digits are the same with a country code and without
		const national = 9
		identity = digits[max(0, len(digits)-national):]
	}
	standIn, known := s.byIdentity[kind+identity]
	if !known {
		standIn = s.newStandIn(kind, value)
		s.byIdentity[kind+identity] = standIn
		letters := []rune(value)
		s.replaced = append(s.replaced, Replacement{kind, string(letters[:min(4, len(letters)/4)]) + "...", standIn})
	}
	s.standIns[value], s.kinds[value] = standIn, kind
	return standIn
}

// newStandIn gives an address a stand-in for each of its halves, since who is outside a company may be the very failure.
// For the same reason a subdomain stays under its domain.
func (s *Scrubber) newStandIn(kind, value string) string {
	if kind == domainKind {
		if owner, err := publicsuffix.EffectiveTLDPlusOne(value); err == nil && owner != value {
			s.counts[owner]++
			return fmt.Sprintf("sub%d.%s", s.counts[owner], s.add(domainKind, owner))
		}
	}
	if kind != emailKind {
		s.counts[kind]++
		return standInFor(kind, s.counts[kind])
	}
	person, domain, _ := strings.Cut(strings.ToLower(strings.Replace(value, "%40", "@", 1)), "@")
	if s.byIdentity["@"+person] == "" {
		s.counts[kind]++
		s.byIdentity["@"+person] = fmt.Sprint("person", s.counts[kind])
	}
	if !slices.ContainsFunc(s.kept, func(name string) bool { return strings.HasSuffix("."+domain, "."+strings.ToLower(name)) }) {
		domain = s.add(domainKind, domain)
	}
	return s.byIdentity["@"+person] + "@" + domain
}

// standInFor draws on the domain and the numbers that are set aside for examples.
func standInFor(kind string, n int) string {
	switch kind {
	case domainKind:
		return fmt.Sprintf("domain%d.example", n)
	case cardKind:
		return cardStandIn(n)
	case ibanKind:
		return ibanStandIn(n)
	case phoneKind:
		return fmt.Sprintf("+1%d55501%02d", 202+n/100, n%100)
	}
	return fmt.Sprintf("replaced-token-%d", n)
}

func digitsOf(text string) string {
	return string(slices.DeleteFunc([]byte(text), func(b byte) bool { return b < '0' || b > '9' }))
}

// CleanText returns a text with its private values replaced.
func (s *Scrubber) CleanText(text string) string {
	if s.replacer == nil {
		var pairs []string
		for _, value := range slices.SortedFunc(maps.Keys(s.standIns), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
			pairs = append(pairs, value, s.standIns[value])
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	plain := withPlainLetters(text)
	cleaned := domainName().ReplaceAllStringFunc(s.replacer.Replace(plain), s.cleanCapitals)
	if cleaned == plain {
		return text
	}
	return cleaned
}

var domainName = lazy.Regexp(`[` + Letter + `\d-]+(?:\.[` + Letter + `\d-]+)+`)

// cleanCapitals replaces a private domain that is spelt with capitals.
func (s *Scrubber) cleanCapitals(name string) string {
	for rest, more := name, true; more; _, rest, more = strings.Cut(rest, ".") {
		lower := strings.ToLower(rest)
		if standIn := s.byIdentity[domainKind+lower]; standIn != "" && lower != rest {
			return strings.TrimSuffix(name, rest) + standIn
		}
	}
	return name
}

// Clean returns a JSON value with its private values replaced.
func (s *Scrubber) Clean(value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := make(map[string]any, len(value))
		for name, member := range value {
			object[s.CleanText(name)] = s.Clean(member)
		}
		return object
	case []any:
		return lists.Map(value, s.Clean)
	case string:
		return s.CleanText(value)
	case json.Number:
		if standIn, private := s.standIns[string(value)]; private && standIn != string(value) {
			if s.masks {
				return standIn
			}
			return json.Number(digitsOf(standIn)) // it keeps its type, for the tool's schema
		}
	}
	return value
}

// ValueOf is the object or list that a text holds, or else the text.
func ValueOf(text string) any {
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
		if value, ok := conf.FromJSON([]byte(text)); ok {
			return value
		}
	}
	return text
}

// Replace takes a value for private, whatever it looks like.
func (s *Scrubber) Replace(value string) { s.add(tokenKind, value) }

// Replaced lists what has got a stand-in. An address comes after its domain.
func (s *Scrubber) Replaced() []Replacement { return slices.Clone(s.replaced) }

// Readable undoes the escapes of letters and of white space, so that each word of a text stands apart.
func Readable(text string) string {
	return escapedSpace().ReplaceAllString(withPlainLetters(text), " ")
}

// Addresses finds the e-mail addresses in a text.
func Addresses(text string) []string { return emailAddress().FindAllString(Readable(text), -1) }

// Masked returns a JSON value with mask's result in place of each private value. Without contacts, addresses and phone numbers stay.
func Masked(value any, contacts bool, mask func(string) string) any {
	s := NewScrubber()
	s.Learn("", value)
	for spelling := range s.standIns {
		if kind := s.kinds[spelling]; kind == domainKind || !contacts && (kind == emailKind || kind == phoneKind) {
			delete(s.standIns, spelling)
		} else {
			s.standIns[spelling] = mask(spelling)
		}
	}
	s.masks = true
	clear(s.byIdentity) // no domain is replaced
	return s.Clean(value)
}
