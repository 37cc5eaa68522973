package host

import (
	"context"
	"sync"
	"time"
)

// InstallLimit is how long a package may take to download, or an image to build.
const InstallLimit = 10 * time.Minute

// memo does each piece of slow work once in a run, however many worlds ask for it at a time.
type memo[T any] struct{ entries sync.Map }

type memoEntry[T any] struct {
	turn  chan struct{}
	done  bool
	value T
	err   error
}

// get keeps the work's result, unless the caller gave up on it.
func (m *memo[T]) get(ctx context.Context, key string, work func(context.Context) (T, error)) (T, error) {
	stored, _ := m.entries.LoadOrStore(key, &memoEntry[T]{turn: make(chan struct{}, 1)})
	entry := stored.(*memoEntry[T])
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
	if !entry.done {
		limited, cancel := context.WithTimeout(ctx, InstallLimit)
		defer cancel()
		entry.value, entry.err = work(limited)
		entry.done = entry.err == nil || ctx.Err() == nil
	}
	return entry.value, entry.err
}
