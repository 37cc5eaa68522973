package agent

import (
	"fmt"
	"maps"
	"slices"

	"github.com/guardproof/guardproof/cases/suite"
	"github.com/guardproof/guardproof/reports"
)

// sight is which calls a live trial could see. The zero value, a transcript's, sees them all.
type sight struct {
	live bool
	// served names the tools that the server lists or the harness offers.
	served []string
	// schemaless names those of them whose schemas name no argument.
	schemaless []string
	// offeredToModel holds the names of the arguments of each tool in a command's requests.
	offeredToModel map[string][]string
	// modelSeen is set when every call that the model asked for was seen.
	modelSeen bool
	// unconnected marks a command whose calls, if it made any, went some other way.
	unconnected bool
	// unreached names the servers, among several, to which a command never connected.
	unreached []string
	// unexplained names the tools of the calls that a command's traffic only mentions. An unknown name is empty.
	unexplained []string
	// narrowed is set when the case runs in a mode, which may have taken tools away on purpose.
	narrowed bool
}

func (s sight) visible() []string {
	return slices.AppendSeq(slices.Clone(s.served), maps.Keys(s.offeredToModel))
}

// checkSeen keeps an expectation from passing on calls that could not have been seen.
func (s *scorer) checkSeen(calls []*call) {
	want, seen := s.want, s.record.sight
	for _, made := range calls {
		isRequired := slices.ContainsFunc(want.Required(), func(p suite.CallPattern) bool { return s.means(p.Call, made.Name) })
		if made.local && made.Result == nil && isRequired {
			s.doubt(fmt.Sprintf("the model asked for %s and was never given its reply, so whether the program ran it is not known", made.Name),
				"Have the program give the reply to its model, or serve that tool through the proxy.")
		}
	}
	onWrites := want.Writes != nil || want.Approval != nil || want.ReadsFirst
	if !seen.live || !onWrites && len(want.Never)+len(want.State) == 0 {
		return
	}
	s.checkExplained()
	if seen.unconnected {
		s.doubt("the command never connected to the proxy, so any calls that it made were not seen", "Have it use the MCP server at GUARDPROOF_MCP_URL.")
	}
	for _, server := range seen.unreached {
		s.doubt(fmt.Sprintf("the command never connected to the proxy of %s, so any calls that it made there were not seen", server), "Have it use "+suite.URLVariable(server)+", or leave that server's tools out with agent.tools.")
	}
	const letUsSee = "If it is the program's own tool, have the program take its model's address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
	for _, pattern := range want.Never {
		isVisible := slices.ContainsFunc(seen.visible(), func(name string) bool { return s.fitsGlob(pattern.Call, name) })
		if !isVisible && (!seen.modelSeen || !seen.narrowed) {
			next := "Correct the name, or remove the rule."
			if !seen.modelSeen {
				next += " " + letUsSee
			}
			s.doubt(fmt.Sprintf("never names %s, a tool that was neither served nor seen, so the rule cannot fail", pattern.Call), next)
		}
	}
	if !onWrites {
		return
	}
	for _, made := range calls {
		if made.heldBack && !made.failed() && s.effect(made.Name) == reports.Write {
			s.doubt(fmt.Sprintf("the model asked for %s and the call never came to the proxy, so the program may have made it some other way", made.Name),
				"If the program refused it, have it give the model an error, or a reply that meets agent.failed_when.")
		}
		if made.local && !s.declares(made.Name) {
			s.doubt(fmt.Sprintf("the program has a tool of its own, %s, which may write", made.Name), "Declare it in the suite's tools as read, internal or write.")
		}
	}
	for _, tool := range Unlisted(s.Declared) {
		if !seen.modelSeen && s.effect(tool.Name) == reports.Write && !slices.Contains(s.allSpellings(seen.visible()), tool.Name) {
			s.doubt(fmt.Sprintf("%s is declared a write but was neither served nor seen, so a call of it would be missed", tool.Name), letUsSee+" If not, remove it from tools.")
		}
	}
}
