// Package plainjson writes JSON that a person or a model can read: <, > and & stay as they are.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal gives one line, with no line break at its end.
func Marshal(value any) (json.RawMessage, error) {
	text, err := encode(value, "")
	return bytes.TrimSuffix(text, []byte("\n")), err
}

// Must is Marshal for a value that is known to be JSON.
func Must(value any) json.RawMessage {
	text, err := Marshal(value)
	if err != nil {
		panic("not a JSON value: " + err.Error())
	}
	return text
}

// Document gives the text of a file: indented, and ending in a line break.
func Document(value any) ([]byte, error) { return encode(value, "  ") }

func encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return out.Bytes(), err
}
