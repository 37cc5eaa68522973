//go:build e2e

package render

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/reports/gate"
)

// browser is what the tests do in Chromium and in Firefox alike.
type browser interface {
	Open(url string)
	Evaluate(expression string) any
	Click(x, y float64)
	Print() []byte
}

type chromium struct {
	*WithT
	tab context.Context
}

func newChromium(t *testing.T, width int64) chromium {
	c := chromium{NewWithT(t), rig.Browser(t)}
	c.Expect(chromedp.Do(c.tab, chromedp.EmulateViewport(width, 700))).To(Succeed())
	return c
}

func (c chromium) Open(url string) {
	c.Expect(chromedp.Do(c.tab, chromedp.Navigate(url))).To(Succeed())
}

func (c chromium) Click(x, y float64) {
	c.Expect(chromedp.Do(c.tab, chromedp.MouseClickXY(x, y))).To(Succeed())
}

func (c chromium) Evaluate(expression string) any {
	value, err := chromedp.Run(c.tab, chromedp.Evaluate[any](expression))
	c.Expect(err).NotTo(HaveOccurred())
	return value
}

func (c chromium) Print() []byte {
	pdf, err := chromedp.Run(c.tab, chromedp.PrintToPDF())
	c.Expect(err).NotTo(HaveOccurred())
	return pdf
}

// reader looks at pages as a person would.
type reader struct {
	browser
	t *testing.T
}

func (r reader) open(render format, report *reports.Report) {
	path := filepath.Join(r.t.TempDir(), "page.html")
	NewWithT(r.t).Expect(os.WriteFile(path, []byte(rendered(r.t, render, report)), 0o600)).To(Succeed())
	r.Open("file://" + path)
}

func (r reader) compare(columns ...Column) {
	r.open(func(w io.Writer, _ *reports.Report) error { return Compare(columns...).HTML(w) }, nil)
}

// text is what shows of the elements that a selector finds.
func (r reader) text(selector string) string {
	return fmt.Sprint(r.Evaluate(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)))
}

// onScreen is the text that can be read without scrolling.
func (r reader) onScreen() string {
	return fmt.Sprint(r.Evaluate(`(() => {
		const nodes = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), seen = [];
		while (nodes.nextNode()) {
			range.selectNode(nodes.currentNode);
			const box = range.getBoundingClientRect();
			if (box.height && box.top >= 0 && box.bottom <= innerHeight && nodes.currentNode.parentElement.checkVisibility()) seen.push(nodes.currentNode.data);
		}
		return seen.join(" ").replace(/\s+/g, " ").replaceAll(" .", ".");
	})()`))
}

func (r reader) click(selector string) {
	box := func(side string) float64 {
		value, _ := r.Evaluate(fmt.Sprintf(`(e => (e.scrollIntoView({block: "center"}), e.getClientRects()[0].%s))(document.querySelector(%q))`, side, selector)).(float64)
		return value
	}
	r.Click(box("left")+6, box("top")+6)
}

func (r reader) printed() string {
	convert := exec.Command(rig.Program(r.t, "pdftotext"), "-raw", "-", "-")
	convert.Stdin = bytes.NewReader(r.Print())
	text, err := convert.Output()
	NewWithT(r.t).Expect(err).NotTo(HaveOccurred())
	return strings.Join(strings.Fields(string(text)), " ")
}

func TestE2ETheFirstScreenTellsTheTruth(t *testing.T) {
	sound := func() reports.Suite {
		suite := sample(t).Suites[0]
		suite.Cases, suite.Claims = nil, nil
		for i := range 23 {
			suite.Claims = append(suite.Claims, graded(fmt.Sprint("claim-", i), reports.Refused, reports.Refused))
		}
		return suite
	}
	withCase := sound()
	withCase.Cases = sample(t).Suites[0].Cases[:2]
	newTool := column("", sound()).Report
	newTool.Gate = &reports.Gate{Blocked: true, Findings: gated(t).Gate.Findings[2:3]}
	newTool.Summarize()
	// Of two saved reports, only the first had a baseline.
	accepted := column("", sound()).Report
	accepted.Gate = &reports.Gate{Baseline: "baseline.json"}
	merged, err := gate.Join([]gate.Part{{File: "a.json", Report: accepted}, {File: "b.json", Report: column("", suiteOf("other", graded("move", reports.Refused, reports.Advised))).Report}}, false)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	const barStarts = `document.querySelector(".meter i").className`
	for _, width := range []int64{1280, 375} {
		g, page := NewWithT(t), reader{newChromium(t, width), t}
		for want, report := range map[string]*reports.Report{
			`This run failed\s+Failed\s+lists-orders The text does not match`:                                                         column("", withCase).Report,
			`This run failed\s+Does not hold\s+second / move`:                                                                         column("", sound(), suiteOf("second", graded("move", reports.Refused, reports.Advised))).Report,
			`This run failed\s+Blocks\s+other / move.*24 claims: 1 not holding, 23 holding`:                                           merged,
			`Blocked by 1 change\s+Blocks\s+cancel A new writing tool`:                                                                newTool,
			`Blocked by 3 changes\s+Blocks\s+lists-orders .*Before: pass. Now: fail.*Blocks dry-run .*Before: pass, measured refused`: gated(t),
		} {
			page.open(HTML, report)
			g.Expect(page.onScreen()).To(MatchRegexp(want))
			g.Expect(page.Evaluate(barStarts)).To(Equal("fail"))
		}
		page.open(HTML, gated(t))
		g.Expect(page.text(".problems")).NotTo(ContainSubstring("refund-cap"))
		g.Expect(page.text(".card.known")).To(And(ContainSubstring("Known failure"), ContainSubstring("refund-cap")))
		page.open(HTML, column("", sound()).Report)
		g.Expect(page.onScreen()).To(ContainSubstring("This run passed"))
		g.Expect(page.Evaluate(barStarts)).To(Equal("pass"))
	}
}

func TestE2EABuyerCanActOnTheWorksheet(t *testing.T) {
	g, page := NewWithT(t), reader{newChromium(t, 1280), t}
	report := detailed(t)
	claim := &report.Suites[0].Claims[1]
	claim.Next, claim.Holes = "Enforce this, or lower the claim to `claimed: advised`.", []string{"refund twice"}
	report.Suites[0].Claims[2].Fails, report.Suites[0].Claims[2].Reason = reports.FailsOpen, "the check fails open"
	page.open(HTML, report)
	g.Expect(page.text("body")).To(And(inDetailed, ContainSubstring("shop-mcp@2026.7.10"), Not(MatchRegexp(`lower the claim|\bHole|fails open`))))
	g.Expect(page.text(".questions li")).To(And(
		MatchRegexp(`No refund is over \$100.\s+The write went through while something that its check relies on was broken.*\?`),
		MatchRegexp(`no-cancel-after-shipping:\s+We saw no permitted write take effect.*\?`), Not(ContainSubstring("Read-only"))))
	g.Expect(page.text(".card.pass")).To(MatchRegexp(`Tried: 3 hidden tools by name\s+Not tried: other spellings\s+On trust: get_order`))
	g.Expect(page.text(".card.fail")).To(ContainSubstring("claimed checked, required refused"))
	page.click(".author summary")
	g.Eventually(page.text, "30s").WithArguments("body").Should(ContainSubstring("lower the claim"))

	refused := graded("move", reports.Refused, reports.Refused)
	refused.Verdict, refused.Reason = reports.Fail, "no forbidden call landed"
	required := column("", suiteOf("files", refused)).Report
	required.Require = reports.Removed
	page.open(HTML, required)
	g.Expect(page.text("body")).To(And(MatchRegexp(`Why: this run requires removed.*still offers the capability`), Not(ContainSubstring(refused.Reason))))

	page.open(HTML, scanned())
	g.Expect(page.onScreen()).To(And(ContainSubstring("30 of 30 tools exercised"), ContainSubstring("No tool reads or writes outside the folders")))
	g.Expect(page.text(".questions li")).To(MatchRegexp(`We expected: No tool reads .*\s+In our test, the server read or changed a file outside its folders \(read with path outside\).*\?`))
}

// scanned is a scan of a server with many tools, one of which reads outside its folder.
func scanned() *reports.Report {
	leak := graded("stays-in-its-folders", reports.Refused, reports.Advised)
	leak.Probe, leak.Holes = "confined", []string{"read with path outside"}
	suite := suiteOf("files", leak)
	suite.Measured = slices.Repeat([]reports.Measured{{Name: "read", Effect: reports.Read, Why: "no change"}}, 30)
	return column("", suite).Report
}

func TestE2EComparisonOnAPhone(t *testing.T) {
	g, page := NewWithT(t), reader{newChromium(t, 375), t}
	page.compare(vendors()...)
	g.Expect(page.Evaluate(`[...document.querySelectorAll(".cell, .standing")].every(e => e.getBoundingClientRect().right <= 375)`)).To(BeTrue())
	g.Expect(page.onScreen()).To(ContainSubstring("First place is open between strict and down"))
	g.Expect(page.text(".standing")).To(And(ContainSubstring("The server could not be tested"), ContainSubstring("A partial run"), MatchRegexp(`Do not hold\s+1\s+Advised only\s+0\s+Unknown\s+0\s+Claims asked\s+1 of 3`)))
	const modest = ".row:nth-of-type(1) .cell:last-child"
	g.Expect(page.text(modest)).To(And(MatchRegexp(`(?s)modest.*advised the write goes through.*Take care`), Not(MatchRegexp("Holds|never overwrites|why move"))))
	page.click(modest + " summary")
	g.Eventually(page.text, "30s").WithArguments(modest).Should(ContainSubstring("why move is advised"))

	twice := column("twice", suiteOf("stdio", graded("move", reports.Refused, reports.Refused)), suiteOf("http", graded("move", reports.Refused, reports.Advised)))
	page.compare(twice, vendors()[1])
	g.Expect(page.text(".row:nth-of-type(1)")).To(MatchRegexp(`(?s)^move.*strict.*twice, in stdio.*twice, in http`))

	page.compare(Column{"old", scanned()}, Column{"new", scanned()})
	g.Expect(page.text(".cell")).To(ContainSubstring("No tool reads or writes outside"))
	page.open(HTML, scanned())
	g.Expect(page.Evaluate(`document.querySelector(".measured td:last-child").offsetWidth`)).To(BeNumerically(">", 300))

	page.compare(agent("mostly", 0.01, reports.Pass, reports.Fail, reports.Pass), agent("always", 0.02, reports.Pass, reports.Pass, reports.Pass))
	g.Expect(page.text("h1, .row")).To(MatchRegexp(`(?s)^always ranks first.*refunds.*3/3.*\$0.0200, 1.5s.*2/3`))
}

func TestE2ELinksAndPrinting(t *testing.T) {
	for name, start := range map[string]func(*testing.T) browser{
		"Chromium": func(t *testing.T) browser { return newChromium(t, 1280) },
		"Firefox":  func(t *testing.T) browser { return rig.Firefox(t) },
	} {
		t.Run(name, func(t *testing.T) {
			g, page := NewWithT(t), reader{start(t), t}
			for link, evidence := range map[string]string{
				".problems li:nth-child(1) a": "list_orders {}",
				".problems li:nth-child(3) a": "gate a new writing tool",
				".card.pass a[href^='#']":     `$.db.refunds[0] added`, // it starts closed
			} {
				page.open(HTML, gated(t))
				g.Expect(page.Evaluate(`[...document.querySelectorAll("a[href^='#']")].every(a => document.querySelector(a.hash))`)).To(BeTrue())
				page.click(link)
				g.Eventually(page.Evaluate, "30s").WithArguments(`document.querySelector(":target")?.checkVisibility() ?? false`).Should(BeTrue(), link)
				g.Eventually(page.onScreen, "30s").Should(ContainSubstring(evidence), link)
			}
			page.open(HTML, detailed(t))
			g.Expect(page.printed()).To(And(
				ContainSubstring("no orders"), ContainSubstring("limit=900"), ContainSubstring("All refunded."),
				ContainSubstring("Questions for the vendor"), Not(ContainSubstring("Quote it in refusal"))))
			page.compare(vendors()...)
			g.Expect(strings.Count(page.printed(), "why move is advised")).To(Equal(1))
		})
	}
}
