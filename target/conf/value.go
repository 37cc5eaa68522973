package conf

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/guardproof/guardproof/internal/lists"
	"github.com/guardproof/guardproof/reports/plainjson"
	"github.com/guardproof/guardproof/reports/redact"
)

// Text is a string that may hold variables.
type Text string

// Escape makes a Text that expands to exactly the given string.
func Escape(literal string) Text { return Text(strings.ReplaceAll(literal, "${", "$${")) }

// DecodeConf reads any scalar as the text that was typed.
func (t *Text) DecodeConf(d *Decoder, n Node) {
	text, _ := d.scalar(n, "text")
	d.scanVariables(text, n.Pos())
	*t = Text(text)
}

// Expand replaces the variables.
func (t Text) Expand(vars Vars) (string, error) {
	value, err := expandText(string(t), vars)
	if err != nil {
		return "", err
	}
	return AsText(value), nil
}

// Strings converts expanded texts, or other kinds of string.
func Strings[T ~string](texts []T) []string {
	return lists.Map(texts, func(text T) string { return string(text) })
}

// StringMap converts a mapping of expanded texts.
func StringMap(texts map[string]Text) map[string]string {
	plain := make(map[string]string, len(texts))
	for name, text := range texts {
		plain[name] = string(text)
	}
	return plain
}

// Data is a JSON value whose strings may hold variables. Value is nil, a bool, a json.Number,
// a string, a []any or a map[string]any.
type Data struct{ Value any }

// DecodeConf reads any YAML value.
func (data *Data) DecodeConf(d *Decoder, n Node) { data.Value = d.jsonValue(n) }

func (d *Decoder) jsonValue(n Node) any {
	d.checkTag(n)
	switch {
	case n.IsMap():
		entries := n.Entries()
		object := make(map[string]any, len(entries))
		for _, entry := range entries {
			d.scanVariables(entry.Name(), entry.Key.Pos())
			object[entry.Name()] = d.jsonValue(entry.Value)
		}
		return object
	case n.IsList():
		return lists.Map(n.Items(), d.jsonValue)
	}
	value := n.Scalar()
	if text, ok := value.(string); ok {
		d.scanVariables(text, n.Pos())
	}
	return value
}

// Object is the value as a mapping, which is nil for any other value.
func (data Data) Object() map[string]any {
	object, _ := data.Value.(map[string]any)
	return object
}

// ToJSON writes a JSON value compactly, with numbers digit for digit and no HTML escapes.
func ToJSON(value any) json.RawMessage { return plainjson.Must(value) }

// FromJSON reads one whole JSON value, keeping its numbers exact.
func FromJSON(text []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return nil, false
	}
	return value, true
}

// AsText is a string as it is, and any other JSON value in JSON.
func AsText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return string(ToJSON(value))
}

// Shorten cuts text for a message, having masked its secrets.
func Shorten(text string, most int) string { return redact.Shorten(text, most) }

// Masked masks the secrets in a text that is about to be taken apart.
func Masked(text string) string { return redact.Masked(text) }
