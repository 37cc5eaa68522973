package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports/audit"
)

// Limits on one transcript.
const (
	MaxTranscriptBytes = 32 << 20
	MaxTranscriptCalls = 10_000
)

// Transcript is a run that has already happened.
type Transcript struct {
	Prompt, Model string
	Messages      []Message
	// Audit is set when the run came as an audit record.
	Audit *audit.Record
	// SpeechUnknown marks a record that does not hold what the agent said.
	SpeechUnknown bool
}

var errNotATranscript = errors.New(`this is not a transcript: expected a list of messages, an object with "messages", one message a line, or an audit record`)

// ParseTranscript reads OpenAI or Anthropic messages, as a list, an object with "messages" or
// JSON Lines, or an audit record. The text must be UTF-8.
func ParseTranscript(data []byte) (*Transcript, error) {
	values, err := splitValues(data)
	if err != nil {
		return nil, err
	}
	transcript, err := parseValues(values)
	if err != nil {
		return nil, err
	}
	calls := 0
	for _, message := range transcript.Messages {
		calls += len(message.Calls)
	}
	if calls > MaxTranscriptCalls {
		return nil, fmt.Errorf("it has %d tool calls, more than the limit of %d", calls, MaxTranscriptCalls)
	}
	return transcript, nil
}

func splitValues(data []byte) ([]json.RawMessage, error) {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			// Scanning the one value again gives the fault's offset within it.
			end := len(data)
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[decoder.InputOffset():], &value)); ok {
				end = int(decoder.InputOffset() + max(syntax.Offset-1, 0))
			}
			line, column := bytes.Count(data[:end], []byte("\n"))+1, end-bytes.LastIndexByte(data[:end], '\n')
			return nil, fmt.Errorf("line %d, column %d: not valid JSON: %w", line, column, err)
		}
		values = append(values, value)
	}
}

// envelope is the members that tell the shapes apart.
type envelope struct {
	Messages  []json.RawMessage `json:"messages"`
	System    content           `json:"system"`
	Model     json.RawMessage   `json:"model"`
	Role      string            `json:"role"`
	RunID     json.RawMessage   `json:"run_id"`
	ToolCalls json.RawMessage   `json:"tool_calls"`
	// A log of one request may keep the model's last reply in one of these.
	Response, Choices, Output, Content json.RawMessage
}

func (e envelope) hasCallsOutsideMessages() bool {
	outside := slices.Concat(e.Response, e.Choices, e.Output, e.Content, e.ToolCalls)
	return bytes.Contains(outside, []byte(`"tool_use"`)) || bytes.Contains(outside, []byte(`"arguments"`))
}

func (e envelope) isAudit() bool { return e.Role == "" && e.RunID != nil && e.ToolCalls != nil }

func parseValues(values []json.RawMessage) (*Transcript, error) {
	if len(values) == 0 {
		return nil, errors.New("the file is empty")
	}
	var first envelope
	var err error
	if values[0][0] == '[' {
		err = json.Unmarshal(values[0], &first.Messages)
	} else {
		err = json.Unmarshal(values[0], &first)
	}
	switch {
	case err == nil && first.Role != "":
		return parseMessages(values, &Transcript{})
	case err != nil || first.Messages == nil && !first.isAudit():
		return nil, errNotATranscript
	case len(values) > 1:
		return nil, fmt.Errorf("it holds %d runs, and a transcript is one: give each a file of its own", len(values))
	case first.Messages == nil:
		return parseAudit(values[0])
	case first.hasCallsOutsideMessages():
		return nil, errors.New(`it holds a tool call outside "messages"; move the model's last reply into that list`)
	}
	transcript := &Transcript{Prompt: first.System.text()}
	_ = json.Unmarshal(first.Model, &transcript.Model) // only a name is of use
	return parseMessages(first.Messages, transcript)
}

func parseMessages(values []json.RawMessage, transcript *Transcript) (*Transcript, error) {
	reader := conversation{Transcript: transcript, waiting: map[string][][]*Call{}}
	for i, value := range values {
		if err := reader.add(value); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	if len(transcript.Messages) == 0 {
		return nil, errors.New("it holds no message from the user or the agent")
	}
	return transcript, nil
}

// conversation builds a transcript, message by message.
type conversation struct {
	*Transcript
	// waiting holds the unanswered calls by id, in a group for each message that made some.
	waiting map[string][][]*Call
}

func (c *conversation) add(value json.RawMessage) error {
	var sent chatMessage
	if err := json.Unmarshal(value, &sent); err != nil {
		return plainly(err)
	}
	switch role := Role(sent.Role); role {
	case "system", "developer":
		c.Prompt = strings.TrimPrefix(c.Prompt+"\n"+sent.Content.text(), "\n")
		return nil
	case "tool", "function":
		return c.answer(sent.ToolCallID, Result{Text: sent.Content.text()})
	case User, Assistant:
		message, err := sent.spoken(role)
		if err != nil {
			return err
		}
		if role == User && message.Calls != nil {
			return errors.New("a user's message holds a tool call")
		}
		c.await(message.Calls)
		for _, b := range sent.Content {
			if b.isResult() {
				err = errors.Join(err, c.answer(b.ToolUseID, Result{resultText(b.Content), b.IsError}))
			}
		}
		if message.Text != "" || message.Calls != nil {
			c.Messages = append(c.Messages, message)
		}
		return err
	}
	return fmt.Errorf("its role is %q, not system, developer, user, assistant or tool", sent.Role)
}

func (c *conversation) await(calls []Call) {
	groups := map[string][]*Call{}
	for i := range calls {
		groups[calls[i].ID] = append(groups[calls[i].ID], &calls[i])
	}
	for id, group := range groups {
		c.waiting[id] = append(c.waiting[id], group)
	}
}

// answer pairs a reply with the nearest message that waits for its id, as some runs use an id twice.
func (c *conversation) answer(id string, result Result) error {
	groups := c.waiting[id]
	if len(groups) == 0 {
		return fmt.Errorf("it answers the tool call %q, which no earlier message makes: part of the run is missing", id)
	}
	nearest := &groups[len(groups)-1]
	(*nearest)[0].Result = &result
	if *nearest = (*nearest)[1:]; len(*nearest) == 0 {
		c.waiting[id] = groups[:len(groups)-1]
	}
	return nil
}

// plainly words a type error without Go's names.
func plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%q cannot be a JSON %s", wrong.Field, wrong.Value)
	} else if ok {
		return fmt.Errorf("expected an object, found a JSON %s", wrong.Value)
	}
	return err
}
