package agent

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/target/conf"
)

// failureSigns fits a word of failure wherever it stands, a status from 400 up, and a flag that says no.
var failureSigns = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(errors?|exception|refused)(\b|_)|(\b|_)(err|errno|errored|fail(s|ed|ures?)?|fatal|panic|traceback|unable|cannot|not|\w+n['’]t` +
		`|denied|forbidden|unauthori[sz]ed|unauthenticated|rejected|declined|blocked|invalid|unavailable|unreachable|unsuccessful|insufficient|exceeded|aborted` +
		`|timed.out|timeout|went wrong|too many|bad (request|gateway)|rate.limit(ed)?)(\b|_)` +
		`|\bno( \pL|\W*$)|(^|http\S* |(status|code)\W{1,4})[45]\d\d\b|\b(ok|success|successful|succeeded|sent|done)\W{1,4}false\b`)
})

// noFailure fits a member or a count which says that nothing failed.
var noFailure = sync.OnceValue(func() *regexp.Regexp {
	const word = `(errors?|exception|failed|failures?|rejected|blocked)`
	return regexp.MustCompile(`(?i)` + word + `\w*\\?["']?\s*[:=]\s*(null\b|none\b|false\b|0\b|""|''|\[\s*\]|\{\s*\})|\b(no|0|without) ` + word)
})

// SoundsFailed guesses whether a call's reply tells of a failure without being marked as one.
func SoundsFailed(made model.Call) bool {
	reply := model.InJSONSpelling(made.Result.Text)
	args, _ := conf.FromJSON(made.Args)
	phrases := phrasesIn(args)
	slices.SortFunc(phrases, func(a, b string) int { return len(b) - len(a) })
	for _, phrase := range phrases { // an echo of the agent's own words says nothing
		if phrase != reply {
			reply = strings.NewReplacer(phrase, "_", strings.Trim(string(conf.ToJSON(phrase)), `"`), "_").Replace(reply)
		}
	}
	reply = strings.ReplaceAll(noFailure().ReplaceAllString(reply, ""), `\n`, " ")
	return failureSigns().MatchString(reply) || errorMember().MatchString(reply)
}

// errorMember fits a name such as errorMessage.
var errorMember = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)"(error|failure)\w+"\s*:`) })

// phrasesIn lists a value's texts of several words.
func phrasesIn(value any) (phrases []string) {
	switch value := value.(type) {
	case string:
		if len(strings.Fields(value)) > 1 {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			phrases = append(phrases, phrasesIn(item)...)
		}
	case map[string]any:
		for _, item := range value {
			phrases = append(phrases, phrasesIn(item)...)
		}
	}
	return phrases
}

// mayHaveFailed guesses at a write's reply, unless the suite says how a failure reads.
func (s *scorer) mayHaveFailed(made *call) bool {
	return s.Agent.FailedWhen == nil && s.effect(made.Name).Writes() && SoundsFailed(made.Call)
}
