package guard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MaxSessions is how many HTTP sessions one run may have on one server. A further one ends that
// which has been idle the longest, since many clients never end theirs.
const MaxSessions = 128

// requestContext is the key under which a token's details hold the context of its HTTP request.
const requestContext = "context"

// endWithRequest cancels a call whose HTTP request has gone. No stream is resumed, so nobody would
// hear its answer, and a client that has given up must not find that its write was made later.
func endWithRequest(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if method == "tools/call" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(request.GetExtra().TokenInfo.Extra[requestContext].(context.Context), cancel)()
		}
		return next(ctx, method, request)
	}
}

type sessionTable struct {
	mu   sync.Mutex
	used map[string]map[*mcp.ServerSession]time.Time // by run
}

func (t *sessionTable) limit(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if session, ok := request.GetSession().(*mcp.ServerSession); ok && session.ID() != "" && request.GetExtra() != nil {
			t.touch(tokenRun(request), session)
		}
		return next(ctx, method, request)
	}
}

func (t *sessionTable) touch(run string, session *mcp.ServerSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.used[run] == nil {
		t.used[run] = map[*mcp.ServerSession]time.Time{}
	}
	open := t.used[run]
	if _, known := open[session]; !known {
		go t.forgetOnceClosed(run, session)
	}
	open[session] = time.Now()
	if len(open) > MaxSessions {
		idlest := slices.MinFunc(slices.Collect(maps.Keys(open)), func(a, b *mcp.ServerSession) int { return open[a].Compare(open[b]) })
		delete(open, idlest)
		go idlest.Close() // it waits for the session's calls
	}
}

// lately reports whether the SDK has served this session of the run's within the last minute. One
// that it is kept from for longer would in the end seem idle.
func (t *sessionTable) lately(run, id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for session, used := range t.used[run] {
		if session.ID() == id {
			return time.Since(used) < time.Minute
		}
	}
	return false
}

func (t *sessionTable) forgetOnceClosed(run string, session *mcp.ServerSession) {
	_ = session.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.used[run], session)
	if len(t.used[run]) == 0 {
		delete(t.used, run)
	}
}
