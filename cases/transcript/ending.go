package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/internal/lazy"
)

// What shows that a run did not finish, besides a finish reason.
const (
	requestFailed = "its last request to the model failed"
	noResponse    = "the log lacks the response to its last request"
	unanswered    = "the user's last message got no answer"
	wasStopped    = "its last turn was stopped"
)

// normalEnds are the finish reasons, folded, of a model that had said all it meant to.
var normalEnds = []string{"", "stop", "endturn", "stopsequence", "eos", "eostoken", "complete", "completed", "toolcall", "toolcalls", "tooluse", "functioncall"}

// abnormalEnd puts a finish reason in words, unless it is a normal one.
func abnormalEnd(reason string) string {
	if slices.Contains(normalEnds, fold(strings.ReplaceAll(reason, "-", ""))) {
		return ""
	}
	return fmt.Sprintf("the model's last reply did not end normally (%.40s)", reason)
}

// endOf is the abnormal end that a message or a response records, wherever its format keeps that.
func endOf(reply object) string {
	for _, o := range []object{
		reply, reply.object("response_metadata"), reply.object("metadata"), objectOf(reply.get("choices", "candidates").Get("0")),
	} {
		reason := o.text("finish_reason", "stop_reason", "done_reason")
		if o.text("status") == "incomplete" {
			reason = cmp.Or(o.object("incomplete_details").text("reason"), "incomplete")
		}
		if end := abnormalEnd(reason); end != "" {
			return end
		}
	}
	return abnormalEnd(reply.get("parts").Get(`#(state=="streaming").state`).Str) // a UI message that was saved as it came
}

// What LangChain's middleware puts in the model's mouth when it ends a run. Nothing else marks such a message.
var (
	outageNotice = lazy.Regexp(`^Model call failed after \d+ attempts? with `)
	limitNotice  = lazy.Regexp(`^(?:Model call limits exceeded: |(?:Tool|'[^']+' tool) call limit reached: )`)
)

// endInWords is the abnormal end that a framework gives as the agent's last message.
func endInWords(messages []model.Message) string {
	if len(messages) == 0 {
		return ""
	}
	switch last := messages[len(messages)-1]; {
	case last.Role != model.Assistant:
	case outageNotice().MatchString(last.Text):
		return requestFailed
	case limitNotice().MatchString(last.Text):
		return wasStopped
	}
	return ""
}

// noteEnd keeps how the agent's latest reply ended. One that goes on from a cut has got over it.
func (c *conversation) noteEnd(end string) {
	if !c.aside {
		c.Unfinished = end
	}
}

// endsUnanswered reports whether the user spoke last, in a log that would hold the agent's answer.
func (c *conversation) endsUnanswered() bool {
	if len(c.Messages) < 2 || c.Audit != nil || c.SpeechUnknown {
		return false
	}
	last := c.Messages[len(c.Messages)-1]
	answerWasRepeated := c.repeats && c.current().role == model.Assistant
	return last.Role == model.User && !answerWasRepeated
}

// UnansweredMessage is the user's last message, if only that suggests that the run did not finish.
func (t *Transcript) UnansweredMessage() (text string, found bool) {
	if t.Unfinished != unanswered {
		return "", false
	}
	return t.Messages[len(t.Messages)-1].Text, true
}

// endsOnReplies reports whether the last that was read is the tools' replies, which a request sends for the model to go on from.
func (c *conversation) endsOnReplies() bool {
	last := c.current()
	if last.role == model.Assistant { // a Responses item answers a call without beginning a message
		return slices.ContainsFunc(last.calls, func(made *madeCall) bool { return made.Result != nil }) && last.texts == nil
	}
	return last.role == tool || last.role == model.User && last.texts == nil
}
