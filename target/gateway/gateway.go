// Package gateway serves another MCP server's tools through the guard's pipeline, as a policy
// says. It is `guardproof wrap`, and its Go API may change.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/guard"
	"github.com/guardproof/guardproof/target/wire"
)

// CodeUnavailable refuses a call that was not sent, because the server could not be reached.
const CodeUnavailable = "server_unavailable"

// ErrNoStart marks a server that did not start, or did not list its tools.
var ErrNoStart = errors.New("the server did not come up")

// listLife is how long a tool list is relied on, except by a write, which always asks again. It is
// also the pause between starts of a server that keeps failing.
const listLife = 2 * time.Second

// A Gateway is a guard whose tools are another server's.
type Gateway struct {
	*guard.Guard
	policy *Policy
	log    *slog.Logger
	// served is from the last listing that worked.
	served atomic.Pointer[catalog]

	mu       sync.Mutex
	server   upstream
	listedAt time.Time
	failure  error // of the last listing
	fitted   fitted
}

// Open starts the server, holds the policy against its tools, and opens the store. Of config, it
// sets what the policy decides.
func Open(ctx context.Context, policy *Policy, config guard.Config) (*Gateway, error) {
	g, err := newGateway(policy, &config)
	if err != nil {
		return nil, err
	}
	listed, err := g.server.list(ctx)
	if err != nil {
		err = fmt.Errorf("%w: %s", ErrNoStart, g.printable(err))
	} else {
		_, err = g.fitted.to(policy, listed)
	}
	if err == nil {
		g.Guard, err = guard.Open(ctx, config)
	}
	if err == nil {
		err = g.adopt(ctx, listed)
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	g.listedAt = time.Now()
	return g, nil
}

// Attach is [Open] for an operator's program. It starts the server only once that is needed.
func Attach(ctx context.Context, policy *Policy, config guard.Config) (*Gateway, error) {
	g, err := newGateway(policy, &config)
	if err != nil {
		return nil, err
	}
	g.Guard, err = guard.Attach(ctx, config)
	if err != nil {
		return nil, err
	}
	if origin, err := g.Origin(ctx); err != nil || origin.Name != config.Name {
		return nil, errors.Join(cmp.Or(err, fmt.Errorf("this store belongs to %s, not to %s", origin.Name, config.Name)), g.Close())
	}
	return g, nil
}

// Create makes a policy's store, and starts nothing.
func Create(ctx context.Context, policy *Policy, config guard.Config) error {
	if _, err := newGateway(policy, &config); err != nil {
		return err
	}
	g, err := guard.Open(ctx, config)
	if err != nil {
		return err
	}
	return g.Close()
}

// SourceOf says which policy a store belongs to. It reports false for a store that is no gateway's.
func SourceOf(origin guard.Origin) (source Source, ok bool) {
	err := json.Unmarshal([]byte(origin.Source), &source)
	return source, err == nil && source.Policy != ""
}

func newGateway(policy *Policy, config *guard.Config) (*Gateway, error) {
	g := &Gateway{policy: policy, log: cmp.Or(config.Log, slog.Default())}
	g.server = upstream{policy: policy, log: g.log}
	config.Name, config.Instructions = policy.source.Name(), policy.Instructions
	config.Source = string(conf.ToJSON(policy.source))
	for _, tool := range policy.Tools {
		// Two calls can name one thing in many ways, so all writes have one object and take turns.
		config.Tools = append(config.Tools, &guard.Forward{
			Name: tool.Name, Tier: tool.Value.Tier, Cost: tool.Value.Cost, Object: config.Name,
			Relay: &relay{g, tool.Name, tool.Value}, KeyArgument: cmp.Or(tool.Value.Key, KeyArgument),
		})
	}
	store := config.Store
	if !strings.Contains(store, "://") {
		store, _ = filepath.Abs(store) // the policy's own path has shown that this works
	}
	return g, policy.checkWritable(store)
}

// Close stops the server and releases the store. Stop serving first.
func (g *Gateway) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.server.closed = true
	err := g.server.stop()
	if g.Guard != nil {
		err = errors.Join(err, g.Guard.Close())
	}
	return err
}

// current returns a connection, and the tools as they were at most maxAge ago. It starts a server
// that has died. Its error is a refusal.
func (g *Gateway) current(ctx context.Context, maxAge time.Duration) (*wire.Client, *catalog, error) {
	asked := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.listedAt.Before(asked.Add(-maxAge)) || g.failure == nil && !g.server.alive() {
		// Others wait for this listing too, so one caller cannot cancel it.
		g.failure = g.refresh(context.WithoutCancel(ctx))
		g.listedAt = time.Now()
	}
	return g.server.client, g.served.Load(), g.failure
}

func (g *Gateway) refresh(ctx context.Context) error {
	listed, err := g.server.list(ctx)
	if err != nil {
		g.log.Error("the server cannot be reached", "error", g.printable(err))
		return guard.Refuse(CodeUnavailable, "the server cannot be reached; nothing was sent")
	}
	return g.adopt(ctx, listed)
}

// adopt serves the listed tools that fit the policy and are as they were pinned.
func (g *Gateway) adopt(ctx context.Context, listed []wire.Tool) error {
	now, misfit := g.fitted.to(g.policy, listed)
	changed, err := g.Pin(ctx, now.definitions)
	if err != nil {
		return err
	}
	now.withdraw(g.policy, changed)
	now.trouble = fmt.Sprint(changed, misfit)
	if was := g.served.Swap(now); (was == nil || was.trouble != now.trouble) && (changed != nil || misfit != nil) {
		g.log.Warn("tools are withdrawn; see 'guardproof ops changes'", "changed", changed, "misfit", misfit)
	}
	return nil
}

func (g *Gateway) printable(err error) string { return g.policy.secrets.String(err.Error()) }
