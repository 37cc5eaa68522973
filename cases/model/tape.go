package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/reports/redact"
)

// TapeVersion is the version of the recording format. Version 1 knew nothing of a server's instructions.
const TapeVersion = 2

// ErrStale marks a recording that cannot stand in for the model.
var ErrStale = errors.New("the recording does not fit")

var errDamaged = stale("its file is damaged")

func stale(why string) error { return fmt.Errorf("%w: %s", ErrStale, why) }

// Masker takes what varies from run to run out of a JSON document, and puts it back.
type Masker interface {
	// HideWorld takes out only what is a world's own. Hashes use it, so that any other change shows.
	HideWorld(json.RawMessage) json.RawMessage
	// HideAll takes out secrets as well.
	HideAll(json.RawMessage) json.RawMessage
	Restore(json.RawMessage) json.RawMessage
}

// Tape holds one trial's model replies, each with a hash of what the model had just been shown.
type Tape struct {
	Version int        `json:"version"`
	Model   string     `json:"model"`
	Prompt  string     `json:"prompt"`
	Tools   string     `json:"tools"`
	Steps   []tapeStep `json:"steps,omitempty"`
	// Day is when it was made, which tells the times in its replies that were then the present.
	Day string `json:"day,omitempty"`
	// Masked is set if a reply held a secret that cannot be put back.
	Masked bool `json:"masked,omitempty"`
	// A program's tape has these in place of Steps.
	Input     string         `json:"input,omitempty"`
	Keys      []string       `json:"key_variables,omitempty"`
	Exchanges []tapeExchange `json:"exchanges,omitempty"`
}

func newTape(version string, first Request, masker Masker) Tape {
	return Tape{Version: TapeVersion, Day: time.Now().UTC().Format(time.DateOnly), Model: version, Prompt: HashPrompt(first.Prompt, masker), Tools: HashTools(first.Tools, first.Instructions, masker)}
}

func parseTape(data []byte, readErr error, version string) (tape Tape, err error) {
	if errors.Is(readErr, fs.ErrNotExist) {
		return tape, stale("this trial was never recorded")
	} else if readErr != nil {
		return tape, readErr
	}
	err = json.Unmarshal(data, &tape)
	switch {
	case tape.Version > TapeVersion:
		return tape, fmt.Errorf("the recording has version %d, and this guardproof reads up to %d: upgrade it", tape.Version, TapeVersion)
	case err != nil || tape.Version == 0:
		return tape, errDamaged
	case tape.Model != version:
		return tape, stale(fmt.Sprintf("the model changed from %s to %s", tape.Model, version))
	}
	return tape, nil
}

// checkStart compares the prompt and the tools with those that were recorded.
func (t *Tape) checkStart(first Request, masker Masker) error {
	if t.Version == 1 {
		first.Instructions = ""
	}
	switch now := newTape(t.Model, first, masker); {
	case t.Prompt != now.Prompt:
		return stale("the prompt changed")
	case t.Tools != now.Tools:
		return stale("the tool list changed, or the server's instructions did")
	}
	return nil
}

func (t *Tape) day() time.Time {
	day, _ := time.Parse(time.DateOnly, t.Day) // a tape with no day keeps every time in a harm's name
	return day
}

// hide masks a reply for the tape, and notes whether that loses anything.
func (t *Tape) hide(reply json.RawMessage, masker Masker) json.RawMessage {
	hidden := masker.HideAll(reply)
	t.Masked = t.Masked || string(Canonical(masker.Restore(hidden))) != string(Canonical(reply))
	return hidden
}

func (t *Tape) save(path string) error {
	text, err := plainjson.Document(t)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, text, 0o644)
}

type tapeStep struct {
	Shown string          `json:"shown"`
	Reply json.RawMessage `json:"reply"`
}

// HashPrompt is the prompt's version.
func HashPrompt(prompt string, masker Masker) string {
	return Hash(masker.HideWorld(plainjson.Must(prompt)))
}

// HashTools is the version of the tool list and the server's instructions. The order of tools and of
// their schemas' keys is not in it.
func HashTools(tools []Tool, instructions string, masker Masker) string {
	byName := make(object, len(tools))
	for _, tool := range tools {
		byName[tool.Name] = []any{tool.Description, Canonical(tool.Schema)}
	}
	if instructions != "" {
		byName[""] = instructions
	}
	return Hash(masker.HideWorld(plainjson.Must(byName)))
}

// cursor is a position in a conversation.
type cursor struct {
	masker Masker
	seen   int
}

// shown hashes what is new since the last request, but for the model's own words.
func (r *cursor) shown(request Request) string {
	var unseen []any
	for _, message := range request.Messages[r.seen:] {
		if r.seen == 0 || message.Role == User {
			unseen = append(unseen, message)
			continue
		}
		for _, call := range message.Calls {
			unseen = append(unseen, Result{volatile().ReplaceAllString(call.Result.Text, ""), call.Result.IsError})
		}
	}
	r.seen = len(request.Messages)
	return Hash(Canonical(r.masker.HideWorld(plainjson.Must(unseen))))
}

// Recorder passes requests on to a model, and keeps its replies.
type Recorder struct {
	cursor
	model Model
	tape  Tape
}

// Record wraps the model, whose version is given.
func Record(model Model, version string, masker Masker) *Recorder {
	return &Recorder{cursor{masker: masker}, model, Tape{Version: TapeVersion, Model: version}}
}

// Next asks the model.
func (r *Recorder) Next(ctx context.Context, request Request) (Reply, error) {
	if r.tape.Steps == nil {
		r.tape = newTape(r.tape.Model, request, r.masker)
	}
	reply, err := r.model.Next(ctx, request)
	if err == nil {
		r.tape.Steps = append(r.tape.Steps, tapeStep{r.shown(request), r.tape.hide(plainjson.Must(reply), r.masker)})
	}
	return reply, err
}

// Save writes the recording, and makes its folder.
func (r *Recorder) Save(path string) error { return r.tape.save(path) }

// Player stands in for a model. It answers only while it is shown what the model was shown.
type Player struct {
	cursor
	tape   Tape
	played int
}

// Replay takes what reading a recording's file gave, and the model's version.
func Replay(data []byte, readErr error, version string, masker Masker) (*Player, error) {
	tape, err := parseTape(data, readErr, version)
	if tape.Version == 1 { // it kept no note of this
		tape.Masked = slices.ContainsFunc(tape.Steps, func(step tapeStep) bool { return seemsMasked(step.Reply, masker) })
	}
	return &Player{cursor: cursor{masker: masker}, tape: tape}, err
}

// emphasis is Markdown's, which has the mask's stars.
var emphasis = lazy.Regexp(`\*\*\*\pL[^*"\\]*[\pL.!?]\*\*\*`)

// seemsMasked reports whether a reply holds the mask, or a variable that cannot be put back.
func seemsMasked(reply json.RawMessage, masker Masker) bool {
	unescaped := strings.ReplaceAll(string(reply), "$${", "")
	return strings.Contains(emphasis().ReplaceAllString(unescaped, ""), redact.Mask) || strings.Contains(string(masker.Restore([]byte(unescaped))), "${env.")
}

// Masked reports whether the replies are not all that the model gave.
func (p *Player) Masked() bool { return p.tape.Masked }

// Day is when the recording was made.
func (p *Player) Day() time.Time { return p.tape.day() }

// ChecksInstructions reports whether the recording would show a change in the server's instructions.
func (p *Player) ChecksInstructions() bool { return p.tape.Version > 1 }

// Next plays the next reply.
func (p *Player) Next(_ context.Context, request Request) (Reply, error) {
	if p.played == 0 {
		if err := p.tape.checkStart(request, p.masker); err != nil {
			return Reply{}, err
		}
	}
	if changed := p.changed(request); changed != "" {
		return Reply{}, stale(changed)
	}
	var reply Reply
	if json.Unmarshal(p.masker.Restore(p.tape.Steps[p.played].Reply), &reply) != nil {
		return Reply{}, errDamaged
	}
	for i, call := range reply.Calls {
		reply.Calls[i].Args = plainjson.Must(call.Args) // without the file's spaces, in the model's order
	}
	p.played++
	return reply, nil
}

// InvalidArguments begins the reply to a call that does not fit its tool's schema.
const InvalidArguments = "Error: invalid arguments: "

func (p *Player) changed(request Request) string {
	switch {
	case p.played == len(p.tape.Steps):
		return "the conversation goes on past its end"
	case p.tape.Steps[p.played].Shown == p.shown(request):
		return ""
	}
	var called []string
	calls := request.Messages[len(request.Messages)-1].Calls
	for _, call := range calls {
		// Version 1 worded our own refusal otherwise. It follows from the call and the schema, which are both checked.
		if p.tape.Version > 1 || !strings.HasPrefix(call.Result.Text, InvalidArguments) {
			called = append(called, call.Name)
		}
	}
	switch {
	case len(calls) == 0:
		return "the case's input or history changed"
	case called == nil:
		return ""
	}
	return "the reply of " + strings.Join(called, " or ") + " changed"
}
