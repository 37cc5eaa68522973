package model

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAReplySplitAtACitationIsOneText(t *testing.T) {
	reply := `{"content":[{"type":"text","text":"It is "},{"type":"text","text":"closed","citations":[{}]},
		{"type":"tool_use","name":"get"},{"type":"text","text":"Bye"}]}`
	NewWithT(t).Expect(anthropicReply([]byte(reply))).To(HaveField("Text", "It is closed\nBye"))
}
