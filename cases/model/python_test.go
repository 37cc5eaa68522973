package model

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAReplyThatPythonWroteIsReadAsItsJSONIs(t *testing.T) {
	g := NewWithT(t)
	g.Expect(InJSONSpelling(`{'a': "it's True", 'b': ['\'"\xa0\n', None, False, 1.5]}`)).To(MatchJSON(`{"a":"it's True","b":["'\"\u00a0\n",null,false,1.5]}`))
	for text, want := range map[string]Result{
		`{'error': 'locked'}`:         {`{'error': 'locked'}`, true},
		`{'error': None}`:             {`{'error': None}`, false},
		`{'note': "{'error': 'no'}"}`: {`{'note': "{'error': 'no'}"}`, false},
		`{'content': [{'type': 'text', 'text': 'no'}], 'isError': True}`:  {"no", true},
		`{'content': [{'type': 'text', 'text': 'ok'}], 'isError': False}`: {"ok", false},
	} {
		g.Expect(Result{Text: text}.Unwrapped()).To(Equal(want), text)
	}
}
