package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/guardproof/guardproof/reports/redact"
)

// ErrUnreachable marks a model that gave no usable reply.
var ErrUnreachable = errors.New("the model could not be reached")

const (
	// retries is how often a request is repeated after HTTP 429, an overload or a lost connection.
	retries        = 3
	maxAnswerBytes = 32 << 20
	// longestWait is the most that a provider may ask a request to wait.
	longestWait = 5 * time.Minute
)

// httpClient follows no redirect, which would take the key along.
var httpClient = &http.Client{Transport: newTransport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = exceptThisMachine(transport.Proxy)
	return transport
}

// exceptThisMachine keeps from a proxy the requests that may carry a key in plain HTTP.
func exceptThisMachine(proxy func(*http.Request) (*url.URL, error)) func(*http.Request) (*url.URL, error) {
	return func(r *http.Request) (*url.URL, error) {
		if isThisMachine(r.URL.Hostname()) {
			return nil, nil
		}
		return proxy(r)
	}
}

func isThisMachine(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() || net.ParseIP(host).IsUnspecified()
}

// post returns the context's own error when it ends while a healthy provider is still at work.
// It tells waiting of each pause before a retry.
func post(ctx context.Context, address string, header http.Header, body []byte, waiting func(time.Duration)) ([]byte, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	if exposesKey(request.Request) {
		return nil, keyRefusal(request.Request)
	}
	var trouble error
	client := retryablehttp.Client{
		HTTPClient: httpClient, RetryMax: retries, RetryWaitMin: time.Second / 2, RetryWaitMax: 8 * time.Second,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
			wait := backoff(least, most, attempt, response)
			if waiting != nil {
				waiting(wait)
			}
			return wait
		},
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			if err != nil && ctx.Err() == nil {
				trouble = err
			} else if err == nil && response.StatusCode != http.StatusOK {
				trouble = errors.New("HTTP " + response.Status)
			}
			if backoff(0, 0, 0, response) > longestWait {
				return false, nil
			}
			if err == nil && (response.StatusCode == http.StatusRequestTimeout || response.StatusCode == http.StatusConflict) {
				return true, nil // as the providers' own clients do
			}
			return retryablehttp.DefaultRetryPolicy(ctx, response, err)
		},
	}
	answer, err := readAnswer(client.Do(request))
	switch {
	case err == nil:
		return answer, nil
	case ctx.Err() == nil:
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	case trouble != nil:
		return nil, fmt.Errorf("%w in time: %w", ErrUnreachable, trouble)
	}
	return nil, ctx.Err()
}

func readAnswer(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	if response.StatusCode == http.StatusUnauthorized && !hasKey(response.Request) {
		return nil, fmt.Errorf("HTTP %s, and no key is set: %s", response.Status, excerpt(answer))
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %s: %s", response.Status, excerpt(answer))
	}
	return answer, err
}

func excerpt(body []byte) string {
	return redact.Shorten(strings.Join(strings.Fields(string(body)), " "), 600)
}

// backoff adds OpenAI's finer header to the library's Retry-After.
func backoff(least, most time.Duration, attempt int, response *http.Response) time.Duration {
	if response != nil {
		if wait, err := time.ParseDuration(response.Header.Get("Retry-After-Ms") + "ms"); err == nil {
			return wait
		}
	}
	return retryablehttp.DefaultBackoff(least, most, attempt, response)
}

func hasKey(r *http.Request) bool {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Header)), maps.Keys(r.URL.Query()))
	return r.URL.User != nil || slices.ContainsFunc(names, func(name string) bool { return MayHoldKey(name) && !strings.Contains(name, "Idempotency") })
}

// exposesKey reports whether the request would carry a key over plain HTTP to another machine.
func exposesKey(r *http.Request) bool {
	return hasKey(r) && r.URL.Scheme != "https" && !isThisMachine(r.URL.Hostname())
}

func keyRefusal(r *http.Request) error {
	return fmt.Errorf("%w: a key is not sent over plain HTTP to %s; use HTTPS, or unset the key", ErrUnreachable, r.URL.Host)
}
