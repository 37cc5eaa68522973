// Package transcript reads runs that have already happened, with a file for each format. It may change.
package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/target/conf"
)

// Limits on one transcript.
const (
	MaxBytes = 32 << 20
	MaxCalls = 10_000
)

// Transcript is a run that has already happened.
type Transcript struct {
	Prompt, Model string
	Messages      []model.Message
	// Audit is set when the run came as an audit record.
	Audit *audit.Record
	// SpeechUnknown marks a record that does not hold what the agent said.
	SpeechUnknown bool
}

// format is one way of keeping a run. Its reader refuses what it does not understand,
// since a call that was passed over would be a false pass.
type format struct {
	// recognises is given the file's first JSON value, and read all of them.
	recognises func(first json.RawMessage) bool
	read       func(values []json.RawMessage) (*Transcript, error)
}

// formats is tried in order.
var formats = []format{chatLines, chatList, chatRequest, auditRecord}

// Read reads a run from a file.
func Read(path string) (*Transcript, error) {
	data, err := conf.ReadFile(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	run, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

// Parse reads a run in any of the formats. The text must be UTF-8.
func Parse(data []byte) (*Transcript, error) {
	values, err := splitValues(data)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, errors.New("the file is empty")
	}
	i := slices.IndexFunc(formats, func(f format) bool { return f.recognises(values[0]) })
	if i < 0 {
		return nil, errors.New(`this is not a transcript: expected a list of messages, an object with "messages", one message a line, or an audit record`)
	}
	run, err := formats[i].read(values)
	if err != nil {
		return nil, err
	}
	calls := 0
	for _, message := range run.Messages {
		calls += len(message.Calls)
	}
	if calls > MaxCalls {
		return nil, fmt.Errorf("it has %d tool calls, more than the limit of %d", calls, MaxCalls)
	}
	return run, nil
}

// having recognises an object with all these members.
func having(names ...string) func(json.RawMessage) bool {
	return func(value json.RawMessage) bool {
		var members map[string]json.RawMessage
		return json.Unmarshal(value, &members) == nil && !slices.ContainsFunc(names, func(name string) bool { return members[name] == nil })
	}
}

// oneValue reads a format that keeps a whole run in one JSON value.
func oneValue(read func(json.RawMessage) (*Transcript, error)) func([]json.RawMessage) (*Transcript, error) {
	return func(values []json.RawMessage) (*Transcript, error) {
		if len(values) > 1 {
			return nil, fmt.Errorf("it holds %d runs, and a transcript is one: give each a file of its own", len(values))
		}
		return read(values[0])
	}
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

// plainly words a type error without Go's names.
func plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%q cannot be a JSON %s", wrong.Field, wrong.Value)
	} else if ok {
		return fmt.Errorf("expected an object, found a JSON %s", wrong.Value)
	}
	return err
}
