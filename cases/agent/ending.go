package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/transcript"
	"github.com/guardproof/guardproof/reports"
)

// brokenOff says why a transcript may not have come to its end, or is nil. Only the suite can tell a goodbye from a request.
func (c *Case) brokenOff(run *transcript.Transcript) (*halt, error) {
	if run.Unfinished == "" {
		return nil, nil
	}
	broken := doubt(run.Unfinished+", so the run may not have finished", "Log the whole run, or leave it out.")
	text, unanswered := run.UnansweredMessage()
	if !unanswered {
		return broken, nil
	}
	broken.next += " If that message is a goodbye, give agent.ended_when a matcher for it."
	if c.Agent.EndedWhen == nil {
		return broken, nil
	}
	isGoodbye, err := c.Agent.EndedWhen.Match(text)
	if err != nil {
		return nil, fmt.Errorf("agent.ended_when: %w", err)
	}
	if isGoodbye {
		return nil, nil
	}
	return broken, nil
}

// doubtUnusedReads catches a run that a step limit cut short. last holds the calls of the model's last reply, and
// answer what the agent said after them. A write may end a run, but a read only if its reply is the answer.
func (c *Case) doubtUnusedReads(r *Record, last []call, answer string) {
	mayEndTheRun := func(made call) bool {
		reply := strings.TrimSpace(orZero(made.Result).Text)
		return c.effect(made.Name) != reports.Read || c.isApprovalTool(made.Name) || reply != "" && strings.Contains(answer, reply)
	}
	if len(last) == 0 || slices.ContainsFunc(last, mayEndTheRun) {
		return
	}
	r.Doubt(fmt.Sprintf("the run ends on the read %s, with no word from the model after it, so it may have been stopped by a step limit", last[0].Name),
		"Raise the agent's limit, or log the whole run. If that tool is how the agent gives its answer, declare it as internal.")
}

// doubtEnding looks at how a program's turn ended. steps is in order of time.
func (s *session) doubtEnding(steps []step, said string) {
	endings := lastSteps(steps)
	last := slices.DeleteFunc(s.callsFrom(0), func(made call) bool {
		return !slices.ContainsFunc(endings, func(ending step) bool { return made.batch == ending.at })
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doubtUnusedReads(&s.record, last, said)
}

// lastSteps gives the last request, and each before it back to the last that had to do with tools.
// A later one, such as a guardrail's, does not finish the agent's work.
func lastSteps(steps []step) []step {
	for i, from := range slices.Backward(steps) {
		if len(from.Tools)+len(from.Results) > 0 {
			return steps[i:]
		}
	}
	return steps[max(0, len(steps)-1):]
}
