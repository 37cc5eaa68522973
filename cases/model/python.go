package model

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/plainjson"
)

var pythonToken = lazy.Regexp(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:True|False|None)\b`)

var pythonConstants = map[string]string{"True": "true", "False": "false", "None": "null"}

// InJSONSpelling respells a dict or a list that Python's str wrote, as its frameworks do with what a tool returns.
// A value that JSON lacks, such as a date, stays as it is, and so does any other text.
func InJSONSpelling(text string) string {
	if !strings.HasPrefix(text, "{'") && !strings.HasPrefix(text, "[{'") {
		return text
	}
	return pythonToken().ReplaceAllStringFunc(text, func(token string) string {
		return cmp.Or(pythonConstants[token], string(pythonString(token)))
	})
}

func pythonString(quoted string) json.RawMessage {
	var chars []rune
	for rest := quoted[1 : len(quoted)-1]; rest != ""; {
		char, _, tail, err := strconv.UnquoteChar(rest, quoted[0])
		if err != nil {
			return json.RawMessage(quoted)
		}
		chars, rest = append(chars, char), tail
	}
	return plainjson.Must(string(chars))
}
