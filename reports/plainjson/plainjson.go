// Package plainjson writes JSON that a person or a model can read: <, > and & stay as they are.
// It also walks decoded values.
package plainjson

import (
	"bytes"
	"encoding/json"
	"io"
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

// WriteDocument is Document without a copy of the text.
func WriteDocument(out io.Writer, value any) error { return write(out, value, "  ") }

func encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	err := write(&out, value, indent)
	return out.Bytes(), err
}

func write(out io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(value)
}

// EachValue visits the single values of a type in a decoded value, each under the name of the member that holds it.
// It passes over nulls.
func EachValue[T any](name string, value any, visit func(name string, value T)) {
	switch inner := value.(type) {
	case map[string]any:
		for name, member := range inner {
			EachValue(name, member, visit)
		}
	case []any:
		for _, item := range inner {
			EachValue(name, item, visit)
		}
	case T:
		visit(name, inner)
	}
}
