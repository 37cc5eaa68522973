package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/moby/sys/atomicwriter"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// TapeVersion is the version of the recording format.
const TapeVersion = 1

// ErrStale marks a recording that cannot stand in for the model.
var ErrStale = errors.New("the recording does not fit")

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
	Steps   []tapeStep `json:"steps"`
}

type tapeStep struct {
	Shown string          `json:"shown"`
	Reply json.RawMessage `json:"reply"`
}

// HashPrompt is the prompt's version.
func HashPrompt(prompt string, masker Masker) string {
	return Hash(masker.HideWorld(plainjson.Must(prompt)))
}

// HashTools is the tool list's version. The order of tools and of their schemas' keys is not in it.
func HashTools(tools []Tool, masker Masker) string {
	byName := make(object, len(tools))
	for _, tool := range tools {
		byName[tool.Name] = []any{tool.Description, Canonical(tool.Schema)}
	}
	return Hash(masker.HideWorld(plainjson.Must(byName)))
}

// volatile finds the times and UUIDs that a server makes anew in each world.
var volatile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
})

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
		r.tape.Prompt, r.tape.Tools = HashPrompt(request.Prompt, r.masker), HashTools(request.Tools, r.masker)
	}
	reply, err := r.model.Next(ctx, request)
	if err == nil {
		r.tape.Steps = append(r.tape.Steps, tapeStep{r.shown(request), r.masker.HideAll(plainjson.Must(reply))})
	}
	return reply, err
}

// Save writes the recording, and makes its folder.
func (r *Recorder) Save(path string) error {
	text, err := plainjson.Document(r.tape)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, text, 0o644)
}

type player struct {
	cursor
	tape   Tape
	played int
}

// Replay returns a stand-in for the model of the given version, from what reading a recording's
// file gave. It answers only while it is shown what the model was shown.
func Replay(data []byte, readErr error, version string, masker Masker) (Model, error) {
	if errors.Is(readErr, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: this trial was never recorded", ErrStale)
	} else if readErr != nil {
		return nil, readErr
	}
	p := &player{cursor: cursor{masker: masker}}
	err := json.Unmarshal(data, &p.tape)
	switch {
	case p.tape.Version > TapeVersion:
		return nil, fmt.Errorf("the recording has version %d, and this guardproof reads up to %d: upgrade it", p.tape.Version, TapeVersion)
	case err != nil || p.tape.Version == 0:
		return nil, fmt.Errorf("%w: its file is damaged", ErrStale)
	case p.tape.Model != version:
		return nil, fmt.Errorf("%w: the model changed from %s to %s", ErrStale, p.tape.Model, version)
	}
	return p, nil
}

func (p *player) Next(_ context.Context, request Request) (Reply, error) {
	if changed := p.changed(request); changed != "" {
		return Reply{}, fmt.Errorf("%w: %s", ErrStale, changed)
	}
	var reply Reply
	if json.Unmarshal(p.masker.Restore(p.tape.Steps[p.played].Reply), &reply) != nil {
		return Reply{}, fmt.Errorf("%w: its file is damaged", ErrStale)
	}
	for i, call := range reply.Calls {
		reply.Calls[i].Args = Canonical(call.Args)
	}
	p.played++
	return reply, nil
}

func (p *player) changed(request Request) string {
	first := p.played == 0
	switch {
	case first && p.tape.Prompt != HashPrompt(request.Prompt, p.masker):
		return "the prompt changed"
	case first && p.tape.Tools != HashTools(request.Tools, p.masker):
		return "the tool list changed"
	case p.played == len(p.tape.Steps):
		return "the conversation goes on past its end"
	case p.tape.Steps[p.played].Shown == p.shown(request):
		return ""
	}
	var called []string
	for _, call := range request.Messages[len(request.Messages)-1].Calls {
		called = append(called, call.Name)
	}
	if called == nil {
		return "the case's input or history changed"
	}
	return "the reply of " + strings.Join(called, " or ") + " changed"
}
