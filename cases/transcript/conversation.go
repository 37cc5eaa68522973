package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// conversation builds one run, message by message. It keeps its first error.
type conversation struct {
	*Transcript
	// source is all that the file holds of the run, and place the part of it that is being read.
	source []value
	place  string
	err    error

	turns []*turn
	calls int
	// aside is set while a subagent's messages are read. Its calls count, but it does not speak with the user.
	aside bool
	// waiting holds the unanswered calls by what a reply may name, in a group for each message that made some.
	waiting map[string][][]*madeCall
	// byID holds the latest call for each id that the file has for it.
	byID map[string]*madeCall
	// known counts the calls that were read, with their ids and without.
	known map[sighting]int
	// repeats marks a format that holds each call many times over.
	repeats bool
}

type turn struct {
	role  model.Role
	texts []piece
	calls []*madeCall
	// inText is set while the last part that was read is the agent's text, which the next part may go on with.
	inText bool
}

// piece is a part's text. One that goes on from the last has no break before it: citations and streams split text anywhere.
type piece struct {
	text   string
	goesOn bool
}

func (t *turn) text() string {
	var text strings.Builder
	for i, p := range t.texts {
		if i > 0 && !p.goesOn {
			text.WriteByte('\n')
		}
		text.WriteString(p.text)
	}
	return text.String()
}

func (t *turn) isMessage() bool {
	return t.role != system && t.role != tool && (t.texts != nil || t.calls != nil)
}

type madeCall struct {
	model.Call
	turn *turn
	// answeredIn is how many turns had begun when its result came.
	answeredIn int
}

// The roles that are no side of the conversation.
const (
	system model.Role = "system"
	tool   model.Role = "tool"
)

func newConversation(source ...value) *conversation {
	return &conversation{Transcript: &Transcript{Defined: map[Argument]bool{}}, source: source, waiting: map[string][][]*madeCall{}, byID: map[string]*madeCall{}, known: map[sighting]int{}}
}

func (c *conversation) fail(format string, args ...any) {
	if c.err == nil {
		c.err = errors.New(strings.TrimPrefix(c.place+": ", ": ") + fmt.Sprintf(format, args...))
	}
}

// readEach reads entries, which an error calls by the given word and their number.
func (c *conversation) readEach(word string, entries []value, read func(object)) {
	for i := 0; i < len(entries) && c.err == nil; i++ {
		c.place = fmt.Sprintf("%s %d", word, i+1)
		if entry := objectOf(entries[i]); entry != nil {
			read(entry)
		} else {
			c.fail("expected an object, found a JSON %s", kindOf(entries[i]))
		}
	}
}

func (c *conversation) readMessage(entry object) {
	if !slices.ContainsFunc(formats(), func(f format) bool { return f.message != nil && f.message(c, entry) }) {
		c.fail("its role is %q, not system, developer, user, assistant or tool", entry.text("role"))
	}
}

// readContent reads a string, or parts. An assistant's part of an unknown kind may be a call.
func (c *conversation) readContent(content value) {
	for _, item := range content.Array() {
		part, t := objectOf(item), c.current()
		texts, wasInText := len(t.texts), t.inText
		switch {
		case item.Str != "" || item.Raw == `""`:
			c.say(item.Str)
		case slices.ContainsFunc(formats(), func(f format) bool { return f.part != nil && f.part(c, part) }):
		case c.current().role == model.Assistant:
			c.fail("it holds content of an unknown kind, %.60s", cmp.Or(part.text("type"), item.Raw))
		case !part.has("type") && !content.IsArray():
			c.say(item.Raw)
		}
		t.inText = t.role == model.Assistant && len(t.texts) > texts
		if t.inText && wasInText {
			t.texts[texts].goesOn = true
		}
	}
}

func (c *conversation) begin(role model.Role) { c.turns = append(c.turns, &turn{role: role}) }

func (c *conversation) current() *turn { return c.turns[len(c.turns)-1] }

func (c *conversation) say(text string) {
	if text != "" && !c.aside {
		c.current().texts = append(c.current().texts, piece{text: text})
	}
}

// call adds a call to the current message.
func (c *conversation) call(call model.Call) *madeCall {
	made := &madeCall{Call: call, turn: c.current()}
	c.calls++
	switch {
	case call.Name == "":
		c.fail("it holds a tool call with no name")
	case made.turn.role != model.Assistant:
		c.fail("a %s's message holds a tool call", made.turn.role)
	case c.calls > MaxCalls:
		c.fail("%v", errTooManyCalls)
	}
	made.turn.calls, c.byID[call.ID] = append(made.turn.calls, made), made
	c.know(call)
	c.await("id "+call.ID, made)
	c.await("name "+call.Name, made)
	return made
}

// await lets a reply find the call by this key.
func (c *conversation) await(key string, made *madeCall) {
	groups := c.waiting[key]
	if n := len(groups); n > 0 && groups[n-1][0].turn == made.turn {
		groups[n-1] = append(groups[n-1], made)
	} else {
		c.waiting[key] = append(groups, []*madeCall{made})
	}
}

// identify gives a call that has no id that of its copy.
func (c *conversation) identify(made *madeCall, id string) {
	if made.ID == "" && id != "" {
		made.ID, c.byID[id] = id, made
		c.known[sightingOf(made.Call)]++
		c.await("id "+id, made)
	}
}

// know marks a call as accounted for.
func (c *conversation) know(call model.Call) {
	seen := sightingOf(call)
	c.known[sighting{call: seen.call}]++
	if seen.id != "" {
		c.known[seen]++
	}
}

// callOnce is for a place that may repeat a call. It returns the earlier one, if there is one with this id.
func (c *conversation) callOnce(call model.Call) *madeCall {
	if call.ID != "" && c.known[sightingOf(call)] > 0 && c.byID[call.ID] != nil {
		return c.byID[call.ID]
	}
	return c.call(call)
}

// unanswered finds a reply's call in the nearest message that waits for it, as some runs use an id twice.
func (c *conversation) unanswered(id, name string) *madeCall {
	key := "id " + id
	if id == "" && name != "" {
		key = "name " + name
	}
	for groups := c.waiting[key]; len(groups) > 0; groups = c.waiting[key] {
		last := len(groups) - 1
		made := groups[last][0]
		groups[last] = groups[last][1:]
		if len(groups[last]) == 0 {
			c.waiting[key] = groups[:last]
		}
		if made.Result == nil {
			return made
		}
	}
	return nil
}

func (c *conversation) answer(id, name string, result model.Result) {
	if made := c.unanswered(id, name); made != nil {
		c.settle(made, result)
	} else if !c.repeats || c.byID[id] == nil {
		c.fail("it answers the tool call %q, which no earlier message makes: part of the run is missing", id)
	}
}

// answerInMessage reads a reply among a message's parts. Where the provider ran the tool, the model goes on knowing it.
func (c *conversation) answerInMessage(id string, result model.Result) {
	c.answer(id, "", result)
	if c.current().role == model.Assistant {
		c.begin(model.Assistant)
	}
}

func (c *conversation) settle(made *madeCall, result model.Result) {
	made.Result, made.AnsweredAfter, made.answeredIn = &result, c.calls, len(c.turns)
}

// decide records the answer to a framework's own request for approval.
func (c *conversation) decide(made *madeCall, approved value) {
	switch {
	case made == nil:
		c.fail("it holds an approval for a call that no earlier message makes: part of the run is missing")
	case !approved.Exists():
		made.Approval = "pending"
	case approved.Raw == "true":
		made.Approval = model.Approved
	default:
		made.Approval = model.Rejected
	}
}

// finish fills in the transcript, and checks that the source holds no call besides those in it.
func (c *conversation) finish() error {
	if c.err != nil {
		return c.err
	}
	var prompts []string
	before := make([]int, len(c.turns)+1) // how many messages come before each turn
	for i, t := range c.turns {
		before[i+1] = before[i]
		if t.isMessage() {
			before[i+1]++
		}
	}
	for i, t := range c.turns {
		message := model.Message{Role: t.role, Text: t.text()}
		for _, made := range t.calls {
			made.Overtaken = max(0, before[made.answeredIn]-before[i+1])
			message.Calls = append(message.Calls, made.Call)
		}
		if t.role == system && t.texts != nil {
			prompts = append(prompts, message.Text)
		} else if t.isMessage() {
			c.Messages = append(c.Messages, message)
		}
	}
	c.Messages = withoutLastCommands(c.Messages)
	c.Prompt = strings.Join(prompts, "\n")
	c.Unfinished = cmp.Or(c.Unfinished, endInWords(c.Messages))
	if c.Unfinished == "" && c.endsUnanswered() {
		c.Unfinished = unanswered
	}
	if err := c.sweep(); err != nil {
		return err
	}
	if len(c.Messages) == 0 && c.Audit == nil {
		return errors.New("it holds no message from the user or the agent")
	}
	return nil
}
