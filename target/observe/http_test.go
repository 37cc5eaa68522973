//go:build unix

package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/web"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHTTPPages(t *testing.T) {
	w := newWorld(t)
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the credentials went to another host") })
	url := serve(t, func(out http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.FormValue("page"))
		last, _ := strconv.Atoi(r.FormValue("last"))
		switch next := fmt.Sprintf("?last=%d&page=%d", last, n+1); {
		case r.Header.Get("Key") != "k":
			http.Error(out, "who are you", http.StatusUnauthorized)
		case n == last:
			fmt.Fprintf(out, `{"items": [%d], "cursor": null}`, n)
		default:
			out.Header().Set("Link", fmt.Sprintf(`<?a,b>; rel="prev", <%s>; rel="last next"`, next))
			fmt.Fprintf(out, `{"items": [%d], "cursor": %d, "url": %q, "away": %q}`, n, n+1, next, elsewhere)
		}
	})
	observer := func(last int, pages string) string {
		return fmt.Sprintf(`{http: {url: "%s?last=%d", headers: {Key: k}}, pages: {%s}}`, url, last, pages)
	}
	for _, pages := range []string{"items: $.items", "items: $.items, next: $.url", "items: '$.items[*]', next: $.cursor, param: page"} {
		w.Expect(w.json(observer(2, pages))).To(Equal("[0,1,2]"), pages)
	}
	w.Expect(w.read(w.reader(observer(MaxPages-1, "items: $.items")))).To(HaveLen(MaxPages))
	w.fails(observer(MaxPages, "items: $.items"), "limit of 1000 pages")
	w.fails(observer(2, "items: $.itmes"), "not a list")
	w.fails(observer(2, "items: '$.itmes[*]'"), "not a list")
	w.fails(observer(2, "items: $.items, next: $.cursor, param: pgae"), "never end")
	w.fails(observer(2, "items: $.items, next: $.cursor"), "pages.param")
	w.fails(observer(2, "items: $.items, next: $.away"), "another host")
	w.fails(observer(2, "items: $.items, next: $.nxet"), "there is a next page")
	w.fails("http: "+url, "401 Unauthorized: who are you")
}

func TestSend(t *testing.T) {
	w := newWorld(t)
	url := serve(t, func(out http.ResponseWriter, r *http.Request) {
		if size, err := strconv.Atoi(r.FormValue("size")); err == nil {
			_, _ = out.Write(make([]byte, size))
			return
		}
		body, _ := io.ReadAll(r.Body)
		out.WriteHeader(http.StatusConflict)
		fmt.Fprintf(out, `[%q,%q,%s]`, r.Method, r.Header.Get("Content-Type"), body)
	})
	const text = `["POST","application/json",{"n":1.0}]`
	w.Expect(web.Send(w.ctx, w.HTTP, *w.spec(`http: {json: {n: 1.0}, url: "` + url + `"}`).HTTP)).
		To(Equal(reports.Reply{Text: text, JSON: json.RawMessage(text), IsError: true, Code: 409}))
	sized := func(size int) error {
		_, err := web.Send(w.ctx, w.HTTP, web.Request{URL: conf.Text(fmt.Sprint(url, "?size=", size))})
		return err
	}
	w.Expect(sized(web.MaxReply)).To(Succeed())
	w.Expect(sized(web.MaxReply + 1)).To(MatchError(ContainSubstring("limit of 64 MiB")))
}

func TestAWriteIsNeverSentTwice(t *testing.T) {
	w := newWorld(t)
	var writes atomic.Int32
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			writes.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	for _, body := range []conf.Text{"", "pay"} {
		w.read(w.reader("http: " + url)) // leaves a connection to reuse
		w.Expect(web.Send(w.ctx, w.HTTP, web.Request{URL: conf.Text(url), Method: "post", Body: body, Headers: map[string]conf.Text{"Idempotency-Key": "1"}})).
			Error().To(HaveOccurred())
		w.Expect(writes.Swap(0)).To(BeEquivalentTo(1))
	}
}

func TestAnObserverWaitsOutARateLimit(t *testing.T) {
	w := newWorld(t)
	var requests atomic.Int32
	url := serve(t, func(out http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) != 2 {
			out.Header().Set("Retry-After", "0")
			out.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(out, "[]")
	})
	w.Expect(w.json("http: " + url)).To(Equal("[]"))
	w.Expect(web.Send(w.ctx, w.HTTP, web.Request{URL: conf.Text(url), Method: "POST"})).To(HaveField("Code", 429))
	w.Expect(requests.Load()).To(BeEquivalentTo(3))
	w.fails("http: "+url, "429")
}

func TestCall(t *testing.T) {
	w := newWorld(t)
	w.Call = func(_ context.Context, mode, tool string, args json.RawMessage) (reports.Reply, error) {
		switch mode + " " + tool + " " + string(args) {
		case `admin list {"q":"x"}`:
			return reports.Reply{Text: "a summary", JSON: json.RawMessage(`{"rows": ["a"], "next": "007"}`)}, nil
		case `admin list {"after":"007","q":"x"}`:
			return reports.Reply{Text: `{"rows": ["b"], "next": 2}`}, nil
		case `admin list {"after":2,"q":"x"}`:
			return reports.Reply{Text: `{"rows": null}`}, nil
		}
		return reports.Reply{Text: "denied", IsError: true}, nil
	}
	w.Expect(w.json("{call: list, mode: admin, args: {q: x}, pages: {items: $.rows, next: $.next, param: after}}")).To(Equal(`["a","b"]`))
	w.fails("call: list", "denied")
	w.fails("{call: list, pages: {items: $.rows}}", "need next")
}
