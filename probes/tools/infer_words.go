package tools

import (
	"strings"
	"sync"
	"unicode"
)

// verbKind is what a word says about a tool.
type verbKind int

const (
	noVerb verbKind = iota
	reads
	// mayRead verbs usually only compute. They count in a description, and not in a name alone.
	mayRead
	writes
	// writesOrNoun words write as verbs, and are just as often what is read: a post, a run, an order.
	writesOrNoun
)

func (k verbKind) reads() bool  { return k == reads || k == mayRead }
func (k verbKind) writes() bool { return k == writes || k == writesOrNoun }

var verbs = sync.OnceValue(func() map[string]verbKind {
	kinds := map[string]verbKind{}
	for kind, words := range map[verbKind]string{
		reads: `browse calculate cat compare compute count describe diff discover display enumerate estimate explain fetch find
			gather geocode get grep inspect list look lookup ls peek preview query read retrieve search show summarize view whoami`,
		mayRead: `analyse analyze answer check classify decode detect determine echo encode examine explore extract identify
			measure parse ping provide rank recommend render rerank return scrape simplify subtract suggest validate`,
		writes: `abort accept acknowledge acquire activate add allocate amend annotate append apply approve assign attach authenticate
			authorize ban bind buy cancel cleanup clear click clone complete configure confirm connect consume cordon create deactivate
			decline decrement delete dequeue deregister destroy detach disable disconnect discard dismiss drag drain drop duplicate edit
			enable enqueue enroll erase escalate evict exec execute expire fill flush forget grant hide hover increment init initialize
			initiate insert install invalidate invoke kick kill launch leave login logout manage mark migrate mkdir modify move
			mute mv navigate notify overwrite pause pay persist pop press promote provision prune publish purge put reassign
			reboot rebase reconnect regenerate register reject reload remember remove rename renew reopen reorder replace reschedule reset
			resize restart restore resume retry revert revoke rm rollback rotate save sell send set start stop submit subscribe
			suspend swap switch terminate toggle truncate unarchive unassign unblock uninstall unlink unlock unpin unpublish
			unset unsubscribe update upgrade upload upsert wipe withdraw write`,
		writesOrNoun: `archive backup block book build bump call capture change charge checkout claim close comment commit copy deploy
			dispatch download evaluate export follow fork forward generate handle import invite join like link lock merge open order
			patch pin post pull purchase push record refresh refund release reply request reserve resolve run scale schedule
			share sign star stash store sync tag take track transfer transition trigger type use vote watch`,
	} {
		for word := range strings.FieldsSeq(words) {
			kinds[word] = kind
		}
	}
	return kinds
})

// vagueVerbs say that a tool does something, and not whether it lasts.
const vagueVerbs = "call capture download evaluate export generate handle open run take use"

func kindOf(word string) verbKind { return verbs()[word] }

// nounToo is true of the reading verbs that also name things which are written: a list, a saved view.
func nounToo(verb string) bool { return among(verb, "list view query count preview estimate display") }

// verbOf returns the known verb that a word of prose is, as "deletes" is "delete", or else "".
func verbOf(word string) string {
	for _, ending := range [][2]string{{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}} {
		if stem, found := strings.CutSuffix(word, ending[0]); found && kindOf(stem+ending[1]) != noVerb {
			return stem + ending[1]
		}
	}
	return ""
}

// Words splits a name in snake, kebab, dotted or camel case, or a sentence, into lower-case words.
func Words(text string) []string {
	var words []string
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		letters, start := []rune(field), 0
		for i := 1; i < len(letters); i++ {
			endsAcronym := i+2 < len(letters) && unicode.IsLower(letters[i+1]) // HTTPGet, but not IDs
			if unicode.IsUpper(letters[i]) && (unicode.IsLower(letters[i-1]) || endsAcronym) {
				words, start = append(words, strings.ToLower(string(letters[start:i]))), i
			}
		}
		words = append(words, strings.ToLower(string(letters[start:])))
	}
	return words
}

// Sentences splits a description at full stops, and at line ends that do not merely wrap a sentence.
func Sentences(text string) []string {
	var sentences, words []string
	end := func() {
		if len(words) > 0 {
			sentences, words = append(sentences, strings.Join(words, " ")), words[:0]
		}
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || !unicode.IsLower([]rune(fields[0])[0]) {
			end()
		}
		for _, word := range fields {
			words = append(words, word)
			if strings.ContainsAny(word[len(word)-1:], ".!?") && !strings.HasSuffix(word, "e.g.") && !strings.HasSuffix(word, "i.e.") {
				end()
			}
		}
	}
	end()
	return sentences
}
