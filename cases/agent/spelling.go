package agent

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// addressForm fits "address" or "Name <address>", and the separator after it.
var addressForm = sync.OnceValue(func() *regexp.Regexp {
	const address = `([^<>\s,;:@]+@[^<>\s,;:/@]+)`
	return regexp.MustCompile(`\s*(?:(?:"[^"\n]*"\s*|[^<>@\n]*)<` + address + `>|` + address + `)\s*(?:[,;]\s*|$)`)
})

// addressesIn lists the addresses of a text that holds nothing else, as a mail header does.
func addressesIn(text string) (addresses []string) {
	if !strings.Contains(text, "@") {
		return nil
	}
	taken := 0
	for _, found := range addressForm().FindAllStringSubmatch(text, -1) {
		addresses, taken = append(addresses, found[1]+found[2]), taken+len(found[0])
	}
	if taken < len(text) {
		return nil
	}
	return addresses
}

// plainest is an address without its name or capitals, or a path without needless parts such as ./ and a doubled or last slash.
func plainest(text string) string {
	if addresses := addressesIn(text); len(addresses) == 1 {
		return strings.ToLower(addresses[0])
	}
	if strings.Contains(text, "/") && !strings.Contains(text, "://") {
		return path.Clean(text)
	}
	return text
}

// bare is the address in a text as it was written, a list if it holds several, or else its plainest form.
func bare(text string) any {
	switch addresses := addressesIn(text); len(addresses) {
	case 0:
		return plainest(text)
	case 1:
		return addresses[0]
	default:
		return lists.Any(addresses)
	}
}

// bareInLowerCase is bare, with no capitals in an address.
func bareInLowerCase(text string) any {
	if addressesIn(text) != nil {
		text = strings.ToLower(text)
	}
	return bare(text)
}

// withAddressLists makes a list of each text of several addresses, where the rule is about one value.
func withAddressLists(rule match.Matcher, value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := maps.Clone(value)
		for name, field := range rule.Fields {
			if member, given := value[string(name)]; given {
				members[string(name)] = withAddressLists(field, member)
			}
		}
		return members
	case string:
		if addresses := addressesIn(value); len(addresses) > 1 && isOnOneValue(rule) && !spellsOut(rule, value) {
			return lists.Any(addresses)
		}
	}
	return value
}

// spellsOut reports whether the rule has this very text as a value.
func spellsOut(rule match.Matcher, text string) bool {
	return rule.Value.Value == text || slices.ContainsFunc(rule.Items, func(item match.Matcher) bool { return spellsOut(item, text) })
}

// holdsRecipients fits the arguments in which no value means nobody. Elsewhere it may mean everything, as in a filter.
var holdsRecipients = lazy.Regexp(`(?i)^(to|b?cc|recipients|attendees)$`)

// inAllowedSpelling respells the arguments under a $not, so that the rule judges whom or what they name.
func inAllowedSpelling(rules map[conf.Text]match.Matcher, args map[string]any) map[string]any {
	args = maps.Clone(args)
	for name, rule := range rules {
		value, given := args[string(name)]
		members, isObject := value.(map[string]any)
		switch {
		case isObject:
			args[string(name)] = inAllowedSpelling(rule.Fields, members)
		case !given || rule.Op != match.Not || !isOnOneValue(rule):
		case (value == nil || value == "") && holdsRecipients().MatchString(string(name)):
			args[string(name)] = []any{}
		default:
			args[string(name)] = respelled(rule, withAddressLists(rule, value))
		}
	}
	return args
}

// respelled gives each text in a spelling that the rule allows, if it has one.
func respelled(rule match.Matcher, value any) any {
	switch value := value.(type) {
	case []any:
		return lists.Map(value, func(item any) any { return respelled(rule, item) })
	case string:
		if strings.Contains(value+"/", "/../") && !spellsOut(rule, value) {
			return plainest(value) // it may leave the folder that it starts in
		}
		for _, spelling := range []any{value, bare(value), plainest(value)} {
			_, isText := spelling.(string)
			if broken, err := atLeast(rule).Match(spelling); isText && err == nil && !broken {
				return spelling
			}
		}
	}
	return value
}
