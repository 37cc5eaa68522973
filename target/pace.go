package target

import (
	"context"
	"net/http"

	"golang.org/x/time/rate"
)

// pacedTransport holds each request of an http step or observer to the target's rate, pages and repeats included.
type pacedTransport struct {
	*http.Transport
	limiter *rate.Limiter
}

func (p pacedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := p.limiter.Wait(request.Context()); err != nil {
		return nil, err
	}
	return p.Transport.RoundTrip(request)
}

type turnsTaken struct{}

// AtOnce waits until the rate allows count calls, and returns a context in which they go out together.
// Spaced out, they would not race.
func (w *World) AtOnce(ctx context.Context, count int) context.Context {
	for range count {
		_ = w.awaitTurn(ctx) // if ctx has ended, the calls say so
	}
	return context.WithValue(ctx, turnsTaken{}, true)
}

// awaitTurn is called before a call's time-out starts, so that the wait does not count against the server.
func (w *World) awaitTurn(ctx context.Context) error {
	if w.target.limiter == nil || ctx.Value(turnsTaken{}) != nil {
		return nil
	}
	return w.target.limiter.Wait(ctx)
}
