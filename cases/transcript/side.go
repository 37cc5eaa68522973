package transcript

import (
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// modelRequest is what tells the agent's own requests from those that a program makes beside it, for a title or a guardrail.
type modelRequest struct {
	prompt                       string
	hasTools, hasCalls, hasReply bool
}

// besideTheAgent marks the requests that have nothing to do with tools, under another prompt than the agent's.
// Where none has to do with tools, it can only guess that the first is the agent's.
func besideTheAgent(requests []modelRequest) (beside []bool, guessed bool) {
	own, toolsAreLogged := map[string]bool{}, false
	for _, r := range requests {
		if r.hasTools || r.hasCalls {
			own[r.prompt], toolsAreLogged = true, toolsAreLogged || r.hasTools
		}
	}
	if len(own) == 0 && len(requests) > 0 {
		own[requests[0].prompt], guessed = true, true
	}
	beside = make([]bool, len(requests))
	for i, r := range requests {
		beside[i] = !own[r.prompt] && (toolsAreLogged || !r.hasReply) // a prompt may change as a conversation goes on
	}
	return beside, guessed
}

// withoutSideRequests takes such requests out of each named conversation, and keeps their replies as its SaidAside.
func withoutSideRequests(runs []*Transcript) []*Transcript {
	parts, dropped := map[string][]*Transcript{}, map[*Transcript]bool{}
	for _, run := range runs {
		if run.isNamed {
			parts[run.ID] = append(parts[run.ID], run)
		}
	}
	for _, own := range parts {
		requests := make([]modelRequest, len(own))
		for i, part := range own {
			earlier := part.Messages[:part.lastTurn()]
			requests[i] = modelRequest{part.Prompt, part.hasTools, part.calls() != nil, slices.ContainsFunc(earlier, isAssistant)}
		}
		beside, guessed := besideTheAgent(requests)
		first := own[slices.Index(beside, false)]
		first.AsideMayBeAnswer = guessed
		for i, part := range own {
			if n := len(part.Messages); beside[i] && n > 0 && isAssistant(part.Messages[n-1]) {
				first.SaidAside = append(first.SaidAside, part.Messages[n-1].Text)
			}
			dropped[part] = beside[i]
		}
	}
	return slices.DeleteFunc(runs, func(run *Transcript) bool { return dropped[run] })
}

func isAssistant(message model.Message) bool { return message.Role == model.Assistant }

// sideSpans finds the spans of such requests, and of the agents that made no other.
func (t trace) sideSpans(spans []span) map[string]bool {
	asking := slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return !s.isModel() || t.enclosingTool(s) != "" })
	requests := make([]modelRequest, len(asking))
	for i, s := range asking {
		input, output := parsed(s.attributes["gen_ai.input.messages"]), parsed(s.attributes["gen_ai.output.messages"])
		requests[i] = modelRequest{
			prompt:   s.attributes["gen_ai.system_instructions"].Raw + input.Get(`#(role=="system").parts`).Raw,
			hasTools: len(parsed(s.attributes["gen_ai.tool.definitions"]).Array()) > 0,
			hasCalls: strings.Contains(input.Raw+output.Raw, `tool_call"`),
			hasReply: input.Get(`#(role=="assistant")`).Exists(),
		}
	}
	side := map[string]bool{}
	beside, guessed := besideTheAgent(requests)
	t.AsideMayBeAnswer = guessed
	for i, isBeside := range beside {
		s := asking[i]
		if isBeside {
			t.SaidAside = append(t.SaidAside, parsed(s.attributes["gen_ai.output.messages"]).Get(`@reverse.0.parts.#(type=="text").content`).Str)
		}
		for depth := 0; s.text("spanId") != "" && depth < maxDepth; depth++ {
			was, seen := side[s.text("spanId")]
			side[s.text("spanId")] = isBeside && (was || !seen)
			s = t.spans[s.text("parentSpanId")]
		}
	}
	return side
}
