package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
	"github.com/guardproof/guardproof/target/spec"
	"github.com/guardproof/guardproof/target/wire"
)

// ErrNoStart marks a server that could not be started or connected to.
var ErrNoStart = errors.New("the target did not come up")

// connection is a client, and the process at its other end if the world started one.
type connection struct {
	*wire.Client
	process *host.Process
}

// Connect starts the server of the world's mode, if it is not running, and connects to it.
func (w *World) Connect(ctx context.Context) error {
	_, err := w.connection(ctx, w.setup.Mode)
	return err
}

// Tools lists the tools of the world's mode, every page of them.
func (w *World) Tools(ctx context.Context) ([]wire.Tool, error) {
	client, err := w.connection(ctx, w.setup.Mode)
	if err != nil {
		return nil, err
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	tools, err := client.ListTools(ctx)
	if err != nil {
		return nil, fmt.Errorf("the target did not finish its tool list: %s", explain(ctx, err, client.process))
	}
	w.target.mu.Lock()
	defer w.target.mu.Unlock()
	w.target.tools[w.setup.Mode] = tools
	return tools, nil
}

// Alive reports whether the connection of the world's mode can still answer.
func (w *World) Alive() bool {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	client := w.clients[w.setup.Mode]
	return client != nil && client.Err() == nil
}

// Stop shuts the servers down in good order, so that they can finish what they have begun.
// A later call starts them again.
func (w *World) Stop() { w.endServers(w.stopInOrder) }

// stopInOrder gives a stdio server time to end by itself. One behind a URL never does, so it has only the settle time.
func (w *World) stopInOrder(server *host.Process) {
	grace := max(w.target.Spec.Settle, time.Second)
	for _, key := range w.listeners {
		if w.servers[key] == server {
			grace = w.target.Spec.Settle
		}
	}
	server.Stop(grace)
}

// Reconnect drops the connections to URLs. A stdio server has no other way in, so it keeps its own.
func (w *World) Reconnect() {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	w.disconnect(func(client *connection) bool { return client.Info().Transport != wire.Stdio })
}

func (w *World) disconnect(which func(*connection) bool) {
	for mode, client := range w.clients {
		if which(client) {
			_ = client.Close()
			delete(w.clients, mode)
		}
	}
}

func (w *World) endServers(end func(*host.Process)) {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	w.disconnect(func(*connection) bool { return true })
	for _, server := range w.servers {
		end(server)
	}
	clear(w.servers)
}

// serverDied reports whether a connection has ended that the world did not end.
func (w *World) serverDied() bool {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(w.clients)), func(client *connection) bool { return client.Err() != nil })
}

func (w *World) running() bool {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	return len(w.servers) > 0
}

// serverKey is the same for modes that share a server: those that differ only in how they speak to its URL.
func (w *World) serverKey(mode string) string {
	reach := w.target.Spec.In(modeOfLane(mode))
	if reach.URL == "" {
		return mode
	}
	return fmt.Sprintf("%q %q %p", reach.Command, reach.Env, reach.Container)
}

// limited gives ctx the target's time-out.
func (w *World) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, w.target.Spec.Timeout, timedOut(w.target.Spec.Timeout))
}

type timedOut time.Duration

func (t timedOut) Error() string { return "timed out after " + time.Duration(t).String() }

// progressFactor is how many times the time-out a call may take while its server reports progress.
const progressFactor = 10

// limitedBetweenProgress is limited, with a function that starts the time-out afresh.
func (w *World) limitedBetweenProgress(ctx context.Context) (_ context.Context, progress func(), stop func()) {
	timeout := w.target.Spec.Timeout
	ctx, stopAll := context.WithTimeoutCause(ctx, progressFactor*timeout, fmt.Errorf("%w, though it reported progress", timedOut(progressFactor*timeout)))
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(timedOut(timeout)) })
	return withDeadline{ctx, time.Now().Add(timeout)}, func() { timer.Reset(timeout) }, func() {
		timer.Stop()
		stopAll()
	}
}

// withDeadline tells a wait for a rate limit, which brings no progress, how long it may be.
type withDeadline struct {
	context.Context
	at time.Time
}

func (c withDeadline) Deadline() (time.Time, bool) { return c.at, true }

// explain says why nothing was answered, with the last words of a server that has ended.
func explain(ctx context.Context, err error, server *host.Process) string {
	if ctx.Err() != nil {
		return context.Cause(ctx).Error()
	}
	if server != nil && !errors.Is(err, wire.ErrTooLarge) {
		select {
		case <-server.Done():
			return "the server " + server.Status()
		case <-time.After(time.Second): // its pipes close a moment before it is reaped
		}
	}
	return err.Error()
}

const laneMark = ", connection "

// Lane opens a mode's connection of that number, and returns the name by which a call picks it in place of the mode.
// Each connection over stdio has a process of its own.
func (w *World) Lane(ctx context.Context, mode string, number int) (string, error) {
	if number > 0 {
		mode = fmt.Sprint(cmp.Or(mode, w.setup.Mode), laneMark, number+1)
	}
	_, err := w.connection(ctx, cmp.Or(mode, w.setup.Mode))
	return mode, err
}

func modeOfLane(lane string) string {
	mode, _, _ := strings.Cut(lane, laneMark)
	return mode
}

func (w *World) connection(ctx context.Context, lane string) (*connection, error) {
	w.serversMu.Lock()
	defer w.serversMu.Unlock()
	if client := w.clients[lane]; client != nil {
		return client, nil
	}
	mode := modeOfLane(lane)
	reach, err := conf.Expand(w.target.Spec.In(mode), w.Vars())
	if err != nil {
		return nil, err
	}
	if reach.Starts() {
		if err := starting.Acquire(ctx, 1); err != nil {
			return nil, context.Cause(ctx)
		}
		defer starting.Release(1)
	}
	known := w.target.Info(mode)
	reach.Protocol, reach.Transport = cmp.Or(reach.Protocol, known.Protocol), cmp.Or(reach.Transport, string(known.Transport))
	client, err := w.dial(ctx, lane, reach)
	if errors.Is(err, wire.ErrExitedOnDiscovery) {
		w.freeAddress(reach.URL)
		reach.Protocol = wire.Legacy
		client, err = w.dial(ctx, lane, reach)
	}
	if err != nil {
		return nil, fmt.Errorf("%w%s", noStart(mode, reach, err), w.tracedHint())
	}
	w.target.mu.Lock()
	defer w.target.mu.Unlock()
	w.target.infos[mode] = client.Info()
	if tools := w.target.tools[mode]; tools != nil {
		client.UseTools(tools)
	}
	w.clients[lane] = client
	return client, nil
}

func noStart(mode string, reach spec.Reach, cause error) error {
	where, hint := "", ""
	if mode != spec.DefaultMode {
		where = " in the mode " + mode
	}
	if _, ran := errors.AsType[startError](cause); ran && reach.Starts() && reach.Container == nil {
		hint = "\n(It ran in a scratch folder, with an empty HOME and few of your variables; `env` gives it more.)"
	}
	return fmt.Errorf("%w%s: %w%s", ErrNoStart, where, cause, hint)
}

func (w *World) token(ctx context.Context, mode string) (string, error) {
	reach, err := conf.Expand(w.target.Spec.In(mode), w.Vars())
	if err != nil {
		return "", err
	}
	if reach.OAuth == nil {
		return "", fmt.Errorf("${token} is not set, since the mode %s has no oauth", mode)
	}
	if reach.Starts() && !w.running() { // the server may be the one that issues tokens
		if _, err := w.connection(ctx, mode); err != nil {
			return "", err
		}
	}
	ctx, cancel := w.limited(ctx)
	defer cancel()
	return w.target.tokenSource(reach)(ctx)
}
