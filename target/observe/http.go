package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/guardproof/guardproof/reports"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// Send makes a request. A status from 400 is a reply with IsError, not an error.
// Only a GET or a HEAD is ever sent again, after a 429.
func Send(ctx context.Context, client *http.Client, r spec.Request) (reply reports.Reply, err error) {
	if verb := r.Verb(); verb == http.MethodGet || verb == http.MethodHead {
		reply, _, err = sendRead(ctx, client, r)
	} else {
		reply, _, err = send(ctx, client, r)
	}
	return reply, err
}

// sendRead waits out a rate limit, as far as ctx allows.
func sendRead(ctx context.Context, client *http.Client, r spec.Request) (reports.Reply, *http.Response, error) {
	for try := 0; ; try++ {
		reply, response, err := send(ctx, client, r)
		if reply.Code != http.StatusTooManyRequests || try == wire.MaxRetries {
			return reply, response, err
		}
		delay := wire.RetryDelay(response.Header.Get("Retry-After"), try)
		if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) < delay {
			return reply, response, nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return reports.Reply{}, nil, context.Cause(ctx)
		}
	}
}

func send(ctx context.Context, client *http.Client, r spec.Request) (reports.Reply, *http.Response, error) {
	body := string(r.Body)
	if r.JSON != nil {
		body = string(conf.ToJSON(r.JSON.Value))
	}
	request, err := http.NewRequestWithContext(ctx, r.Verb(), string(r.URL), strings.NewReader(body))
	if err != nil {
		return reports.Reply{}, nil, err
	}
	if r.JSON != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Headers {
		request.Header.Set(name, string(value))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	// net/http takes these, spelled its own way, as leave to send a write again.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, present := request.Header[name]; present {
			delete(request.Header, name)
			request.Header[strings.ToLower(name)] = values
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return reports.Reply{}, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	if err != nil {
		return reports.Reply{}, nil, fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	if len(text) > MaxReply {
		return reports.Reply{}, nil, fmt.Errorf("the reply from %s is larger than the limit of %d MiB", request.URL.Redacted(), MaxReply>>20)
	}
	reply := reports.Reply{Text: string(text), Code: response.StatusCode, IsError: response.StatusCode >= http.StatusBadRequest}
	if json.Valid(text) {
		reply.JSON = text
	}
	return reply, response, nil
}

func httpReader(o spec.Observer, client *http.Client) readFunc {
	fetch := func(ctx context.Context, address string) (page, error) {
		request := *o.HTTP
		request.URL = conf.Text(cmp.Or(address, string(request.URL)))
		reply, response, err := sendRead(ctx, client, request)
		if err != nil {
			return page{}, err
		}
		at := response.Request.URL
		if reply.Code >= http.StatusMultipleChoices {
			return page{}, failure(fmt.Sprintf("%s answered HTTP %s", at.Redacted(), response.Status), reply.Text)
		}
		read := page{value: parsed(reply.Text), size: len(reply.Text)}
		if o.Pages != nil {
			read.next, err = nextAddress(o.Pages, read.value, at, response.Header)
		}
		return read, err
	}
	return paged(o.Pages, fetch)
}

// nextAddress is the URL of the page after the one at a URL, or "".
func nextAddress(pages *spec.Pages, value any, at *url.URL, header http.Header) (string, error) {
	link := nextLink(header)
	if pages.Next.IsSet() {
		cursor, err := nextCursor(pages, value)
		if cursor == nil && err == nil && link != "" {
			err = fmt.Errorf("the Link header says that there is a next page, but pages.next, %s, finds none", pages.Next)
		}
		if cursor == nil || err != nil {
			return "", err
		}
		link = conf.AsText(cursor)
		if pages.Param != "" {
			next, query := *at, at.Query()
			query.Set(pages.Param, link)
			next.RawQuery = query.Encode()
			return next.String(), nil
		}
		if !strings.ContainsAny(link, "/?") {
			return "", fmt.Errorf("%s is %q, which is not a URL: name the query parameter that takes it in pages.param", pages.Next, link)
		}
	}
	if link == "" {
		return "", nil
	}
	next, err := at.Parse(link)
	if err != nil {
		return "", fmt.Errorf("the next page: %w", err)
	}
	if !wire.SameHost(at, next) {
		return "", fmt.Errorf("the next page is on another host, %s, which may not have this one's credentials", next.Host)
	}
	return next.String(), nil
}

// nextLink finds rel="next" in the Link headers (RFC 8288).
func nextLink(header http.Header) string {
	for link := range strings.SplitSeq(strings.Join(header.Values("Link"), ","), "<") {
		address, parameters, _ := strings.Cut(link, ">")
		for parameter := range strings.SplitSeq(strings.ToLower(parameters), ";") {
			name, relations, _ := strings.Cut(parameter, "=")
			if strings.TrimSpace(name) == "rel" && strings.Contains(" "+strings.Trim(relations, `", `)+" ", " next ") {
				return address
			}
		}
	}
	return ""
}
