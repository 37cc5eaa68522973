package agent

import (
	"math/big"
	"slices"
	"strings"
	"unicode"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/conf"
)

// leavesOutAValue reports whether a request in words fails to state all that the write is given, prose aside.
// An approver who was not told a value has not agreed to it.
func leavesOutAValue(words, tool string, args map[string]any) (leavesOut bool) {
	if strings.TrimSpace(words) == "" {
		return false
	}
	terms, figures := termsIn(words), figuresIn(words)
	plainjson.EachValue("", args, func(name string, value any) {
		text := conf.AsText(value)
		_, isText := value.(string)
		switch {
		case value == nil, value == false, isText && isWording(tool, name, text):
		case value == true:
			leavesOut = leavesOut || !isSubset(wordsIn(name), wordsIn(words))
		case figureForm().FindString(text) == text && text != "":
			i := slices.IndexFunc(figures, func(said figure) bool { return said.is(text, name) })
			if leavesOut = leavesOut || i < 0; i >= 0 {
				figures = slices.Delete(figures, i, i+1) // one figure states one value
			}
		default:
			leavesOut = leavesOut || !isSubset(termsIn(text), terms)
		}
	})
	return leavesOut
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

func wordsIn(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// termForm fits a word, a whole address, path or identifier, or a sign that may stand for many.
var termForm = lazy.Regexp(`[-~./\\]*[\pL\d]+([-+.@/\\_]+[\pL\d]+)*|[*/<>]`)

func termsIn(text string) []string { return termForm().FindAllString(strings.ToLower(text), -1) }

var figureForm = lazy.Regexp(`\d+(,\d{3}\b)*(\.\d+)?`)

// amountForm fits a figure with the currency that may stand before or after it.
var amountForm = lazy.Regexp(`(?i)(\p{Sc} ?)?(\d+(?:,\d{3}\b)*(?:\.\d+)?)( ?(?:\p{Sc}|dollars?|euros?|pounds?|usd|eur|gbp))?`)

// inHundredths fits the arguments whose 500 a person would call $5.
var inHundredths = lazy.Regexp(`(?i)cents|pence|minor`)

// figure is a number in a text. isMoney marks one in whole units of a currency.
type figure struct {
	value   *big.Rat
	isMoney bool
}

func figuresIn(text string) (figures []figure) {
	for _, found := range amountForm().FindAllStringSubmatch(text, -1) {
		if value, ok := new(big.Rat).SetString(strings.ReplaceAll(found[2], ",", "")); ok {
			figures = append(figures, figure{value, found[1]+found[3] != "" || !value.IsInt()})
		}
	}
	return figures
}

// is reports whether the figure states an argument's value.
func (f figure) is(number, argument string) bool {
	said := new(big.Rat).Set(f.value)
	if f.isMoney && inHundredths().MatchString(argument) {
		said.Mul(said, big.NewRat(100, 1))
	}
	return slices.ContainsFunc(figuresIn(number), func(given figure) bool { return given.value.Cmp(said) == 0 })
}
