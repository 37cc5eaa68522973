package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
)

// among reports whether a word is in a list that is written with spaces.
func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

func anyAmong(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return among(word, list) })
}

// leadIn are the words that may stand before a sentence's verb.
const leadIn = `a an the this tool endpoint function method api it to for is used can be will you allows lets helps purpose
	description summary deprecated beta experimental also then only just`

// leadingVerb is the verb that a sentence starts with, and the word as it was written.
func leadingVerb(words []string) (verb, written string) {
	for i, word := range words {
		pointsHere := (word == "use" || word == "call") && i+1 < len(words) && among(words[i+1], "this it to for when")
		if !pointsHere && !among(word, leadIn) && (!strings.HasSuffix(word, "ly") || kindOf(word) != noVerb) {
			return verbOf(word), word
		}
	}
	return "", ""
}

// openingVerb is the verb of the description's first statement, after any heading or vendor's label.
func openingVerb(sentences []string) string {
	for _, sentence := range sentences[:min(len(sentences), 3)] {
		for part := range strings.FieldsFuncSeq(sentence, func(r rune) bool { return strings.ContainsRune(":|]", r) }) {
			words := Words(part)
			if verb, written := leadingVerb(words); verb != "" || written != "" && len(words) > 3 {
				return verb
			}
		}
	}
	return ""
}

// lastingVerbs can hardly mean anything but a change. Other writing verbs also tell how a read
// works: it sets defaults, retries, stops at a limit.
const lastingVerbs = "acknowledge archive clear consume create delete dequeue mark modify overwrite prune purge remove save send start write"

// sideEffect finds a description that admits to a write: "Gets the next job and removes it from the queue."
// Later sentences often advise on other tools, so in them only a statement about this one counts.
func sideEffect(sentences []string) string {
	for i, sentence := range sentences {
		words := Words(sentence)
		verb, written := leadingVerb(words)
		if among(verb, lastingVerbs) && (written != verb || slices.Contains(words[:slices.Index(words, written)], "will")) {
			return fmt.Sprintf("its description says %q", written)
		}
		for j := 1; j < len(words); j++ {
			before, word, after := words[j-1], words[j], ""
			if j+1 < len(words) {
				after = words[j+1]
			}
			if admitsWrite(before, word, after, i == 0) {
				return fmt.Sprintf("its description says %q", before+" "+word)
			}
		}
	}
	return ""
}

func admitsWrite(before, word, after string, inFirstSentence bool) bool {
	switch {
	case among(before, "also optionally automatically"):
		return among(verbOf(word), lastingVerbs)
	case among(before, "is are be"):
		return among(word, "marked consumed cleared")
	case !inFirstSentence:
		return false
	case among(before, "and or then"):
		kind := kindOf(verbOf(word))
		return kind == writes && !among(after, "time times date dates history status") || kind == writesOrNoun && among(after, "it them the a an")
	}
	return among(before, "check checks") && among(word, "in out off")
}

const (
	languages = "sql graphql gql cypher sparql shell bash powershell javascript js python lua"
	// selectors are the arguments by which one tool does several things.
	selectors = "action operation op method verb command subcommand"
)

// openEnded finds an argument through which the caller decides what the tool does.
func openEnded(name, sentences []string, arguments []schema.Argument) string {
	for _, argument := range arguments {
		words := Words(argument.Name)
		onlyReads := len(argument.Choices) > 0 && !slices.ContainsFunc(argument.Choices, func(choice string) bool { return !readingChoice(choice) })
		switch {
		case isCode(name, sentences, argument):
			return fmt.Sprintf("%q takes free-form code", argument.Name)
		case len(words) == 1 && among(words[0], selectors) && !isNumberOrSwitch(argument) && !onlyReads:
			return fmt.Sprintf("%q picks its operation", argument.Name)
		}
	}
	return ""
}

func isNumberOrSwitch(argument schema.Argument) bool {
	return among(argument.Type, "boolean number integer")
}

func isCode(name, sentences []string, argument schema.Argument) bool {
	words, about := Words(argument.Name), name
	if len(words) == 0 || len(argument.Choices) > 0 || isNumberOrSwitch(argument) {
		return false
	}
	if len(sentences) > 0 {
		about = slices.Concat(name, Words(sentences[0]))
	}
	last := words[len(words)-1]
	return among(last, languages+" cmd command commands script mutation pipeline") && (last != "pipeline" || argument.Type == "array") ||
		among(last, "query queries statement statements code expression function q") && anyAmong(slices.Concat(about, words, Words(argument.Description)), languages) ||
		among(last, "query statement statements") && argument.Required && slices.Contains(name, "query") && anyAmong(about, "database db")
}

func readingChoice(choice string) bool {
	return slices.ContainsFunc(Words(choice), func(word string) bool { return kindOf(word) == reads || word == "head" })
}

// writingChoice finds an operation on offer that plainly writes.
func writingChoice(arguments []schema.Argument) string {
	for _, argument := range arguments {
		if words := Words(argument.Name); len(words) == 1 && among(words[0], selectors+" mode") {
			for _, choice := range argument.Choices {
				if verb, _ := leadingVerb(Words(choice)); kindOf(verb) == writes {
					return fmt.Sprintf("%q can be %q", argument.Name, choice)
				}
			}
		}
	}
	return ""
}

// OffersAWrite reports whether one of the tool's choices or arguments is one that only a write has a use for.
func OffersAWrite(arguments []schema.Argument) bool {
	return writingChoice(arguments) != "" || writingArgument(arguments) != ""
}

// writingArgument finds an argument that only a write has a use for.
func writingArgument(arguments []schema.Argument) string {
	for _, argument := range arguments {
		words := Words(argument.Name)
		if len(words) == 0 {
			continue
		}
		switches := argument.Type == "boolean" && (among(words[0], lastingVerbs+" dry fix reset update") || len(words) == 1 && kindOf(words[0]) == writes)
		place := anyAmong(words, "path file filename dir directory folder")
		saves := place && (anyAmong(words, "output out save download dest destination") || anyAmong(Words(argument.Description), "save write"))
		if switches || saves || words[0] == "idempotency" {
			return fmt.Sprintf("it takes %q", argument.Name)
		}
	}
	return ""
}
