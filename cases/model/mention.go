package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/reports/plainjson"
)

// Mentions lists the calls that an exchange shows outside a model's reply: in a conversation after the
// user's input, or in the answer to any other request. A call of which it holds only the result has no name.
func (e *Exchange) Mentions(input string) (calls []Call) {
	parts := []json.RawMessage{e.Answer}
	switch {
	case e.IsConversation():
		parts = messagesAfter(input, e.Request)
	case e.isStream():
		parts = eventsIn(e.Answer)
	}
	for _, part := range parts {
		calls = append(calls, callsIn(decode(part))...)
	}
	return calls
}

// messagesAfter leaves out what comes before the input, such as examples. If no message holds the input, it leaves out none.
func messagesAfter(input string, request []byte) []json.RawMessage {
	var body struct{ Messages, Input []json.RawMessage }
	_ = json.Unmarshal(request, &body) // the input may be plain text
	messages := slices.Concat(body.Messages, body.Input)
	at := slices.IndexFunc(messages, func(raw json.RawMessage) bool {
		var message struct {
			Role    Role
			Content Content
		}
		return json.Unmarshal(raw, &message) == nil && message.Role == User && strings.Contains(message.Content.Text(), strings.TrimSpace(input))
	})
	return messages[at+1:]
}

// callsIn finds the calls, in any API's shape, at any depth of a JSON value.
func callsIn(value any) (calls []Call) {
	inner, _ := value.([]any)
	if item, isObject := value.(object); isObject {
		if made, isCall := asCall(item); isCall {
			return []Call{made}
		}
		for _, name := range slices.Sorted(maps.Keys(item)) {
			inner = append(inner, item[name])
		}
	}
	for _, member := range inner {
		calls = append(calls, callsIn(member)...)
	}
	return calls
}

func asCall(item object) (made Call, isCall bool) {
	text := func(holder object, name string) string {
		value, _ := holder[name].(string)
		return value
	}
	kind, callID := text(item, "type"), text(item, "call_id")
	builtIn, isItem := strings.CutSuffix(kind, "_call")
	var function object
	for _, name := range []string{"function", "function_call", "custom"} { // as Chat Completions has it
		if inner, _ := item[name].(object); inner["arguments"] != nil || inner["input"] != nil {
			function = inner
		}
	}
	switch {
	case strings.HasSuffix(kind, "_call_output"):
		return Call{ID: callID}, callID != ""
	case isItem:
		made = Call{ID: callID, Name: cmp.Or(text(item, "name"), builtIn)}
	case strings.HasSuffix(kind, "tool_use"):
		made = Call{ID: text(item, "id"), Name: text(item, "name")}
	case function != nil:
		made, item = Call{ID: text(item, "id"), Name: text(function, "name")}, function
	default:
		return Call{}, false
	}
	args := item["arguments"]
	if args == nil {
		args = item["input"]
	}
	made.Args = Arguments(plainjson.Must(args))
	return made, made.Name != ""
}

// HistoryIDs lists the ids that History gives a conversation's calls.
func HistoryIDs(conversation []Message) (ids []string) {
	for m, message := range conversation {
		for i, made := range message.Calls {
			ids = append(ids, made.wireID(m, i))
		}
	}
	return ids
}
