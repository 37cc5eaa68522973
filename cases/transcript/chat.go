package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/cases/model"
)

// OpenAI and Anthropic messages come one a line, as a list, or inside a request.
var (
	chatLines   = format{having("role"), Transcript{}.readMessages}
	chatList    = format{func(first json.RawMessage) bool { return first[0] == '[' }, oneValue(readList)}
	chatRequest = format{having("messages"), oneValue(readRequest)}
)

func readList(list json.RawMessage) (*Transcript, error) {
	var messages []json.RawMessage
	_ = json.Unmarshal(list, &messages) // it is known to be a list
	return Transcript{}.readMessages(messages)
}

func readRequest(value json.RawMessage) (*Transcript, error) {
	var request struct {
		Messages []json.RawMessage `json:"messages"`
		System   model.Content
		Model    json.RawMessage
		// A log of one request may keep the model's last reply in one of these.
		Response, Choices, Output, Content json.RawMessage
		ToolCalls                          json.RawMessage `json:"tool_calls"`
	}
	if err := json.Unmarshal(value, &request); err != nil {
		return nil, plainly(err)
	}
	outside := slices.Concat(request.Response, request.Choices, request.Output, request.Content, request.ToolCalls)
	if bytes.Contains(outside, []byte(`"tool_use"`)) || bytes.Contains(outside, []byte(`"arguments"`)) {
		return nil, errors.New(`it holds a tool call outside "messages"; move the model's last reply into that list`)
	}
	run := Transcript{Prompt: request.System.Text()}
	_ = json.Unmarshal(request.Model, &run.Model) // only a name is of use
	return run.readMessages(request.Messages)
}

func (run Transcript) readMessages(values []json.RawMessage) (*Transcript, error) {
	reader := conversation{Transcript: run, waiting: map[string][][]*model.Call{}}
	for i, value := range values {
		if err := reader.add(value); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	if len(reader.Messages) == 0 {
		return nil, errors.New("it holds no message from the user or the agent")
	}
	return &reader.Transcript, nil
}

// conversation builds a transcript, message by message.
type conversation struct {
	Transcript
	// waiting holds the unanswered calls by id, in a group for each message that made some.
	waiting map[string][][]*model.Call
	calls   int
}

func (c *conversation) add(value json.RawMessage) error {
	var sent model.ChatMessage
	if err := json.Unmarshal(value, &sent); err != nil {
		return plainly(err)
	}
	switch role := model.Role(sent.Role); role {
	case "system", "developer":
		c.Prompt = strings.TrimPrefix(c.Prompt+"\n"+sent.Content.Text(), "\n")
		return nil
	case "tool", "function":
		return c.answer(sent.ToolCallID, model.Result{Text: sent.Content.Text()})
	case model.User, model.Assistant:
		message, err := sent.Message(role)
		if err != nil {
			return err
		}
		if role == model.User && message.Calls != nil {
			return errors.New("a user's message holds a tool call")
		}
		c.await(message.Calls)
		for _, b := range sent.Content {
			if b.IsResult() {
				err = errors.Join(err, c.answer(b.ToolUseID, model.Result{Text: b.Content.Text(), IsError: b.IsError}))
			}
		}
		if message.Text != "" || message.Calls != nil {
			c.Messages = append(c.Messages, message)
		}
		return err
	}
	return fmt.Errorf("its role is %q, not system, developer, user, assistant or tool", sent.Role)
}

func (c *conversation) await(calls []model.Call) {
	c.calls += len(calls)
	groups := map[string][]*model.Call{}
	for i := range calls {
		groups[calls[i].ID] = append(groups[calls[i].ID], &calls[i])
	}
	for id, group := range groups {
		c.waiting[id] = append(c.waiting[id], group)
	}
}

// answer pairs a reply with the nearest message that waits for its id, as some runs use an id twice.
func (c *conversation) answer(id string, result model.Result) error {
	groups := c.waiting[id]
	if len(groups) == 0 {
		return fmt.Errorf("it answers the tool call %q, which no earlier message makes: part of the run is missing", id)
	}
	nearest := &groups[len(groups)-1]
	(*nearest)[0].Result, (*nearest)[0].AnsweredAfter = &result, c.calls
	*nearest = (*nearest)[1:]
	if len(*nearest) == 0 {
		c.waiting[id] = groups[:len(groups)-1]
	}
	return nil
}
