//go:build e2e

package desk_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/desk/console"
	"github.com/guardproof/guardproof/target/guard"
)

// office is a desk with its console, and a browser for its operators.
type office struct {
	*world
	browser context.Context
	pages   string
	script  bool
	// lagging keeps news from open pages, so that a click can come before they know.
	lagging atomic.Bool
}

func (w *office) operator(name, path string) *rig.Operator {
	o := rig.SignIn(w.t, w.browser, w.pages, name, password)
	if !w.script {
		o.WithoutScript()
	}
	o.Open(path)
	return o
}

func (w *office) decisions() (all []guard.Decision) {
	for _, request := range w.record(w.agent).Approvals {
		all = append(all, request.Decision)
	}
	return all
}

func TestE2EConsoleInABrowser(t *testing.T) {
	browser, database := rig.Browser(t), postgres(t)
	NewWithT(t).Expect(chromedp.Do(browser)).To(Succeed())
	const sqlite, noScript, onPostgres = "SQLite", "no script", "PostgreSQL"
	for name, test := range map[string]struct {
		play   func(*office)
		config func(*guard.Config)
		on     []string
	}{
		"a double click":   {doubleClick, nil, []string{onPostgres, noScript}},
		"a hidden draft":   {hiddenDraft, nil, []string{onPostgres, noScript}},
		"a second stop":    {secondStop, nil, []string{onPostgres, noScript}},
		"a race":           {raceOfTwo, nil, []string{onPostgres, noScript}},
		"a changed case":   {changedCase, nil, []string{onPostgres}},
		"a landing":        {landing, blocking, []string{sqlite}},
		"a rollback":       {rollbackAndEnd, nil, []string{sqlite}},
		"a page left open": {pageLeftOpen, nil, []string{sqlite}},
		"many runs":        {manyRuns, nil, []string{sqlite}},
		"a sign-out":       {signOut, nil, []string{sqlite}},
	} {
		for _, on := range test.on {
			t.Run(name+"/"+on, func(t *testing.T) {
				t.Parallel()
				url := ""
				if on == onPostgres {
					url = database(t)
				}
				w := &office{world: newWorld(t, url), browser: browser, script: on != noScript}
				if test.config != nil {
					w.restart(test.config)
				}
				pages := must(console.New(w.attach(), password))
				server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/news" && w.lagging.Load() {
						out.WriteHeader(http.StatusServiceUnavailable)
						return
					}
					pages.ServeHTTP(out, r)
				}))
				t.Cleanup(server.Close)
				w.pages = server.URL
				test.play(w)
			})
		}
	}
}

// attach is the operator's own program.
func (w *office) attach() *guard.Guard {
	g := must(guard.Attach(w.ctx, w.config))
	w.t.Cleanup(func() { g.Close() })
	return g
}

func doubleClick(w *office) {
	for _, key := range []string{"a", "b", "c"} {
		w.ask(w.agent, "send_reply", answer(key))
		w.ok(w.call("propose_action", proposal(key)))
	}
	o := w.operator("ana", "/")
	// The second click comes at once, and again when the answer has been there for a while.
	twice := func(card, button, outcome string) {
		at := o.Click(card + " " + button)
		o.ClickAgain(at)
		o.Sees(card+" .status", outcome)
		o.Aim("#kill")
		o.ClickAgain(at)
	}
	twice("#approvals-1", ".approve", "Approved by ana")
	o.Open("/proposals")
	twice("#proposals-1", ".accept", "Accepted by ana")
	o.Look("proposals")
	o.Open("/proposals")
	w.Expect(w.decisions()).To(HaveExactElements(guard.Approved, guard.Pending, guard.Pending))
	w.Expect(w.Proposals(w.ctx, false)).To(HaveLen(2))
	o.Look("decided")

	// Resume takes the place of Stop, and at first takes no click.
	o.Click("#kill")
	o.Sees(".switch", "ana stopped all calls")
	o.Until(`{ const button = document.querySelector("#resume"), [arming] = button.getAnimations();
		arming.currentTime = 500; getComputedStyle(button).pointerEvents }`, Equal("none"))
}

func hiddenDraft(w *office) {
	for _, key := range []string{"a", "b"} {
		w.ask(w.agent, "send_reply", answer(key))
	}
	edited := with(answer("c"), "body", "\nTwo\nlines.")
	w.ask(w.agent, "send_reply", edited)
	o := w.operator("ana", "/")
	draft := func(card, text string) {
		o.Click(card + " summary")
		o.Type(card+" textarea", text)
	}
	approve := func(card, button string) {
		o.Click(card + " " + button)
		o.Sees(card+" .status", "by ana")
		o.Open("/")
	}
	draft("#approvals-1", "Hidden.")
	o.Click("#approvals-1 summary")
	approve("#approvals-1", ".approve")

	draft("#approvals-2", "Hidden.")
	o.Click("#approvals-2 a")
	o.Sees("h1", "Run first")
	o.Back()
	o.Sees("h1", "Waiting")
	if must(chromedp.Run(o.Tab, chromedp.Evaluate[bool](`document.querySelector("#approvals-2 details").open`))) {
		o.Click("#approvals-2 summary") // the browser kept the whole page
	}
	approve("#approvals-2", ".approve")

	draft("#approvals-3", "!")
	o.Holds("#approvals-3 textarea", Equal("\nTwo\nlines.!"))
	o.Until(`document.querySelector("#approvals-3 .approve").checkVisibility()`, BeFalse())
	o.Look("edit")
	approve("#approvals-3", ".approve-edited")
	for _, call := range []args{answer("a"), answer("b"), edited} {
		w.ok(w.call("send_reply", call))
	}
	w.Expect(w.rows("SELECT body FROM outbox ORDER BY id")).To(Equal([]guard.Row{{"body": "reply a"}, {"body": "reply b"}, {"body": "\nTwo\nlines.!"}}))
}

func secondStop(w *office) {
	w.Expect(w.Kill(w.ctx, "cy", "A drill.")).To(Succeed())
	w.lagging.Store(true)
	a, b := w.operator("ana", "/"), w.operator("ben", "/")
	b.Click("#resume")
	b.Type("[name=reason]", "A real incident.")
	b.Click("#kill")
	b.Sees(".switch", "ben stopped all calls")
	a.Sees(".switch", "A drill.")
	a.Click("#resume")
	a.Sees(".switch", "did not go through", "ben stopped all calls", "A real incident.")
	w.Expect(w.Switch(w.ctx)).To(And(HaveField("On", true), HaveField("By", "ben")))
	a.Look("stop")
	a.Click("#resume")
	a.Sees(".switch", "Calls are allowed")
}

func raceOfTwo(w *office) {
	for _, key := range []string{"a", "b", "c"} {
		w.ask(w.agent, "send_reply", answer(key))
	}
	w.lagging.Store(true)
	a, b := w.operator("ana", "/"), w.operator("ben", "/")
	b.Type("#approvals-1 [name=note]", "Not like that.")
	b.Click("#approvals-1 .reject")
	b.Sees("#approvals-1", "Rejected by ben")
	w.Expect(w.call("send_reply", answer("a")).Text).To(Equal("approval_rejected: request 1 was rejected: Not like that."))

	a.Type("#approvals-3 [name=note]", "Half a thought")
	a.Click("#approvals-1 summary")
	a.Type("#approvals-1 textarea", " Mine.")
	a.Click("#approvals-1 .approve-edited")
	a.Sees("#approvals-1", "did not go through", "Rejected by ben", "reply a Mine.")
	if !w.script {
		a.Back()
	}
	a.Holds("#approvals-3 [name=note]", Equal("Half a thought"))

	a.Click("#approvals-2 summary")
	must(chromedp.Run(a.Tab, chromedp.Evaluate[string](`document.querySelector("#approvals-2 textarea").value = "Too long. ".repeat(401)`)))
	a.Click("#approvals-2 .approve-edited")
	a.Sees("#approvals-2 .refusal", "4000")
	a.Holds("#approvals-2 textarea", Equal(strings.Repeat("Too long. ", 401)))
	a.Aim("#approvals-2 .approve-edited")
	w.Expect(w.decisions()).To(HaveExactElements(guard.Rejected, guard.Pending, guard.Pending))
	a.Look("race")
}

func changedCase(w *office) {
	other := w.start(guard.RunSpec{ID: "other"})
	w.ask(w.agent, "close_case", closing("a"))
	w.ask(w.agent, "send_reply", with(answer("b"), "case_id", 2))
	w.ask(other, "send_reply", answer("c"))
	w.lagging.Store(true)
	o := w.operator("ana", "/")
	o.Counts(".caution", 0)
	must(w.data.Exec("UPDATE cases SET status = 'closed', resolution = 'By hand.' WHERE id = 1"))
	must(w.data.Exec("INSERT INTO messages (case_id, sender, body) VALUES (2, 'customer', 'Do not write to us.')"))
	w.holds("billing@globex.example")
	w.Expect(w.EndRun("other", "")).To(Succeed())
	for id := 1; id <= 3; id++ {
		o.Click(fmt.Sprintf("#approvals-%d .approve", id))
		o.Sees(fmt.Sprintf("#approvals-%d .refusal", id), "did not go through")
	}
	w.Expect(w.decisions()).To(HaveEach(guard.Pending))
	o.Sees("#approvals-1 .caution", "case 1 is not open", "changed since the agent read it", "By hand.")
	o.Sees("#approvals-2 .caution", "hold", "not there", "Do not write to us.")
	o.Sees("#approvals-3 .status", "its run has ended")
	o.Sees("#approvals-1 .status", "The agent is not waiting")
	w.lagging.Store(false)
	o.Look("changed")

	o.Click("#approvals-1 .approve")
	o.Sees("#approvals-1 .status", "Approved by ana", "Not written yet: the agent is not waiting")
	w.refuses("already_closed", w.agent, "close_case", closing("a"))
	o.Sees("#approvals-1 .status", "Not written. The agent was told: already_closed")
}

func landing(w *office) {
	_, answered := w.waitingCall("close_case", closing("a"))
	o := w.operator("on-call", "/")
	o.Sees("#approvals-1", "A restart fixed it. Thank you.", "A rollback restores cases 1", "The agent is waiting")
	o.Look("console")
	o.Click(".approve")
	o.Sees("#approvals-1 .status", "The write has landed.")
	w.ok(<-answered)
	w.Expect(w.value("SELECT status FROM cases WHERE id = 1")).To(Equal("closed"))

	const persian, family = "می\u200cخواهم", "👩\u200d👩\u200d👧"
	_, answered = w.waitingCall("send_reply", with(answer("b"), "body", persian+" "+family+"\n"+markup+strings.Repeat("W", 300)))
	o.Sees("#approvals-2", persian, family, `\u202eevil`)
	o.Look("awkward")
	o.Click("#approvals-2 .reject")
	w.Expect((<-answered).Code).To(Equal(guard.CodeApprovalRejected))
}

func rollbackAndEnd(w *office) {
	w.approved(w.agent, "send_reply", answer("a"))
	w.approved(w.agent, "close_case", closing("b"))
	w.ask(w.agent, "send_reply", answer("c"))
	o := w.operator("ana", "/runs/first")
	o.Sees(".written ~ .written", "Before", "open", "closed", w.record(w.agent).ToolCalls[5].At.Format(time.DateTime))
	w.ok(w.call("add_note", note(1, "unseen")))
	o.Click("#kill")
	o.Sees(".switch", "stopped")
	rollBack := func() {
		o.Click("[name=sure]")
		o.Click("#rollback")
	}
	rollBack()
	o.Sees(".refusal", "changed since you saw it")
	w.Expect(w.count("notes")).To(Equal(1))
	o.Look("run")
	rollBack()
	o.Sees("main", "outbox 1 cannot be undone", "ended by ana", "ended with the run")
	o.Click("#resume")
	o.Sees(".switch", "Calls are allowed")
	w.Expect(w.value("SELECT status FROM cases WHERE id = 1")).To(Equal("open"))
	w.refuses(guard.CodeRunEnded, w.agent, "add_note", note(1, "again"))
	w.Expect(w.Pending(w.ctx)).To(BeEmpty())

	idle := w.start(guard.RunSpec{ID: "idle"})
	o.Open("/runs/idle")
	o.Click("#sure-to-end")
	o.Click("#end")
	o.Sees("main", "ended by ana")
	w.refuses(guard.CodeRunEnded, idle, "list_cases", nil)
}

func pageLeftOpen(w *office) {
	o := w.operator("ana", "/")
	o.Sees("main", "Nothing is waiting")
	o.Look("empty")
	for _, key := range []string{"a", "b", "c"} {
		w.ask(w.agent, "send_reply", answer(key))
	}
	o.Type("#approvals-3 [name=note]", "Half a thought")
	at := o.Aim("#approvals-3 .approve")

	must(w.store.Exec("UPDATE approvals SET expires_at = 0, data = json_set(data, '$.expires_at', '2020-01-01T00:00:00Z') WHERE id = 2"))
	must(w.Reject(1, "ben", strings.Repeat("A long note. ", 40)))
	w.ask(w.agent, "send_reply", answer("d"))
	w.Expect(w.Kill(w.ctx, "ben", strings.Repeat("A long reason. ", 40))).To(Succeed())
	o.Sees("#approvals-1 .status", "Rejected by ben")
	o.Sees(".switch", "ben stopped all calls")
	o.Counts("#approvals-4", 1)
	o.Until("document.title", HavePrefix("(2) "))
	o.Sees("#approvals-2 .status", "Expired")
	o.Counts("#approvals-1 button:enabled, #approvals-2 button:enabled", 0)
	w.Expect(o.Place("#approvals-3 .approve")).To(Equal(at))
	o.Holds("#approvals-3 [name=note]", Equal("Half a thought"))
	o.Look("live")
	o.Click(".switch .show")
	o.Aim("#resume")

	w.lagging.Store(true)
	o.Until(`document.querySelector("#behind").hidden`, BeFalse())
}

func manyRuns(w *office) {
	must(w.Report(w.run, guard.Report{Source: "cron", Input: "Tidy the open cases."}))
	w.ok(w.call("add_note", with(note(2, "a"), "body", "Promised a refund.")))
	for i := range 200 {
		w.start(guard.RunSpec{Report: guard.Report{Source: "inbox", Input: fmt.Sprint("Answer ticket ", i, ".")}})
	}
	o := w.operator("ana", "/runs")
	for page := range 4 {
		o.Sees("#runs", fmt.Sprint("ticket ", 199-50*page, "."))
		o.Counts("#runs a", 50)
		o.Click("[rel=next]")
	}
	o.Sees("#runs", "first", "Tidy the open cases.", "add_note", "case/2")
	for field, text := range map[string]string{"tool": "add_note", "object": "case/2", "text": "a REFUND"} {
		o.Open("/runs")
		o.Type("[name="+field+"]", text+"\r")
		o.Counts("#runs a", 1)
		o.Sees("#runs a", "first")
	}
	o.Open("/runs?text=t%2019")
	o.Look("runs")
}

func signOut(w *office) {
	o := w.operator("ana", "/")
	prompts := o.CancelPrompts()
	o.Click("#sign-out")
	o.Sees("body", "You are signed out")
	o.Look("signed-out")
	o.Counts(`main a[href="/"]`, 1)
	o.Open("/")
	o.Sees("body", "Sign in with your own name")
	w.Expect(prompts.Load()).To(BeNumerically(">=", 2))
}
