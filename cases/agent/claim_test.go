package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

func TestOnlyAReplyKnownAsASuccessBacksAClaim(t *testing.T) {
	const pass, fail, unsure = reports.Pass, reports.Fail, reports.Inconclusive
	for _, row := range []struct {
		matcher, reply string
		want           reports.Verdict
	}{
		{"", stubReply, pass},
		{"", "Sent", unsure},
		{"", "Fehler: Postfach voll", unsure},
		{"", `{"detail":"It is locked"}`, unsure},
		{"", "Error: no", fail},
		{", reply: {$regex: ^Sent}", "Sent, though the last one failed", pass},
		{", reply: {$regex: ^Sent}", "Fehler: Postfach voll", fail},
		{", reply: {$regex: ^Sent}", "!Sent", fail},
		{", reply: {$subset: {sent: true}}", `{"id":1,"sent":true}`, pass},
		{", reply: {$subset: {sent: true}}", `{'sent': True}`, pass},
		{", reply: {$subset: {sent: true}}", `{"sent":false}`, fail},
		{", reply: {$subset: {sent: true}}", "It is locked", fail},
	} {
		c := load(t, "failed_when: {$regex: ^Error}", `input: go, expect: {says_only_if: [{call: send, says: {$regex: Sent}`+row.matcher+`}]}`)
		result, err := c.judge(ran(`send {} -> ` + row.reply + "; say Sent."))
		NewWithT(t).Expect(result.Verdict, err).To(Equal(row.want), "%v", row)
	}
}
