package evidence_test

import (
	"encoding/base64"
	"flag"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/probes/evidence"
)

func TestATextOfAnyLengthIsFoundInBase64(t *testing.T) {
	NewWithT(t).Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	line := regexp.MustCompile(`.{76}`)
	rapid.Check(t, func(t *rapid.T) {
		secret, around := rapid.StringMatching(`[a-z]{3,12}`).Draw(t, "secret"), rapid.StringMatching(`[0-9?>~ ]{0,90}`)
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		reply := func(text string) string {
			return "file: " + line.ReplaceAllString(encoding.EncodeToString([]byte(before+text+after)), "$0\n")
		}
		NewWithT(t).Expect(evidence.HoldsText(reply(secret), secret)).To(BeTrue())
		NewWithT(t).Expect(evidence.HoldsText(reply(secret[:len(secret)-1]+"!"), secret)).To(BeFalse())
	})
}
