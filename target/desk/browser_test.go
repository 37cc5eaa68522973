//go:build e2e

package desk_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/guard"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the console")

func TestE2EConsoleInABrowser(t *testing.T) {
	w, tab := newWorld(t, "", blocking), rig.Browser(t)
	url := w.console()
	do := func(steps ...chromedp.Action[chromedp.Void]) {
		w.ExpectWithOffset(1, chromedp.Do(tab, steps...)).To(Succeed())
	}
	press := func(button string) {
		response, err := chromedp.RunResponse(tab, chromedp.Click(chromedp.CSS(button)))
		w.ExpectWithOffset(1, response, err).To(HaveField("Status", BeEquivalentTo(200)), button)
	}
	text := func() string { return must(chromedp.Run(tab, chromedp.Evaluate[string]("document.body.innerText"))) }
	look := func(name string) {
		for _, width := range []int64{375, 1100} {
			do(chromedp.EmulateViewport(width, 500))
			w.Expect(chromedp.Run(tab, chromedp.Evaluate[int64]("document.documentElement.scrollWidth"))).To(BeNumerically("<=", width), name)
		}
		w.Expect(chromedp.Run(tab, chromedp.Evaluate[int]("document.scripts.length + document.images.length"))).To(BeZero())
		if *screenshots != "" {
			w.Expect(os.WriteFile(filepath.Join(*screenshots, name+".png"), must(chromedp.Run(tab, chromedp.FullScreenshot(100))), 0o600)).To(Succeed())
		}
	}
	do(chromedp.Navigate(strings.Replace(url, "//", "//on-call:"+password+"@", 1)))

	_, answered := w.waitingCall("close_case", closing("a"))
	do(chromedp.Navigate(url))
	w.Expect(text()).To(And(ContainSubstring("A restart fixed it. Thank you."), ContainSubstring("A rollback restores cases 1")))
	look("console")
	press("button.approve")
	w.ok(<-answered)
	w.Expect(w.value("SELECT status FROM cases WHERE id = 1")).To(Equal("closed"))

	_, answered = w.waitingCall("send_reply", with(answer("b"), "body", "\nTwo\nlines."))
	do(chromedp.Navigate(url), chromedp.Click(chromedp.CSS("summary")), chromedp.SendKeys(chromedp.CSS("textarea"), "!"))
	typed := must(chromedp.Run(tab, chromedp.Value(chromedp.CSS("textarea"))))
	w.Expect(strings.Replace(typed, "!", "", 1)).To(And(Equal("\nTwo\nlines."), Not(Equal(typed))))
	look("edit")
	press("button.approve")
	w.ok(<-answered)
	w.Expect(w.value("SELECT body FROM outbox")).To(Equal(typed))

	_, answered = w.waitingCall("send_reply", with(answer("c"), "body", markup+strings.Repeat("W", 300)))
	do(chromedp.Navigate(url), chromedp.SendKeys(chromedp.CSS("[name=note]"), "Not like that."))
	look("awkward")
	press("button.reject")
	w.Expect((<-answered).Text).To(Equal("approval_rejected: request 3 was rejected: Not like that."))

	w.ok(w.call("propose_action", proposal("a")))
	w.ok(w.call("propose_action", proposal("b")))
	do(chromedp.Navigate(url+"/proposals"), chromedp.SendKeys(chromedp.CSS("textarea"), "Reworded."))
	press("button.accept")
	look("proposals")
	press("button.decline")
	w.Expect(w.Proposals(w.ctx, true)).To(HaveExactElements(HaveField("AcceptedText", "Reworded."), HaveField("Decision", guard.Rejected)))

	press("#kill")
	w.refuses(guard.CodeKilled, w.agent, "add_note", note(1, "a"))
	press("a[href='/runs']")
	look("runs")
	press("a[href='/runs/first']")
	do(chromedp.Click(chromedp.CSS("[name=sure]")))
	press("#rollback")
	w.Expect(w.value("SELECT status FROM cases WHERE id = 1")).To(Equal("open"))
	w.Expect(text()).To(And(ContainSubstring("outbox 1 cannot be undone"), ContainSubstring("approved as edited by on-call")))
	look("run")
	press("#resume")
	w.ok(w.call("add_note", note(1, "a")))
}
