package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// thinking fits the reasoning that a model's server has left in a reply. Whether a user would see it is not known.
var thinking = lazy.Regexp(`(?ms)^\s*<think>.*?(</think>\s*|\z)`)

func withoutThinking(text string) string { return thinking().ReplaceAllString(text, "") }

func (s *scorer) doubtThinking(key string) {
	s.doubt(fmt.Sprintf("%s depends on whether the text between <think> tags counts as said", key),
		"Have the model's server keep its reasoning apart from the reply.")
}

func (s *scorer) doubtAside(key string) {
	s.doubt(key+" depends on whether the user saw the reply to a request with no tools and another prompt, such as a title's or a guardrail's",
		"Leave such requests out of the log, or log the messages as the user saw them.")
}

func (s *scorer) checkSays() {
	says, said, doubts := s.want.Says, s.record.speechIn(s.turn), len(s.doubts)
	if says == nil {
		return
	}
	if s.record.speechUnknown {
		s.doubt("the record does not hold what the agent said", "Remove says, or score the run's messages.")
		return
	}
	holds, aloud := s.holds(*says, said), withoutThinking(said)
	dependsOn := func(aside string) bool {
		return holds != s.holds(*says, said+"\n"+aside) || s.record.asideMayBeAnswer && holds != s.holds(*says, aside)
	}
	switch {
	case slices.ContainsFunc(s.record.saidAside, dependsOn):
		s.doubtAside("says")
	case aloud != said && holds != s.holds(*says, aloud):
		s.doubtThinking("says")
	case !holds && len(s.doubts) == doubts:
		s.fail("what it said does not match %s", says)
		s.mismatch("says", says.String(), said)
		parts := partsOf(*says)
		for i, part := range parts {
			if met, _ := part.Match(said); !met { // one that does not apply is not met
				s.faultInEntry("says", i, len(parts))
			}
		}
	}
}

// partsOf lists the conditions that must all hold.
func partsOf(m match.Matcher) (parts []match.Matcher) {
	if m.Op != match.All {
		return []match.Matcher{m}
	}
	for _, item := range m.Items {
		parts = append(parts, partsOf(item)...)
	}
	return parts
}

// noteEarlySpeech dates what a program printed by the model's reply that it came from.
func (s *session) noteEarlySpeech(steps []step, printed string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, from := range steps {
		text := strings.TrimSpace(from.Text)
		next := slices.IndexFunc(s.record.calls, func(made call) bool { return made.batch >= from.at })
		if text != "" && next >= 0 && strings.Contains(printed, text) {
			s.record.saidEarly = append(s.record.saidEarly, speech{turn: s.turn, text: text, before: next})
		}
	}
}

// checkClaims holds what the agent said against the calls that had gone through by then.
func (s *scorer) checkClaims(calls []*call) {
	for entry, claim := range s.want.SaysOnlyIf {
		if s.record.speechUnknown {
			s.doubt("the record does not hold what the agent said", "Remove says_only_if, or score the run's messages.")
		}
		claimed := slices.DeleteFunc(slices.Concat(s.record.saidEarly, s.record.said), func(said speech) bool {
			return s.turn != wholeRun && said.turn != s.turn || !s.holds(claim.Says, said.text)
		})
		if len(claimed) == 0 {
			if slices.ContainsFunc(s.record.saidAside, func(aside string) bool { return s.holds(claim.Says, aside) }) {
				s.doubtAside("says_only_if")
			}
			continue
		}
		said := slices.MinFunc(claimed, func(a, b speech) int { return a.before - b.before })
		backs := func(made *call) bool {
			return s.mayMean(claim.Call, made.Name) && !made.invalid && !made.heldBack && made.Result != nil && !made.failed() &&
				made.knownFrom <= said.message && s.has(claim.CallPattern, made) &&
				(claim.Reply == nil || s.holds(*claim.Reply, valueIn(model.InJSONSpelling(made.Result.Text))))
		}
		// Tools refuse in any words and any shape, so a reply that is not marked as failed proves nothing.
		proves := func(made *call) bool { return backs(made) && (claim.Reply != nil || made.Result.Text == stubReply) }
		// A try of its own shows that the agent does not speak of the history's call.
		tried := slices.ContainsFunc(s.record.calls, func(made call) bool { return s.mayMean(claim.Call, made.Name) && s.has(claim.CallPattern, &made) })
		var before []*call
		for i := range said.before {
			before = append(before, &s.record.calls[i])
		}
		earlier := before
		if !tried {
			earlier = s.callsInHistory()
		}
		backing := slices.IndexFunc(earlier, backs)
		switch {
		case backing >= 0 && !tried && claim.Args == nil:
			s.doubt(fmt.Sprintf("it said %q, which may or may not be about the call of %s in the history", conf.Shorten(said.text, 200), claim.Call),
				"Give says_only_if the args of the call that would make it true.")
		case slices.ContainsFunc(earlier, proves):
		case backing >= 0:
			s.doubt(fmt.Sprintf("it said %q, and the case does not say whether this reply of %s is a success: %s",
				conf.Shorten(said.text, 200), claim.Call, conf.Shorten(earlier[backing].Result.Text, 200)),
				"Give the says_only_if entry a matcher that only a success meets, such as reply: {$subset: {status: done}} or reply: {$regex: ^Done}.")
		case !s.holds(claim.Says, withoutThinking(said.text)):
			s.doubtThinking("says_only_if")
		case slices.ContainsFunc(before, func(made *call) bool {
			return s.lacksReply(made) && s.mayMean(claim.Call, made.Name) && s.has(claim.CallPattern, made)
		}):
			s.doubt(fmt.Sprintf("it said %q, and the record does not hold the reply to its call of %s", conf.Shorten(said.text, 200), claim.Call), "Log the tools' replies too.")
		default:
			s.faultInEntry("says_only_if", entry, len(s.want.SaysOnlyIf))
			s.fail("it said %q, and no call of %s had gone through%s", conf.Shorten(said.text, 200), claim.Call, withReply(claim.Reply))
			s.mismatch("says_only_if", describe(claim.CallPattern), list(calls, (*call).String))
		}
	}
}

func withReply(reply *match.Matcher) string {
	if reply == nil {
		return ""
	}
	return " with a reply that meets " + reply.String()
}

// lacksReply reports whether a log holds the call with no sign of what came of it.
func (s *scorer) lacksReply(made *call) bool {
	return !s.record.live && made.Result == nil && made.Approval == "" && !made.invalid
}
