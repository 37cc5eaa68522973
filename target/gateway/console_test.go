//go:build unix

package gateway_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/target/desk/console"
	"github.com/guardproof/guardproof/target/guard"
)

func TestTheConsoleDecidesSettlesAndAccepts(t *testing.T) {
	t.Parallel()
	const password = "a-password-for-tests"
	w := newWorld(t, "")
	pages := must(console.New(w.Guard, password))
	visit := func(path string, form url.Values) string {
		request, status := httptest.NewRequest(http.MethodGet, path, nil), http.StatusOK
		if form != nil {
			request, status = httptest.NewRequest(http.MethodPost, path, strings.NewReader(form.Encode())), http.StatusSeeOther
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		request.SetBasicAuth("operator", password)
		response := httptest.NewRecorder()
		pages.ServeHTTP(response, request)
		w.ExpectWithOffset(1, response.Code).To(Equal(status), response.Body.String())
		return response.Body.String()
	}
	w.write("a.md", "<b>old</b>")
	w.write("odd.description", "<script>")
	w.call("post", with(text("a"), "then", "die"))
	w.ask(w.agent, "put", file("a.md", "b"))
	w.ask(w.agent, "mail", text("c"))
	w.Expect(visit("/", nil)).To(And(
		ContainSubstring("Write 1"), ContainSubstring("&lt;b&gt;old"), ContainSubstring(`name="edit.text"`),
		Not(ContainSubstring("<script>")), Not(ContainSubstring("edit.idempotency_key"))))

	visit("/writes/1/settle", url.Values{"landed": {"true"}})
	visit("/repin", url.Values{"tool": {"odd"}, "digest": {must(w.Changed(w.ctx))[0].Digest}})
	visit("/approvals/1/approve", url.Values{"edit.name": {"a.md"}, "edit.text": {"edited"}})
	w.ok(w.call("put", file("a.md", "b")))
	w.Expect(w.read("a.md")).To(Equal("edited"))
	w.Expect(w.names(w.agent)).To(ContainElement("odd"))
	visit("/runs/first/rollback", url.Values{"sure": {"on"}})
	w.Expect(w.statuses()).To(HaveExactElements(string(guard.Landed), string(guard.TakenBack)))
	w.Expect(visit("/runs/first", nil)).To(ContainSubstring("post 1 cannot be undone"))
	visit("/proposals", nil)
}
