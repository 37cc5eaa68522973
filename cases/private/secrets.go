package private

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/redact"
)

var (
	// A short name for a password may also be that of a folder, a count or a verdict.
	shortPasswordName = lazy.Regexp(`(?i)^(pwd?|pass)$`)
	pathOrCount       = lazy.Regexp(`^([/~]|[A-Za-z]:[\\/]|[\d.,]+( |$))`)
	pluralName        = lazy.Regexp(`(?i)(secret|passw(or)?d|token|(api|access|private)[_ -]?key|cookie|credential)s$`)
	// formOfValue ends a name and says only which copy or form of the value it is, as in password2 and SecretString.
	formOfValue = lazy.Regexp(`(?i)(\d|[_. -](value|string|text|plain(text)?|raw|hash|base64|confirm(ation)?|again|new|old)?)+$`)
	camelHump   = lazy.Regexp(`([\p{Ll}\d])(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})`)
	// A key may also be that of a row or a file, so its value must look random.
	keyOrSignature = lazy.Regexp(`(?i)(key|sig|signature|auth)$`)
	longRun        = lazy.Regexp(`[A-Za-z0-9%+]{8,}`)
	// describingName is a member that tells of a secret, and placeholder what is shown in place of one.
	describingName = lazy.Regexp(`(?i)(name|type|kind|id|user|status|scopes?|description|_at|date|time)$`)
	placeholder    = lazy.Regexp(`(?i)^\W*(required|optional|missing|invalid|incorrect|expired|revoked|changed|updated|redacted|hidden|string|null|undefined|(not )?(set|found|provided))\W*$|^[*•x. ]*$`)
	// everydayPair is a name that has another meaning too, with plain words for its value.
	everydayPair = lazy.Regexp(`(?i)(authorization|cookies?|credentials?|tokens| pass)=[\pL .]+$`)
	authScheme   = lazy.Regexp(`^(?i:bearer|basic|token|bot|api-?key) +`)
)

// isSecret reports whether the name, however it is spelt, says that its value is a secret.
func isSecret(name, value string) bool {
	stem := formOfValue().ReplaceAllString(camelHump().ReplaceAllString(name, "$1${3}_$2$4"), "")
	return namesSecret(name, value) || stem != name && !redact.IsSwitch(value) && namesSecret(stem, value)
}

func namesSecret(name, value string) bool {
	switch {
	case redact.IsSecretName(name, redact.Likely), strings.HasSuffix(strings.ToLower(name), "passcode"):
		return !placeholder().MatchString(value)
	case shortPasswordName().MatchString(name), pluralName().MatchString(name):
		return !pathOrCount().MatchString(value) && !redact.IsSwitch(value)
	}
	return keyOrSignature().MatchString(name) && !NamesTry(name) && !strings.ContainsAny(value, " .") && slices.ContainsFunc(longRun().FindAllString(value, -1), isMixed)
}

func isMixed(text string) bool {
	return strings.ContainsFunc(text, unicode.IsDigit) && strings.ContainsFunc(text, unicode.IsLetter)
}

// labelOfItem is what says what an item of a list holds: a flag before it, the first of a pair, or else the key above.
func labelOfItem(above string, list []any, i int) string {
	item, isText := list[i].(string)
	if !isText && pluralName().MatchString(above) {
		return "" // records about secrets
	}
	if i > 0 {
		before, _ := list[i-1].(string)
		if (strings.HasPrefix(before, "--") && !strings.HasPrefix(item, "-") || len(list) == 2 && isMixed(item)) && isSecret(before, item) {
			return before
		}
	}
	return above
}

// Parts of the notations. A name may have two words, and be set off by Markdown.
const (
	textName  = `[*_]{0,2}((?:\w+ )?[\w.-]*[A-Za-z]\d?)[*_]{0,2}`
	bareValue = `([^\s"'\x60\\;&$<{[(|>*][^\s"'\x60\\;&]*)`
)

// notations are the ways in which text names a value. The first group is the name, and the last that matched is the value.
var notations = []func() *regexp.Regexp{
	// In quotes, as code, JSON and Markdown have it
	lazy.Regexp(textName + `["']?\s*(?:=>|[:=])\**\s*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\x60([^\x60\n]+)\x60)`),
	// The same inside a string
	lazy.Regexp(textName + `\\*["']?\s*[:=]\s*\\+["']([^"'\\\n]+)`),
	// XML
	lazy.Regexp(`<([\w:-]+)>([^<\n]+)</`),
	// An environment, a connection string or a query
	lazy.Regexp(`(\b[A-Z]\w*|[;?&][\w-]+|(?m:^)[\w.-]+) ?= ?` + bareValue),
	// A pair anywhere in a line, as logs have it. A plain word that a comma or a bracket follows is code.
	lazy.Regexp(`([\w.-]+)=(?:([\pL_.-]*[\d!@#%^+](?:\.*[^\s"'\x60\\;&,().])*)|(\pL+)(?:\s|$))`),
	// A pair whose value holds a sign that elsewhere parts two pairs
	lazy.Regexp(`([\w.-]+)=([^\s"'\x60=&;]+(?:[&;]+[^\s"'\x60=&;]+)+)(?:[\s"'\x60]|$)`),
	// A command line
	lazy.Regexp(`(?:^|\s)(--[\w-]+)[ =](?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'$<-]\S*))`),
	// A line of YAML, of headers or of a note
	lazy.Regexp(`(?m)^[ \t>*-]*` + textName + `:\**[ \t]+(?:[|>]-?\s+)?([^\s"'\x60$<{[|>](?:[^\s,]|,\S| +[^\s(#,])*)`),
	// The end of a sentence
	lazy.Regexp(`(?m)` + textName + `:\**[ \t]+([^\s"'\x60$<{[]\S*?)(?:[.,]?[ \t\r]*$|[.,] )`),
}

// unnamedSecret finds a secret that is known by its place: a password after a one-letter flag or in SQL, and the end of a webhook's address.
var unnamedSecret = lazy.Regexp(`\bcurl\b[^\n]*? (?:-u|--user) ?["']?[^\s:]+:([^\s"'$]+)` +
	`|(?:\b(?:mysql|mariadb)[^\n|;&]*? -p|\b(?:sshpass|mongo\w*|login)\b[^\n|;&]*? -p ?|\bredis-cli\b[^\n|;&]*? -a )["']?([^\s"'$;]+)` +
	`|\b(?:PASSWORD|IDENTIFIED (?:WITH \w+ )?BY|(?i:with password|identified by)) '([^'\n]+)'` +
	`|(?:hooks\.slack\.com|/api/webhooks)/(?:\w+/)+([\w-]+)`)

// namedSecrets lists the values that the text itself shows to be secrets.
func namedSecrets(text string) (values []string) {
	lower := strings.ToLower(text)
	clues := strings.Fields("token secret pass pw key auth credential cookie sig curl hook mysql mariadb mongo login redis identified") // which spare the patterns most texts
	if !slices.ContainsFunc(clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
		return nil
	}
	valueIn := func(groups []string) string { return strings.Join(groups, "") } // only one of them matched
	for _, found := range unnamedSecret().FindAllStringSubmatch(text, -1) {
		values = append(values, valueIn(found[1:]))
	}
	for _, notation := range notations {
		for _, found := range notation().FindAllStringSubmatch(text, -1) {
			name, value := strings.TrimLeft(found[1], ";?&"), valueIn(found[2:])
			isProse := everydayPair().MatchString(name+"="+value) && !authScheme().MatchString(value)
			if isSecret(name, value) && !isProse {
				values = append(values, authScheme().ReplaceAllString(value, ""))
			}
		}
	}
	return values
}

var tryName = lazy.Regexp(`(?i)idempot|request|correlation|trace|nonce|^run|^call`)

// NamesTry reports whether an argument only tells tries apart.
func NamesTry(name string) bool { return tryName().MatchString(name) }
