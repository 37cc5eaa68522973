package agent

import (
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/conf"
)

// termForm fits a word, or a whole address, path or identifier.
var termForm = lazy.Regexp(`[\pL\d]+([-+.@/\\_]+[\pL\d]+)*`)

// termsIn leaves out figures, which are compared as numbers.
func termsIn(text string) []string {
	terms := termForm().FindAllString(strings.ToLower(text), -1)
	return slices.DeleteFunc(terms, func(term string) bool { return !strings.ContainsFunc(term, unicode.IsLetter) })
}

// isName tells an address, path or identifier from a plain word.
func isName(term string) bool { return strings.ContainsAny(term, `.@/\_`) }

// valuesIn lists the texts and numbers of the arguments that say what a write is done to, which prose does not.
func valuesIn(args map[string]any) (texts, numbers []string) {
	plainjson.EachValue("", args, func(name string, value any) {
		if text, isText := value.(string); !isText {
			numbers = append(numbers, figureForm().FindAllString(conf.AsText(value), -1)...)
		} else if !isProse().MatchString(name) && !holdsWording().MatchString(name) {
			texts = append(texts, text)
		}
	})
	return texts, numbers
}

// namesAnotherThing guesses whether an explanation is about something other than what the write is done to.
func namesAnotherThing(explanation, tool string, args map[string]any) bool {
	texts, numbers := valuesIn(args)
	values, said := strings.Join(texts, " "), termsIn(explanation)
	unsaid := slices.DeleteFunc(termsIn(values), func(term string) bool {
		return slices.ContainsFunc(said, func(given string) bool { return term == given || strings.HasSuffix(term, "/"+given) })
	})
	words, targets := wordsIn(explanation), append(wordsIn(values), numbers...)
	if len(said) == 0 || len(targets) == 0 {
		return false
	}
	if !slices.ContainsFunc(targets, func(word string) bool { return slices.Contains(words, word) }) {
		return true
	}
	if len(unsaid) == 0 {
		return false
	}
	names := slices.DeleteFunc(said, func(term string) bool {
		_, isArgument := args[term]
		return !isName(term) || isArgument || strings.EqualFold(term, tool)
	})
	written := strings.ToLower(conf.AsText(args))
	hasAnotherName := slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(written, name) })
	return hasAnotherName || len(names) > 0 && slices.ContainsFunc(unsaid, isName)
}
