package render

import (
	"encoding/json"
	"html"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
)

func TestEveryReportSaysHowFarAPassReaches(t *testing.T) {
	for name, render := range formats {
		if name != "annotations" { // they mark only what did not pass
			NewWithT(t).Expect(rendered(t, render, sample(t))).To(And(
				ContainSubstring("3 hidden tools by name"), ContainSubstring("other spellings"),
				ContainSubstring("the network"), ContainSubstring("the mail queue"), ContainSubstring("list_orders")), name)
		}
	}
	g := NewWithT(t)
	g.Expect(rendered(t, Terminal, sample(t))).To(And(
		ContainSubstring("- every pass: unseen: the network\n"), ContainSubstring("3 not listed"),
		ContainSubstring("- dry-run: tried: refund with dry_run; refund with dry_run left out. unseen: the mail queue\n")))
}

func TestEveryReportHasAllDoubtsAndTheBlockToPaste(t *testing.T) {
	report := sample(t)
	claim := &report.Suites[0].Claims[3]
	for name, render := range formats {
		NewWithT(t).Expect(html.UnescapeString(rendered(t, render, report))).To(And(
			ContainSubstring(claim.Doubts[1].Reason), ContainSubstring(claim.Doubts[1].Next), ContainSubstring("refusal: {$contains: shipped}")), name)
	}

	long := strings.Repeat("many words ", 2500)
	claim.Paste = "given:\n  - {call: note, args: {text: " + long + "}}\n"
	block := "    given:\n      - {call: note, args: {text: " + long + "}}"
	g := NewWithT(t)
	for _, render := range []format{Terminal, Markdown, HTML, JUnit} {
		g.Expect(strings.Contains(rendered(t, render, report), block)).To(BeTrue())
	}
	var log sarifLog
	g.Expect(json.Unmarshal([]byte(rendered(t, SARIF, report)), &log)).To(Succeed())
	g.Expect(log.Runs[0].Results[1].Properties["paste"] == claim.Paste).To(BeTrue())
	g.Expect(rendered(t, Annotations, report)).To(And(ContainSubstring("is in the step's log"), Not(ContainSubstring("many words"))))
}

func TestAnOnlyDoubtIsNotSaidTwice(t *testing.T) {
	report := sample(t)
	claim := &report.Suites[0].Claims[3]
	claim.Doubts = []reports.Doubt{{Reason: claim.Reason, Next: claim.Next}}
	text := rendered(t, Terminal, report)
	NewWithT(t).Expect([]int{strings.Count(text, claim.Reason), strings.Count(text, "Add an order")}).To(Equal([]int{1, 1}))
}
