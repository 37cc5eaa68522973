package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/internal/lazy"
)

// Suspicion is how readily text is taken for a secret. Each level finds all that the ones before it do.
type Suspicion int

const (
	// Certain can be masked in any text.
	Certain Suspicion = iota
	// Likely spares ordinary prose and ids.
	Likely
	// Named is any value beside a name that secrets go by.
	Named
	// Possible is anything that looks random, for where hiding a setting costs little.
	Possible
)

const (
	secretNames = `(?:token|secret|passw(?:or)?d|api[_ -]?key|access[_ -]?key|private[_ -]?key|authorization|credentials?|cookie)`
	looseNames  = `(?i)(?:` + secretNames + `|(?:\b|_)(?:key|pwd|pass|sig|auth|code))`
)

// shapes are the ways in which text holds a secret, which is the pattern's first group.
var shapes = []struct {
	level Suspicion
	// clues spare the pattern most texts: one with none of them, in lower case, cannot match.
	clues   string
	pattern func() *regexp.Regexp
	// random asks for letters and digits together.
	random bool
}{
	{Certain, `:// :\/\/`, lazy.Regexp(`:\\?/\\?/[^\s/?#:"<>]*:([^\s/?#"<>]+)@`), false},
	{Certain, `:// :\/\/`, lazy.Regexp(`(?i)[?&](?:(?:ssl)?password|passwd|pwd|(?:access_)?token|api_?key|(?:client_)?secret)=([^\s&#"'<>\\]+)`), false},
	{Likely, "-----begin", lazy.Regexp(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))`), false},
	{Likely, "bearer basic", lazy.Regexp(`\b(?:[Bb]earer|Basic) +([\w.~+/-]*[0-9A-Z_=][\w.~+/=-]{6,}[\w=])`), false},
	{Likely, "token secret passw key authorization credential cookie",
		lazy.Regexp(`(?i)` + secretNames + `\\?["']?(?:\s*[:=]| is)\s*\\?["']?([^\s"'\\&,;<>]*[0-9_!@#$%^*+][^\s"'\\&,;<>]*[^\s"'\\&,;<>.)\]}]|[^\s"'\\&,;<>]{5,}\d)`), false},
	{Likely, "sk- k_ gh github_pat_ glpat- xox akia asia aiza eyj",
		lazy.Regexp(`\b((?:sk-|[spr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza)[\w-]{8,}|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{4,}\.[\w-]{4,}\.[\w-]*)`), false},
	{Named, "", lazy.Regexp(`(?i)\b(?:bearer|basic|token) +([^\s"']+)`), false},
	{Named, "", lazy.Regexp(`(?:://[^/\s:]*:|https?://)([^/\s]+)@`), false},
	{Named, "", lazy.Regexp(looseNames + `\s*=\s*['"{]([^'"}]+)['"}]`), false},                    // a connection string, in which a quoted value may have spaces
	{Named, "", lazy.Regexp(looseNames + `["']?(?:\s*=|["']\s*:|: )\s*["']?([^\s"'&;]+)`), false}, // a query, a connection string, JSON or YAML
	{Named, "", lazy.Regexp(`--[\w-]*` + looseNames + ` ["']?([^\s"'-][^\s"']*)`), false},
	{Likely, "0 1 2 3 4 5 6 7 8 9", lazy.Regexp(`([A-Za-z0-9]{32,})`), true},
	{Possible, "", lazy.Regexp(`(?i)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`), false},
	{Possible, "", lazy.Regexp(`([\pL\pN]{12,})`), true},
}

// Find returns what looks like a secret in the text.
func Find(text string, level Suspicion) (found []string) {
	for _, at := range detect(text, level) {
		found = append(found, text[at.start:at.end])
	}
	return found
}

// detect gives each part of the text to the first shape that fits it.
func detect(text string, level Suspicion) (spans []span) {
	lower := strings.ToLower(text)
	for _, shape := range shapes {
		if shape.level > level || !hasClue(lower, shape.clues) {
			continue
		}
		rest := []byte(text)
		for _, at := range shape.pattern().FindAllStringSubmatchIndex(text, -1) {
			found := text[at[2]:at[3]]
			if !shape.random || strings.ContainsFunc(found, unicode.IsDigit) && strings.ContainsFunc(found, unicode.IsLetter) {
				spans = append(spans, span{at[2], at[3], Mask})
				copy(rest[at[2]:], strings.Repeat("'", len(found))) // which no shape takes
			}
		}
		text = string(rest)
	}
	return spans
}

func hasClue(text, clues string) bool {
	return clues == "" || slices.ContainsFunc(strings.Fields(clues), func(clue string) bool { return strings.Contains(text, clue) })
}

var (
	likelyName = lazy.Regexp(`(?i)(` + secretNames + `|passphrase|\PL(pass|pwd?))$`)
	looseName  = lazy.Regexp(`(?i)` + secretNames + `|(^|\PL)(keys?|auth|bearer|dsn|headers?|pass|passphrase|pat|pin|pwd?|session|sig|signature|webhook)(\PL|$)`)
	camelHump  = lazy.Regexp(`\p{Lu}\p{Ll}`)
)

var aSwitch = lazy.Regexp(`^(?i:|true|false|yes|no|on|off|none|\d)$`)

// IsSwitch reports whether a value is a plain setting, under whatever name.
func IsSwitch(value string) bool { return aSwitch().MatchString(value) }

// IsSecretName reports whether the name of a key, flag, header or variable says that its value is a secret.
func IsSecretName(name string, level Suspicion) bool {
	return likelyName().MatchString(name) || level >= Named && (looseName().MatchString(name) || looseName().MatchString(camelHump().ReplaceAllString(name, " $0")))
}
