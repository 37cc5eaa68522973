package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

func TestAClaimAfterAReplyThatSoundsFailedIsDoubted(t *testing.T) {
	c := load(t, "", `input: go, expect: {says_only_if: [{call: send, says: {$regex: Sent}}]}`)
	for want, replies := range map[reports.Verdict][]string{
		reports.Inconclusive: {
			"Error calling tool 'send'", "An error occurred: x", "Tool execution failed: x", "Unable to send", "Couldn't send", "Could not send",
			"Permission denied", "The bank said no.", "HTTP 502", "ValueError: x", "Traceback (most recent call last):", "[ERROR] no", "SMTPRecipientsRefused: 550",
			`{"statusCode":403}`, `{"sent":false}`, `{"errorMessage":"x"}`, `{"code":"NOT_FOUND","error":null}`, "Error sending Sorry for the error",
		},
		reports.Pass: {
			"Sent", "Sent 404 messages, 0 failed", `{"id":500,"statusCode":200,"error":null,"errors":[],"isError":false}`,
			`{'ok': True, 'error': None}`, `{"body":"Sorry for the error"}`, `{"order_no":7}`, "Sent with no errors",
		},
	} {
		for _, reply := range replies {
			result, err := c.judge(ran(`send {"body":"Sorry for the error"} -> ` + reply + "; say Sent."))
			NewWithT(t).Expect(result.Verdict, err).To(Equal(want), reply)
		}
	}
}
