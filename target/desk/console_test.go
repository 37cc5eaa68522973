package desk_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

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

func signIn(r *http.Request) { r.SetBasicAuth("operator", password) }

func TestTheConsoleOpensOnlyToItsOwnPassword(t *testing.T) {
	w := newWorld(t, "")
	w.ok(w.call("propose_action", proposal("a")))
	w.ask(w.agent, "close_case", closing("a"))
	url, before := w.console(), w.snapshot()
	pages := []string{"/", "/proposals", "/runs", "/runs/first", "/runs/first/audit.json", "/style.css"}
	orders := []string{"/approvals/1/approve", "/approvals/1/reject", "/proposals/1/accept", "/proposals/1/decline", "/runs/first/rollback", "/kill", "/resume"}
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
	var statuses []int
	for _, path := range orders {
		statuses = append(statuses, status(http.MethodPost, path, signIn))
	}
	w.Expect(statuses).To(HaveExactElements(303, 409, 303, 409, 303, 303, 303), "each second decision is refused")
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
		w.Expect(page).NotTo(Or(ContainSubstring("<script"), ContainSubstring("<img")), path)
	}
	for _, text := range []string{request.Text(), w.record(w.agent).Text()} {
		w.Expect(text).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("\u202e"), ContainSubstring("\nUndo         nothing")))
	}
}
