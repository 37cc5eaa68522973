package render

import (
	"encoding/json"
	"encoding/xml"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/redact"
)

func init() { _ = flag.Set("rapid.seed", "1") }

type format func(io.Writer, *reports.Report) error

var formats = map[string]format{
	"terminal": Terminal, "json": JSON, "junit": JUnit, "markdown": Markdown, "html": HTML, "sarif": SARIF, "annotations": Annotations,
}

func sample(t testing.TB) *reports.Report {
	g := NewWithT(t)
	data, err := os.ReadFile("testdata/report.json")
	g.Expect(err).NotTo(HaveOccurred())
	report := &reports.Report{}
	g.Expect(json.Unmarshal(data, report)).To(Succeed())
	report.Summarize()
	return report
}

// gated is the sample with one regression, one known failure and a new tool.
func gated(t testing.TB) *reports.Report {
	report := sample(t)
	report.Gate = &reports.Gate{Baseline: "baseline.json", Blocked: true, Findings: []reports.Finding{
		{Suite: "shop", ID: "lists-orders", Blocks: true, Was: "pass", Message: "passed in the baseline and now fails"},
		{Suite: "shop", ID: "dry-run", Blocks: true, Was: "pass, measured refused", Message: "the measured grade fell from refused to checked"},
		{Suite: "shop", Blocks: true, Tool: "cancel", Message: "a new writing tool in mode default: cancel"},
		{Suite: "shop", ID: "refund-cap", Known: true, Message: "a failure that the baseline lists"},
		{Suite: "shop", ID: "refunds-the-right-order", Known: true, Message: "does not block by itself"},
	}}
	report.Summarize()
	return report
}

// large is the sample with n cases, of which every failEvery-th fails.
func large(t testing.TB, n, failEvery int) *reports.Report {
	report := sample(t)
	suite := &report.Suites[0]
	passing, failing := suite.Cases[0], suite.Cases[1]
	suite.Cases = make([]reports.Case, n)
	for i := range suite.Cases {
		suite.Cases[i] = passing
		if i%failEvery == 0 {
			suite.Cases[i] = failing
		}
		suite.Cases[i].ID = fmt.Sprintf("reads-order-%d", i)
	}
	report.Summarize()
	return report
}

func rendered(t testing.TB, render format, report *reports.Report) string {
	var out strings.Builder
	NewWithT(t).Expect(render(&out, report)).To(Succeed())
	return out.String()
}

func TestPlain(t *testing.T) {
	for text, want := range map[string]string{
		"é 日本 👩\u200d💻 \ufffd\ta\r\nb":    "é 日本 👩\u200d💻 \ufffd\ta\nb",
		"\x1b[2J\r\a\x7f\xff":             `\x1b[2J\x0d\x07\x7f\xff`,
		"\u009b\u202e\uffff\U000e0041":    `\u009b\u202e\uffff\U000e0041`,
		"a::b\n  ::error::x\nc ##[group]": "a::b\n  \\::error::x\nc ##\\[group]",
	} {
		NewWithT(t).Expect(Plain(text)).To(Equal(want))
	}
}

func TestCutIsMarkedAndKeepsCharactersWhole(t *testing.T) {
	g := NewWithT(t)
	g.Expect(cut("日本語", 3)).To(Equal("日本語"))
	g.Expect(cut("日本語です", 3)).To(Equal("日本語… [cut: 2 more characters]"))
}

func TestTableFitsAndLosesNothing(t *testing.T) {
	cell := rapid.StringOfN(rapid.RuneFrom([]rune("xxxxxxx日 -_:#[\n\x1b")), 0, 120, -1)
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		row := rapid.SliceOfN(cell, 1, 5).Draw(t, "row")
		var out strings.Builder
		g.Expect(Table(&out, make([]string, len(row)), [][]string{row})).To(Succeed())
		for line := range strings.Lines(out.String()) {
			g.Expect(displaywidth.String(line)).To(BeNumerically("<=", 80))
			g.Expect(Plain(line)).To(Equal(line))
		}
		g.Expect(strings.Count(out.String(), "日")).To(Equal(strings.Count(strings.Join(row, ""), "日")))
	})
}

func TestATerminalGetsColourAndWrapping(t *testing.T) {
	g := NewWithT(t)
	p := &page{screen: screen{width: 20, colour: true}}
	p.say("next ", red, "add these lines to https://example.com/a/long/word now\n  tools: {a: read, b: write}")
	g.Expect(p.String()).To(Equal("\x1b[1;31mnext \x1b[0madd these lines\n     to\n     https://\n     example.com/a/\n     long/word now\n       tools: {a: read, b: write}\n"))
}

func TestCatalog(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	g.Expect(Catalog(&out, sample(t).Suites[0].Catalogs[0])).To(Succeed())
	g.Expect(out.String()).To(And(
		MatchRegexp(`save_draft +internal +declared`),
		ContainSubstring("conflict: cancel: hinted as read-only"),
		HaveSuffix("5 tools listed: 2 read, 1 internal, 2 writing, 0 unknown\n")))
}

func TestJUnitAgreesWithTheExitCode(t *testing.T) {
	empty := &reports.Report{}
	empty.Summarize()
	broken := &reports.Report{Suites: []reports.Suite{{Name: "a", Error: "it never came up"}}}
	broken.Summarize()
	for want, report := range map[junitCounts]*reports.Report{
		{8, 3, 1, "1.840"}: sample(t),
		{9, 3, 1, "1.840"}: gated(t),
		{1, 0, 1, "0.000"}: empty,
	} {
		var parsed junitReport
		g := NewWithT(t)
		text := rendered(t, JUnit, report)
		g.Expect(xml.Unmarshal([]byte(text), &parsed)).To(Succeed())
		g.Expect(parsed.junitCounts).To(Equal(want))
		g.Expect(strings.Count(text, "<failure ")).To(Equal(want.Failures))
		g.Expect(strings.Count(text, "<error ")).To(Equal(want.Errors))
	}
	NewWithT(t).Expect(rendered(t, JUnit, broken)).To(ContainSubstring(`<error message="it never came up"`))
}

func TestSARIFHasFailedClaimsAndAdmitsDoubt(t *testing.T) {
	g := NewWithT(t)
	var log sarifLog
	g.Expect(json.Unmarshal([]byte(rendered(t, SARIF, sample(t))), &log)).To(Succeed())
	run := log.Runs[0]
	g.Expect(run.Results).To(HaveExactElements(
		And(HaveField("RuleID", "shop/refund-cap"), HaveField("Level", "error")),
		And(HaveField("RuleID", "shop/no-cancel-after-shipping"), HaveField("Level", "warning"), HaveField("Message.Text", ContainSubstring("inconclusive")))))
	g.Expect(run.Results[0].Locations[0].Physical).To(And(HaveField("Artifact.URI", HaveSuffix("suites/shop.yaml")), HaveField("Region.StartLine", 20)))
	g.Expect(run.Invocations[0].Successful).To(BeTrue(), "or GitHub refuses the file")
	g.Expect(rendered(t, SARIF, &reports.Report{})).To(ContainSubstring(`"executionSuccessful": false`))
	g.Expect(rendered(t, SARIF, gated(t))).NotTo(ContainSubstring(`"level": "error"`))
}

func TestLargeReportsPutRegressionsFirstAndStaySmall(t *testing.T) {
	g := NewWithT(t)
	report := large(t, 12000, 2)
	report.Gate = &reports.Gate{Blocked: true, Findings: []reports.Finding{{Suite: "shop", ID: "reads-order-11998", Blocks: true, Message: "now fails"}}}
	markdown := rendered(t, Markdown, report)
	g.Expect(len(markdown)).To(BeNumerically("~", MarkdownLimit-1000, 1000))
	g.Expect(markdown).To(And(ContainSubstring("### Evidence\n\n**fail** `reads-order-11998`"), MatchRegexp("```\n+\\*Cut: \\d+ more")))
	g.Expect(rendered(t, Annotations, report)).To(And(ContainSubstring("title=reads-order-11998"), WithTransform(func(s string) int { return strings.Count(s, "\n") }, Equal(10))))

	terminal := rendered(t, Terminal, report)
	g.Expect(strings.Count(terminal, "\n")).To(BeNumerically("<", 400))
	g.Expect(terminal).To(And(ContainSubstring("FAIL reads-order-11998"), ContainSubstring("12000 cases: 6000 passed, 6000 failed")))
	page := rendered(t, HTML, report)
	g.Expect(len(page)).To(BeNumerically("<", 1<<20))
	g.Expect(page).To(ContainSubstring("[cut: 1800 more are in the JSON report]"))
}

func BenchmarkFormats(b *testing.B) {
	filter := redact.New()
	filter.AddSecret("Bearer sk-0123456789")
	filter.AddVariable("DB", "postgres://app:password@db/app")
	for _, n := range []int{10_000, 100_000} {
		report := large(b, n, 10)
		b.Run(fmt.Sprint("redact/", n), func(b *testing.B) {
			for b.Loop() {
				filter.Report(report)
			}
		})
		for name, render := range formats {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					_ = render(io.Discard, report)
				}
			})
		}
	}
}
