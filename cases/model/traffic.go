package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/plainjson"
)

// programVersion stands for the model on a program's tape, where each request names its own.
const programVersion = "agent.command"

// tapeExchange is a provider's answer, with hashes of the request. It holds no header, and so no key.
type tapeExchange struct {
	Call        string `json:"call"`
	Model       string `json:"model,omitempty"`
	Prompt      string `json:"prompt,omitempty"`
	Request     string `json:"request"`
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	// The answer is in one of these.
	JSON   json.RawMessage   `json:"json,omitempty"`
	Events []json.RawMessage `json:"events,omitempty"`
	Text   json.RawMessage   `json:"text,omitempty"`
	Bytes  []byte            `json:"bytes,omitempty"`
}

// Traffic records or replays what a program and its providers send each other in one trial.
type Traffic struct {
	masker Masker

	mu sync.Mutex
	// tape holds what has been recorded, or what has yet to be played.
	tape Tape
}

// RecordTraffic starts a recording. given is all that the program is given, and keys names the key variables that it has.
func RecordTraffic(given Request, keys []string, masker Masker) *Traffic {
	tape := newTape(programVersion, given, masker)
	tape.Input, tape.Keys = hashInput(given, masker), keys
	return &Traffic{masker: masker, tape: tape}
}

// ReplayTraffic takes what reading a recording's file gave.
func ReplayTraffic(data []byte, readErr error, given Request, masker Masker) (*Traffic, error) {
	tape, err := parseTape(data, readErr, programVersion)
	if err != nil {
		return nil, err
	}
	if err := tape.checkStart(given, masker); err != nil {
		return nil, err
	}
	if tape.Input != hashInput(given, masker) {
		return nil, stale("the case's input or history changed")
	}
	return &Traffic{masker: masker, tape: tape}, nil
}

func hashInput(given Request, masker Masker) string {
	return Hash(Canonical(masker.HideWorld(plainjson.Must(given.Messages))))
}

// Masked reports whether the answers are not all that the providers gave.
func (t *Traffic) Masked() bool { return t.tape.Masked }

// Day is when the recording was made.
func (t *Traffic) Day() time.Time { return t.tape.day() }

// Keys names the key variables that the recorded program had.
func (t *Traffic) Keys() []string { return t.tape.Keys }

// Len counts the exchanges that have been recorded, or that have yet to be played.
func (t *Traffic) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.tape.Exchanges)
}

// HashSent is the version of a text that a program made, which may hold the time.
func HashSent(text string, masker Masker) string {
	return HashPrompt(withoutTheClock(text), masker)
}

func (t *Traffic) identify(e *Exchange) tapeExchange {
	body := decode(e.Request)
	if top, isObject := body.(object); isObject {
		for _, unseen := range []string{"metadata", "user", "prompt_cache_key", "safety_identifier"} {
			delete(top, unseen) // the model is not shown these
		}
	}
	entry := tapeExchange{Call: e.Method + " " + strings.TrimPrefix(e.Path, "/v1")}
	shown := t.masker.HideWorld(plainjson.Must([]any{entry.Call, body}))
	entry.Request = Hash(append(volatile().ReplaceAll(shown, nil), strings.Join(chosenValues(decode(shown)), " ")...))
	if sent, _ := e.Sent(); sent.Model != "" {
		entry.Model, entry.Prompt = sent.Model, HashSent(sent.Prompt, t.masker)
	}
	return entry
}

// Add records an exchange. It replaces refusals of the same request, so that a replay has no retries to wait for.
func (t *Traffic) Add(e *Exchange) {
	entry := t.identify(e)
	entry.Status, entry.ContentType = e.Status, e.ContentType
	var hidden Tape
	switch {
	case e.isStream():
		for _, event := range joinFragments(eventsIn(e.Answer)) {
			entry.Events = append(entry.Events, hidden.hide(event, t.masker))
		}
	case json.Valid(e.Answer):
		entry.JSON = hidden.hide(Canonical(e.Answer), t.masker)
	case utf8.Valid(e.Answer):
		entry.Text = hidden.hide(plainjson.Must(string(e.Answer)), t.masker)
	default:
		entry.Bytes = e.Answer
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tape.Masked = t.tape.Masked || hidden.Masked && !e.Refused()
	t.tape.Exchanges = append(slices.DeleteFunc(t.tape.Exchanges, func(earlier tapeExchange) bool {
		return earlier.Request == entry.Request && (&Exchange{Status: earlier.Status}).Refused()
	}), entry)
}

// Save writes the recording, and makes its folder.
func (t *Traffic) Save(path string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tape.save(path)
}

// Play fills in the answer that the very same request got. Requests may come in any order.
func (t *Traffic) Play(e *Exchange) error {
	asked := t.identify(e)
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.tape.Exchanges, func(entry tapeExchange) bool { return entry.Request == asked.Request })
	if i < 0 {
		return stale(t.difference(asked))
	}
	entry := t.tape.Exchanges[i]
	e.Status, e.ContentType, e.Answer = entry.Status, entry.ContentType, entry.Bytes
	if e.Status < 200 || e.Status > 599 {
		return errDamaged
	}
	if !e.Refused() { // a refusal stays, for each retry
		t.tape.Exchanges = slices.Delete(t.tape.Exchanges, i, i+1)
	}
	switch {
	case entry.Events != nil:
		e.Answer = streamOf(lists.Map(entry.Events, func(event json.RawMessage) json.RawMessage { return Canonical(t.masker.Restore(event)) }))
	case entry.JSON != nil:
		e.Answer = t.masker.Restore(entry.JSON)
	case entry.Text != nil:
		e.Answer = fmt.Append(nil, decode(t.masker.Restore(entry.Text)))
	}
	return nil
}

func (t *Traffic) difference(asked tapeExchange) string {
	if len(t.tape.Exchanges) == 0 {
		return "the conversation goes on past its end"
	}
	// Subagents' requests come in any order, so the next one may be another agent's.
	own := slices.IndexFunc(t.tape.Exchanges, func(entry tapeExchange) bool {
		return entry.Call == asked.Call && entry.Model == asked.Model && entry.Prompt == asked.Prompt
	})
	switch next := t.tape.Exchanges[max(own, 0)]; {
	case next.Call != asked.Call:
		return fmt.Sprintf("the program sent %s in place of %s", asked.Call, next.Call)
	case next.Model != asked.Model:
		return fmt.Sprintf("the model changed from %s to %s", next.Model, asked.Model)
	case next.Prompt != asked.Prompt:
		return "the program's prompt changed"
	}
	return "the program's tools, its settings or a tool's reply changed"
}

// CheckPlayed is an error if the program stopped before the recording did.
func (t *Traffic) CheckPlayed() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(t.tape.Exchanges, func(entry tapeExchange) bool { return !(&Exchange{Status: entry.Status}).Refused() }) {
		return stale("the program did not make every request that it made then")
	}
	return nil
}
