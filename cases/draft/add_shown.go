package draft

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/private"
	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/target/conf"
)

var standInPatterns = []func() *regexp.Regexp{
	lazy.Regexp(`person\d+@[` + private.Letter + `\d.-]*[` + private.Letter + `]|replaced-token-\d+|GB\d\dTEST\d+|400000\d{10}|1\d{3,}55501\d\d`),
	lazy.Regexp(`person\d+@|domain\d+\.example`),
	lazy.Regexp(`sub\d+\.domain\d+\.example`),
}

// standInsIn finds the stand-ins in a text, and the halves of those that are addresses.
func standInsIn(text string) (found []string) {
	text = strings.ReplaceAll(text, `\\.`, ".") // as a claim's pattern has it
	for _, pattern := range standInPatterns {
		found = append(found, pattern().FindAllString(text, -1)...)
	}
	return found
}

// standInSet holds the stand-ins of some texts.
type standInSet map[string]bool

func (s standInSet) add(text string) {
	for _, standIn := range standInsIn(text) {
		s[standIn] = true
	}
}

func (s standInSet) has(r private.Replacement) bool { return s[strings.TrimPrefix(r.StandIn, "+")] }

// lacks lists the stand-ins of a text that an agent could not write if it had read only these. It can put an address together.
func (s standInSet) lacks(text string) standInSet {
	lacking := standInSet{}
	for _, standIn := range standInsIn(text) {
		person, domain, isAddress := strings.Cut(standIn, "@")
		canBeComposed := isAddress && s[person+"@"] && (s[domain] || standInsIn(domain) == nil)
		if !s[standIn] && !canBeComposed {
			lacking[standIn] = true
		}
	}
	return lacking
}

// replacedIn lists the replacements whose stand-ins are in the text; the rest were in parts that it left out.
func replacedIn(s *private.Scrubber, text string) []private.Replacement {
	present := standInSet{}
	present.add(text)
	return slices.DeleteFunc(s.Replaced(), func(r private.Replacement) bool { return !present.has(r) })
}

// reading is what a case shows its agent.
type reading struct {
	standIns standInSet
	words    map[string]bool
}

func newReading() *reading { return &reading{standInSet{}, map[string]bool{}} }

var wordForm = lazy.Regexp(`[` + private.Letter + `\d]+|\pL`)

func wordsIn(text string) []string {
	return wordForm().FindAllString(strings.ToLower(private.Readable(text)), -1)
}

func (r *reading) add(text string) {
	r.standIns.add(text)
	for _, word := range wordsIn(text) {
		r.words[word] = true
	}
}

// lacksStandIns reports whether the agent has only the real value, which no stand-in matches.
func (r *reading) lacksStandIns(value any) bool {
	return len(r.standIns.lacks(string(conf.ToJSON(value)))) > 0
}

// lacksWords reports whether the agent made the value up, or had it from somewhere else. It may then use another next time.
func (r *reading) lacksWords(value any) (lacks bool) {
	plainjson.EachValue("", value, func(_ string, leaf any) {
		if _, isSwitch := leaf.(bool); leaf != nil && !isSwitch {
			lacks = lacks || slices.ContainsFunc(wordsIn(conf.AsText(leaf)), func(word string) bool { return !r.words[word] })
		}
	})
	return lacks
}

func without(args map[string]any, drops func(value any) bool) map[string]any {
	maps.DeleteFunc(args, func(_ string, value any) bool { return drops(value) })
	return args
}

// checkStandIns refuses an expectation on a stand-in that the agent is never shown. It would repeat the real value, and be misjudged.
func (f *Failure) checkStandIns(expect []string, shown *reading) error {
	lacking := shown.standIns.lacks(strings.Join(expect, "\n"))
	for _, r := range slices.Backward(f.scrubber.Replaced()) { // an address says more than its domain
		if lacking.has(r) {
			return fmt.Errorf("the expectation holds the %s %q, which is in nothing that the case shows the agent, so no agent could use its stand-in; "+
				"leave it as it is with --keep VALUE, or leave it out of --args, --claimed, --by and --missing", r.Kind, r.Hint)
		}
	}
	return nil
}
