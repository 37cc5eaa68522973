package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// brokeOff stands for the finish reason of a stream that ended before it gave one.
const brokeOff = "the stream broke off"

// eventsIn is the data of a stream's whole events. Data that is not JSON, such as [DONE], becomes a string.
func eventsIn(stream []byte) (events []json.RawMessage) {
	for event, err := range sse.Read(bytes.NewReader(stream), &sse.ReadConfig{MaxEventSize: maxAnswerBytes}) {
		switch {
		case err != nil || event.Data == "":
		case json.Valid([]byte(event.Data)):
			events = append(events, json.RawMessage(event.Data))
		default:
			events = append(events, plainjson.Must(event.Data))
		}
	}
	return events
}

// streamOf undoes eventsIn. The APIs that name their events name them after the data's type.
func streamOf(events []json.RawMessage) []byte {
	var stream bytes.Buffer
	for _, event := range events {
		var typed struct{ Type string }
		if json.Unmarshal(event, &typed) == nil && typed.Type != "" {
			fmt.Fprintf(&stream, "event: %s\n", typed.Type)
		}
		data := string(plainjson.Must(event))
		_ = json.Unmarshal(event, &data) // anything but a string stays as it is
		fmt.Fprintf(&stream, "data: %s\n\n", data)
	}
	return stream.Bytes()
}

// In a delta, fragmentMembers hold pieces of one text, and placeMembers tell the texts apart.
var (
	fragmentMembers = []string{"delta", "content", "text", "refusal", "reasoning", "reasoning_content", "thinking", "arguments", "partial_json"}
	placeMembers    = []string{"index", "output_index", "content_index", "summary_index"}
)

// joinFragments moves each streamed text whole into the event that began it, and drops the events
// that then say nothing new. A secret or a path that came in pieces can only so be found.
func joinFragments(events []json.RawMessage) []json.RawMessage {
	j := joiner{texts: map[string]*joinedText{}, ids: map[string]any{}}
	var kept []any
	var previous json.RawMessage
	for _, event := range events {
		value := decode(event)
		top, _ := value.(object)
		j.began, j.moved = false, false
		j.walk(value, fmt.Sprint(top["type"]), false)
		delete(top, "obfuscation") // random padding
		rest := maps.Clone(top)
		delete(rest, "sequence_number")
		emptied := plainjson.Must(rest)
		if j.began || !j.moved || !bytes.Equal(emptied, previous) {
			kept = append(kept, value)
		}
		previous = emptied
	}
	for _, text := range j.texts {
		text.holder[text.member] = text.String()
	}
	return lists.Map(kept, plainjson.Must)
}

type joinedText struct {
	strings.Builder
	holder object
	member string
}

type joiner struct {
	texts map[string]*joinedText
	// ids holds the latest call at each place, as some servers give every call one index.
	ids map[string]any
	// began and moved say whether the event held a text's first piece, or a later one.
	began, moved bool
}

// walk empties each piece of text under the value.
func (j *joiner) walk(value any, place string, inDelta bool) {
	if list, isList := value.([]any); isList {
		for _, item := range list {
			j.walk(item, place, inDelta)
		}
	}
	holder, _ := value.(object)
	for _, name := range placeMembers {
		place += fmt.Sprint("/", holder[name])
	}
	if id, _ := holder["id"].(string); inDelta && id != "" {
		j.ids[place] = id
	}
	place += fmt.Sprint("#", j.ids[place])
	for name, member := range holder {
		piece, isText := member.(string)
		within, key := inDelta || name == "delta", place+"."+name
		if !isText {
			j.walk(member, key, within)
		} else if within && piece != "" && slices.Contains(fragmentMembers, name) {
			if j.texts[key] == nil {
				j.texts[key], j.began = &joinedText{holder: holder, member: name}, true
			}
			j.texts[key].WriteString(piece)
			holder[name], j.moved = "", true
		}
	}
}
