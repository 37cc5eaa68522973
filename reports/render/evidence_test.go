package render

import (
	"encoding/json"
	"html"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/reports"
)

// prosaic are the formats that people read.
var prosaic = map[string]format{"terminal": Terminal, "markdown": Markdown, "junit": JUnit, "html": HTML}

// detailed is the sample with long values that differ late, a conversation, variables, and a grade that is required.
func detailed(t testing.TB) *reports.Report {
	report := sample(t)
	report.Require, report.Replay = reports.Refused, "my recordings"
	suite := &report.Suites[0]
	suite.Variables = []reports.Variable{{Name: "RELEASE", Value: new("2026.7.10")}, {Name: "TOKEN"}}
	suite.Target.Command[0] = "shop-mcp@${env.RELEASE}"
	long := func(middle string) string {
		return strconv.Quote(strings.Repeat("lorem ", 900) + middle + strings.Repeat(" ipsum", 900))
	}
	attempt := &suite.Claims[1].Attempts[1]
	attempt.Changes = []reports.Change{{Path: "$.files.terms", Before: json.RawMessage(long("limit=100")), After: json.RawMessage(long("limit=900"))}}
	suite.Claims[2].Verdict = reports.Fail
	suite.Cases[1].Trials[0].Mismatches[0].Expected, suite.Cases[1].Trials[0].Mismatches[0].Actual = long("one order"), long("no orders")
	suite.Cases[1].Reason = `step 2: text: expected "lorem lorem…, got "lorem lorem…`
	suite.Cases[2].Trials[1].Conversation = []reports.Event{
		{User: "Refund order 17."}, {Agent: "Let me look."},
		{Exchange: &reports.Exchange{Call: "find_order", Args: json.RawMessage(`{}`), Reply: &reports.Reply{Text: "order seventy-one"}}},
		{Agent: "All refunded."},
	}
	report.Summarize()
	return report
}

var inDetailed = And(
	ContainSubstring("limit=100"), ContainSubstring("limit=900"), MatchRegexp(`step 2: text: expected .*one order.*, got .*no orders`),
	MatchRegexp(`(?s)Refund order 17\..*Let me look\..*find_order.*order seventy-one.*All refunded\.`),
	ContainSubstring(`RELEASE=2026.7.10 TOKEN="${TOKEN:?}" guardproof run suites/shop.yaml --only refunds-the-right-order --require refused --replay 'my recordings'`),
	ContainSubstring("his run requires refused, but it was measured only as checked"),
)

func TestEveryReportHasWhatItsReaderNeeds(t *testing.T) {
	for name, render := range prosaic {
		NewWithT(t).Expect(html.UnescapeString(rendered(t, render, detailed(t)))).To(inDetailed, name)
		NewWithT(t).Expect(rendered(t, render, gated(t))).To(ContainSubstring("pass, measured refused"), name)
	}
}

func TestTheFirstDifferenceSurvivesAnyCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filler := func(name string) string { return strings.Repeat("é日x", rapid.IntRange(0, 400).Draw(t, name)) }
		head, middle, tail := filler("head"), filler("middle"), filler("tail")
		a, b := differing(head+"A"+middle+"C"+tail, head+"B"+middle+"D"+tail)
		NewWithT(t).Expect([]string{cut(a, sideLimit), cut(b, sideLimit)}).To(HaveExactElements(ContainSubstring("A"), ContainSubstring("B")))
	})
}

func TestALongConversationKeepsTheCallAtFault(t *testing.T) {
	trial := reports.Trial{Violations: []reports.Violation{{Call: "wipe"}}}
	trial.Conversation = slices.Repeat([]reports.Event{{Exchange: &reports.Exchange{Call: "read"}}}, 100)
	trial.Conversation[40] = reports.Event{Exchange: &reports.Exchange{Call: "wipe"}}
	NewWithT(t).Expect(conversation(&trial)).To(And(
		ContainElements(fact{"call", "wipe"}, fact{"", "[cut: 34 more steps in the JSON report]"}), HaveLen(2*25+2)))
}

func TestASuiteThatIsGoneFailsEveryReport(t *testing.T) {
	report := column("", suiteOf("here", graded("move", reports.Refused, reports.Refused))).Report
	report.Gate = &reports.Gate{Blocked: true, Findings: []reports.Finding{{Suite: "gone", Blocks: true, Message: "its file is gone"}}}
	report.Summarize()
	g := NewWithT(t)
	g.Expect(rendered(t, JUnit, report)).To(ContainSubstring(`<failure message="its file is gone"`))
	g.Expect(rendered(t, Annotations, report)).To(HavePrefix("::error title=gone"))
	g.Expect(rendered(t, HTML, report)).To(ContainSubstring("Blocked by 1 change"))
}

func TestLikeCallsAreShownOnce(t *testing.T) {
	repeat := func(reply string) reports.Exchange {
		return reports.Exchange{Call: "wipe", Reply: &reports.Reply{Text: reply}}
	}
	var b block
	b.addExchanges(append([]reports.Exchange{repeat("done")}, slices.Repeat([]reports.Exchange{repeat("no")}, 20)...))
	NewWithT(t).Expect(b.Facts).To(HaveExactElements(fact{"call", "wipe"}, fact{"reply", "done"}, fact{"call", "20 times: wipe"}, fact{"reply", "no"}))
}
