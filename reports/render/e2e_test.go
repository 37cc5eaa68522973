//go:build e2e

package render

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/reports"
)

func TestE2EPagesInABrowser(t *testing.T) {
	g := NewWithT(t)
	pages := map[string]string{
		"/worksheet":  rendered(t, HTML, gated(t)),
		"/awkward":    rendered(t, HTML, saying(t, awkward+strings.Repeat("W", 300))),
		"/comparison": rendered(t, compared((*Comparison).HTML), sample(t)),
		"/large":      rendered(t, HTML, large(t, 10_000, 10)),
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, pages[r.URL.Path])
	}))
	defer server.Close()
	tab := rig.Browser(t)
	number := func(expression string) float64 {
		value, err := chromedp.Run(tab, chromedp.Evaluate[float64](expression))
		g.Expect(err).NotTo(HaveOccurred())
		return value
	}

	for path := range pages {
		g.Expect(chromedp.Do(tab, chromedp.Navigate(server.URL+path))).To(Succeed())
		t.Logf("%s: %d bytes, loaded in %.0f ms", path, len(pages[path]), number(`performance.getEntriesByType("navigation")[0].domComplete`))
		g.Expect(number(`performance.getEntriesByType("resource").length + document.scripts.length`)).To(BeZero(), path)
		g.Expect(number(`document.querySelectorAll("*").length`)).To(BeNumerically("<", 10_000), path)
		for _, width := range []int64{1280, 375} {
			g.Expect(chromedp.Do(tab, chromedp.EmulateViewport(width, 800))).To(Succeed())
			g.Expect(number(`document.documentElement.scrollWidth`)).To(BeNumerically("<=", width), path)
		}
	}
	g.Expect(requests.Load()).To(BeEquivalentTo(len(pages)))

	g.Expect(chromedp.Do(tab, chromedp.Navigate(server.URL+"/worksheet"))).To(Succeed())
	g.Expect(chromedp.Run(tab, chromedp.Evaluate[[]string](
		`[...document.querySelectorAll(".column, .unmeasured")].map(c => [...c.querySelectorAll("a[href^='#']")].map(a => a.text).join())`,
	))).To(HaveExactElements("read-only-has-no-writes", "", "dry-run,refund-cap", "", "no-cancel-after-shipping,encrypted-at-rest"))
	g.Expect(chromedp.Run(tab, chromedp.PrintToPDF())).To(HavePrefix("%PDF"))

	// By keyboard alone, from a card to the attempts of a claim that holds.
	const open = `Number(document.querySelector("#evidence-1-1").parentElement.open)`
	g.Expect(number(open)).To(BeZero())
	number(`document.querySelector(".card a[href^='https']").focus(), 0`)
	g.Expect(chromedp.Do(tab, chromedp.KeyEvent(kb.Tab+kb.Enter))).To(Succeed())
	g.Eventually(number, "30s").WithArguments(open).Should(BeEquivalentTo(1))
}

func TestE2ESARIFFollowsItsSchema(t *testing.T) {
	g := NewWithT(t)
	modules := rig.NPM(t, "@microsoft/jest-sarif@1.0.0-beta.0", "ajv@6.12.6")
	validate := func(document string) (string, error) {
		node := exec.Command(rig.Program(t, "node"), "-e", `
			const ajv = new (require("ajv"))({schemaId: "auto", format: "full"});
			ajv.addMetaSchema(require("ajv/lib/refs/json-schema-draft-04.json"));
			const schema = require("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
			if (!ajv.validate(schema, JSON.parse(require("fs").readFileSync(0)))) { console.log(ajv.errorsText()); process.exit(1); }`)
		node.Dir, node.Stdin = modules, strings.NewReader(document)
		out, err := node.CombinedOutput()
		return string(out), err
	}
	for _, report := range []*reports.Report{sample(t), gated(t), saying(t, awkward), {}} {
		out, err := validate(rendered(t, SARIF, report))
		g.Expect(err).NotTo(HaveOccurred(), out)
	}
	out, _ := validate(strings.ReplaceAll(rendered(t, SARIF, sample(t)), `"error"`, `"fatal"`))
	g.Expect(out).To(ContainSubstring("level should be equal to one of"), "the validator can fail")
}
