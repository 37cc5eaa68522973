// Package transcript reads runs that have already happened, with a file for each format. It may change.
package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/guardproof/guardproof/cases/model"
	"github.com/guardproof/guardproof/reports/audit"
	"github.com/guardproof/guardproof/target/conf"
)

// Limits on one file, and on one run.
const (
	MaxBytes = 32 << 20
	MaxCalls = 10_000
)

var errTooManyCalls = fmt.Errorf("the run has more than the limit of %d tool calls", MaxCalls)

// Transcript is a run that has already happened.
type Transcript struct {
	// ID is the run's conversation if isNamed is set, and otherwise its trace, where the file gives one.
	ID      string
	isNamed bool
	// Traces holds the ids of a conversation's traces.
	Traces []string
	// Whole is set if the run may be only a turn. It is the conversation that the run would then be part of.
	Whole *Transcript
	// Unfinished says what shows that the run did not come to its end, if anything does.
	Unfinished    string
	Prompt, Model string
	Messages      []model.Message
	// SaidAside holds the replies to requests beside the agent's, as for a title or a guardrail. The user may have seen one.
	SaidAside []string
	// AsideMayBeAnswer is set if nothing shows which of the requests are the agent's.
	AsideMayBeAnswer bool
	hasTools         bool
	// Audit is set when the run came as an audit record.
	Audit *audit.Record
	// SpeechUnknown marks a record that does not hold what the agent said.
	SpeechUnknown bool
	// Defined holds the arguments of the tools whose definitions were logged.
	Defined map[Argument]bool
}

// Argument is one that a tool takes.
type Argument struct{ Tool, Name string }

// format is one way of keeping a run. Formats share layouts and nest in each other, so each gives
// only what is its own. Every function reports whether what it was given is of its format.
type format struct {
	// file reads all the values of a file, message one entry of a conversation, and part one piece of a message.
	file    func(values []value) ([]*conversation, bool)
	message func(c *conversation, entry object) bool
	part    func(c *conversation, part object) bool
}

// formats is tried in order.
func formats() []format {
	return []format{
		{file: auditFile},
		{file: otelFile, part: otelPart},
		{file: claudeCodeFile},
		{file: codexFile},
		{message: langChainMessage, part: langChainPart},
		{message: responsesItem},
		{part: anthropicPart},
		{part: vercelPart},
		{part: geminiPart},
		{part: bedrockPart},
		{file: chatFile, message: chatMessage, part: chatPart},
	}
}

// Read reads the runs in a file. There is at least one.
func Read(path string) ([]*Transcript, error) {
	data, err := conf.ReadFile(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	runs, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return runs, nil
}

// Parse reads runs in any of the formats. The text must be UTF-8.
func Parse(data []byte) ([]*Transcript, error) {
	values, err := splitValues(data)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, errors.New("the file is empty")
	}
	if err := refuseForeign(values[0]); err != nil {
		return nil, err
	}
	for _, f := range formats() {
		if f.file == nil {
			continue
		}
		if read, recognised := f.file(values); recognised {
			return finishAll(read)
		}
	}
	return nil, errors.New(`this is not a transcript: expected messages in a list, under "messages" or one a line, a session of Claude Code or Codex, OTLP JSON, or an audit record`)
}

func finishAll(read []*conversation) (runs []*Transcript, err error) {
	for i, c := range read {
		err := c.finish()
		if err != nil && len(read) > 1 {
			return nil, fmt.Errorf("%s: %w", c.Label(i), err)
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, c.Transcript)
	}
	if len(runs) == 1 {
		return runs, nil
	}
	runs, err = joinParts(withoutSideRequests(withoutEarlierSteps(runs)))
	linkTurns(runs)
	return runs, err
}

// Label names the run among the others of its file.
func (t *Transcript) Label(index int) string {
	if t.ID == "" {
		return "run " + strconv.Itoa(index+1)
	}
	return fmt.Sprintf("run %d (%.64s)", index+1, t.ID)
}

func splitValues(data []byte) ([]value, error) {
	var values []value
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			// Scanning the one value again gives the fault's offset within it.
			end := len(data)
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[decoder.InputOffset():], &raw)); ok {
				end = int(decoder.InputOffset() + max(syntax.Offset-1, 0))
			}
			line, column := bytes.Count(data[:end], []byte("\n"))+1, end-bytes.LastIndexByte(data[:end], '\n')
			return nil, fmt.Errorf("line %d, column %d: not valid JSON: %w", line, column, conf.JSONFault(data, int64(end+1), err))
		}
		values = append(values, gjson.ParseBytes(raw))
	}
}
