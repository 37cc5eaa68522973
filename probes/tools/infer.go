package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/probes/schema"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/wire"
)

// Infer suggests a tool's effect from its name, description and schema, and gives the sign that it went by.
// Calling a writer a read is the costly mistake, so a read needs a sign of reading and none of writing.
func Infer(tool wire.Tool) (effect reports.Effect, why string) {
	name := Words(tool.Name)
	sentences := Sentences(cmp.Or(tool.Description, tool.Title))
	effect, why = byVerbs(name, sentences)
	if effect == reports.Write {
		if onlyDrafts(name) {
			return reports.Internal, "it keeps a draft"
		}
		return effect, why
	}
	arguments := schema.Parse(tool.InputSchema).Arguments()
	if sign := writingChoice(arguments); sign != "" {
		return reports.Write, sign
	}
	if doubt := cmp.Or(openEnded(name, sentences, arguments), sideEffect(sentences), writingArgument(arguments)); doubt != "" {
		return reports.Unknown, doubt
	}
	return effect, why
}

// sign is a verb, and the place where it was found.
type sign struct{ verb, place string }

func named(verb string) sign { return sign{verb, "name"} }

func (s sign) String() string { return fmt.Sprintf("%q in its %s", s.verb, s.place) }

func (s sign) kind() verbKind { return kindOf(s.verb) }

func (s sign) read() (reports.Effect, string) { return reports.Read, s.String() }

func (s sign) write() (reports.Effect, string) {
	if among(s.verb, vagueVerbs) {
		return reports.Unknown, "only " + s.String()
	}
	return reports.Write, s.String()
}

func (s sign) against(other sign) (reports.Effect, string) {
	return reports.Unknown, s.String() + ", but " + other.String()
}

// byVerbs weighs the verbs in the name against the one that opens the description.
// A vendor's prefix is no verb, so it needs no rule of its own.
func byVerbs(name, sentences []string) (reports.Effect, string) {
	said := sign{openingVerb(sentences), "description"}
	reader, writer, either := firstOfKind(name, reads), firstOfKind(name, writes), firstOfKind(name, writesOrNoun)
	if verb := verbInPhrase(name); verb != "" {
		return named(verb).write()
	}
	switch {
	case writer >= 0 && (reader < 0 || writer < reader || said.kind().writes()):
		return named(name[writer]).write()
	case reader >= 0:
		return byReadingName(name, reader, said)
	case either >= 0 && !said.kind().reads():
		if said.kind() == writes {
			return said.write()
		}
		return named(name[either]).write()
	case either == 0 && len(name) > 1:
		return named(name[either]).against(said)
	case said.kind().writes():
		return said.write()
	case said.kind() == reads || said.verb == "return", said.kind() == mayRead && either < 0:
		// With no help from the name, a new thing or a method that may write is doubt enough.
		if slices.Contains(Words(sentences[0]), "new") || slices.ContainsFunc(sentences, namesWritingMethod) {
			return reports.Unknown, "only " + said.String()
		}
		return said.read()
	}
	return reports.Unknown, "no verb that tells"
}

// byReadingName judges a name whose first sure verb reads. What follows may be its object,
// as in get_merge_status, or the true verb, as in list_add.
func byReadingName(name []string, at int, said sign) (reports.Effect, string) {
	reader, last := named(name[at]), len(name)-1
	writer, either := firstOfKind(name, writes), firstOfKind(name, writesOrNoun)
	unsure := nounToo(reader.verb) || either >= 0 && either < at
	switch {
	case writer >= 0 && (said.kind() != reads || writer == last && nounToo(said.verb)):
		return reader.against(named(name[writer]))
	case slices.Contains(name[:at], "post") && !said.kind().writes(): // as often the HTTP method as the noun
		return reader.against(named("post"))
	case said.kind().writes() && either >= 0 && either < at:
		return named(name[either]).write()
	case said.kind().writes() && (unsure || !among(said.verb, vagueVerbs)):
		return reader.against(said)
	case said.kind().reads() || !unsure:
		return reader.read()
	case either < 0 && at < last, at == 0 && either > 0 && strings.HasSuffix(name[last], "s"):
		return reader.read()
	}
	return reports.Unknown, reader.String() + " may be a noun"
}

func firstOfKind(words []string, kind verbKind) int {
	return slices.IndexFunc(words, func(word string) bool { return kindOf(word) == kind })
}

func namesWritingMethod(sentence string) bool {
	return anyAmong(strings.Fields(sentence), "POST PUT PATCH DELETE")
}

// verbInPhrase finds a write that hides behind a harmless word, as in fetch_and_archive or check_in.
func verbInPhrase(words []string) string {
	for i := 1; i < len(words); i++ {
		before, word := words[i-1], words[i]
		if (before == "and" || before == "or" || before == "then") && kindOf(word).writes() {
			return word
		}
		if (before == "check" || before == "sign" || before == "log") && (word == "in" || word == "out" || word == "off") || before == "git" && word == "fetch" {
			return before + " " + word
		}
	}
	return ""
}

// onlyDrafts is true of names such as create_draft, and not of send_draft or create_draft_order.
func onlyDrafts(name []string) bool {
	last := len(name) - 1
	return last > 0 && name[last] == "draft" && slices.Contains([]string{"create", "save", "update"}, name[last-1]) &&
		!slices.ContainsFunc(name[:last-1], func(word string) bool { return kindOf(word).writes() })
}
