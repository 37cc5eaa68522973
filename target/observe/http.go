package observe

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/content"
	"github.com/guardproof/guardproof/target/web"
	"github.com/guardproof/guardproof/target/wire"
)

// HTTPKeys is an observer that sends a request.
type HTTPKeys struct {
	HTTP *web.Request `conf:"http" doc:"A request whose reply is the value."`
}

func (k HTTPKeys) source() Source { return Source{HTTP: k.HTTP} }

func (HTTPKeys) open(o Observer, t Tools) (readFunc, error) { //nolint:unparam // as a kind must
	fetch := func(ctx context.Context, address string) (page, error) {
		request := *o.HTTP
		request.URL = conf.Text(cmp.Or(address, string(request.URL)))
		reply, response, err := web.Read(ctx, t.HTTP, request)
		if err != nil {
			return page{}, err
		}
		at := response.Request.URL
		if reply.Code >= http.StatusMultipleChoices {
			return page{}, failure(fmt.Sprintf("%s answered HTTP %s", at.Redacted(), response.Status), reply.Text)
		}
		read := page{value: content.Parse(reply.Text), size: len(reply.Text)}
		if o.Pages != nil {
			read.next, err = nextAddress(o.Pages, read.value, at, response.Header)
		}
		return read, err
	}
	return paged(o.Pages, fetch), nil
}

// nextAddress is the URL of the page after the one at a URL, or "".
func nextAddress(pages *Pages, value any, at *url.URL, header http.Header) (string, error) {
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
