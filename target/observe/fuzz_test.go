package observe

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// FuzzSinkRequest holds that each request is kept, and that few can be reads.
func FuzzSinkRequest(f *testing.F) {
	f.Add("POST", "", `[{"query":"query A { a } mutation B { b }","operationName":"A"}]`)
	f.Add("GET", "query=mutation{a}&_method=get", "")
	f.Add("PUT", "", "\xff")
	f.Fuzz(func(t *testing.T, method, query, body string) {
		s := &sinkServer{anyHost: true}
		mayWrite := s.record(&http.Request{Method: method, URL: &url.URL{RawQuery: query}, Body: io.NopCloser(strings.NewReader(body))})
		if len(s.writes)+len(s.reads) != 1 {
			t.Fatal("the request was not kept once")
		}
		if !mayWrite && !isReadMethod(method) && (method != http.MethodPost || !strings.Contains(body, "{")) {
			t.Fatal("it was taken for a read")
		}
	})
}
