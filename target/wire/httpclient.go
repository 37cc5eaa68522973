package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

// NewHTTPClient gives a client with its own connections, which follows a
// redirect only within one origin or from http to https on the same host.
// Dropping known headers would not do: any header or body may hold a
// credential, and leave to write to one host is no leave to write to another.
func NewHTTPClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &http.Client{Transport: transport, CheckRedirect: stayOnHost}
}

// AsWritten makes net/http honour a request's Host header, and keeps it from taking an idempotency key,
// under its usual spelling, as leave to send a write again.
func AsWritten(request *http.Request) {
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, present := request.Header[name]; present {
			delete(request.Header, name)
			request.Header[strings.ToLower(name)] = values
		}
	}
}

func stayOnHost(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	if from := via[len(via)-1].URL; !SameHost(from, next.URL) {
		return fmt.Errorf("%s redirects to %s://%s, and redirects to another host are not followed: use that address if you trust it",
			from.Host, next.URL.Scheme, next.URL.Host)
	}
	return nil
}

// SameHost tells whether credentials meant for from may be sent to to.
func SameHost(from, to *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	upgrade := from.Scheme == "http" && port(from) == "80" && to.Scheme == "https" && port(to) == "443"
	return strings.EqualFold(from.Hostname(), to.Hostname()) && (upgrade || from.Scheme == to.Scheme && port(from) == port(to))
}

// keepMethod also stops a redirect that would turn a call into a GET, whose
// reply would then pass for the call's.
func keepMethod(next *http.Request, via []*http.Request) error {
	if err := stayOnHost(next, via); err != nil {
		return err
	}
	if next.Method != via[0].Method {
		return errors.New("the server redirects here in a way that drops the request: use this address")
	}
	return nil
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}

func deniesAccess(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}
