package redact

import (
	"encoding/json"
	"strings"
)

// JSON filters the keys, strings and numbers of a document, however they are escaped, and keeps
// the rest byte for byte. A number that holds a secret becomes a string, and so does input that is
// not JSON, so the result always is. raw is not changed.
func (f *Filter) JSON(raw json.RawMessage) json.RawMessage { return f.matcher().replaceJSON(raw) }

func (m *matcher) replaceJSON(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return raw
	}
	text := string(raw)
	if !json.Valid(raw) {
		return quote(m.replace(text))
	}
	var out []byte
	done := 0
	for i := 0; i < len(text); {
		end, value := scalarAt(text, i)
		if clean := m.replace(value); clean != value {
			out = append(append(out, text[done:i]...), quote(clean)...)
			done = end
		}
		i = end
	}
	if out == nil {
		return raw
	}
	return append(out, text[done:]...)
}

// scalarAt reads the string or number that starts at i of a valid document, or else skips a byte.
func scalarAt(text string, i int) (end int, value string) {
	end = i + 1
	switch c := text[i]; {
	case c == '"':
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		value = text[i+1 : end]
		if !strings.Contains(value, `\`) {
			return end + 1, value
		}
		var decoded string
		_ = json.Unmarshal([]byte(text[i:end+1]), &decoded) // the document is valid
		return end + 1, decoded
	case c == '-' || '0' <= c && c <= '9':
		for end < len(text) && strings.IndexByte("0123456789+-.eE", text[end]) >= 0 {
			end++
		}
		return end, text[i:end]
	}
	return end, ""
}
