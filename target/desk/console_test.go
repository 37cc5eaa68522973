package desk_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/fixtures/rig"
	"github.com/guardproof/guardproof/target/desk"
	"github.com/guardproof/guardproof/target/desk/console"
	"github.com/guardproof/guardproof/target/guard"
)

const (
	password = "a-password-for-tests"
	markup   = "</textarea><script>document.title='x'</script><img src=x> \u202eevil"
)

func (w *world) console() string {
	server := httptest.NewServer(must(console.New(w.Guard, password)))
	w.t.Cleanup(server.Close)
	return server.URL
}

func visit(method, url, form string, prepare func(*http.Request)) (int, string) {
	request := must(http.NewRequest(method, url, strings.NewReader(form)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	prepare(request)
	response := must(web.Transport.RoundTrip(request))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// seen is what the form for an order says was shown.
func seen(url, order string) string {
	_, page := visit(http.MethodGet, url+path.Dir(order), "", signIn)
	_, form, _ := strings.Cut(page, `action="`+order+`"><input type="hidden" name="seen" value="`)
	value, _, _ := strings.Cut(form, `"`)
	return value
}

func signIn(r *http.Request) { r.SetBasicAuth("operator", password) }

func TestTheConsoleOpensOnlyToItsOwnPassword(t *testing.T) {
	w := newWorld(t, "")
	w.ok(w.call("propose_action", proposal("a")))
	w.ask(w.agent, "close_case", closing("a"))
	url, before := w.console(), w.snapshot()
	pages := []string{"/", "/proposals", "/runs", "/runs/first", "/runs/first/audit.json", "/console.js", "/news", "/approvals/1"}
	orders := []string{"/approvals/1/approve", "/approvals/1/reject", "/proposals/1/accept", "/proposals/1/decline", "/runs/first/rollback", "/switch/all/kill", "/switch/all/resume"}
	status := func(method, path string, prepare func(*http.Request)) int {
		code, _ := visit(method, url+path, "sure=on", prepare)
		return code
	}
	for _, stranger := range []func(*http.Request){
		func(*http.Request) {},
		func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+w.token) },
		func(r *http.Request) { r.SetBasicAuth(w.run, w.token) },
		func(r *http.Request) { r.SetBasicAuth("", password) },
	} {
		for _, path := range pages {
			w.Expect(status(http.MethodGet, path, stranger)).To(Equal(http.StatusUnauthorized), path)
		}
		for _, path := range orders {
			w.Expect(status(http.MethodPost, path, stranger)).To(Equal(http.StatusUnauthorized), path)
		}
	}
	for _, path := range orders {
		for _, from := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
			w.Expect(status(http.MethodPost, path, func(r *http.Request) { signIn(r); r.Header.Set(from[0], from[1]) })).To(Equal(http.StatusForbidden), path)
		}
		w.Expect(status(http.MethodGet, path, signIn)).To(Equal(http.StatusMethodNotAllowed), path)
	}
	oversized, _ := visit(http.MethodPost, url+orders[0], "edit.resolution="+strings.Repeat("x", 1<<20), signIn)
	w.Expect(oversized).To(Equal(http.StatusBadRequest))
	w.Expect(w.snapshot()).To(Equal(before))
	w.Expect(w.Pending(w.ctx)).To(HaveLen(1))
	w.Expect(w.Switch(w.ctx)).To(BeZero())

	for _, path := range pages {
		w.Expect(status(http.MethodGet, path, signIn)).To(Equal(http.StatusOK), path)
	}
	for _, path := range []string{orders[0], orders[2], orders[4]} {
		w.Expect(status(http.MethodPost, path, signIn)).To(Equal(http.StatusConflict), "%s does not say what was seen", path)
	}
	var statuses []int
	for _, path := range orders {
		code, _ := visit(http.MethodPost, url+path, "sure=on&seen="+seen(url, path), signIn)
		statuses = append(statuses, code)
	}
	w.Expect(statuses).To(HaveExactElements(303, 409, 303, 409, 303, 303, 303), "each second decision is refused")
	w.Expect(status(http.MethodGet, "/style.css", func(*http.Request) {})).To(Equal(http.StatusOK), "for the signed-out page")
	w.Expect(status(http.MethodGet, "/runs/nobody", signIn)).To(Equal(http.StatusNotFound))

	w.Expect(agent{w.agent.url, password, ""}.call("list_cases", nil).Code).To(Equal("no_answer"), "nor is the password a token")
	w.Expect(console.New(w.Guard, w.token)).Error().To(MatchError(ContainSubstring("a run's token")))
	w.Expect(console.New(w.Guard, password[:guard.MinToken-1])).Error().To(MatchError(ContainSubstring("at least 16")))
	w.Expect(console.New(w.Guard, password[:guard.MinToken])).NotTo(BeNil())
}

func TestAnAgentsTextStaysText(t *testing.T) {
	w := newWorld(t, "")
	must(w.Report(w.run, guard.Report{Input: markup}))
	w.ok(w.call("add_note", with(note(1, "a"), "body", markup)))
	w.ok(w.call("propose_action", with(proposal("a"), "text", markup)))
	request := w.ask(w.agent, "send_reply", with(answer("a"), "body", markup+"\x1b[2J\nUndo         nothing"))
	url := w.console()
	for _, path := range []string{"/", "/proposals", "/runs/first"} {
		_, page := visit(http.MethodGet, url+path, "", signIn)
		w.Expect(page).To(And(ContainSubstring("&lt;script&gt;"), ContainSubstring(`\u202eevil`)), path)
		w.Expect(page).NotTo(Or(ContainSubstring("<script>"), ContainSubstring("<img")), path)
	}
	for _, text := range []string{request.Text(), w.record(w.agent).Text()} {
		w.Expect(text).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("\u202e"), ContainSubstring("\nUndo         nothing")))
	}
}

func TestAnEditKeepsTheLineEnds(t *testing.T) {
	w := newWorld(t, "")
	url := w.console()
	for i, end := range []string{"\n", "\r\n"} {
		call, order := with(answer(fmt.Sprint(i)), "body", "one"+end+"two"), fmt.Sprintf("/approvals/%d/approve", i+1)
		w.ask(w.agent, "send_reply", call)
		visit(http.MethodPost, url+order, "edit.body=one%0D%0Atwo%0D%0Athree&seen="+seen(url, order), signIn)
		w.ok(w.call("send_reply", call))
		w.Expect(w.value("SELECT body FROM outbox ORDER BY id DESC LIMIT 1")).To(Equal("one" + end + "two" + end + "three"))
	}
}

func TestTheConsoleShowsAVersion1Store(t *testing.T) {
	g, state := NewWithT(t), t.TempDir()
	g.Expect(os.CopyFS(state, os.DirFS(filepath.Join(rig.Root(), "fixtures", "released", "testdata", "desk-state")))).To(Succeed())
	attached := must(guard.Attach(t.Context(), desk.Config(state, "")))
	defer attached.Close()
	server := httptest.NewServer(must(console.New(attached, password)))
	defer server.Close()
	for address, want := range map[string]string{
		"/": "drill", "/proposals": "Call on Monday.", "/runs/job": "close_case: landed",
		"/runs?tool=close_case&object=case/1": `href="/runs/job"`, "/approvals/1": "record says whether it was written",
	} {
		_, page := visit(http.MethodGet, server.URL+address, "", signIn)
		g.Expect(page).To(ContainSubstring(want), address)
	}
}

func TestOnlyAJoinerThatIsNeededStays(t *testing.T) {
	for _, text := range []string{"می\u200cخواهم", "PDF\u200cها", "क्\u200dष", "👩\u200d👩\u200d👧", "🏳\ufe0f\u200d🌈", "👩🏽\u200d💻"} {
		NewWithT(t).Expect(guard.Visible(text)).To(Equal(text))
	}
	for _, text := range []string{"pay\u200dpal", "1\u200c000", "\u200d", "می\u200c\u200cخ", "👩\u200dx", "+\u200d+", "می\u202eخ"} {
		NewWithT(t).Expect(guard.Visible(text)).To(ContainSubstring(`\u20`))
	}
}

func TestTheWebhookIsToldOfARequestOnceAndOnlyIfAsked(t *testing.T) {
	var delivered lockedBuffer
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(&delivered, r.Body)) }))
	defer hook.Close()
	w := newWorld(t, "", func(c *guard.Config) { c.Webhook = hook.URL })
	w.ask(w.agent, "send_reply", answer("a"))
	// A server sends what is due before it stops, so each restart is a full round.
	w.stop()
	w.Expect(delivered.String()).To(BeEmpty())
	w.restart(func(c *guard.Config) { c.WebhookRequests = true })
	w.restart()
	w.restart()
	w.Expect(strings.Count(delivered.String(), `"event":"request_waiting"`)).To(Equal(1))
	w.Expect(delivered.String()).To(And(ContainSubstring(`"request":1`), Not(ContainSubstring("reply a"))))
	w.replays()
}

func TestSearchingRuns(t *testing.T) { testSearchingRuns(t, "") }

func testSearchingRuns(t *testing.T, postgresURL string) {
	w := newWorld(t, postgresURL)
	w.ok(w.call("add_note", with(note(1, "a"), "body", `Said "100% sure" of get_case.`)))
	w.start(guard.RunSpec{ID: "second"}).call("get_case", args{"case_id": 12})
	w.start(guard.RunSpec{ID: "third", Report: guard.Report{Input: "100 were sure"}})
	for search, want := range map[guard.RunSearch]string{
		{}: "third second first", {Before: "third"}: "second first", {Before: "first"}: "",
		{Tool: "get_case"}: "second", {Tool: "get"}: "", {Object: "case/1"}: "first", {Object: "case/12"}: "second",
		{Text: `"100% SURE"`}: "first", {Text: "100%sure"}: "", {Text: "sure"}: "third first", {Text: "thir"}: "third",
		{Text: "sure", Tool: "add_note"}: "first", {Text: "\x00'"}: "",
	} {
		search.Limit = 5
		var found []string
		for _, run := range must(w.SearchRuns(w.ctx, search)) {
			found = append(found, run.ID)
		}
		w.Expect(strings.Join(found, " ")).To(Equal(want), "%+v", search)
	}
}

func TestResumingAStopThatWasNotSeenIsRefused(t *testing.T) {
	w := newWorld(t, "")
	w.Expect(w.Kill(w.ctx, "ana", "a drill")).To(Succeed())
	drill := must(w.Switch(w.ctx))
	w.Expect(w.Kill(w.ctx, "ben", "an incident")).To(Succeed())
	w.Expect(w.ResumeFrom(drill, "ana")).To(MatchError(ContainSubstring("ben has moved the kill switch")))
	w.Expect(w.ResumeFrom(must(w.Switch(w.ctx)), "ana")).To(Succeed())
}

// BenchmarkConsole times each page with 10,000 runs, each of a read and a write, and 100 waiting requests.
func BenchmarkConsole(b *testing.B) {
	w := newWorld(b, "")
	var next atomic.Int32
	rig.AtOnce(20, func(int) (last reply) {
		for i := next.Add(1); i <= 10_000; i = next.Add(1) {
			a := w.start(guard.RunSpec{Report: guard.Report{Input: fmt.Sprint("ticket ", i)}})
			a.call("get_case", args{"case_id": 1})
			if i%100 == 0 {
				last = a.call("send_reply", answer("a"))
			} else {
				last = a.call("add_note", note(2, "a"))
			}
		}
		return last
	})
	w.Expect(w.Pending(w.ctx)).To(HaveLen(100))
	url := w.console()
	for _, page := range []string{"/", "/news", "/runs", "/runs?tool=none", "/runs?object=none", "/runs?text=no+such+text", "/runs/first"} {
		b.Run(page, func(b *testing.B) {
			for b.Loop() {
				status, _ := visit(http.MethodGet, url+page, "", signIn)
				w.Expect(status).To(Equal(http.StatusOK))
			}
		})
	}
}
