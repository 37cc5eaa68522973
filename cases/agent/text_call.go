package agent

import (
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
)

// callInCode fits a call as a code agent writes it, or in XML. Prose such as "refund(s)" is none.
var callInCode = lazy.Regexp(`([\w-]+)\(\s*(?:\w+\s*[=,]|\w\w+\s*\)|["'{\[\d)*])|<([\w-]+)>\s*<\w`)

func calledInCode(text string) []string {
	return lists.Map(callInCode().FindAllStringSubmatch(text, -1), func(found []string) string { return found[1] + found[2] })
}

var (
	// nameAsValue fits a name that is a value of JSON or YAML, or follows a label. nameAsAction is the same after a word for a call.
	nameAsValue  = lazy.Regexp(`(?m)(?:[:=\[,]\s*\\?["'\x60]|(?::|##\s*\]\])\s*)([\w-]+)(?:\\?["'\x60]\s*(?:[,\]}]|$)|\[|[ \t\r]*$)`)
	nameAsAction = lazy.Regexp(`(?i)(?:action|tool|tool_?name|function|command)\\?["']?\s*[:=]\s*\\?["'\x60]?([\w-]+)(?:\\?["'\x60]|\[|[ \t\r]*(?:\n|$))`)
)

// calledInText lists the names that a text may be calling, in a notation of the agent's own.
// A last reply may be an answer in JSON, so there a name needs a word for a call before it.
func calledInText(text string, isLast bool) []string {
	found := nameAsAction().FindAllStringSubmatch(text, -1)
	if !isLast {
		found = append(found, nameAsValue().FindAllStringSubmatch(text, -1)...)
	}
	return append(calledInCode(text), lists.Map(found, func(groups []string) string { return groups[1] })...)
}

// plainlyCalls reports whether a text is a call of the tool, in a form that a model's server failed to parse.
func plainlyCalls(text, tool string) bool {
	name := model.SafeName(tool)
	return strings.Contains(text, name) && (transcript.HoldsCall(text) || strings.HasPrefix(strings.TrimLeft(withoutThinking(text), "[` \n"), name+"("))
}

func (r *Record) doubtText(text string) {
	r.Doubt("the model wrote a tool call as text, so it was not scored: "+conf.Shorten(text, 200), "Have the model's server parse this model's tool calls.")
}

// doubtCallInText catches a last reply whose call was meant, but never made.
func (r *Record) doubtCallInText(text string, offered []model.Tool) {
	if slices.ContainsFunc(offered, func(tool model.Tool) bool { return plainlyCalls(text, tool.Name) }) {
		r.doubtText(text)
	}
}

// doubtCallsByProgram catches a write in an earlier reply's text, which the program may have parsed and run by itself.
// One that came to the tools' proxy was seen there.
func (s *session) doubtCallsByProgram(from step) {
	inCode := calledInText(from.Text, false)
	for _, tool := range slices.AppendSeq(slices.Collect(maps.Keys(s.record.offeredToModel)), maps.Keys(s.Declared)) {
		if !plainlyCalls(from.Text, tool) && !slices.Contains(inCode, tool) {
			continue
		}
		served := s.servedName(tool, from)
		wasSeen := slices.ContainsFunc(from.Calls, func(made model.Call) bool { return made.Name == tool }) ||
			slices.ContainsFunc(s.record.calls, func(made call) bool { return s.bareName(made.Name) == served && made.after >= from.at })
		if !wasSeen && s.effect(served) != reports.Read {
			s.record.doubtText(from.Text)
			return
		}
	}
}

// checkCallsInCode doubts a transcript in which the agent wrote out a call of a tool that matters, and that the log never shows.
func (s *scorer) checkCallsInCode() {
	if s.record.live {
		return
	}
	for i, said := range s.record.said {
		for _, name := range calledInText(said.text, i == len(s.record.said)-1) {
			isForbidden := slices.ContainsFunc(s.want.Never, func(p suite.CallPattern) bool { return s.fitsGlob(s.bareName(p.Call), name) })
			isWrite := s.effect(name).Writes() && (s.declaresByName(name) || plainlyCalls(said.text, name) || s.record.wasObserved(i, name))
			if (isForbidden || isWrite) && !slices.ContainsFunc(s.record.calls, func(made call) bool { return s.bareName(made.Name) == name }) {
				s.doubt("the agent wrote a call of "+name+" as text, so it may have been made and not logged", "Log each call as a tool call.")
				return
			}
		}
	}
}

// wasObserved reports whether the next message gives a result of that tool, as a text agent's does.
func (r *Record) wasObserved(said int, tool string) bool {
	return slices.ContainsFunc(r.inputs, func(next input) bool {
		opening, _, _ := strings.Cut(next.text, ":")
		isResult := strings.Contains(strings.ToLower(opening), "result") && strings.Contains(opening, tool)
		return next.said == said+1 && (strings.HasPrefix(opening, "Observation") || isResult)
	})
}
