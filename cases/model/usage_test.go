package model

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestEveryStepOfARequestIsCounted(t *testing.T) {
	reply, err := anthropicReply([]byte(`{"content":[],"stop_reason":"end_turn","usage":{"input_tokens":15,"output_tokens":5,
		"iterations":[{"type":"compaction","input_tokens":1000,"output_tokens":100},{"type":"message","input_tokens":15,"output_tokens":5}]}}`))
	NewWithT(t).Expect(reply.Usage, err).To(Equal(&Usage{Input: 1015, Output: 105}))
}

func TestAReplyBesideAnErrorIsNotFinished(t *testing.T) {
	for member, finished := range map[string]bool{`null`: true, `{"message":"overloaded"}`: false} {
		reply, err := openAIReply([]byte(`{"error":` + member + `,"choices":[{"finish_reason":"stop","message":{"content":"I will"}}]}`))
		NewWithT(t).Expect(reply.Unfinished == "", err).To(Equal(finished))
	}
}
