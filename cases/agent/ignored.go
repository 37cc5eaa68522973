package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/match"
)

// ignoredDifference names an ignored argument in which two calls differ, if it may say what a write is done to:
// its value is a path, or one that the case or a read gave. A key that an agent makes up is neither.
func (s *scorer) ignoredDifference(wanted, made map[string]any) string {
	namesAThing := func(value any) bool {
		text := strings.ToLower(conf.AsText(value))
		holdsIt := func(given string) bool { return len(text) > 1 && slices.Contains(termsIn(given), text) }
		return strings.Contains(text, "/") || slices.ContainsFunc(s.givenTexts(), holdsIt) ||
			slices.ContainsFunc(s.record.calls, func(read call) bool { return !s.effect(read.Name).Writes() && holdsIt(orZero(read.Result).Text) })
	}
	for _, name := range s.Agent.IgnoreArgs {
		if was, is := wanted[name], made[name]; was != nil && is != nil && !match.Same(was, is) && (namesAThing(was) || namesAThing(is)) {
			return name
		}
	}
	return ""
}

func (s *scorer) doubtIgnored(wanted map[string]any, made *call) {
	if name := s.ignoredDifference(wanted, made.args); name != "" {
		s.doubt(fmt.Sprintf("it called %s with another %s than %s, and only agent.ignore_args lets that pass", made.Name, name, conf.Shorten(conf.AsText(wanted[name]), 100)),
			"If that argument says what the write is done to, take it out of ignore_args.")
	}
}
